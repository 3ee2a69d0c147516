"""Keeping a person with many images from drawing the probes of those with few.

Whoever alone is enrolled in sunglasses is the nearest person to everyone in sunglasses. So people
compete with at most as many images as the median person has. Their further images count only for a
probe that is closer to one of them than two different people come to each other.
"""

import statistics
from typing import NamedTuple

import numpy as np

from radl_jax.faces import Faces
from radl_jax.recogniser.likeness import appearance

# Of the usual distance between a face and the nearest other person's. Under the same light or
# disguise, at most 1% of other people's faces come closer on AR, Yale B and ORL.
_CLOSE = 0.75
_ODD = 1.4  # times as far from other people as a person's plainest image, as most disguises are
_COMPARED = 256  # images of the gallery that stand for the rest


class Surplus(NamedTuple):
    """The images beyond a person's fair share, by their `appearance`, and what counts as close."""

    faces: Faces
    radius: float

    def owners(self, samples: np.ndarray) -> np.ndarray:
        """For each sample, the person who has a further image close to it, or else -1."""
        apart = _distances(appearance(samples), np.asarray(self.faces.samples))
        nearest = np.asarray(self.faces.labels)[apart.argmin(axis=1)]
        return np.where(apart.min(axis=1) < float(self.radius), nearest, -1)


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a - b[0], b - b[0]  # so that little cancels
    return np.sqrt(np.maximum(np.vecdot(a, a)[:, None] - 2 * a @ b.T + np.vecdot(b, b), 0))


def _some(rows: np.ndarray) -> np.ndarray:
    return rows[:: -(-len(rows) // _COMPARED)]


def balance(gallery: Faces) -> tuple[np.ndarray, Surplus | None]:
    """Which images make up the balanced gallery, and the others, if there are any.

    A person keeps the images that were enrolled first, but passes over those that were taken like
    none of the people's who have no more than their share.
    """
    labels = np.asarray(gallery.labels)
    counts, kept = np.bincount(labels), np.ones(len(labels), bool)
    share = statistics.median_low(counts.tolist())
    if counts.max() == share:
        return kept, None
    looks = appearance(np.asarray(gallery.samples))
    modest = looks[_some(np.flatnonzero(counts[labels] <= share))]
    for person in np.flatnonzero(counts > share):
        own = np.flatnonzero(labels == person)
        apart = _distances(modest, looks[own]).min(axis=0)
        oddness = np.maximum(apart, _ODD * apart.min())
        kept[own[np.argsort(oddness, kind="stable")[share:]]] = False
    rows = _some(np.flatnonzero(kept))
    others = labels[rows, None] != labels[kept]
    usual = np.median(np.where(others, _distances(looks[rows], looks[kept]), np.inf).min(axis=1))
    return kept, Surplus(Faces(looks[~kept], labels[~kept]), _CLOSE * float(usual))
