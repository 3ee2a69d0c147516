"""From external faces and a gallery to three templates a subject."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, divide, dot, einsum, floating, promoted, sqrt, unit
from radl_jax.decisions import checked_labels
from radl_jax.features.contrast import BANDS, equalise
from radl_jax.linear import principal_components, ridge_coder
from radl_jax.unified import cues, groups

_ENOUGH = 30  # subjects, from which on a gallery gives its own mean face
_TINY = 1e-6  # keeps a cell that equals the mean face's finite
_QUIET = 1e-3  # a cell's squared distance from the mean face that counts as none

# A gallery's faint differences seldom keep their sign in a probe, so they count for less. These
# are `fine_texture`'s `faint` at the full and at half the size.
_FAINT, _COARSE_FAINT = 0.1, 0.2
_COARSE_RIDGE = 1 / 3  # of `ridge`: faces are more alike at half the size, and need more parting
_EVEN = 2.0  # σ, in pixels, over which a texture template's strength is evened out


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
        texture: Each subject's texture template `(subjects, 2, height, width)`.
        enrolled: Which subjects have an image.
        coarse: The same as `texture`, for the images at half their size.
        spread: The gallery's mean `log_distance` in each cell.
        brightness: The gallery's mean `log_brightness` in each patch.
    """

    mean: Array
    whitening: Array
    shape: Array
    texture: Array
    enrolled: Array
    coarse: Array
    spread: Array
    brightness: Array


def whitened_residuals(cells: Array, mean: Array, whitening: Array) -> Array:
    """(cells − mean) @ whitening, each cell at unit length; zero in a flat cell.

    At unit length a cell under sunglasses can do no more harm than a clean one does good. `cells`
    is `(..., rows, columns, bands)`, and so is the result.

    >>> whitened_residuals(jnp.ones(2), jnp.array([1.0, 3.0]), jnp.eye(2)).round(3).tolist()
    [0.0, -1.0]
    """
    return at_length(dot(cells - mean, whitening), contrast_of(cells))


def contrast_of(cells: Array) -> Array:
    """About 1 for each cell, and 0 for a flat one.

    >>> contrast_of(jnp.ones(18)).tolist()
    1.0
    """
    return jnp.mean(cells**2, axis=-1)


def at_length(residuals: Array, lengths: Array) -> Array:
    """Each residual of `(..., bands)` at its own length, unless it is about zero.

    >>> [round(x, 3) for x in at_length(jnp.array([3.0, 4.0]), 10.0).tolist()]
    [6.0, 8.0]
    """
    return (
        residuals * (lengths * jax.lax.rsqrt(jnp.sum(residuals * residuals, -1) + _TINY))[..., None]
    )


def log_distance(cells: Array, mean: Array, whitening: Array) -> Array:
    """log ‖(cells − mean) @ whitening‖² for each cell, `(..., rows, columns)`.

    >>> round(float(log_distance(jnp.array([0.6, 0.8]), jnp.zeros(2), jnp.eye(2))), 2)
    0.0
    """
    return jnp.log(jnp.sum(dot(cells - mean, whitening) ** 2, axis=-1) + _QUIET)


def _flat(stack: Array) -> Array:
    return stack.reshape(len(stack), -1)


def _unit(stack: Array) -> Array:
    return unit(_flat(stack)).reshape(stack.shape)


def _shrunk(images: Array, clean: bool) -> Array:
    if clean and images.shape[1:] == cues.shrunk_size(images.shape[1:]):
        return floating(images)  # a large gallery is spared a copy
    return jax.lax.map(lambda image: cues.shrink(image, clean), images)


def _mean_of(function: Callable[[Array], Array], stack: Array) -> Array:
    """The mean of a function of each face, whose steps for all at once would fill the memory."""
    zero = jnp.zeros_like(jax.eval_shape(function, stack[0]))
    return jax.lax.scan(lambda total, x: (total + function(x), None), zero, stack)[0] / len(stack)


def learn(
    images: ArrayLike, labels: ArrayLike, *, atoms: int = 96, clean: bool = False
) -> Variation:
    """The principal components of external faces' departures from their own subject's mean.

    Args:
        images: Faces `(faces, height, width)` of people who are not enrolled, several of each.
        labels: Their subjects, as integers.
        atoms: The most components to keep.
        clean: True skips the search for scattered noise, as after `cues.shrink`.

    >>> faces = jax.random.uniform(jax.random.key(0), (6, 8, 7))
    >>> learn(faces, jnp.arange(6) // 3, atoms=2).atoms.shape
    (2, 18, 8, 7)
    """
    check_shape("images", images, faces=None, height=None, width=None)
    if atoms < 1:
        raise ValueError(f"`atoms` must be at least 1, got {atoms}")
    return _learn(images, checked_labels("labels", labels, jnp.shape(images)[0]), atoms, clean)


@functools.partial(jax.jit, static_argnames=("atoms", "clean"))
def _learn(images: Array, labels: Array, atoms: int, clean: bool) -> Variation:
    order = jnp.argsort(labels)
    earlier = jnp.arange(len(labels)) - jnp.searchsorted(labels[order], labels[order])

    # Helmert's contrasts scatter as the departures from the subjects' means do, and need one pass.
    def contrast(sums: tuple[Array, ...], face: tuple[Array, Array]) -> tuple[Any, Array]:
        (own, total, squares), (index, k) = sums, face
        cells = cues.shape_cells(cues.shape_field(cues.shrink(images[index], clean)))
        own = jnp.where(k > 0, own, 0)
        change = divide(k * cells - own, sqrt(k * (k + 1)))
        return (own + cells, total + cells, squares + cells**2), change.ravel()

    zeros = jnp.zeros((*cues.cell_grid(images.shape[1:]), BANDS), floating(images[0]).dtype)
    (_, total, squares), changes = jax.lax.scan(
        contrast, (zeros,) * 3, (order, earlier.astype(zeros.dtype))
    )
    mean = total / len(images)
    # In the units of `whitened_residuals`: a typical cell has length 1.
    scale = sqrt(jnp.sum(squares / len(images) - mean**2, axis=-1) + _QUIET)
    changes /= jnp.repeat(scale.ravel(), BANDS)[None]
    components = principal_components(changes, atoms).reshape(-1, *mean.shape)
    return Variation(jnp.moveaxis(components, -1, 1), mean)


def enrol(
    images: ArrayLike,
    labels: ArrayLike,
    variation: Variation | None = None,
    *,
    num_classes: int,
    ridge: ArrayLike = 0.3,
    damping: ArrayLike = 0.1,
    clean: bool = False,
) -> Model:
    """Enrols a gallery of one or many images a subject.

    Args:
        images: Grey, aligned faces `(faces, height, width)`, on any scale.
        labels: Each face's subject, from 0.
        variation: What `learn` made of external faces of the same size, if there are any.
        num_classes: The number of subjects.
        ridge: The penalty on the code, for atoms of unit length. A large one gives plain matching.
        damping: What whitening adds to each variance, as a share of their mean.
        clean: True skips the search for scattered noise, as after `cues.shrink`.

    >>> faces = jax.random.uniform(jax.random.key(0), (3, 8, 7))
    >>> enrol(faces, jnp.arange(3), num_classes=4).enrolled.tolist()
    [True, True, True, False]
    """
    check_shape("images", images, faces=None, height=None, width=None)
    count, *size = jnp.shape(images)
    labels = checked_labels("labels", labels, count, num_classes)
    if variation is not None and variation.mean.shape[:2] != cues.cell_grid(tuple(size)):
        raise ValueError(f"`variation` was learned from faces of another size than {tuple(size)}")
    return _enrol(images, labels, variation, ridge, damping, num_classes, clean)


@functools.partial(jax.jit, static_argnames=("num_classes", "clean"))
def _enrol(
    images: Array,
    labels: Array,
    variation: Variation | None,
    ridge: Array,
    damping: Array,
    num_classes: int,
    clean: bool,
) -> Model:
    images, variation = promoted(_shrunk(images, clean), variation)
    cells = cues.shapes_of(images)
    counts = jax.ops.segment_sum(jnp.ones(len(labels), cells.dtype), labels, num_classes)
    enrolled, shares = counts > 0, 1 / counts[labels]
    _, rows, columns, _ = cells.shape

    # The prior stands in for the subjects that a small gallery lacks, and for one more. The mean
    # of two or three alone would cancel most of what a probe shares with its own subject.
    prior = cells.mean(axis=(0, 1, 2)) if variation is None else variation.mean
    total = jnp.maximum(enrolled.sum(), _ENOUGH) + 1
    mean = (einsum("n,nijb->ijb", shares, cells) + (total - enrolled.sum()) * prior) / total
    covariance = _mean_of(lambda x: einsum("ija,ijb->ab", x - mean, x - mean), cells)
    whitening = _whitening(covariance, damping)

    def shape_templates(cells: Array) -> Array:
        atoms = whitened_residuals(cells, mean, whitening)
        if variation is not None:
            auxiliary = einsum("abij,bc->aijc", variation.atoms, whitening)
            auxiliary *= divide(jnp.linalg.norm(variation.atoms), jnp.linalg.norm(auxiliary))
            atoms = jnp.concatenate([atoms, auxiliary])
        return _templates(atoms, ridge * rows * columns)[: len(cells)]

    shape = groups.mapped(_unit, groups.summed(shape_templates, cells, labels, num_classes))
    spread = _mean_of(lambda x: log_distance(x, mean, whitening), cells)
    # A zero that waits for the last use of the cells, whose memory the textures can then take.
    zero = 0 * jax.lax.stop_gradient(shape[0, 0, 0, 0] + spread[0, 0])

    def textures(resized: Callable[[Array], Array], faint: float, ridge: Array) -> Array:
        def field_of(image: Array) -> Array:
            return cues.texture_field(resized(image), faint=faint)

        def add(means: Array, face: tuple[Array, ...]) -> tuple[Array, None]:
            image, label, share = face
            return means.at[label].add(share * field_of(image)), None

        zeros = jnp.full((num_classes, *jax.eval_shape(field_of, images[0]).shape), zero)
        return _texture_templates(jax.lax.scan(add, zeros, (images, labels, shares))[0], ridge)

    return Model(
        mean=mean,
        whitening=whitening,
        shape=shape,
        texture=textures(jnp.asarray, _FAINT, ridge),
        enrolled=enrolled,
        coarse=textures(cues.halved, _COARSE_FAINT, ridge * _COARSE_RIDGE),
        spread=spread,
        brightness=_mean_of(cues.log_brightness, images),
    )


def _templates(atoms: Array, ridge: Array) -> Array:
    """For each atom, the template whose product with a probe is its part in the ridge code."""
    return ridge_coder(_flat(atoms), ridge).T.reshape(atoms.shape)


def _texture_templates(means: Array, ridge: Array) -> Array:
    """The ridge templates of the subjects' mean textures, less the mean of all."""

    def present(means: Array) -> Array:
        return means.any(axis=(1, 2, 3), keepdims=True)

    # One more face joins this mean too, or nothing would be left of a lone subject.
    centre = means.sum(axis=0, keepdims=True) / (present(means).sum(dtype=means.dtype) + 1)
    evened = functools.partial(equalise, width=_EVEN, floor=1 / means[0, 0].size)

    def templates(means: Array) -> Array:
        atoms = _unit(jnp.where(present(means), means - centre, 0))
        return jax.lax.map(evened, _unit(_templates(atoms, ridge)))

    return groups.mapped(templates, means)


def _whitening(covariance: Array, damping: Array) -> Array:
    """The matrix that evens out the variances of the bands, pooled over faces and cells."""
    variances, directions = jnp.linalg.eigh(covariance)
    relative = divide(jnp.maximum(variances, 0), variances.mean())
    return directions * jnp.sqrt((1 + damping) / (relative + damping))
