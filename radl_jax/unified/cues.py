"""The cues that `unified` reads from an image: shape in cells, and texture in patches."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, divide, floating, sqrt
from radl_jax.faces import Size
from radl_jax.features import contrast
from radl_jax.features.resampling import resize
from radl_jax.unified.denoising import denoise

_PIXELS = 8000  # more add time and no accuracy
_NEARLY = 0.9  # an image that would shrink less than this is spared the blur
_MOST_CELLS = 700
_CELL = 4  # a cell's side in pixels, unless the image is too small for that
_LONGEST = 192  # bounds the filters' matrices for a very oblong image
PATCH = 2  # a patch's side in pixels

_GREYS, _ROUGHNESSES = 8, 3  # their pairs are the classes of `appearance`
_BLACK = 0.2  # the share of the mean brightness below which darker makes little difference
_FLAT = 0.02  # the slope, in the image's deviations, that counts as none
_RARE = 0.15  # the ends of the range of roughness hold few patches, and join the outer classes


def shrunk_size(size: tuple[int, ...]) -> Size:
    """The size itself, or one of about 8,000 pixels if it is larger.

    >>> shrunk_size((96, 84)), shrunk_size((165, 120))
    ((96, 84), (104, 76))
    """
    height, width = size
    scale = min(math.sqrt(_PIXELS / (height * width)), _LONGEST / max(size))
    if scale > _NEARLY:
        return height, width
    rows, columns = (max(1, round(scale * side / _CELL)) for side in size)
    return _CELL * rows, _CELL * columns


def shrink(image: ArrayLike, clean: bool = False) -> Array:
    """The image at its `shrunk_size`. Scattered noise goes first, since shrinking would smear it.

    An image that is known to be `clean` is spared that step, and its compiling.

    >>> shrink(jnp.ones((165, 120))).shape
    (104, 76)
    """
    check_shape("image", image, height=None, width=None)
    image = floating(image)
    return resize(image if clean else denoise(image), shrunk_size(jnp.shape(image)))


def cell_grid(size: tuple[int, ...]) -> Size:
    """The rows and columns of shape cells over an image of this size: about 700 at most.

    >>> cell_grid((96, 84)), cell_grid((28, 23))
    ((24, 21), (28, 23))
    """
    height, width = shrunk_size(size)
    side = math.ceil(math.sqrt(height * width / _MOST_CELLS))
    return -(-height // side), -(-width // side)


def shape_field(image: Array) -> Array:
    """Gabor profiles at two places a cell on each axis, so that a probe can move by half a cell.

    >>> shape_field(jnp.eye(6, 5)).shape
    (12, 10, 18)
    """
    rows, columns = cell_grid(image.shape)
    return contrast.gabor_profiles(contrast.resampled(image, (_CELL * rows, _CELL * columns)))


def shape_cells(field: Array) -> Array:
    """One profile a cell, `(rows, columns, bands)`.

    >>> shape_cells(jnp.ones((12, 10, 18))).shape
    (6, 5, 18)
    """
    return field[::2, ::2]


def shapes_of(images: Array) -> Array:
    """The shape cells of many shrunk images, one at a time: `(faces, rows, columns, bands)`.

    >>> shapes_of(jnp.ones((3, 6, 5))).shape
    (3, 6, 5, 18)
    """
    return jax.lax.map(lambda image: shape_cells(shape_field(image)), images)


def halved(image: Array) -> Array:
    """The image at half its size, whose texture outlasts noise and blur.

    >>> halved(jnp.ones((7, 1))).shape
    (3, 1)
    """
    height, width = image.shape
    return contrast.resampled(image, (max(1, height // 2), max(1, width // 2)))


def texture_field(image: Array, **options: float) -> Array:
    """`fine_texture` with its channels first, `(2, height, width)`.

    >>> texture_field(jnp.eye(6, 5)).shape
    (2, 6, 5)
    """
    return jnp.moveaxis(contrast.fine_texture(image, **options), -1, 0)


def _in_patches(side: int) -> np.ndarray:
    return np.minimum(np.arange(side + side % PATCH), side - 1).reshape(-1, PATCH)


def patches(fields: Array) -> Array:
    """Texture fields `(..., 2, height, width)` by patch: `(..., 8, rows, columns)`.

    >>> patches(jnp.ones((2, 5, 8))).shape
    (8, 3, 4)
    """
    odd = [(0, 0)] * (fields.ndim - 2) + [(0, side % PATCH) for side in fields.shape[-2:]]
    fields = jnp.pad(fields, odd, mode="edge")
    return jnp.concatenate([fields[..., i::PATCH, j::PATCH] for i, j in np.ndindex(2, 2)], axis=-3)


def patch_means(maps: Array) -> Array:
    """The mean of each 2×2 patch of the last two axes. An odd side's last pixel counts twice.

    >>> patch_means(jnp.arange(6.0).reshape(2, 3)).tolist()
    [[2.0, 3.5]]
    """
    # As products, since a compiler would repeat strided sums inside each step that reads them.
    rows, columns = (np.eye(side)[_in_patches(side)].mean(axis=1) for side in maps.shape[-2:])
    return contrast.between(rows, maps, columns)


def log_brightness(image: Array) -> Array:
    """log(0.2 + b / mean b), for each patch's brightness b above the darkest: `(rows, columns)`.

    >>> print(jnp.exp(log_brightness(jnp.array([[5.0, 5, 9, 9]]))).round(3))
    [[0.2 2.2]]
    """
    brightness = contrast.unit_range(patch_means(image))
    return jnp.log(_BLACK + divide(brightness, brightness.mean()))


def appearance(image: Array) -> Array:
    """Each patch's share in classes of like brightness and roughness, `(classes, rows, columns)`.

    An occluder seldom has both the brightness and the roughness of the face beside it, so these
    classes follow its outline, whatever that is. Brightness is binned by its square root, which
    parts a shadow from black.

    >>> appearance(jnp.eye(6, 4)).sum(axis=0).round(5).tolist()
    [[1.0, 1.0], [1.0, 1.0], [1.0, 1.0]]
    """
    image = contrast.standardise(image)
    grey, slope = patch_means(image), sqrt(contrast.squared_slopes(image))
    roughness = contrast.unit_range(
        contrast.smooth(patch_means(jnp.log(slope + _FLAT)), 1.0).ravel()
    )
    by_grey = contrast.soft_bins(sqrt(contrast.unit_range(grey.ravel())), _GREYS)
    by_roughness = contrast.soft_bins((roughness - _RARE) / (1 - 2 * _RARE), _ROUGHNESSES)
    return (by_grey[:, None] * by_roughness[None]).reshape(-1, *grey.shape)
