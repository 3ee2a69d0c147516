"""Gabor features.

The kernel is ψ(z) = (k²/σ²) exp(-k²|z|²/2σ²) (exp(i k·z) - exp(-σ²/2)), with σ = π and
|k| = (π/2)/√2ᵛ at scale v. Both of its terms are products of a function of the row and one of the
column, so filtering is a few small matrix products, and needs neither an FFT nor a cut-off.
"""

from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import sqrt
from radl_jax.faces import Size
from radl_jax.features.resampling import cell_means, resize, separable

_SIGMA = np.pi
GABOR_SIZE = (82, 60)
GABOR_GRID = (16, 12)
Places = np.ndarray | slice
_ALL = slice(None)


def _filter_axis(length: int, k: float, frequency: float) -> list[np.ndarray]:
    """The matrices that filter one axis, mirrored at its ends: the real and any imaginary part."""
    reach = int(6 * _SIGMA / k)  # six deviations, where the envelope is down to 1e-8
    z = np.arange(-reach, reach + 1)
    taps = k / _SIGMA * np.exp(-((k * z) ** 2) / (2 * _SIGMA**2) + 1j * frequency * z)
    mirrored = np.pad(np.arange(length), reach, mode="symmetric")
    sources = np.lib.stride_tricks.sliding_window_view(mirrored, z.size)[:, ::-1]
    matrix = np.zeros((length, length), complex)
    np.add.at(matrix, (np.arange(length)[:, None], sources), taps)
    return [matrix.real, matrix.imag] if abs(frequency) > 1e-9 else [matrix.real]


def bands_at(
    image: Array, scales: int, orientations: int, down: Places = _ALL, across: Places = _ALL
) -> Iterator[Array]:
    """`|image ∗ ψ|` in some rows and columns, for each scale and within it each orientation."""
    height, width = image.shape

    def filtered(rows: np.ndarray, columns: np.ndarray) -> Array:
        return separable(rows[down], image, columns[across])

    for k in np.pi / 2 / np.sqrt(2) ** np.arange(scales):
        blurred = filtered(_filter_axis(height, k, 0)[0], _filter_axis(width, k, 0)[0])
        offset = blurred * float(np.exp(-(_SIGMA**2) / 2))
        bands = {}
        for i in range(orientations // 2 + 1):
            angle = np.pi * i / orientations
            rows = _filter_axis(height, k, k * np.sin(angle))
            columns = _filter_axis(width, k, k * np.cos(angle))
            # The products of a cosine (c) or sine (s) down with one across. Those at π - angle
            # are the same, except that the sine across changes its sign.
            parts = {
                (r, c): filtered(a, b) for r, a in enumerate(rows) for c, b in enumerate(columns)
            }
            cc, cs, sc, ss = (parts.get(key, 0) for key in np.ndindex(2, 2))
            bands[-i % orientations] = sqrt((cc + ss - offset) ** 2 + (sc - cs) ** 2)
            bands[i] = sqrt((cc - ss - offset) ** 2 + (sc + cs) ** 2)
        yield from (bands[i] for i in range(orientations))


def gabor_magnitudes(image: ArrayLike, *, scales: int = 3, orientations: int = 4) -> Array:
    """|image ∗ ψ| for each Gabor kernel ψ, with the image mirrored at its borders.

    The kernel is ψ(z) = (|k|²/σ²) exp(-|k|²|z|²/2σ²) (exp(i k·z) - exp(-σ²/2)), with σ = π. At
    scale v and orientation u, k has the length (π/2)/√2ᵛ and the angle πu/orientations.

    Args:
        image: A grey image `(height, width)`.
        scales: The number of scales.
        orientations: The number of orientations.

    Returns:
        An array `(scales * orientations, height, width)`, ordered by scale, then orientation.

    References:
        Wei and Wang, IEEE TIP 2015, section IV, for the numbers of scales and orientations.

    Examples:
        >>> stripes = jnp.tile(jnp.array([1.0, 0, 0, 1]), (8, 2))  # they vary across
        >>> bands = gabor_magnitudes(stripes, scales=1, orientations=2)
        >>> bands.shape, bool(bands[0].min() > bands[1].max())
        ((2, 8, 8), True)
    """
    return jnp.stack(list(bands_at(resize(image, None), scales, orientations)))


def gabor(
    image: ArrayLike,
    *,
    size: Size | None = None,
    grid: Size = GABOR_GRID,
    scales: int = 3,
    orientations: int = 4,
    root: bool = False,
) -> Array:
    """The means of `gabor_magnitudes` over the cells of a grid: 2,304 values at the defaults.

    Args:
        image: A grey image `(height, width)`.
        size: The size at which it is filtered; None is 82×60.
        grid: The number of cells, down and across.
        scales: The number of scales.
        orientations: The number of orientations.
        root: Whether to take the square root of the averages, which tempers harsh light.

    Returns:
        A vector ordered by scale, orientation, row and column.

    References:
        Wei and Wang, IEEE TIP 2015, section IV. The size, the grid and the root are ours.

    Examples:
        >>> gabor(jnp.ones((8, 8)), size=(8, 8), grid=(4, 2), scales=1, orientations=2).shape
        (16,)
    """
    image = resize(image, size or GABOR_SIZE)
    rows, columns = map(cell_means, grid, image.shape)
    bands = bands_at(image, scales, orientations)
    means = jnp.stack([separable(rows, band, columns) for band in bands]).ravel()
    return sqrt(means) if root else means
