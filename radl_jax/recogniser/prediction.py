"""Naming probes, a batch at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from radl_jax import methods
from radl_jax.methods import Prediction
from radl_jax.recogniser import calibration, intake, photographs
from radl_jax.recogniser.calibration import FAR
from radl_jax.recogniser.inputs import Name, Samples
from radl_jax.recogniser.model import Model

RUNNERS_UP = 2


class Match(NamedTuple):
    """The answer for one probe.

    Attributes:
        label: The person's name; None if the probe is invalid or is taken for a stranger.
        score: The confidence in the nearest person, higher is surer. Its scale is the method's.
        runners_up: The two nearest people other than `label`, the nearer first.
        occluded: The share of the occlusion map that is above ½, if the method makes one.
        status: "ok", "unknown" (under the threshold), "unverified" (a label, but too few people
            to calibrate on), "unconverged" or "invalid".
        reason: What is amiss, unless the status is "ok".
        occlusion: On request, the method's map over the probe, from 0 (trusted) to 1 (occluded).
            For a photograph it lies over the face, from brow to chin.
        box: For a photograph, the face's x, y, width and height in pixels.
        others: For a photograph, a `Match` for each less prominent face, from left to right.
    """

    label: Name | None = None
    score: float | None = None
    runners_up: tuple[Name, ...] = ()
    occluded: float | None = None
    status: str = "ok"
    reason: str = ""
    occlusion: np.ndarray | None = None
    box: photographs.Box | None = None
    others: tuple[Any, ...] = ()


def least_score(
    model: Model, *, far: float = FAR, threshold: float | None = None, closed_set: bool = False
) -> float | None:
    """The score that `predict` asks of a probe; None if the model could not be calibrated.

    >>> model = recogniser.fit(np.eye(3), ["ann", "bob", "cy"], method="nearest")
    >>> least_score(model), least_score(model, threshold=0.5), least_score(model, closed_set=True)
    (None, 0.5, -inf)
    """
    calibration.checked_rate(far)
    if threshold is not None and math.isnan(threshold):
        raise ValueError("`threshold` must be a number, got NaN")
    if (far != FAR) + (threshold is not None) + bool(closed_set) > 1:
        raise ValueError("give only one of `far`, `threshold` and `closed_set`")
    if closed_set or threshold is not None:
        return -math.inf if closed_set else threshold
    return model.calibration.threshold(far) if model.calibration else None


def predict(
    model: Model,
    images: Samples,
    *,
    far: float = FAR,
    threshold: float | None = None,
    closed_set: bool = False,
    maps: bool = False,
) -> list[Match]:
    """Names each probe, or finds it unknown. A bad one is "invalid", and never reaches the method.

    Args:
        model: From `fit`, `enrol`, `remove` or `load`.
        images: Grey faces of the gallery's size or of `model.shape`, cropped like the gallery's, or
            vectors: an array, or any iterable, which is read a batch at a time. For a model of
            photographs, files or RGB arrays: each gets the answer for its most prominent face.
        far: The false-accept rate: the share of strangers' probes that may get a name.
        threshold: In its place, the score below which a probe is unknown.
        closed_set: In its place, take every probe for an enrolled person, and name the nearest.
        maps: Whether to keep the occlusion maps, whose memory grows with the probes.

    >>> model = recogniser.fit(np.eye(3), ["ann", "bob", "cy"], method="nearest")
    >>> [(match.label, match.status) for match in predict(model, [[0.1, 0.9, 0.0]])]
    [('bob', 'unverified')]
    """
    least = least_score(model, far=far, threshold=threshold, closed_set=closed_set)
    return list((_of_photographs if model.photos else predict_samples)(model, images, least, maps))


def predict_samples(
    model: Model, images: Samples, least: float | None, maps: bool
) -> Iterator[Match]:
    """`predict` at a `least_score`, with faces that are cut out already in place of photographs."""
    for chunk in methods.chunks(intake.working_samples("images", images, model.shape)):
        defects = [intake.defect(sample) for sample in chunk]
        found = _predictions(model, list(itertools.compress(chunk, (not d for d in defects))))
        for defect in defects:
            if defect:
                noun = "vector" if len(model.shape) == 1 else "image"
                yield Match(status="invalid", reason=f"the {noun} {defect}")
            else:
                match = _match(model.names, next(found), least)
                yield match if maps else match._replace(occlusion=None)


def _of_photographs(
    model: Model, images: Samples, least: float | None, maps: bool
) -> Iterator[Match]:
    places: list[tuple[str, list[tuple[float, photographs.Box]]]] = []

    def crops() -> Iterator[np.ndarray]:
        for _, faces, reason in photographs.search(photographs.entries("images", images)):
            places.append((reason, [(face.prominence, face.box) for face in faces]))
            yield from (face.crop for face in faces)

    found = iter(list(predict_samples(model, crops(), least, maps)))
    for reason, faces in places:
        if not faces:
            yield Match(status="invalid", reason=f"the image {reason}")
            continue
        matches = [next(found)._replace(box=box) for _, box in faces]
        first = matches.pop(faces.index(max(faces)))
        yield first._replace(others=tuple(matches))


def _each(batch: Prediction) -> list[Prediction]:
    rows = range(len(batch.class_residuals))
    return [jax.tree.map(lambda field, row=row: field[row], batch) for row in rows]


def _predictions(model: Model, probes: list[np.ndarray]) -> Iterator[Prediction]:
    """Against the balanced gallery, or against the whole where a further image is close."""
    samples, (balanced, whole, surplus) = np.stack(probes), model.prepared
    described = model.trained(balanced).describe(samples)
    found = _each(model.trained(balanced).classify(described))
    owners = surplus.owners(samples) if surplus else np.array([])
    if len(rows := np.flatnonzero(owners >= 0)):
        # A lone one of many probes would get a program of its own, so it goes twice.
        twice = len(rows) == 1 < len(probes)
        again = model.trained(whole).classify(described[rows.repeat(1 + twice)])
        for row, prediction in zip(rows, _each(again), strict=False):
            found[row] = prediction if prediction.label == owners[row] else found[row]
    yield from found


def _match(names: tuple[Name, ...], found: Prediction, least: float | None) -> Match:
    costs, score, cover = found.class_residuals, float(np.asarray(found.score)), found.occlusion
    if found.label < 0 or not math.isfinite(score):
        return Match(status="invalid", reason="the method found no answer")
    order = np.argsort(costs, kind="stable")[: RUNNERS_UP + 1]
    nearest = [names[label] for label in order if np.isfinite(costs[label])]
    if least is None:
        reason = f"telling strangers apart takes {calibration.FEWEST} people, enrolled or external"
        match = Match(label=nearest.pop(0), status="unverified", reason=reason)
    elif score < least:
        match = Match(status="unknown", reason=f"the score is under the threshold of {least:.4g}")
    else:
        match = Match(label=nearest.pop(0))
    if not found.converged:
        match = match._replace(status="unconverged", reason="the solver did not reach its optimum")
    return match._replace(
        score=score,
        runners_up=tuple(nearest[:RUNNERS_UP]),
        occluded=None if cover is None else float(np.mean(cover > 0.5)),
        occlusion=None if cover is None else np.array(cover),  # a view would keep its whole batch
    )
