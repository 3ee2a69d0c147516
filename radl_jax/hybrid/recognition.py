"""Enrolling a gallery for `hybrid`, and naming a probe: one look, and more only while in doubt."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax import unified
from radl_jax.arrays import dot, einsum, unit
from radl_jax.decisions import checked_labels, label_of
from radl_jax.features import crops, sface
from radl_jax.hybrid import auxiliary, evidence
from radl_jax.unified import cues

_SHORTLIST = 128
_SURE, _POSSIBLE = 7.0, 2.0  # scores that one stranger in 1,000 and one in 8 reach
_COVERED = 0.15  # the hidden share that raises doubt
_HOPELESS = 6.0  # the embedding's length below which a covered face is not worth another look
_HIDDEN_WEIGHT = 0.5  # a hidden cell still sees much of the face around it
_ENOUGH_VISIBLE = 0.5  # of a grey face; below it the network counts for less
_PER_DEVIATION = 0.5  # the log-likelihood ratio for each unit of `unified`'s standard score
_POSE = 6.0  # the standard score that a like pose and light give a stranger in a photograph
_CELLS = tuple(slice(side.start // 8, side.stop // 8) for side in crops.WINDOW)


class Model(NamedTuple):
    """An enrolled gallery.

    Attributes:
        weights: The network.
        templates: Each subject's embedding.
        unified: The gallery as `unified` enrols it.
        frame: For grey images, where the network's frame lies over them.
        cells: For colour crops, each subject's `sface.cells`.
        auxiliary: For colour crops, the `auxiliary.Auxiliary` dictionary.
    """

    weights: sface.Weights
    templates: evidence.Templates
    unified: unified.Model
    frame: crops.Frame | None = None
    cells: Array | None = None
    auxiliary: Any = None


class Recognition(NamedTuple):
    """What `classify` found.

    Attributes:
        label: The subject with the highest score; -1 for non-finite input.
        scores: Each subject's log-likelihood ratio against a stranger.
        confidence: Low for a stranger. For a colour crop it is `evidence.surprise`.
        occlusion: From 0 to 1, over a grey image, or over a colour crop's `crops.window`.
    """

    label: Array
    scores: Array
    confidence: Array
    occlusion: Array


@functools.partial(jax.jit, static_argnames=("num_classes", "copies"))
def _enrol(
    weights: sface.Weights,
    images: Array,
    labels: Array,
    variation: unified.Variation | None,
    frame: crops.Frame | None,
    seed: Array,
    num_classes: int,
    copies: int,
) -> Model:
    def cells_of(image: Array) -> Array:
        return sface.cells(weights, sface.inner(weights, crops.framed(image, frame)))

    cells = jax.ops.segment_sum(jax.lax.map(cells_of, images), labels, num_classes)
    faces = jax.lax.map(crops.grey, images)
    shapes = unified.enrol(faces, labels, variation, num_classes=num_classes, clean=True)
    model = Model(weights, evidence.templates(cells.sum(axis=(1, 2))), shapes, frame)
    if images.ndim == 3:
        return model
    learned = auxiliary.learn(weights, images, jax.random.key(seed), copies)
    return model._replace(cells=cells, auxiliary=learned)


def enrol(
    weights: sface.Weights,
    images: ArrayLike,
    labels: ArrayLike,
    variation: unified.Variation | None = None,
    *,
    num_classes: int,
    frame: crops.Frame | None = None,
    copies: int = 512,
    seed: ArrayLike = 0,
) -> Model:
    """Enrols a gallery of one or many images a subject.

    Args:
        weights: From `radl_jax.photos.sface_weights`.
        images: Colour crops from `radl_jax.photos.crop`, `(faces, 144, 144, 3)`. Or grey faces that
            are cropped alike, each after `unified.cues.shrink`, `(faces, height, width)`.
        labels: Each face's subject, from 0.
        variation: What `unified.learn` made of external faces, each after `crops.grey`.
        num_classes: The number of subjects.
        frame: For grey faces, what `radl_jax.photos.find_frame` gives.
        copies: For colour crops, the atoms of the auxiliary dictionary.
        seed: Seeds those.
    """
    if jnp.ndim(images) != 3 and jnp.shape(images)[1:] != crops.SHAPE:
        raise ValueError(
            f"`images` must be grey faces or colour crops of {crops.SHAPE}, got {jnp.shape(images)}"
        )
    labels = checked_labels("labels", labels, jnp.shape(images)[0], num_classes)
    return _enrol(weights, images, labels, variation, frame, seed, num_classes, copies)


def _shortlist(scores: Array) -> Array:
    few = len(scores) <= _SHORTLIST
    return jnp.arange(len(scores)) if few else jax.lax.top_k(scores, _SHORTLIST)[1]


def _by_unified(face: Array, model: unified.Model, listed: Array) -> tuple[Array, Array]:
    """The standard scores of the listed subjects, and the occlusion map."""
    if len(listed) < len(model.enrolled):
        fields = ("shape", "texture", "coarse", "enrolled")
        model = model._replace(**{name: getattr(model, name)[listed] for name in fields})
    found = unified.classify(face, model, clean=True)
    return evidence.standardised(found.scores), found.occlusion


def _of_grey(image: Array, model: Model) -> tuple[Array, Array, Array]:
    """Aligned faces are `unified`'s ground, so it always has its say."""
    embedding = sface.embed(model.weights, crops.framed(image, model.frame))
    z = evidence.standard(*evidence.cosines(embedding, model.templates))
    scores = evidence.of_network(z, jnp.linalg.norm(embedding))
    rough = einsum("scij,cij->s", model.unified.coarse, cues.texture_field(cues.halved(image)))
    listed = _shortlist(scores + rough / (image.size / 4) ** 0.5)
    shape, occlusion = _by_unified(image, model.unified, listed)
    scores *= jnp.clip((1 - occlusion.mean()) / _ENOUGH_VISIBLE, 0.01, 1)
    scores += _PER_DEVIATION * jnp.full_like(scores, -_POSE).at[listed].set(shape)
    subjects = model.unified.enrolled.sum(dtype=scores.dtype)
    return scores, jnp.log1p(jnp.maximum(scores.max() - jnp.log(subjects), -0.9)), occlusion


def _realigned(crop: Array, error: Array, model: Model, looks: int) -> tuple[Array, Array, Array]:
    """The mean cells and hidden shares of further looks, and the last one's face.

    Each look undoes the displacement that the one before it showed, and mirrors that one.
    """

    def look(state: Any, mirrored: Array) -> tuple[Any, Any]:
        def turned(x: Array) -> Array:
            return jnp.where(mirrored, x[:, ::-1], x)

        turn, shift, error = state
        further, aside = auxiliary.as_move(error)
        turn /= further
        shift -= turn * aside
        face = crops.moved(crop, turn, shift)
        inner = sface.inner(model.weights, turned(face))
        sign = jnp.where(mirrored, jnp.float32([1, -1, -1, 1]), 1)
        error = sign * auxiliary.displacement(model.auxiliary, inner)
        seen = sface.cells(model.weights, inner), auxiliary.hidden(model.auxiliary, inner)
        return (turn, shift, error), (*map(turned, seen), face)

    start = jnp.complex64(1), jnp.complex64(0), error
    _, (cells, hidden, faces) = jax.lax.scan(look, start, jnp.arange(looks) % 2 == 0)
    return cells.mean(axis=0), hidden.mean(axis=0), faces[-1]


def _second_opinion(crop: Array, error: Array, model: Model, looks: int) -> tuple[Array, Array]:
    """Each subject's standard score and log-likelihood ratio, from all the costly steps."""
    cells, hidden, face = _realigned(crop, error, model, looks)
    embedding = cells.sum(axis=(0, 1))
    cosines, chance = evidence.cosines(embedding, model.templates)
    listed = _shortlist(cosines - chance)
    support = 1 - (1 - _HIDDEN_WEIGHT) * auxiliary.means(hidden, len(cells))
    own = unit(einsum("ij,ijd->d", support, cells))
    theirs = unit(einsum("ij,sijd->sd", support, jnp.asarray(model.cells)[listed]))
    z = evidence.standard(cosines.at[listed].set(dot(theirs, own)), chance)
    shape, _ = _by_unified(crops.luma(face[crops.WINDOW]), model.unified, listed)
    beyond_pose = jnp.zeros_like(z).at[listed].set(jnp.maximum(shape - _POSE, 0))
    return z, evidence.of_network(z, jnp.linalg.norm(embedding)) + _PER_DEVIATION * beyond_pose


def _only_if(doubt: Array, costly: Callable[..., Any], otherwise: Any, *arguments: Any) -> Any:
    """A `cond` that a CPU still skips under `vmap`, by taking the probes in turn."""

    def choose(doubt: Array, otherwise: Any, arguments: tuple[Any, ...]) -> Any:
        return jax.lax.cond(doubt, lambda: costly(*arguments), lambda: otherwise)

    in_turn = jax.default_backend() == "cpu"
    return (jax.custom_batching.sequential_vmap(choose) if in_turn else choose)(
        doubt, otherwise, arguments
    )


def _of_colour(crop: Array, model: Model, looks: int) -> tuple[Array, Array, Array]:
    inner = sface.inner(model.weights, crops.central(crop))
    embedding = sface.cells(model.weights, inner).sum(axis=(0, 1))
    length, subjects = jnp.linalg.norm(embedding), model.unified.enrolled.sum()
    occlusion = auxiliary.hidden(model.auxiliary, inner)[_CELLS]
    z = evidence.standard(*evidence.cosines(embedding, model.templates))
    score = evidence.surprise(z.max(), subjects)
    covered = (jnp.mean(occlusion > 0.5) > _COVERED) & (length > _HOPELESS)
    doubt = (score < _SURE) & ((score > _POSSIBLE) | covered)
    z, scores = _only_if(
        doubt,
        functools.partial(_second_opinion, looks=looks),
        (z, evidence.of_network(z, length)),
        *(crop, auxiliary.displacement(model.auxiliary, inner), model),
    )
    return scores, evidence.surprise(z[jnp.argmax(scores)], subjects), occlusion


@functools.partial(jax.jit, static_argnames="looks")
def classify(image: ArrayLike, model: Model, *, looks: int = 2) -> Recognition:
    """Names one probe. Batch it with `jax.vmap`.

    Args:
        image: A colour crop or a grey face, like the gallery's.
        model: What `enrol` returned.
        looks: How often a colour crop in doubt is aligned anew and embedded again.
    """
    image = jnp.asarray(image)
    if (image.shape == crops.SHAPE) != (model.auxiliary is not None):
        raise ValueError(f"`image` has shape {image.shape}, which is not the gallery's")
    colour = image.ndim == 3
    scores, confidence, occlusion = (
        _of_colour(image, model, looks) if colour else _of_grey(image, model)
    )
    return Recognition(label_of(-scores), scores, confidence, occlusion)
