"""MEC's structural error (eqs. 10 to 13), between two orientation fields `(2, height, width)`."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def cosine_error(a: Array, b: Array) -> Array:
    """1 - cos(φ_a - φ_b) at each pixel; its sum is eq. 10. A flat pixel gives 1."""
    return 1 - a[0] * b[0] - a[1] * b[1]


def local_mean(error: Array) -> Array:
    """The mean over each pixel's 3×3 neighbourhood (eq. 11), with the border repeated."""
    padded = jnp.pad(error, 1, mode="edge")
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9


def correntropy_metric(error: Array, sigma: ArrayLike) -> Array:
    """CIM, 1 - exp(-e²/2σ²) (eq. 12, with the minus that the paper lacks)."""
    return -jnp.expm1(-(error**2) / (2 * sigma**2))


def structural_error(a: Array, b: Array, *, sigma: ArrayLike = 0.75) -> Array:
    """A map that is high where two orientation fields disagree over a whole patch.

    It is 1 - exp(-e²/2σ²), where e is the mean of 1 - cos(φ_a - φ_b) over 3×3 pixels.

    Args:
        a: A `features.orientation_field`, `(2, height, width)`.
        b: Another, of the same shape.
        sigma: σ.

    Returns:
        Errors `(height, width)` in [0, 1).

    References:
        Liang and Li, IJCAI 2015, eqs. 10 to 13.

    Examples:
        >>> across, down = jnp.eye(2).reshape(2, 2, 1, 1)
        >>> structural_error(across, down).round(2)
        Array([[0.59]], dtype=float32)
    """
    return correntropy_metric(local_mean(cosine_error(a, b)), sigma)
