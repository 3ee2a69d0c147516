"""How strangers score against a gallery, measured on its own people and on external ones.

Some people are left out of the gallery in turn, and are probed against the rest. A stranger's score
is the best of many chance matches, so a Gumbel distribution is fitted to these scores.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from radl_jax import methods
from radl_jax.faces import Faces
from radl_jax.recogniser import decoys

FAR = 0.01
FEWEST = 8
"""The people, enrolled and external together, below which nothing is calibrated."""

_FOLDS = 8
_MOST_STRANGERS = 128
_STAND_IN = 96, 64  # the most people enrolled and left out, where a method's score is steady
_STAND_IN_IMAGES = 1024  # and the most images of those enrolled
_PROBES = 128  # shared among the enrolled people, and as many among the external ones
_NON_FACES, _NON_FACES_A_TURN = 32, 16
_BATCH = 8
# The fit is no surer than its people are many. Its scale is widened by this many over their number.
_DOUBT = 4.0


class Calibration(NamedTuple):
    """The null distribution of a model's scores.

    Attributes:
        location: That of the Gumbel distribution of strangers' scores.
        scale: Its scale, widened where it was measured on few people.
        floor: The highest score of a picture that is no face.
        people: How many people it was measured on.
    """

    location: float
    scale: float
    floor: float
    people: int

    def threshold(self, far: float) -> float:
        """location - scale·log(-log(1 - far)), which that share of strangers reach; or the floor.

        >>> round(Calibration(location=1.0, scale=0.5, floor=0.0, people=30).threshold(0.01), 2)
        3.3
        """
        quantile = float(self.location) - float(self.scale) * math.log(-math.log1p(-far))
        return max(quantile, float(self.floor))


KNOWN = Calibration(location=0.0, scale=1.0, floor=0.0, people=0)
"""That of a method with a `known_null`."""


def checked_rate(far: float) -> float:
    """The false-accept rate, if it is one."""
    if not 0 < far < 1:
        raise ValueError(f"`far` must be a share above 0 and below 1, such as 0.01, got {far}")
    return far


class Stranger(NamedTuple):
    """An external person's samples, and the label of an enrolled person of that name, or -1."""

    samples: np.ndarray
    namesake: int


def gumbel(scores: np.ndarray) -> tuple[float, float]:
    """The location and the scale of the Gumbel distribution with the scores' mean and variance."""
    scale = float(np.std(scores, ddof=1)) * math.sqrt(6) / math.pi
    return float(np.mean(scores)) - np.euler_gamma * scale, scale


def _folds(
    people: int, steady: bool, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each turn's people to enrol, sorted, and to leave out. All turns enrol equally many."""
    order = rng.permutation(people)
    if people < _FOLDS // 2:  # one fewer would be another kind of gallery
        return [(np.arange(people), order[:0])]
    most_enrolled, most_tried = _STAND_IN if steady else (people, _MOST_STRANGERS)
    enrolled = min(people - min(math.ceil(people / _FOLDS), most_tried), most_enrolled)
    step, tried = people - enrolled, min(people, most_tried)
    return [
        (np.sort(np.roll(order, -start)[step:]), order[start : min(start + step, tried)])
        for start in range(0, tried, step)
    ]


def _galleries(gallery: Faces, turns: list[np.ndarray], most: int) -> Iterator[Faces]:
    """The gallery of each turn's people, cut to one size so that one program serves them all."""
    samples, labels = map(np.asarray, gallery)
    size = min(most, *(np.isin(labels, people).sum() for people in turns))
    for people in turns:
        rows = [np.flatnonzero(labels == person) for person in people]
        depth = np.concatenate([np.arange(len(own)) for own in rows])
        kept = np.sort(np.concatenate(rows)[np.argsort(depth, kind="stable")[:size]])
        yield Faces(samples[kept], np.searchsorted(people, labels[kept]).astype(np.int32))


def _spread(samples: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` of a person's samples. Too few images are made up by other `decoys.views` of them."""
    samples = samples[rng.permutation(len(samples))[:count]]
    if samples.ndim == 2:
        return samples
    return decoys.views(samples, count, rng)


def calibrate(
    trained: methods.Trained, gallery: Faces, external: list[Stranger]
) -> Calibration | None:
    """The null of a trained method on this gallery; None with fewer than `FEWEST` people in all.

    Images with the label -1 take no part.
    """
    method, settings, learned, _ = trained
    people, rng = settings.num_classes, np.random.default_rng(settings.seed)
    if people + len(external) < FEWEST:
        return None
    external = [external[n] for n in rng.permutation(len(external))[:_MOST_STRANGERS]]
    samples, labels = map(np.asarray, gallery)
    folds = _folds(people, method.steady_score, rng)
    each = math.ceil(_PROBES / people)
    pictures = min(math.ceil(_NON_FACES / len(folds)), _NON_FACES_A_TURN)
    scores, junk, distinct = [], [], people + len(external)
    most = _STAND_IN_IMAGES if method.steady_score else len(labels)
    parts = _galleries(gallery, [enrolled for enrolled, _ in folds], most)
    for turn, ((enrolled, out), part) in enumerate(zip(folds, parts, strict=True)):
        strangers = [Stranger(_spread(samples[labels == n], each, rng), -1) for n in out] + [
            Stranger(_spread(own, math.ceil(_PROBES / len(external)), rng), namesake)
            for own, namesake in external[turn :: len(folds)]
        ]
        non_faces = decoys.non_faces(np.asarray(part.samples), pictures, rng)
        probes = [*(stranger.samples for stranger in strangers), non_faces]
        smaller = settings.replace(num_classes=len(enrolled))
        rest = methods.train(method, part, None, smaller, learned=learned)
        found = rest.predict(np.concatenate(probes), _BATCH)
        edges = np.cumsum([len(each) for each in probes[:-1]])
        *theirs, others = np.split(np.where(found.label < 0, np.nan, found.score), edges)
        named = np.split(enrolled[found.label], edges)
        for stranger, own, names in zip(strangers, theirs, named, strict=False):
            if np.mean(names == stranger.namesake) > 0.5:  # it is that enrolled person
                distinct -= 1
            else:
                scores.append(own[np.isfinite(own)])
        junk += others[np.isfinite(others)].tolist()
    return _fitted([own for own in scores if len(own)], junk) if distinct >= FEWEST else None


def _fitted(scores: list[np.ndarray], junk: list[float]) -> Calibration | None:
    """From each person's scores, and those of the non-faces."""
    if len(scores) < FEWEST // 2 or not np.ptp(pooled := np.concatenate(scores)):
        return None
    location, scale = gumbel(pooled)
    floor = max(junk, default=float(pooled.min()))
    return Calibration(location, scale * (1 + _DOUBT / len(scores)), floor, len(scores))
