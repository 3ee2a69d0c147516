"""Resizing, and pixels as features."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, einsum, floating
from radl_jax.faces import Size, check_size


def interpolation(new: int, old: int) -> np.ndarray:
    """The `(new, old)` matrix of linear interpolation, widened against aliasing when it shrinks."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    tents = np.maximum(0, 1 - np.abs(np.arange(old) - centres[:, None]) / max(1, old / new))
    return tents / tents.sum(axis=1, keepdims=True)


def cell_means(cells: int, length: int) -> np.ndarray:
    """The `(cells, length)` matrix that averages over equal cells, whose edges may split pixels."""
    edges = np.linspace(0, length, cells + 1)[:, None]
    return np.diff(np.clip(edges - np.arange(length), 0, 1), axis=0) * cells / length


def separable(rows: np.ndarray, image: Array, columns: np.ndarray) -> Array:
    """`rows @ image @ columns.T`, in the order that needs the fewest transposes under `vmap`."""
    down = einsum("yh,hw->yw", rows.astype(image.dtype), image)
    return einsum("yw,xw->yx", down, columns.astype(image.dtype))


def _banded(matrix: np.ndarray, image: Array) -> Array:
    """`matrix @ image`, for a matrix whose rows each hold one short run of positive numbers."""
    run = np.count_nonzero(matrix, axis=1).max()
    first = np.minimum(np.argmax(matrix > 0, axis=1), len(image) - run)
    sources = first + np.arange(run)[:, None]
    taps = np.take_along_axis(matrix.T, sources, axis=0).astype(image.dtype)

    def add(total: Array, tap: tuple[Any, Any]) -> tuple[Array, None]:
        return total + tap[1][:, None] * image[tap[0]], None

    nothing = jnp.zeros_like(image, shape=(len(matrix), image.shape[1]))
    return jax.lax.scan(add, nothing, (sources, taps), unroll=12)[0]


def resize(image: ArrayLike, size: Size | None) -> Array:
    """Resizes by antialiased bilinear interpolation, as Pillow's `BILINEAR` does.

    Along each axis, a new pixel is the mean of the old ones under the tent max(0, 1 - |t| / s),
    where t is the distance in old pixels, and s the factor of shrinking or else 1.

    Args:
        image: A grey image `(height, width)`, of any real type.
        size: The new `(height, width)`; None keeps its own.

    Returns:
        An image of that size, in float32 unless it was in float64.

    Examples:
        >>> resize(jnp.array([[0.0, 3.0], [4.0, 7.0]]), (1, 2))
        Array([[2., 5.]], dtype=float32)
    """
    check_shape("image", image, height=None, width=None)
    image = floating(image)
    if size is not None:
        check_size(size)
    if size is None or tuple(size) == image.shape:
        return image
    return _resize(image, *map(operator.index, size))


@functools.partial(jax.jit, static_argnames=("height", "width"))
def _resize(image: Array, height: int, width: int) -> Array:
    """`jax.image.resize` takes 2.5 times as long on a CPU, which is 3% of a whole run on AR."""
    rows, columns = map(interpolation, (height, width), image.shape)
    return einsum("yw,xw->yx", _banded(rows, image), columns.astype(image.dtype))


def pixels(image: ArrayLike, *, size: Size | None = None) -> Array:
    """The grey values as features: `resize(image, size).ravel()`.

    Args:
        image: A grey image `(height, width)`.
        size: The size to which it is first resized; None keeps its own.

    Returns:
        A vector of one value a pixel, row by row.

    Examples:
        >>> pixels(jnp.array([[0.0, 3.0], [4.0, 7.0]]), size=(1, 2))
        Array([2., 5.], dtype=float32)
    """
    return resize(image, size).ravel()
