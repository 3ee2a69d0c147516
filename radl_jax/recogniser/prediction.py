"""Naming probes, a batch at a time."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np

from radl_jax import methods
from radl_jax.recogniser import inputs
from radl_jax.recogniser.inputs import Name
from radl_jax.recogniser.model import Images, Model

RUNNERS_UP = 2


class Match(NamedTuple):
    """The answer for one probe.

    Attributes:
        label: The person's name; None if the probe is invalid or scores under the threshold.
        score: The confidence in the nearest person, higher is surer. Its scale is the method's.
        runners_up: The two nearest people other than `label`, the nearer first.
        occluded: The share of the occlusion map that is above ½, if the method makes one.
        status: "ok", "unknown" (under the threshold), "unconverged" or "invalid".
        reason: What is amiss, unless the status is "ok".
        occlusion: On request, the method's map over the probe, from 0 (trusted) to 1 (occluded).
    """

    label: Name | None = None
    score: float | None = None
    runners_up: tuple[Name, ...] = ()
    occluded: float | None = None
    status: str = "ok"
    reason: str = ""
    occlusion: np.ndarray | None = None


def predict(
    model: Model, images: Images, *, threshold: float | None = None, maps: bool = False
) -> list[Match]:
    """Names each probe. A bad one gets the status "invalid", and never reaches the method.

    Args:
        model: From `fit`, `enrol` or `load`.
        images: Grey faces of the gallery's size or of `model.shape`, cropped like the gallery's:
            an array `(count, height, width)`, or any iterable, which is read a batch at a time.
        threshold: A probe that scores less is taken for a stranger. Without it, every valid probe
            is given the nearest person's name.
        maps: Whether to keep the occlusion maps, whose memory grows with the probes.
    """
    if threshold is not None and math.isnan(threshold):
        raise ValueError("`threshold` must be a number, got NaN")
    matches = []
    for chunk in methods.chunks(inputs.working_images("images", images, model.shape)):
        defects = [inputs.defect(image) for image in chunk]
        decisions = _decisions(model, list(itertools.compress(chunk, (not d for d in defects))))
        for defect in defects:
            if defect:
                matches.append(Match(status="invalid", reason=f"the image {defect}"))
            else:
                match = _match(model.names, next(decisions), threshold)
                matches.append(match if maps else match._replace(occlusion=None))
    return matches


def _decisions(model: Model, images: list[np.ndarray]) -> Iterator[methods.Decision]:
    method = methods.find(model.method)
    described = methods.describe(method, np.stack(images), model.settings)
    for batch in methods.predict(method, model.prepared, described, model.settings):
        for index in range(len(batch.label)):
            yield jax.tree.map(lambda field, index=index: field[index], batch)


def _match(names: tuple[Name, ...], decision: methods.Decision, threshold: float | None) -> Match:
    costs, score, cover = decision.class_residuals, float(decision.score), decision.occlusion
    if costs.shape != (len(names),):
        raise ValueError(f"the method gave costs of shape {costs.shape} for {len(names)} people")
    if decision.label < 0 or not math.isfinite(score):
        return Match(status="invalid", reason="the method found no finite answer")
    order = np.argsort(costs, kind="stable")[: RUNNERS_UP + 1]
    nearest = [names[label] for label in order if np.isfinite(costs[label])]
    if threshold is not None and score < threshold:
        match = Match(status="unknown", reason=f"the score is under the threshold of {threshold:g}")
    else:
        match = Match(label=nearest.pop(0))
    if not decision.converged:
        match = match._replace(status="unconverged", reason="the solver did not reach its optimum")
    return match._replace(
        score=score,
        runners_up=tuple(nearest[:RUNNERS_UP]),
        occluded=None if cover is None else float(np.mean(cover > 0.5)),
        occlusion=None if cover is None else cover.copy(),  # a view would keep its whole batch
    )
