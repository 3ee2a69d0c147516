"""Naming a probe: align it, weigh each subject's evidence cell by cell, and pool it."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import channel_sum, check_shape, dot, einsum, promoted, sqrt
from radl_jax.chunks import dealt, in_chunks
from radl_jax.decisions import label_of, lead
from radl_jax.unified import alignment, cues, evidence, occlusion
from radl_jax.unified.enrolment import Model, at_length, contrast_of

_SUBJECTS, _PROBES = 48, 32  # whose maps are held together, within a CPU's cache
_STATIC = "reach", "robust", "clean"
_SHAPE_BY_CHANCE = 2.0  # the agreement that some subject reaches even with a non-face

# Shift penalties, in standard deviations of chance. Shape pays for each half cell. Texture
# matches at one shift only, so it pays the same for any: enough to keep a probe that is nearly
# all hidden from moving to a chance match.
_SHAPE_PENALTY, _TEXTURE_PENALTY = 0.5, 3.0
_LEAST_TO_MOVE = 6.0  # a blurred shape matches someone this well at some shift by chance


class Recognition(NamedTuple):
    """What `classify` found.

    Attributes:
        label: The subject with the highest score; -1 for non-finite or blank input.
        ranking: All subjects, from the likeliest down.
        scores: Each subject's evidence; -inf for a subject without images.
        confidence: The lead of log(1 + score) over the next four's. Low for a stranger.
        occlusion: For each 2×2 patch of the shrunk image, from 0 to 1: above ½ where it neither
            matches the label nor looks like a face. Scattered noise is removed, and not marked.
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
    texture_weight: ArrayLike = 0.18,
    robust: bool = True,
    clean: bool = False,
) -> Recognition:
    """Names one probe. Batch it with `jax.vmap`.

    A subject's score is √(shape_weight·S² + texture_weight·T). S is its shape's `agreement`
    beyond chance. T is its texture's `visible_energy`, plus the squared standard score of its
    texture at half the size. S decides when it is strong, and T when little of the face is left.

    Args:
        image: A grey face of the gallery's size, on any scale.
        model: What `enrol` returned.
        reach: The largest shift that is undone on each axis, in half cells for shape and in
            pixels of the shrunk image for texture.
        shape_weight: The weight of the shape cue.
        texture_weight: The weight of the texture cue.
        robust: False adds up the evidence of all cells instead, as if nothing could be hidden.
        clean: True skips the search for scattered noise, as after `cues.shrink`.

    >>> from radl_jax.unified import enrol
    >>> faces = jax.random.uniform(jax.random.key(0), (3, 8, 7))
    >>> found = classify(faces[1], enrol(faces, jnp.arange(3), num_classes=4))
    >>> int(found.label), found.scores.shape, found.occlusion.shape
    (1, (4,), (4, 4))
    """
    check_shape("image", image, height=None, width=None)
    if model.texture.shape[2:] != cues.shrunk_size(jnp.shape(image)):
        raise ValueError(f"`image` has shape {jnp.shape(image)}, which is not the gallery's")
    if reach < 0:
        raise ValueError(f"`reach` must not be negative, got {reach}")
    return _chunked(
        image, model, shape_weight, texture_weight, reach=reach, robust=robust, clean=clean
    )


@functools.partial(jax.jit, static_argnames=_STATIC)
def _chunked(*inputs: Any, **options: Any) -> Recognition:
    return in_chunks(_PROBES, functools.partial(_classify, **options), *inputs)


def _in_turns(function: Callable[[Array | slice], Array], count: int) -> Array:
    """`function` of a few subjects at a time, stacked. The last subject fills the last turn up."""
    if count <= _SUBJECTS:
        return function(slice(None))[None]
    return jax.lax.map(function, dealt(count, _SUBJECTS))


def _aligned_texture(image: Array, model: Model, reach: int) -> tuple[Array, Array]:
    """The image and its texture, both at the shift where the texture matches best."""
    both = jnp.concatenate([cues.texture_field(image), image[None]])
    both, penalty = alignment.padded(both, reach, axis=1), _TEXTURE_PENALTY * math.sqrt(image.size)
    found = _in_turns(
        lambda subjects: alignment.correlations(both[:-1], model.texture[subjects], reach),
        len(model.texture),
    )
    shift = alignment.best_shift(found.max(axis=0), reach, lambda length: penalty * (length > 0))
    both = alignment.moved(both, shift, reach, axis=1)
    return both[-1], both[:-1]


def _standard_scores(field: Array, templates: Array) -> Array:
    """Each subject's match with a whole texture field, in about the spread that chance gives."""
    return dot(templates.reshape(len(templates), -1), field.ravel()) / math.sqrt(field[0].size)


def _aligned_shape(image: Array, model: Model, reach: int) -> tuple[Array, Array]:
    """The probe's shape cells, and their residuals, scaled so that chance evidence is near ±1."""
    rows, columns, bands = model.mean.shape
    field, mean = alignment.padded(cues.shape_field(image), reach), dot(model.mean, model.whitening)
    # These are `whitened_residuals`, with all that does not depend on the shift done once.
    whitened, lengths = dot(field, model.whitening), contrast_of(field) * math.sqrt(bands)

    def cells(field: Array, shift: Array) -> Array:
        return cues.shape_cells(alignment.moved(field, shift, reach))

    def residuals(shift: Array) -> Array:
        return at_length(cells(whitened, shift) - mean, cells(lengths, shift))

    found = alignment.matches(residuals, model.shape, reach)
    found = found.at[len(found) // 2].max(_LEAST_TO_MOVE)  # the middle one is no shift
    shift = alignment.best_shift(found, reach, lambda length: _SHAPE_PENALTY * length)
    return cells(field, shift), residuals(shift) * math.sqrt(rows * columns)


@functools.partial(jax.jit, static_argnames=_STATIC)
def _classify(
    image: Array,
    model: Model,
    shape_weight: Array,
    texture_weight: Array,
    reach: int,
    robust: bool,
    clean: bool,
) -> Recognition:
    image, _ = promoted(cues.shrink(image, clean), model.mean)
    cells, residuals = _aligned_shape(image, model, reach)
    aligned, texture = _aligned_texture(image, model, reach)
    classes = cues.appearance(aligned)
    coarse = _standard_scores(cues.texture_field(cues.halved(aligned)), model.coarse)

    def shape_maps(subjects: Array | slice) -> Array:
        return einsum("ijb,sijb->sij", residuals, model.shape[subjects])

    def texture_maps(subjects: Array | slice) -> Array:
        """By chance, a map's sum over its n patches has a spread near √n."""
        probe, templates = cues.patches(texture), cues.patches(model.texture[subjects])
        return channel_sum(probe[:, None] * jnp.swapaxes(templates, 0, 1)) / cues.PATCH

    def score(subjects: Array | slice) -> Array:
        if robust:
            agreement = evidence.agreement(shape_maps(subjects))
            energy = evidence.visible_energy(texture_maps(subjects), classes)
        else:
            agreement = evidence.agreement(shape_maps(subjects).mean(axis=(1, 2), keepdims=True))
            energy = jnp.maximum(_standard_scores(texture, model.texture[subjects]), 0) ** 2
        s = jax.nn.softplus(2 * (agreement - _SHAPE_BY_CHANCE)) / 2  # a hinge that leaves no ties
        t = energy + jnp.maximum(coarse[subjects], 0) ** 2
        return sqrt(shape_weight * s**2 + texture_weight * t)

    count = len(model.enrolled)
    scores = _in_turns(score, count).ravel()[:count]
    valid = jnp.isfinite(image).all() & texture.any()
    scores = jnp.where(valid, jnp.where(model.enrolled, scores, -jnp.inf), jnp.nan)
    ranking = jnp.argsort(-scores)
    best = ranking[:1]
    suspects = occlusion.unmatched(shape_maps(best)[0], texture_maps(best)[0], classes)
    hidden = jnp.minimum(suspects, occlusion.unlike_a_face(aligned, cells, model, suspects))
    ahead = lead(jnp.where(model.enrolled, -jnp.log1p(jnp.maximum(scores, 0)), jnp.inf))
    return Recognition(
        label=label_of(-scores),
        ranking=ranking,
        scores=scores,
        confidence=ahead,
        occlusion=hidden,
    )
