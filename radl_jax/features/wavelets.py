"""Gabor features.

The kernel is ψ(z) = (k²/σ²) exp(-k²|z|²/2σ²) (exp(i k·z) - exp(-σ²/2)), with σ = π and
|k| = (π/2)/√2ᵛ at scale v. Both of its terms are products of a function of the row and one of the
column, so filtering is a few small matrix products, and needs neither an FFT nor a cut-off.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import einsum, sqrt
from radl_jax.features.resampling import Size, cell_means, resize

_SIGMA = np.pi
_SIZE = (82, 60)
GABOR_GRID = (16, 12)


def _filter_axis(length: int, k: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """Matrices `(bands, length, length)` that filter one axis, mirrored at both of its ends."""
    reach = int(6 * _SIGMA / k.min())
    z = np.arange(-reach, reach + 1)
    k, frequency = k[:, None], frequency[:, None]
    taps = k / _SIGMA * np.exp(-((k * z) ** 2) / (2 * _SIGMA**2) + 1j * frequency * z)
    mirrored = np.pad(np.arange(length), reach, mode="symmetric")
    sources = np.lib.stride_tricks.sliding_window_view(mirrored, z.size)[:, ::-1]
    matrices = np.zeros((len(k), length, length), complex)
    np.add.at(matrices, (slice(None), np.arange(length)[:, None], sources), taps[:, None])
    return matrices


def gabor_magnitudes(image: ArrayLike, *, scales: int = 3, orientations: int = 4) -> Array:
    """`|image ∗ ψ|` for every kernel, of shape `(scales * orientations, height, width)`."""
    image = resize(image, None)
    height, width = image.shape
    radii = np.pi / 2 / np.sqrt(2) ** np.arange(scales)
    k = np.repeat(radii, orientations)
    angle = np.tile(np.pi * np.arange(orientations) / orientations, scales)
    rows = _filter_axis(height, k, k * np.sin(angle))
    columns = _filter_axis(width, k, k * np.cos(angle))
    blur_rows, blur_columns = (_filter_axis(n, radii, 0 * radii).real for n in image.shape)

    def real(x: np.ndarray) -> np.ndarray:
        return x.astype(image.dtype)

    # Complex products as real ones: [re; im] of the columns, then [[re, -im], [im, re]] of the rows.
    across = einsum("hw,bpxw->bphx", image, real(np.stack([columns.real, columns.imag], 1)))
    block = np.block([[rows.real, -rows.imag], [rows.imag, rows.real]])
    waves = einsum("byh,bhx->byx", real(block), across.reshape(len(k), 2 * height, width))
    blurred = einsum("syh,hw,sxw->syx", real(blur_rows), image, real(blur_columns))
    offset = jnp.repeat(blurred, orientations, axis=0) * float(np.exp(-(_SIGMA**2) / 2))
    return sqrt((waves[:, :height] - offset) ** 2 + waves[:, height:] ** 2)


def gabor(
    image: ArrayLike,
    *,
    size: Size | None = None,
    grid: Size = GABOR_GRID,
    scales: int = 3,
    orientations: int = 4,
    root: bool = False,
) -> Array:
    """Gabor magnitudes averaged over the cells of a grid: 2,304 values at the defaults.

    Args:
        image: A grey image.
        size: The size at which it is filtered; None is 82×60.
        grid: The number of cells, down and across.
        scales: The number of scales.
        orientations: The number of orientations.
        root: Whether to take the square root of the averages, which tempers harsh light.

    Returns:
        A vector ordered by scale, orientation, row and column.
    """
    image = resize(image, size or _SIZE)
    magnitudes = gabor_magnitudes(image, scales=scales, orientations=orientations)
    rows, columns = (
        cell_means(*sizes).astype(image.dtype) for sizes in zip(grid, image.shape, strict=True)
    )
    means = einsum("iy,byx,jx->bij", rows, magnitudes, columns).ravel()
    return sqrt(means) if root else means
