"""Residual functions ρ, their weights w = ρ′(e)/e, and the rule that sets their scale."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero
from jax.typing import ArrayLike

from radl_jax.arrays import divide, floating

STEEPNESS = 8.0
"""The product μδ (RADL, section III-A4)."""

TAU_STEP = 0.01
"""τ acts through a rank, so its derivative is the mean slope from τ - this to τ + this."""

_BITS = [2**15 >> place for place in range(16)]
_ROWS = 18  # in which residuals are counted
_STRAIGHT = 40  # beyond, softplus is the identity to all digits


def _alike(e: ArrayLike, mu: ArrayLike, delta: ArrayLike) -> tuple[Array, Array, Array]:
    e = floating(e)
    return e, jnp.asarray(mu, e.dtype), jnp.asarray(delta, e.dtype)


def rho(e: ArrayLike, mu: ArrayLike, delta: ArrayLike) -> Array:
    """RADL's residual function: ρ(e) = (softplus(μδ) - softplus(μδ - μe²)) / 2μ.

    It is about e²/2 for e² below δ, and levels off at about δ/2 above.

    Args:
        e: Residuals, of any shape.
        mu: μ, how sharply it levels off.
        delta: δ, the squared residual at which it does.

    Returns:
        ρ(e), of the shape of `e`.

    References:
        Wei and Wang, IEEE TIP 2015, eq. 6.

    Examples:
        >>> rho(jnp.array([0.0, 0.5, 9.0]), 8.0, 1.0).round(2)
        Array([0.  , 0.12, 0.5 ], dtype=float32)
    """
    e, mu, delta = _alike(e, mu, delta)
    top, fall = mu * delta, mu * e**2
    # The same difference as one logarithm, which neither cancels for small e nor overflows.
    straight = jnp.maximum(jnp.minimum(top, fall) - _STRAIGHT, 0)
    top, fall = top - straight, fall - straight
    left = jnp.exp(-fall)
    return (straight + jnp.log1p(jnp.tanh(fall / 2) * (1 + left) / (jnp.exp(-top) + left))) / (
        2 * mu
    )


def weight(e: ArrayLike, mu: ArrayLike, delta: ArrayLike) -> Array:
    """RADL's weight: w(e) = ρ′(e)/e = 1 / (1 + exp(μe² - μδ)).

    Args:
        e: Residuals, of any shape.
        mu: μ, how sharply the weight falls.
        delta: δ, the squared residual whose weight is ½.

    Returns:
        w(e) in [0, 1], of the shape of `e`.

    References:
        Wei and Wang, IEEE TIP 2015, eq. 9.

    Examples:
        >>> weight(jnp.array([0.0, 1.0, 2.0]), 8.0, 1.0).round(2)
        Array([1. , 0.5, 0. ], dtype=float32)
    """
    e, mu, delta = _alike(e, mu, delta)
    return jax.nn.sigmoid(mu * (delta - e**2))


@jax.jit
def quantile_scale(e: Array, tau: ArrayLike) -> Array:
    """δ: the j-th smallest of the d squared residuals, with j the integer nearest to τd.

    Its derivative in `e` is that of the j-th square. In τ it is a staircase, and its derivative is
    the slope of the stairs between the `tau_ends`.

    Args:
        e: One probe's d residuals, of any shape.
        tau: τ, the share of them whose square is at most δ.

    Returns:
        The number δ.

    References:
        Wei and Wang, IEEE TIP 2015, section III-A4.

    Examples:
        >>> quantile_scale(jnp.array([3.0, -1.0, 2.0]), 2 / 3)
        Array(4., dtype=float32)
    """
    return _quantile((e * e).ravel(), jnp.asarray(tau))


def tau_ends(tau: ArrayLike, count: int) -> Array:
    """τ ± `TAU_STEP`, or ± one of the `count` ranks if that is more, within the first and last.

    >>> [round(float(end), 3) for end in tau_ends(jnp.array(0.5), 10)]
    [0.4, 0.6]
    """
    return jnp.clip(
        tau + max(TAU_STEP, 1 / count) * jnp.array([-1, 1], jnp.result_type(tau, float)),
        1 / count,
        1,
    )


def _rank(share: Array, count: int) -> Array:
    return jnp.clip(jnp.floor(share * count + 0.5), 1, count).astype(jnp.int32)


def _order_statistic(values: Array, rank: Array) -> Array:
    """Of nonnegative floats, by bisecting on their bits: on a CPU many times faster than a sort.

    It settles 16 bits at a time, so that a comparison reads no more than those of each value.
    """
    width, counter = jnp.finfo(values.dtype).bits, "uint16" if values.size < 2**16 else "int32"
    padded = jnp.pad(values, (0, -values.size % _ROWS), constant_values=jnp.inf)
    bits = padded.reshape(_ROWS, -1).view(f"int{width}")

    def settle_digit(known: Array, shift: Array) -> tuple[Array, None]:
        digits = jnp.clip((bits - known) >> shift, 0, 2**16 - 1).astype(jnp.uint16)

        def settle_bit(digit: Array, bit: Array) -> tuple[Array, None]:
            # Adding up the rows slice by slice fuses with the comparison; one big sum would not.
            below = sum((row < (digit | bit)).astype(counter) for row in digits)
            too_few = jnp.sum(below, dtype=counter) < rank.astype(counter)
            return jnp.where(too_few, digit | bit, digit), None

        digit = jax.lax.scan(settle_bit, jnp.uint16(0), jnp.array(_BITS, jnp.uint16))[0]
        return known | digit.astype(known.dtype) << shift, None

    shifts = jnp.array(range(width - 16, -1, -16), bits.dtype)
    return jax.lax.scan(settle_digit, jnp.zeros((), bits.dtype), shifts)[0].view(values.dtype)


@jax.custom_jvp
def _quantile(values: Array, share: Array) -> Array:
    return _order_statistic(values, _rank(share, values.size))


def _quantile_jvp(primals: tuple[Array, Array], tangents: tuple[Any, Any]) -> tuple[Array, Array]:
    (values, share), (d_values, d_share) = primals, tangents
    quantile, count = _quantile(values, share), values.size
    tangent = jnp.zeros_like(quantile)
    if not isinstance(d_values, SymbolicZero):
        tangent += d_values[jnp.argmin(jnp.abs(values - quantile))]
    if not isinstance(d_share, SymbolicZero):
        low, high = tau_ends(share, count)
        slope = divide(_quantile(values, high) - _quantile(values, low), high - low)
        tangent += (slope * d_share).astype(values.dtype)
    return quantile, tangent


_quantile.defjvp(_quantile_jvp, symbolic_zeros=True)


@jax.tree_util.register_pytree_node_class
class Residual:
    """A residual function ρ with its weight w(e) = ρ′(e)/e, as the algorithms take it.

    Give `rho`, `weight` or both. It is a pytree whose leaves are the parameters, so they are
    traced: a sweep compiles once, `jax.grad` reaches them, and optax can update the whole object.

    Args:
        rho: Maps residuals e, their scale δ and the parameters to ρ(e), elementwise.
        weight: Maps the same to w(e). By default it is derived from `rho`.
        scale: Maps one probe's residuals and τ to δ, in the units of e².
        **parameters: Numbers or pytrees of arrays, which `rho` and `weight` get by keyword.

    References:
        Wei and Wang, IEEE TIP 2015, section III-A.

    Examples:
        >>> def tukey(e, delta, c):
        ...     return jnp.maximum(1 - e**2 / (c**2 * delta), 0) ** 2
        >>> Residual(weight=tukey, c=2.0).weight(jnp.array([0.0, 1.0, 2.0]), 1.0)
        Array([1.    , 0.5625, 0.    ], dtype=float32)
        >>> Residual(rho=lambda e, delta: e**2).weight(jnp.array([0.0, 1.0, 2.0]), 1.0)
        Array([2., 2., 2.], dtype=float32)
    """

    def __init__(
        self,
        rho: Callable[..., Array] | None = None,
        weight: Callable[..., Array] | None = None,
        scale: Callable[[Array, ArrayLike], Array] = quantile_scale,
        **parameters: Any,
    ) -> None:
        if rho is None and weight is None:
            raise ValueError("a `Residual` needs `rho` or `weight`")
        for name, function in {"rho": rho, "weight": weight, "scale": scale}.items():
            if function is not None and not callable(function):
                raise ValueError(f"`{name}` must be a function, got {function!r}")
        self._rho, self._weight, self.scale, self.parameters = rho, weight, scale, parameters

    @property
    def has_rho(self) -> bool:
        """Whether it was given ρ, and not just the weight."""
        return self._rho is not None

    def rho(self, e: ArrayLike, delta: ArrayLike) -> Array:
        """ρ(e) at the scale δ, elementwise."""
        if self._rho is None:
            raise ValueError("this `Residual` was given no `rho`, only its weight")
        return self._rho(e, delta, **self.parameters)

    def weight(self, e: ArrayLike, delta: ArrayLike) -> Array:
        """w(e) at the scale δ, elementwise."""
        e = floating(e)
        if self._weight is not None:
            return jnp.asarray(self._weight(e, delta, **self.parameters), e.dtype)
        # At 0 the quotient is 0/0. This near, it equals its limit up to rounding.
        near = jnp.sqrt(jnp.finfo(e.dtype).eps * jnp.asarray(delta, e.dtype))
        e = jnp.where(jnp.abs(e) < near, near, e)
        return jax.grad(lambda e: jnp.sum(self.rho(e, delta)))(e) / e

    def delta(self, e: ArrayLike, tau: ArrayLike) -> Array:
        """The scale of one probe's residuals, kept above zero: a fit may be exact."""
        e = floating(e)
        return jnp.maximum(self.scale(e, tau), jnp.finfo(e.dtype).tiny ** 0.75)

    def weights(self, e: ArrayLike, tau: ArrayLike) -> Array:
        """The weights of one probe's residuals, at their own scale."""
        return self.weight(e, self.delta(e, tau))

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """For JAX: the parameters are traced, and the functions are static."""
        return (self.parameters,), (self._rho, self._weight, self.scale)

    @classmethod
    def tree_unflatten(cls, functions: tuple[Any, ...], traced: tuple[Any, ...]) -> "Residual":
        """For JAX: the inverse of `tree_flatten`."""
        residual = cls(*functions)
        (residual.parameters,) = traced
        return residual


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
