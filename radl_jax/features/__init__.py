"""Feature maps: each turns one grey image `(height, width)` into one vector."""

from radl_jax.features import crops, sface
from radl_jax.features.maps import BY_NAME, KNOWN, FeatureMap, find
from radl_jax.features.orientations import igo, orientation, orientation_field
from radl_jax.features.resampling import pixels, resize
from radl_jax.features.wavelets import GABOR_GRID, gabor, gabor_magnitudes

__all__ = [
    "BY_NAME",
    "GABOR_GRID",
    "KNOWN",
    "FeatureMap",
    "crops",
    "find",
    "gabor",
    "gabor_magnitudes",
    "igo",
    "orientation",
    "orientation_field",
    "pixels",
    "resize",
    "sface",
]
