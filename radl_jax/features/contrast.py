"""Features with the local contrast divided out, so that a shadow counts as much as a highlight.

`gabor_profiles` and `fine_texture` keep their channels last, ignore the image's gain and offset,
and are zero where it is flat. The local means that they are made of serve `unified` too.
"""

import math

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
_DIAGONALS = 0.7  # the weight of the diagonal neighbours in `fine_texture`


def _bells(centres: np.ndarray, length: int, width: float) -> np.ndarray:
    """The matrix of Gaussian means about these centres."""
    distance = (centres[:, None] - np.arange(length)) / width
    # Cut off, since subnormal weights would slow the products.
    bell = np.where(np.abs(distance) < 5, np.exp(-(distance**2) / 2), 0)
    return bell / bell.sum(axis=1, keepdims=True)


def _between(rows: np.ndarray, maps: Array, columns: np.ndarray) -> Array:
    """`rows @ maps @ columns.T`, with both products on the right, where a stack is one matrix."""
    return dot(dot(maps, columns.T.astype(maps.dtype)).mT, rows.T.astype(maps.dtype)).mT


def smooth(maps: Array, width: float, *, stride: int = 1) -> Array:
    """Gaussian means over the last two axes, at every `stride`-th place. `width` is σ."""
    rows, columns = (
        _bells(np.arange(min(stride // 2, n - 1), n, stride), n, width) for n in maps.shape[-2:]
    )
    return _between(rows, maps, columns)


def _nodes(length: int, width: float) -> np.ndarray:
    return np.linspace(0, length - 1, min(length, math.ceil(length / width) + 1))


def to_nodes(maps: Array, width: float) -> Array:
    """`smooth` at nodes about `width` apart, which is all that a wide mean needs."""
    rows, columns = (_bells(_nodes(n, width), n, width) for n in maps.shape[-2:])
    return _between(rows, maps, columns)


def from_nodes(nodes: Array, size: tuple[int, ...]) -> Array:
    """Maps of this size, interpolated linearly between what `to_nodes` gave."""

    def tents(count: int, length: int) -> np.ndarray:
        return np.maximum(1 - np.abs(np.linspace(0, count - 1, length)[:, None] - range(count)), 0)

    rows, columns = map(tents, nodes.shape[-2:], size)
    return _between(rows, nodes, columns)


def weighted_mean(maps: Array, weights: Array, width: float, floor: float = 1e-5) -> Array:
    """G(weights·maps) / (G(weights) + floor) at every place, for a wide Gaussian mean G."""
    means = to_nodes(weights * maps, width) / (to_nodes(weights, width) + floor)
    return from_nodes(means, maps.shape[-2:])


def unit_range(x: Array) -> Array:
    """`x` stretched to run from 0 to 1; all zero if it is constant."""
    return divide(x - x.min(), x.max() - x.min())


def soft_bins(x: Array, count: int) -> Array:
    """Values from 0 to 1, each shared between the two nearest of `count` bins: `(count, ...)`."""
    centres = np.arange(count, dtype=x.dtype).reshape(-1, *[1] * x.ndim)
    return jnp.maximum(1 - jnp.abs(jnp.clip(x, 0, 1)[None] * (count - 1) - centres), 0)


def differences(image: Array) -> Array:
    """Forward differences across and down, `(2, height, width)`; zero at the far edge."""
    padded = jnp.pad(image, (0, 1), mode="edge")
    return jnp.stack([padded[:-1, 1:] - image, padded[1:, :-1] - image])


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


def fine_texture(image: ArrayLike, *, faint: float = 0.005) -> Array:
    """The signs of the differences between neighbouring pixels, less their local mean.

    Shading turns neighbouring signs alike, and cancels; pores, hairs and creases remain. A sign
    is d / √(d² + faint²), so an occluder's strong edge spoils only the pixels that it touches.
    The diagonal signs are folded into those across and down.

    Args:
        image: A grey image.
        faint: Differences below this share of the image's standard deviation fade out.

    Returns:
        An array `(height, width, 2)` whose vectors have a mean square of about 1.
    """

    def sign(difference: Array) -> Array:
        return difference * jax.lax.rsqrt(difference**2 + faint**2)

    image = standardise(image)
    padded = jnp.pad(image, 1, mode="edge")
    falling = sign(padded[1:, 1:] - padded[:-1, :-1])
    rising = sign(padded[:-1, 1:] - padded[1:, :-1])
    across, down = falling + rising, falling - rising
    diagonals = jnp.stack([across[:-1, 1:] + across[1:, 1:], down[1:, :-1] + down[1:, 1:]]) / 4
    signs = sign(differences(image)) + _DIAGONALS * diagonals
    return jnp.moveaxis(equalise(signs - smooth(signs, 1.5), 1.0, 0.01), 0, -1)
