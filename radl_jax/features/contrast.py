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
from radl_jax.features.resampling import interpolation, resize
from radl_jax.features.wavelets import bands_at

# Contrast below this share of the image's standard deviation fades out instead of being amplified.
_FAINT = 1e-3
BANDS = 18  # of `gabor_profiles`
_POOLED = 0.7  # σ, in places, of the local means of `gabor_profiles`
_DIAGONALS = 0.7  # the weight of the diagonal neighbours in `fine_texture`


def _bells(centres: np.ndarray, places: np.ndarray, width: float) -> np.ndarray:
    """The matrix that takes values at these places to their Gaussian means about the centres."""
    distance = (centres[:, None] - places) / width
    # Cut off, since subnormal weights would slow the products.
    bell = np.where(np.abs(distance) < 5, np.exp(-(distance**2) / 2), 0)
    return bell / bell.sum(axis=1, keepdims=True)


def between(rows: np.ndarray, maps: Array, columns: np.ndarray) -> Array:
    """`rows @ maps @ columns.T`, with both products on the right, where a stack is one matrix."""
    return dot(dot(maps, columns.T.astype(maps.dtype)).mT, rows.T.astype(maps.dtype)).mT


def resampled(maps: Array, size: tuple[int, ...]) -> Array:
    """`resize` over the last two axes as two products, which for small maps compile faster."""
    if maps.shape[-2:] == size:
        return maps
    rows, columns = map(interpolation, size, maps.shape[-2:])
    return between(rows, maps, columns)


def smooth(maps: Array, width: float, *, stride: int = 1) -> Array:
    """Gaussian means over the last two axes, at every `stride`-th place. `width` is σ."""
    rows, columns = (
        _bells(np.arange(min(stride // 2, n - 1), n, stride), np.arange(n), width)
        for n in maps.shape[-2:]
    )
    return between(rows, maps, columns)


def _nodes(length: int, width: float) -> np.ndarray:
    return np.linspace(0, length - 1, min(length, math.ceil(length / width) + 1))


def to_nodes(maps: Array, width: float) -> Array:
    """`smooth` at nodes about `width` apart, which is all that a wide mean needs."""
    rows, columns = (_bells(_nodes(n, width), np.arange(n), width) for n in maps.shape[-2:])
    return between(rows, maps, columns)


def from_nodes(nodes: Array, size: tuple[int, ...]) -> Array:
    """Maps of this size, interpolated linearly between what `to_nodes` gave."""

    def tents(count: int, length: int) -> np.ndarray:
        return np.maximum(1 - np.abs(np.linspace(0, count - 1, length)[:, None] - range(count)), 0)

    rows, columns = map(tents, nodes.shape[-2:], size)
    return between(rows, nodes, columns)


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


def _reading(places: np.ndarray, length: int) -> np.ndarray:
    """The matrix that reads these places, repeating the edge. Padding compiles far more slowly."""
    return np.eye(length)[places.clip(0, length - 1)]


def squared_slopes(image: Array) -> Array:
    """The sum of the squared forward differences across and down, which are 0 at the far edge."""
    down, across = (
        (_reading(np.arange(n) + 1, n) - np.eye(n)).astype(image.dtype) for n in image.shape
    )
    return dot(image, across.T) ** 2 + dot(down, image) ** 2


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
    the finest kernels on a smaller image, and magnitudes are smooth enough to be sampled.

    Returns:
        An array `(height // 2, width // 2, 18)`, with at least one place on each axis.
    """
    image = standardise(image)

    def sampled(length: int, factor: float) -> tuple[int, np.ndarray, np.ndarray]:
        """On one axis: the smaller image's length, its filtered pixels, and their local means."""
        smaller, count = max(1, int(length / factor)), max(1, length // 2)
        pixels = (2 * np.arange(count) + 1) * smaller // (2 * count)
        filled = np.stack([np.interp(range(smaller), pixels, one) for one in np.eye(count)], axis=1)
        places = (np.arange(smaller) + 0.5) * count / smaller
        return smaller, pixels, _bells(np.arange(count) + 0.5, places, _POOLED) @ filled

    def scale(factor: float) -> Array:
        (height, down, rows), (width, across, columns) = (sampled(n, factor) for n in image.shape)
        bands = bands_at(resampled(image, (height, width)), 1, 6, down, across)
        return between(rows, jnp.stack(list(bands)), columns)

    bands = jnp.concatenate([scale(1), scale(2**0.5), scale(2)])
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
    rows, columns = (_reading(np.arange(-1, n + 1), n) for n in image.shape)
    padded = between(rows, image, columns)
    falling = sign(padded[1:, 1:] - padded[:-1, :-1])
    rising = sign(padded[:-1, 1:] - padded[1:, :-1])
    across, down = (_DIAGONALS / 4 * x for x in (falling + rising, falling - rising))
    across = sign(padded[1:-1, 2:] - padded[1:-1, 1:-1]) + across[:-1, 1:] + across[1:, 1:]
    down = sign(padded[2:, 1:-1] - padded[1:-1, 1:-1]) + down[1:, :-1] + down[1:, 1:]
    signs = jnp.stack([across, down])
    return jnp.moveaxis(equalise(signs - smooth(signs, 1.5), 1.0, 0.01), 0, -1)
