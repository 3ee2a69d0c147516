"""Giving a value another's derivative, and refusing a derivative in plain words."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

T = TypeVar("T")


@jax.custom_jvp
def with_derivative(value: T, twin: T) -> T:
    """`value`, with the derivative of `twin`. Unless it is differentiated, `twin` is dead code."""
    return value


@with_derivative.defjvp
def _of_twin(primals: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[Any, Any]:
    return with_derivative(*primals), tangents[1]


def with_secant(function: Callable[[Array], T], t: Array, ends: Array) -> T:
    """`function(t)`, whose derivative in the number t is its mean slope between the two `ends`."""
    value = function(jax.lax.stop_gradient(t))
    ends, sides = jax.lax.stop_gradient((ends, jax.lax.map(function, jax.lax.stop_gradient(ends))))

    def sloped(leaf: Array, side: Array) -> Array:
        if not jnp.issubdtype(leaf.dtype, jnp.floating):
            return leaf
        slope = jnp.nan_to_num((side[1] - side[0]) / (ends[1] - ends[0]), posinf=0, neginf=0)
        return with_derivative(leaf, leaf + (t * slope).astype(leaf.dtype))

    return jax.tree.map(sloped, value, sides)


class NoDerivativeError(TypeError):
    """Something that has no derivative was differentiated. `name` says what."""

    name: str


def no_derivative(
    name: str, inputs: T, advice: str = "pass its arguments through `jax.lax.stop_gradient`"
) -> T:
    """The pytree `inputs`, unchanged. Differentiating them raises a `NoDerivativeError`."""
    return _refusing(name, advice, inputs)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _refusing(name: str, advice: str, inputs: T) -> T:
    return inputs


@_refusing.defjvp
def _refuse(name: str, advice: str, primals: Any, tangents: Any) -> NoReturn:
    error = NoDerivativeError(f"{name} has no derivative: {advice}")
    error.name = name
    raise error
