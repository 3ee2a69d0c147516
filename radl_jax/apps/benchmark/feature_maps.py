"""The cases for the feature maps."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from radl_jax import batching, features
from radl_jax.apps.benchmark.case import Case, in_turn, singly
from radl_jax.apps.benchmark.inputs import SMALL, Inputs
from radl_jax.apps.benchmark.peers import features as peers
from radl_jax.apps.benchmark.peers.solvers import unit
from radl_jax.apps.benchmark.workers import Workers
from radl_jax.features import contrast

_COMPARED = 16
_ON_AR = ("pixel", "pixel, against NumPy", "gabor", "gabor_sqrt")


class Map(NamedTuple):
    """Our map of one image, a peer's, and our arithmetic on an image of a height and a width."""

    ours: Callable[..., Any]
    library: str
    peer: Callable[..., np.ndarray]
    flops: Callable[[int, int], float]


def _separable(count: float, height: int, width: int) -> float:
    """The arithmetic of so many filters that are a matrix on each side of the image."""
    return count * 2 * height * width * (height + width)


def _small(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(function, size=SMALL)


_PIXEL = Map(_small(features.pixels), "OpenCV", _small(peers.opencv_resize), lambda h, w: 8 * h * w)
_GABOR = Map(features.gabor, "NumPy, OpenCV", peers.gabor, lambda h, w: _separable(27, 82, 60))
MAPS = {
    "pixel": _PIXEL,
    "pixel, against NumPy": _PIXEL._replace(library="NumPy", peer=_small(peers.pixels)),
    "gabor": _GABOR,
    "gabor_sqrt": _GABOR._replace(ours=features.BY_NAME["gabor_sqrt"], peer=peers.gabor_sqrt),
    "igo": Map(features.igo, "NumPy", peers.igo, lambda h, w: 8 * h * w),
    "orientation": Map(features.orientation, "NumPy", peers.orientation, lambda h, w: 3 * h * w),
    "gabor_magnitudes": Map(
        features.gabor_magnitudes,
        "NumPy, OpenCV",
        peers.gabor_magnitudes,
        functools.partial(_separable, 27),
    ),
    "gabor_profiles": Map(
        contrast.gabor_profiles,
        "NumPy, OpenCV",
        peers.gabor_profiles,
        functools.partial(_separable, 19),
    ),
    "fine_texture": Map(
        contrast.fine_texture, "NumPy", peers.fine_texture, functools.partial(_separable, 3)
    ),
}
"""`resize` and `orientation_field` are `pixel` and `igo` before they are flattened."""


def _describe_all(images: np.ndarray, describe: Callable[..., np.ndarray]) -> list[int]:
    """Returns only a count, since the features' way back from a worker is not the peer's work."""
    return [len([describe(image) for image in images])]


def case_of(workers: Workers, name: str, images: np.ndarray) -> Case:
    """A map on many images. Each side keeps its results, and neither joins them."""
    ours, library, peer, flops = MAPS[name]

    def compare(found: Any, _: Any) -> str:
        pairs = zip(found, map(peer, images[:_COMPARED]), strict=False)
        least = min(unit(mine.ravel()) @ unit(other.ravel()) for mine, other in pairs)
        return f"cosine to the peer's at least {least:.4f}"

    def in_batches() -> list[np.ndarray]:
        found = batching.batches(ours, images, batch_size=batching.light_batch(images))
        return list(itertools.chain.from_iterable(found))

    return Case(
        name,
        "{} × {} images".format(*images.shape[1:]),
        len(images),
        in_batches,
        flops(*images.shape[1:]),
        compare,
        {library: workers.ready(_describe_all, (images,), peer)},
    )


def single_case_of(workers: Workers, name: str, images: np.ndarray) -> Case:
    """A map on one image at a time."""
    ours, library, peer, _ = MAPS[name]
    return case_of(workers, name, images)._replace(
        name=f"{name}, one image a call",
        ours=singly(ours, images),
        peers=in_turn(workers, library, _describe_all, images, peer),
    )


def cases(inputs: Inputs) -> Iterator[Case]:
    """RADL's features on AR, and the others on Yale B."""
    for name in MAPS:
        split = inputs.ar if name in _ON_AR else inputs.yaleb
        yield case_of(inputs.workers, name, np.asarray(split.probes.samples, np.float32))
