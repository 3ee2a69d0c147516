"""Array helpers that the numerical core shares."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike


def dot(a: ArrayLike, b: ArrayLike) -> Array:
    """`a @ b` at full precision; accelerators would otherwise round to TF32 or bfloat16."""
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)


def einsum(subscripts: str, *operands: ArrayLike) -> Array:
    """`jnp.einsum` at the precision of `dot`."""
    return jnp.einsum(subscripts, *operands, precision=jax.lax.Precision.HIGHEST)


def on_left(matrix: Array, v: Array) -> Array:
    """`matrix @ v`. Under `vmap` the matrix stays on the left, which spares a CPU its copy."""
    return jax.lax.optimization_barrier(dot(matrix, v))


def floating(x: ArrayLike) -> Array:
    """`x` as an array that is fit to compute in: float64 stays, all else becomes float32."""
    x = jnp.asarray(x)
    if jnp.iscomplexobj(x):
        raise ValueError(f"expected real numbers, got {x.dtype}")
    return x.astype(jnp.float64 if x.dtype == jnp.float64 else jnp.float32)


def promoted(*trees: Any) -> tuple[Any, ...]:
    """Pytrees of floating arrays, all at the widest type among them."""
    with jax.numpy_dtype_promotion("standard"):  # It is asked for, so a strict caller allows it.
        dtype = jnp.result_type(*jax.tree.leaves(trees))
    return jax.tree.map(lambda x: jnp.asarray(x, dtype), trees)


def divide(a: ArrayLike, b: ArrayLike, otherwise: ArrayLike = 0.0) -> Array:
    """`a / b`, or `otherwise` where `b` is zero, with a finite derivative there."""
    zero = jnp.equal(b, 0)
    return jnp.where(zero, otherwise, a / jnp.where(zero, 1, b))


def sqrt(x: Array) -> Array:
    """The square root of `max(x, 0)`, with derivative 0 at 0. NaN stays NaN."""
    return jnp.where(x <= 0, 0, jnp.sqrt(jnp.where(x <= 0, 1, x)))


def channel_sum(maps: Array) -> Array:
    """`maps.sum(axis=0)` for a few channels, which a CPU adds several times faster one by one."""
    return functools.reduce(jnp.add, list(maps))


def unit(x: Array) -> Array:
    """The rows of `x` at unit length. A zero row stays zero."""
    peak = jax.lax.stop_gradient(jnp.max(jnp.abs(x), axis=-1, keepdims=True))
    x = divide(x, peak)  # so that the squares neither overflow nor vanish
    return divide(x, sqrt(jnp.sum(x * x, axis=-1, keepdims=True)))


def select(condition: Array, a: Any, b: Any) -> Any:
    """The pytree `a` if the condition holds, else `b`."""
    return jax.tree.map(lambda x, y: jnp.where(condition, x, y), a, b)


def check_number(
    name: str, x: Any, low: float, high: float = math.inf, *, above: bool = False
) -> None:
    """Raises a ValueError unless `x` lies from (or `above`) low to high. Arrays and None pass."""
    if isinstance(x, int | float | np.number) and not (low <= x <= high and (x > low or not above)):
        limits = f"{'above' if above else 'at least'} {low} and at most {high}"
        raise ValueError(f"`{name}` must be {limits.removesuffix(' and at most inf')}, got {x}")


def check_shape(name: str, x: ArrayLike, **axes: int | None) -> None:
    """Raises a ValueError that names the argument unless `x` has these axes (None: any size)."""
    shape = jnp.shape(jnp.asarray(x) if isinstance(x, list | tuple) else x)
    if len(shape) != len(axes) or any(
        size == 0 or want not in (None, size)
        for size, want in zip(shape, axes.values(), strict=True)
    ):
        wanted = ", ".join(axis if n is None else f"{axis}={n}" for axis, n in axes.items())
        raise ValueError(f"`{name}` must be a non-empty array of shape ({wanted}), got {shape}")
