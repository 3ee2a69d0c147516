"""Features with the local contrast divided out, so that a shadow counts as much as a highlight.

Both keep their channels last, ignore the image's gain and offset, and are zero where it is flat.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import channel_sum, divide, dot, sqrt
from radl_jax.faces import Size
from radl_jax.features.resampling import resize
from radl_jax.features.wavelets import gabor_magnitudes

# Contrast below this share of the image's standard deviation fades out instead of being amplified.
_FAINT = 1e-3


def smooth(maps: Array, width: float, *, stride: int = 1) -> Array:
    """Gaussian means over the last two axes, at every `stride`-th place. `width` is σ."""

    def along(length: int) -> np.ndarray:
        places = np.arange(length)
        distance = (places[min(stride // 2, length - 1) :: stride, None] - places) / width
        # Cut off, since subnormal weights would slow the products.
        bell = np.where(np.abs(distance) < 5, np.exp(-(distance**2) / 2), 0)
        return (bell / bell.sum(axis=1, keepdims=True)).astype(maps.dtype)

    return dot(along(maps.shape[-2]), dot(maps, along(maps.shape[-1]).T))


def equalise(maps: Array, width: float, floor: ArrayLike) -> Array:
    """`(channels, height, width)` over √(the local mean of its squared length + floor)."""
    return divide(maps, sqrt(smooth(channel_sum(maps**2), width) + floor))


def standardise(image: ArrayLike) -> Array:
    """The image at mean 0 and deviation 1; all zero if it varies by no more than rounding."""
    image = resize(image, None)
    image = divide(image, jnp.max(jnp.abs(image)))
    image = image - image.mean()
    deviation = sqrt(jnp.mean(image**2))
    return divide(image, jnp.where(deviation < 1e-5, 0, deviation))


def gabor_profiles(image: ArrayLike) -> Array:
    """How the contrast around every second pixel divides among 3 scales × 6 orientations.

    Each band is √(its local mean magnitude / the mean of all bands there). The coarser scales are
    the finest kernels on a smaller image, which takes a third of the time.

    Returns:
        An array `(height // 2, width // 2, 18)`, with at least one place on each axis.
    """
    image = standardise(image)

    def size(factor: float) -> Size:
        return max(1, int(image.shape[0] / factor)), max(1, int(image.shape[1] / factor))

    def scale(factor: float) -> Array:
        bands = gabor_magnitudes(resize(image, size(factor)), scales=1, orientations=6)
        return jax.vmap(lambda band: resize(band, size(2)))(bands)

    bands = smooth(jnp.concatenate([scale(1), scale(2**0.5), scale(2)]), 0.7)
    return jnp.moveaxis(sqrt(bands / (channel_sum(bands) / len(bands) + _FAINT)), 0, -1)


def fine_texture(image: ArrayLike) -> Array:
    """The gradient's direction less the mean direction around it, at even strength.

    Shading turns neighbouring gradients alike, and cancels; pores, hairs and creases remain.
    Gradients are forward differences, since central ones are blind to the finest detail.

    Returns:
        An array `(height, width, 2)` whose vectors have a mean square of about 1.
    """
    image = standardise(image)
    padded = jnp.pad(image, (0, 1), mode="edge")
    gradient = jnp.stack([padded[:-1, 1:], padded[1:, :-1]]) - image
    direction = gradient / jnp.sqrt(channel_sum(gradient**2) + _FAINT**2)
    return jnp.moveaxis(equalise(direction - smooth(direction, 1.5), 1.5, 0.01), 0, -1)
