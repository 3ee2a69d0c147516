"""Image gradient orientations (IGO), the domain that MEC works in."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import divide, sqrt
from radl_jax.faces import Size
from radl_jax.features.resampling import resize

# A gradient below this share of the pixel's own value is the rounding error of a flat region.
_FLAT = 2e-6


def orientation_field(image: ArrayLike) -> Array:
    """The gradient's direction φ at each pixel, as (cos φ, sin φ) = ∇I / ‖∇I‖.

    Gradients are central differences, one-sided at the border; φ runs from the column axis
    towards the row axis. A flat pixel has no direction and gets (0, 0).

    Args:
        image: A grey image `(height, width)`.

    Returns:
        An array `(2, height, width)`.

    References:
        Liang and Li, IJCAI 2015, section 3.1.

    Examples:
        >>> orientation_field(jnp.array([[0.0, 3.0], [4.0, 7.0]]))[:, 0, 0]
        Array([0.6, 0.8], dtype=float32)
    """
    image = resize(image, None)
    # Fused with what follows, the borders' branches would keep a CPU from vectorising.
    down, across = jax.lax.optimization_barrier(tuple(jnp.gradient(image)))
    length = sqrt(down**2 + across**2)
    length = jnp.where(length <= _FLAT * jnp.abs(image), 0, length)
    # `stack` would put its axis before a batch's, and the copy that mends this takes most time.
    return jnp.concatenate([divide(across, length)[None], divide(down, length)[None]])


def orientation(image: ArrayLike) -> Array:
    """MEC's Φ: the gradient's direction φ = atan2(∂I/∂row, ∂I/∂column) at each pixel.

    Args:
        image: A grey image `(height, width)`.

    Returns:
        Angles `(height, width)` in [-π, π], and 0 where the image is flat.

    References:
        Liang and Li, IJCAI 2015, section 3.1.

    Examples:
        >>> round(float(orientation(jnp.array([[0.0, 3.0], [4.0, 7.0]]))[0, 0]), 3)  # atan(4/3)
        0.927
    """
    cos, sin = orientation_field(image)
    # At (0, 0) the derivative would be NaN.
    return jnp.arctan2(sin, jnp.where((cos == 0) & (sin == 0), 1, cos))


def igo(image: ArrayLike, *, size: Size | None = None) -> Array:
    """Image gradient orientations: the `orientation_field` as one vector [cos φ, sin φ].

    Args:
        image: A grey image `(height, width)`.
        size: The size to which it is first resized; None keeps its own.

    Returns:
        A vector of two values a pixel: all cosines row by row, then all sines.

    References:
        Liang and Li, IJCAI 2015, section 3.1.

    Examples:
        >>> igo(jnp.array([[0.0, 3.0], [4.0, 7.0]]))
        Array([0.6, 0.6, 0.6, 0.6, 0.8, 0.8, 0.8, 0.8], dtype=float32)
    """
    return orientation_field(resize(image, size)).ravel()
