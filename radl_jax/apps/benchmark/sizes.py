"""The cases for small and large galleries and images, on rendered faces."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from radl_jax import data, features
from radl_jax.apps.benchmark import feature_maps, recognisers
from radl_jax.apps.benchmark.case import Case
from radl_jax.apps.benchmark.inputs import Inputs
from radl_jax.output import Row

_IMAGES = ((33, 24), (110, 80))
# Each algorithm's method, its galleries' people, and the images of each person.
_GALLERIES = {"Algorithm 1": ("radl_no_dl", (20, 400), 1), "MEC": ("mec", (10, 200), 4)}


def _algorithms(inputs: Inputs) -> Iterator[Case]:
    for title, (name, crowds, each) in _GALLERIES.items():
        for people, size in itertools.product(crowds, _IMAGES):
            split = data.render_people(
                people, inputs.seed, size=size, gallery_each=each, probes=inputs.few
            )
            about = "{} faces of {} × {}".format(people * each, *size)
            case = recognisers.case_of(inputs, name, about, split, features="pixel")
            yield case._replace(name=title)


def _features(inputs: Inputs) -> Iterator[Case]:
    for case_of, size, most in (
        (feature_maps.case_of, (48, 36), 2048),
        (feature_maps.case_of, (480, 360), 128),
        (feature_maps.single_case_of, (165, 120), 128),
    ):
        count = min(most, inputs.max_probes)
        faces = data.render_people(8, inputs.seed, size=size, probes=count, external=0).probes
        for name in features.BY_NAME:
            yield case_of(inputs.workers, name, np.asarray(faces.samples, np.float32))


def cases(inputs: Inputs) -> Iterator[Case]:
    """Algorithm 1 on pixels and MEC, from image to label, and the features."""
    yield from _algorithms(inputs)
    yield from _features(inputs)


def large_galleries(inputs: Inputs, crowds: Sequence[int] = (1_000, 10_000)) -> Iterator[Case]:
    """These have no peer: SPAMS would need a Gram matrix of the whole gallery for every solve."""
    for people in crowds:
        split = data.render_people(people, inputs.seed, probes=inputs.few)
        for name in ("radl", "unified"):
            yield recognisers.case_of(
                inputs, name, f"{people:,} rendered people", split, alone=True
            )


def with_growth(rows: Iterable[Row]) -> Iterator[Row]:
    """Adds each time as a multiple of that of the first row of the same case."""
    first: dict[str, float] = {}
    for row in rows:
        yield row | {"growth": row["ms"] / first.setdefault(row["case"], row["ms"])}
