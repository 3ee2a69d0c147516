"""Giving a value another's derivative, and refusing a derivative in plain words."""

import functools
from typing import Any, NoReturn, TypeVar

import jax

T = TypeVar("T")


@jax.custom_jvp
def with_derivative(value: T, twin: T) -> T:
    """`value`, with the derivative of `twin`. Unless it is differentiated, `twin` is dead code."""
    return value


@with_derivative.defjvp
def _of_twin(primals: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[Any, Any]:
    return with_derivative(*primals), tangents[1]


def no_derivative(name: str, inputs: T, advice: str = "") -> T:
    """The pytree `inputs`. Differentiating them raises a TypeError: `name` has no derivative."""
    advice = advice or "pass its arguments through `jax.lax.stop_gradient`"
    return _refusing(f"{name} has no derivative: {advice}", inputs)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _refusing(message: str, inputs: T) -> T:
    return inputs


@_refusing.defjvp
def _refuse(message: str, primals: Any, tangents: Any) -> NoReturn:
    raise TypeError(message)
