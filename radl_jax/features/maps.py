"""The feature maps that methods take by name, each with its layout over the image."""

import collections
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from jax import Array
from jax.typing import ArrayLike

from radl_jax.faces import Size
from radl_jax.features import sface
from radl_jax.features.orientations import igo
from radl_jax.features.resampling import pixels
from radl_jax.features.wavelets import GABOR_GRID, GABOR_SIZE, gabor


@dataclasses.dataclass(frozen=True)
class FeatureMap:
    """A function from an image to a vector, with what is known of the vector's entries.

    Attributes:
        function: Maps a grey image and the keyword `size` to a vector.
        layout: Maps that size to the `(rows, columns)` over which the vector lies, band after band.
            Without one, as for a histogram, there is no occlusion map and no picture of an atom.
        size: The size at which it works best; None if any will do.
        network: Whether it takes colour crops too, and the keywords `network` and `frame`.

    Examples:
        >>> BY_NAME["gabor"].layout((82, 60)), BY_NAME["pixel"](jnp.ones((8, 6))).shape
        ((16, 12), (48,))
    """

    function: Callable[..., Array]
    layout: Callable[[Any], Size] | None = None
    size: Size | None = None
    network: bool = False

    def __call__(self, image: ArrayLike, **options: object) -> Array:
        return self.function(image, **options)


def _every_pixel(size: Size) -> Size:
    return size


def _gabor_grid(size: Size) -> Size:
    return GABOR_GRID


BY_NAME: dict[str, FeatureMap] = {
    "pixel": FeatureMap(pixels, _every_pixel),
    "gabor": FeatureMap(gabor, _gabor_grid, GABOR_SIZE),
    "gabor_sqrt": FeatureMap(functools.partial(gabor, root=True), _gabor_grid, GABOR_SIZE),
    "igo": FeatureMap(igo, _every_pixel),
}

KNOWN = collections.ChainMap({"sface": FeatureMap(sface.features, network=True)}, BY_NAME)
"""Those, and the maps that need a network's weights."""


def find(name: str | None) -> FeatureMap:
    """The map of this name, or else the pixels. A bare function in `BY_NAME` has no layout.

    Examples:
        >>> find(None) is BY_NAME["pixel"]
        True
    """
    if (found := KNOWN.get(name or "pixel")) is None:
        raise ValueError(f"`features` must be one of {', '.join(KNOWN)}, got {name!r}")
    return found if isinstance(found, FeatureMap) else FeatureMap(found)
