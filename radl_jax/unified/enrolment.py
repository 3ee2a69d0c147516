"""From external faces and a gallery to two templates a subject."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, divide, dot, einsum, promoted, sqrt, unit
from radl_jax.decisions import checked_labels, membership, subject_means
from radl_jax.features.contrast import equalise
from radl_jax.unified import cues

_ENOUGH = 30  # subjects, from which on a gallery gives its own mean face


class Variation(NamedTuple):
    """What external faces teach.

    Attributes:
        atoms: The auxiliary dictionary `(atoms, bands, rows, columns)`: the main ways in which
            one person's shape cue varies, each as long as it is common.
        mean: The mean shape cue `(rows, columns, bands)`, which steadies a small gallery's.
    """

    atoms: Array
    mean: Array


class Model(NamedTuple):
    """An enrolled gallery. Its size grows with the subjects, not with their images.

    Attributes:
        mean: The mean shape cue `(rows, columns, bands)`.
        whitening: The matrix that decorrelates the bands.
        shape: Each subject's shape template `(subjects, rows, columns, bands)`, at unit length.
        texture: Each subject's texture template `(subjects, rows, columns, values)`.
        enrolled: Which subjects have an image.
    """

    mean: Array
    whitening: Array
    shape: Array
    texture: Array
    enrolled: Array


def peculiarities(cells: Array, mean: Array, whitening: Array) -> Array:
    """The direction in which each cell departs from the mean face; zero in a flat cell.

    At unit length a cell under sunglasses can do no more harm than a clean one does good.
    """
    contrast = jnp.mean(cells**2, axis=-1, keepdims=True)
    departure = dot(cells - mean, whitening)
    return departure * contrast / jnp.sqrt(jnp.sum(departure**2, axis=-1, keepdims=True) + 1e-6)


def ridge_templates(atoms: Array, shares: Array, ridge: ArrayLike) -> Array:
    """T such that `T @ y = shares @ x`, for the code x that minimises ‖y - x @ atoms‖² + ridge‖x‖².

    The code is linear in y, so it is solved once for all probes, and its parts can be read off
    cell by cell. `shares` covers the first atoms; the others only absorb what they can.
    """
    count, features = atoms.shape
    shares = jnp.pad(shares, ((0, 0), (0, count - shares.shape[1])))

    def solve(gram: Array, right: Array) -> Array:
        factor = jax.scipy.linalg.cho_factor(gram + ridge * jnp.eye(len(gram), dtype=gram.dtype))
        return jax.scipy.linalg.cho_solve(factor, right.T).T

    if count <= features:
        return dot(solve(dot(atoms, atoms.T), shares), atoms)
    return solve(dot(atoms.T, atoms), dot(shares, atoms))


def _flat(stack: Array) -> Array:
    return stack.reshape(len(stack), -1)


def learn(images: ArrayLike, labels: ArrayLike, *, atoms: int = 96) -> Variation:
    """The principal components of external faces' departures from their own subject's mean.

    Args:
        images: Faces `(faces, height, width)` of people who are not enrolled, several of each.
        labels: Their subjects, as integers.
        atoms: The most components to keep.
    """
    check_shape("images", images, faces=None, height=None, width=None)
    if atoms < 1:
        raise ValueError(f"`atoms` must be at least 1, got {atoms}")
    return _learn(images, checked_labels("labels", labels, jnp.shape(images)[0]), atoms)


@functools.partial(jax.jit, static_argnames="atoms")
def _learn(images: Array, labels: Array, atoms: int) -> Variation:
    cells = cues.shapes_of(images)
    mean = cells.mean(axis=0)
    # In the units of `peculiarities`: a typical cell has length 1.
    scaled = _flat(divide(cells, sqrt(jnp.sum(cells.var(axis=0), axis=-1, keepdims=True) + 1e-3)))
    changes = scaled - subject_means(scaled, labels, labels)
    mixtures = jnp.linalg.eigh(dot(changes, changes.T))[1][:, ::-1][:, :atoms]
    return Variation(jnp.moveaxis(dot(mixtures.T, changes).reshape(-1, *mean.shape), -1, 1), mean)


def enrol(
    images: ArrayLike,
    labels: ArrayLike,
    variation: Variation | None = None,
    *,
    num_classes: int,
    ridge: ArrayLike = 0.3,
    damping: ArrayLike = 0.1,
) -> Model:
    """Enrols a gallery of one or many images a subject.

    Args:
        images: Grey, aligned faces `(faces, height, width)`, on any scale.
        labels: Each face's subject, from 0.
        variation: What `learn` made of external faces of the same size, if there are any.
        num_classes: The number of subjects.
        ridge: The penalty on the code, for atoms of unit length. A large one gives plain matching.
        damping: What whitening adds to each variance, as a share of their mean.
    """
    check_shape("images", images, faces=None, height=None, width=None)
    count, *size = jnp.shape(images)
    labels = checked_labels("labels", labels, count, num_classes)
    if variation is not None and variation.mean.shape[:2] != cues.layout(tuple(size))[0]:
        raise ValueError(f"`variation` was learned from faces of another size than {tuple(size)}")
    return _enrol(images, labels, variation, ridge, damping, num_classes)


@functools.partial(jax.jit, static_argnames="num_classes")
def _enrol(
    images: Array,
    labels: Array,
    variation: Variation | None,
    ridge: Array,
    damping: Array,
    num_classes: int,
) -> Model:
    cells, variation = promoted(cues.shapes_of(images), variation)
    shares = membership(labels, num_classes, cells.dtype)
    enrolled = shares.any(axis=1)
    _, rows, columns, _ = cells.shape

    # The prior stands in for the subjects that a small gallery lacks, and for one more. The mean
    # of two or three alone would cancel most of what a probe shares with its own subject.
    prior = cells.mean(axis=(0, 1, 2)) if variation is None else variation.mean
    total = jnp.maximum(enrolled.sum(), _ENOUGH) + 1
    mean = (einsum("sn,nijb->ijb", shares, cells) + (total - enrolled.sum()) * prior) / total
    whitening = _whitening(cells - mean, damping)
    atoms = _flat(peculiarities(cells, mean, whitening))
    if variation is not None:
        auxiliary = einsum("abij,bc->aijc", variation.atoms, whitening)
        auxiliary *= divide(jnp.linalg.norm(variation.atoms), jnp.linalg.norm(auxiliary))
        atoms = jnp.concatenate([atoms, _flat(auxiliary)])
    shape = unit(ridge_templates(atoms, shares, ridge * rows * columns))

    fields = jax.lax.map(lambda x: cues.texture_field(cues.shrink(x)), images, batch_size=16)
    means = dot(shares, _flat(fields))
    # One more face joins this mean too, or nothing would be left of a lone subject.
    means = jnp.where(enrolled[:, None], means - means.sum(axis=0) / (enrolled.sum() + 1), 0)
    texture = unit(ridge_templates(unit(means), jnp.eye(num_classes, dtype=means.dtype), ridge))

    def evened(template: Array) -> Array:
        field = jnp.moveaxis(template.reshape(fields.shape[1:]), -1, 0)
        field = jnp.moveaxis(equalise(field, 2.0, 0.03 / field[0].size), 0, -1)
        return cues.texture_cells(field, (rows, columns))

    return Model(
        mean, whitening, shape.reshape(-1, *mean.shape), jax.vmap(evened)(texture), enrolled
    )


def _whitening(departures: Array, damping: Array) -> Array:
    """The matrix that evens out the variances of the bands, pooled over faces and cells."""
    flat = departures.reshape(-1, departures.shape[-1])
    variances, directions = jnp.linalg.eigh(dot(flat.T, flat))
    relative = divide(jnp.maximum(variances, 0), variances.mean())
    return directions * jnp.sqrt((1 + damping) / (relative + damping))
