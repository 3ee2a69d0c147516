"""Feature maps: each turns one grey image `(height, width)` into one vector."""

import functools
from collections.abc import Callable

from jax import Array

from radl_jax.features.orientations import igo, orientation, orientation_field
from radl_jax.features.resampling import pixels, resize
from radl_jax.features.wavelets import GABOR_GRID, gabor, gabor_magnitudes

BY_NAME: dict[str, Callable[..., Array]] = {
    "pixel": pixels,
    "gabor": gabor,
    "gabor_sqrt": functools.partial(gabor, root=True),
    "igo": igo,
}

__all__ = [
    "BY_NAME",
    "GABOR_GRID",
    "gabor",
    "gabor_magnitudes",
    "igo",
    "orientation",
    "orientation_field",
    "pixels",
    "resize",
]
