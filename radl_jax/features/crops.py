"""The colour crop in which a photograph's face is held, and what each method sees of it.

The crop is the network's frame of 112×112 pixels with a margin, so that it can be aligned again.
Methods for grey images see its `window`, from brow to chin, and every occlusion map lies over that.
Points are complex numbers x + iy, in pixels from the centre of the frame's top left one.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import channel_sum, floating
from radl_jax.features.contrast import unit_range

SIDE, MARGIN = 112, 16
SHAPE = (SIDE + 2 * MARGIN, SIDE + 2 * MARGIN, 3)
POINTS = np.array([38.29 + 51.70j, 73.53 + 51.50j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.20j])
"""Where the network expects the eyes, the nose's tip and the mouth's corners, image-left first."""

_MIDDLE = (SIDE - 1) / 2 + 72j  # of those points, and on the frame's axis
WINDOW = np.s_[16:112, 24:88]
WINDOW_SIZE = (96, 64)
_LUMA = (0.299, 0.587, 0.114)

Frame = tuple[float, float, float, float]
"""The network's frame over a grey image: top, left, height and width, as shares of the image."""

USUAL_FRAME: Frame = (-0.07, -0.19, 1.01, 1.39)
"""For faces that are cropped like AR's."""


def central(crop: Any) -> Any:
    """The network's frame of a crop, or of a mask over one: all but the margin."""
    return crop[MARGIN:-MARGIN, MARGIN:-MARGIN]


def window(crop: Any) -> Any:
    """The part of a crop, or of a mask over one, from brow to chin and from cheek to cheek."""
    return central(crop)[WINDOW]


def seen_size(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The size of a colour crop's window; any other sample's own shape."""
    return WINDOW_SIZE if len(shape) == 3 else shape


def grey(image: ArrayLike) -> Array:
    """What a method for grey images sees: a colour crop's window, or a grey image as it is."""
    return luma(window(image)) if jnp.ndim(image) == 3 else floating(image)


def luma(colours: ArrayLike) -> Array:
    """An RGB image `(height, width, 3)` in grey."""
    channels = jnp.moveaxis(floating(colours), -1, 0)
    return channel_sum(channels * jnp.asarray(_LUMA, channels.dtype)[:, None, None])


def moved(crop: ArrayLike, turn: ArrayLike, shift: ArrayLike) -> Array:
    """The frame that shows at z what the crop has at m + shift + turn·(z − m), for m on the nose.

    `turn` and `shift` are complex, so |turn| > 1 zooms out. The crop's edge is repeated.
    """
    places = np.arange(SIDE) + 1j * np.arange(SIDE)[:, None] - _MIDDLE
    sources = _MIDDLE + MARGIN * (1 + 1j) + shift + turn * jnp.asarray(places, jnp.complex64)

    def sample(channel: Array) -> Array:
        return jax.scipy.ndimage.map_coordinates(
            channel, [sources.imag, sources.real], order=1, mode="nearest"
        )

    return jax.vmap(sample, -1, -1)(floating(crop))


def framed(image: ArrayLike, frame: Frame | None = None) -> Array:
    """What the network sees of a colour crop, or of a grey image with this frame over it.

    A grey image is stretched over 0 to 255, and is black beyond its edges.
    """
    image = floating(image)
    if image.ndim == 3:
        return central(image)
    corner, extent = jnp.asarray(frame or USUAL_FRAME, image.dtype).reshape(2, 2)
    scale = SIDE / (extent * jnp.asarray(image.shape, image.dtype))
    grey = jax.image.scale_and_translate(
        255 * unit_range(image), (SIDE, SIDE), (0, 1), scale, -SIDE * corner / extent, "linear"
    )
    return jnp.repeat(grey[..., None], 3, axis=-1)
