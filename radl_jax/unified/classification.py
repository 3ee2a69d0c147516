"""Naming a probe: align it, weigh each subject's evidence cell by cell, and pool it."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, einsum, promoted, sqrt
from radl_jax.decisions import label_of, lead
from radl_jax.features.contrast import smooth
from radl_jax.unified import cues, evidence
from radl_jax.unified.enrolment import Model, peculiarities

_AT_ONCE = 128  # subjects whose maps are held together


class Recognition(NamedTuple):
    """What `classify` found.

    Attributes:
        label: The subject with the highest score; -1 for non-finite or blank input.
        ranking: All subjects, from the likeliest down.
        scores: Each subject's evidence; -inf for a subject without images.
        confidence: The lead of log(1 + score) over the next four's. Low for a stranger.
        occlusion: For each cell, from 0 where it supports the label to 1 where it does not.
    """

    label: Array
    ranking: Array
    scores: Array
    confidence: Array
    occlusion: Array


def classify(
    image: ArrayLike,
    model: Model,
    *,
    reach: int = 2,
    shape_weight: ArrayLike = 1.0,
    texture_weight: ArrayLike = 0.4,
    robust: bool = True,
) -> Recognition:
    """Names one probe. Batch it with `jax.vmap`.

    A subject's score is √(shape_weight·S² + texture_weight·T), for its shape's `agreement` S and
    its texture's evidence T `outside_worst_block`. The square lets S decide when it is strong, and
    hands the decision to T when little of the face is left.

    Args:
        image: A grey face of the gallery's size, on any scale.
        model: What `enrol` returned.
        reach: The largest shift that is undone on each axis, in half cells for shape and in
            pixels of the shrunk image for texture.
        shape_weight: The weight of the shape cue.
        texture_weight: The weight of the texture cue.
        robust: False adds up the evidence of all cells instead, as if nothing could be hidden.
    """
    check_shape("image", image, height=None, width=None)
    grid, side = cues.layout(jnp.shape(image))
    if model.texture.shape[1:] != (*grid, 2 * side**2):
        raise ValueError(f"`image` has shape {jnp.shape(image)}, which is not the gallery's")
    if reach < 0:
        raise ValueError(f"`reach` must not be negative, got {reach}")
    return _classify(image, model, shape_weight, texture_weight, reach, robust)


def _aligned(image: Array, model: Model, reach: int) -> tuple[Array, Array]:
    """The probe's shape and texture cells, scaled so that chance evidence has a spread near 1."""
    _, rows, columns, bands = model.shape.shape

    def shape_cells(field: Array) -> Array:
        return peculiarities(cues.shape_cells(field), model.mean, model.whitening) * bands**0.5

    def texture_cells(field: Array) -> Array:
        return cues.texture_cells(field, (rows, columns)) * 2 / model.texture.shape[-1] ** 0.5

    # Texture matches at one shift only, so it pays the same for any; a 3σ toll keeps a probe
    # that is nearly all hidden from moving to a chance match.
    spread = math.sqrt(rows * columns)
    shape = evidence.register(
        cues.shape_field(image), shape_cells, model.shape, reach, lambda length: length / 2
    )
    texture = evidence.register(
        cues.texture_field(image),
        texture_cells,
        model.texture,
        reach,
        lambda length: 3 * spread * (length > 0),
    )
    return shape * spread, texture


@functools.partial(jax.jit, static_argnames=("reach", "robust"))
def _classify(
    image: Array, model: Model, shape_weight: Array, texture_weight: Array, reach: int, robust: bool
) -> Recognition:
    image, _ = promoted(cues.shrink(image), model.mean)
    shape, texture = _aligned(image, model, reach)

    def maps(subjects: Array) -> tuple[Array, Array]:
        """Texture's is a log-likelihood ratio: a faint copy of the template, against noise."""
        templates = model.texture[subjects]
        expected = jnp.mean(templates**2, axis=-1) * jnp.sum(texture**2, axis=-1) / 3
        return (
            einsum("ijb,sijb->sij", shape, model.shape[subjects]),
            einsum("ijv,sijv->sij", texture, templates) - expected,
        )

    def score(subjects: Array) -> Array:
        of_shape, of_texture = maps(subjects)
        if robust:
            s, t = evidence.agreement(of_shape), evidence.outside_worst_block(of_texture)
        else:
            s = evidence.agreement(of_shape.mean(axis=(1, 2), keepdims=True))
            t = of_texture.sum(axis=(1, 2))
            t -= t.min()
        return sqrt(shape_weight * s**2 + texture_weight * t)

    count = len(model.enrolled)
    turns = -(-count // _AT_ONCE)
    groups = np.minimum(np.arange(turns * -(-count // turns)), count - 1).reshape(turns, -1)
    scores = jax.lax.map(score, groups).ravel()[:count]
    valid = jnp.isfinite(image).all() & texture.any()
    scores = jnp.where(valid, jnp.where(model.enrolled, scores, -jnp.inf), jnp.nan)
    ranking = jnp.argsort(-scores)
    best = ranking[0]
    support = smooth(jnp.add(*maps(best[None]))[0], 1.5)
    return Recognition(
        label=label_of(-scores),
        ranking=ranking,
        scores=scores,
        confidence=lead(jnp.where(model.enrolled, -jnp.log1p(jnp.maximum(scores, 0)), jnp.inf)),
        occlusion=jax.nn.sigmoid(6 * (0.45 - support)),
    )
