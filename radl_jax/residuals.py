"""Residual functions ρ, their weights w = ρ′(e)/e, and the rule that sets their scale."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import floating

STEEPNESS = 8.0
"""The product μδ (RADL, section III-A4)."""


def _alike(e: ArrayLike, mu: ArrayLike, delta: ArrayLike) -> tuple[Array, Array, Array]:
    e = floating(e)
    return e, jnp.asarray(mu, e.dtype), jnp.asarray(delta, e.dtype)


def rho(e: ArrayLike, mu: ArrayLike, delta: ArrayLike) -> Array:
    """RADL's residual function (eq. 6): (softplus(μδ) - softplus(μδ - μe²)) / 2μ, elementwise."""
    e, mu, delta = _alike(e, mu, delta)
    top, fall = mu * delta, mu * e**2
    # The same difference as one logarithm, for small e, where it would cancel.
    near = -jnp.log1p(jax.nn.sigmoid(top) * jnp.expm1(-jnp.minimum(fall, 1)))
    return jnp.where(fall < 1, near, jax.nn.softplus(top) - jax.nn.softplus(top - fall)) / (2 * mu)


def weight(e: ArrayLike, mu: ArrayLike, delta: ArrayLike) -> Array:
    """RADL's weight (eq. 9): the logistic function of μ(δ - e²), elementwise.

    >>> weight(jnp.array([0.0, 1.0, 2.0]), 8.0, 1.0).round(2)
    Array([1. , 0.5, 0. ], dtype=float32)
    """
    e, mu, delta = _alike(e, mu, delta)
    return jax.nn.sigmoid(mu * (delta - e**2))


@jax.jit
def quantile_scale(e: Array, tau: ArrayLike) -> Array:
    """δ: the j-th smallest of the d squared residuals, with j the integer nearest to τd.

    It is found by bisecting on the floats' bits, which on a CPU is many times faster than sorting.
    """
    # Adding up the rows first, slice by slice, fuses with the comparison; one big sum would not.
    rows = jnp.pad(jax.lax.stop_gradient(e * e).ravel(), (0, -e.size % 16), constant_values=jnp.inf)
    rows = rows.reshape(16, -1)
    rank = jnp.clip(jnp.floor(jnp.asarray(tau) * e.size + 0.5), 1, e.size)
    width = jnp.finfo(e.dtype).bits
    one = jnp.ones((), f"int{width}")

    def decide_bit(i: Array, bits: Array) -> Array:
        trial = bits | one << (width - 2 - i).astype(one.dtype)
        below = jnp.sum(sum((row < trial.view(e.dtype)).astype(jnp.int32) for row in rows))
        return jnp.where(below < rank, trial, bits)

    return jax.lax.fori_loop(jnp.int32(0), jnp.int32(width - 1), decide_bit, 0 * one).view(e.dtype)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Residual:
    """A residual function, as the algorithms take it. It passes through `jit` like any argument.

    Attributes:
        rho: Maps residuals e and a scale δ to ρ(e), elementwise.
        weight: Maps the same to w(e) = ρ′(e)/e.
        scale: Maps a probe's residuals and τ to δ, in the units of e².
    """

    rho: Callable[[Array, Array], Array]
    weight: Callable[[Array, Array], Array]
    scale: Callable[[Array, ArrayLike], Array] = quantile_scale

    def delta(self, e: ArrayLike, tau: ArrayLike) -> Array:
        """The scale of these residuals, kept above zero: a probe may equal its reconstruction."""
        e = floating(e)
        return jnp.maximum(self.scale(e, tau), jnp.finfo(e.dtype).tiny ** 0.75)

    def weights(self, e: ArrayLike, tau: ArrayLike) -> Array:
        """The weights of these residuals, at their own scale."""
        return self.weight(floating(e), self.delta(e, tau))


logistic = Residual(
    rho=lambda e, delta: rho(e, STEEPNESS / delta, delta),
    weight=lambda e, delta: weight(e, STEEPNESS / delta, delta),
)
"""RADL's own: eqs. 6 and 9 with μ = 8/δ."""

squared = Residual(
    rho=lambda e, delta: e**2 / 2,
    weight=lambda e, delta: jnp.ones_like(e),
    scale=lambda e, tau: jnp.ones((), e.dtype),
)
"""Least squares."""

welsch = Residual(
    rho=lambda e, delta: -delta / 2 * jnp.expm1(-(e**2) / delta),
    weight=lambda e, delta: jnp.exp(-(e**2) / delta),
)
"""w = exp(-(e/c)²), with c² = δ."""

huber = Residual(
    rho=lambda e, delta: jnp.where(e**2 <= delta, e**2 / 2, jnp.sqrt(delta) * abs(e) - delta / 2),
    weight=lambda e, delta: jnp.sqrt(delta / jnp.maximum(e**2, delta)),
)
"""Quadratic up to e² = δ, and linear beyond."""

cauchy = Residual(
    rho=lambda e, delta: delta / 2 * jnp.log1p(e**2 / delta),
    weight=lambda e, delta: 1 / (1 + e**2 / delta),
)
"""w = 1 / (1 + e²/δ)."""
