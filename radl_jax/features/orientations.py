"""Image gradient orientations (IGO), the domain that MEC works in."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import channel_sum, divide, sqrt
from radl_jax.faces import Size
from radl_jax.features.resampling import resize

# A gradient below this share of the pixel's own value is the rounding error of a flat region.
_FLAT = 2e-6


def orientation_field(image: ArrayLike) -> Array:
    """`(cos φ, sin φ)` of the gradient's direction φ, of shape `(2, height, width)`.

    Gradients are central differences, one-sided at the border; φ runs from the column axis
    towards the row axis. A flat pixel has no direction and gets (0, 0).
    """
    image = resize(image, None)
    # Fused with what follows, the borders' branches would keep a CPU from vectorising.
    gradient = jax.lax.optimization_barrier(jnp.stack(jnp.gradient(image)[::-1]))
    length = sqrt(channel_sum(gradient**2))
    return divide(gradient, jnp.where(length <= _FLAT * jnp.abs(image), 0, length))


def orientation(image: ArrayLike) -> Array:
    """MEC's Φ: the gradient's direction at each pixel, in [-π, π], and 0 where it is flat."""
    cos, sin = orientation_field(image)
    # At (0, 0) the derivative would be NaN.
    return jnp.arctan2(sin, jnp.where((cos == 0) & (sin == 0), 1, cos))


def igo(image: ArrayLike, *, size: Size | None = None) -> Array:
    """The stacked `[cos φ, sin φ]` of the image at `size` (MEC, section 3.1)."""
    return orientation_field(resize(image, size)).ravel()
