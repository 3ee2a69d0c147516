"""The two cues that `unified` reads from an image, on one grid of cells."""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape
from radl_jax.faces import Size
from radl_jax.features.contrast import fine_texture, gabor_profiles
from radl_jax.features.resampling import resize

_PIXELS = 8000
_MOST_CELLS = 700
_CELL = 4  # a cell's side in pixels, unless the image is too small for that
_LONGEST = 192


def shrunk_size(size: tuple[int, ...]) -> Size:
    """The size itself, or one of about 8,000 pixels if it is larger."""
    height, width = size
    scale = min(math.sqrt(_PIXELS / (height * width)), _LONGEST / max(size))
    if scale > 0.9:
        return height, width
    rows, columns = (max(1, round(scale * side / _CELL)) for side in size)
    return _CELL * rows, _CELL * columns


def shrink(image: ArrayLike) -> Array:
    """The image at its `shrunk_size`."""
    check_shape("image", image, height=None, width=None)
    return resize(image, shrunk_size(jnp.shape(image)))


def layout(size: tuple[int, ...]) -> tuple[Size, int]:
    """The grid of cells over an image of this size, and a cell's side once it is shrunk."""
    height, width = shrunk_size(size)
    side = math.ceil(math.sqrt(height * width / _MOST_CELLS))
    return (-(-height // side), -(-width // side)), side


def shape_field(image: Array) -> Array:
    """Gabor profiles at two places a cell on each axis, so that a probe can move by half a cell."""
    (rows, columns), _ = layout(image.shape)
    return gabor_profiles(resize(image, (_CELL * rows, _CELL * columns)))


def shape_cells(field: Array) -> Array:
    """One profile a cell, `(rows, columns, bands)`."""
    return field[::2, ::2]


def texture_field(image: Array) -> Array:
    """Fine texture, padded to whole cells. It is never enlarged, which would only add blur."""
    grid, side = layout(image.shape)
    field = fine_texture(image)
    padding = [(0, side * cells - pixels) for cells, pixels in zip(grid, image.shape, strict=True)]
    return jnp.pad(field, [*padding, (0, 0)])


def texture_cells(field: Array, grid: tuple[int, ...]) -> Array:
    """The texture within each cell as one vector, `(rows, columns, values)`."""
    rows, columns = grid
    return field.reshape(rows, len(field) // rows, columns, -1).swapaxes(1, 2).reshape(*grid, -1)


def shapes_of(images: Array) -> Array:
    """The shape cells of many images, a few at a time."""
    return jax.lax.map(lambda x: shape_cells(shape_field(shrink(x))), images, batch_size=16)
