"""MEC's Algorithm 1: alternate the occlusion's support with a nonnegative code of the rest."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax import features, solvers
from radl_jax.arrays import check_number, check_shape, dot, floating, promoted, select
from radl_jax.decisions import checked_labels, class_energies, coded_label
from radl_jax.derivatives import no_derivative
from radl_jax.mec.callback import maxflow_cut
from radl_jax.mec.structure import structural_error
from radl_jax.mec.support import Cut, apply_cut, default_smoothness, occlusion_costs
from radl_jax.solvers import Dictionary, Solution, lasso, nonnegative
from radl_jax.solvers.derivative import differentiable
from radl_jax.solvers.dictionary import SPARSE_DIRECTIONS
from radl_jax.solvers.sparsity import mix

_THRESHOLD, _SIGMA = 0.3, 0.75  # the paper's τ and σ
_ROUNDS = 5
_ONLY_THE_SUPPORT = "they only choose the support, which changes by whole pixels; sweep them"


class Gallery(NamedTuple):
    """Gallery images, with their mean face and the factorised dictionary of their IGO features."""

    images: Array
    mean_face: Array
    dictionary: Dictionary


class Classification(NamedTuple):
    """What Algorithm 1 found.

    Attributes:
        label: The class with the smallest residual; -1 for a non-finite or flat probe, or a zero
            code.
        class_residuals: Each class's squared IGO residual on the unoccluded pixels (step 9).
        code: The nonnegative coefficient of each gallery image.
        support: True where the probe is occluded. A cut that covers every pixel with an
            orientation is not accepted: the support stays as it was, and at first it is empty.
        reconstruction: The gallery images mixed by the code.
        rounds: The number of support steps.
        converged: Whether the last solve, and the last cut, were certified.
    """

    label: Array
    class_residuals: Array
    code: Array
    support: Array
    reconstruction: Array
    rounds: Array
    converged: Array


class History(NamedTuple):
    """Each round's maps, `(rounds, height, width)`, as the paper's Fig. 3 draws them."""

    support: Array
    reconstruction: Array
    structural_error: Array


class _Options(NamedTuple):
    threshold: ArrayLike
    smoothness: ArrayLike | None
    sigma: ArrayLike
    bias: ArrayLike
    max_rounds: ArrayLike
    slack: ArrayLike


class _Round(NamedTuple):
    support: Array
    solution: Solution
    reconstruction: Array
    rounds: Array
    done: Array


def prepare(gallery_images: ArrayLike | Gallery) -> Gallery:
    """All that depends on the gallery alone, to pass as `gallery_images`.

    Args:
        gallery_images: The gallery `(faces, height, width)`. A `Gallery` is returned as it is.

    Returns:
        The images, their mean, and their factorised `features.igo`, `(faces, 2 * height * width)`.

    References:
        Liang and Li, IJCAI 2015, Algorithm 1.

    Examples:
        >>> rows, columns = jnp.mgrid[:6, :6]
        >>> gallery = jnp.stack([rows, columns])  # two ramps, at right angles
        >>> prepare(gallery).dictionary.atoms.shape
        (2, 72)
    """
    if isinstance(gallery_images, Gallery):
        return gallery_images
    check_shape("gallery_images", gallery_images, faces=None, height=None, width=None)
    return _prepare(floating(gallery_images))


@jax.jit
def _prepare(images: Array) -> Gallery:
    dictionary = solvers.prepare(jax.vmap(features.igo)(images), directions=SPARSE_DIRECTIONS)
    return Gallery(images, images.mean(axis=0), dictionary)


def _weights(support: Array, like: Array) -> Array:
    """½(1 - s̆) of eq. 9: 1 for the cosine and the sine of each unoccluded pixel."""
    return jnp.tile(~support.ravel(), 2).astype(like.dtype)


def _start(gallery: Gallery) -> _Round:
    """Step 1: the first reconstruction is the mean face."""
    face, no, zero = gallery.mean_face, jnp.array(False), jnp.int32(0)
    nothing = Solution(
        jnp.zeros(len(gallery.images), face.dtype), no, jnp.zeros((), face.dtype), zero
    )
    return _Round(jnp.zeros(face.shape, bool), nothing, face, zero, no)


def _error(field: Array, reconstruction: Array, options: _Options) -> Array:
    return structural_error(field, features.orientation_field(reconstruction), sigma=options.sigma)


def _round(field: Array, gallery: Gallery, options: _Options, cut: Cut, state: _Round) -> _Round:
    """Steps 4 to 7."""
    costs = occlusion_costs(
        _error(field, state.reconstruction, options), options.threshold, options.bias
    )
    smoothness = (
        default_smoothness(costs.size) if options.smoothness is None else options.smoothness
    )
    # Under `vmap` a finished probe goes round with the others. Costs of 0 let the cut skip it.
    idle = state.done | ~jnp.isfinite(field).all()
    support, proved = apply_cut(cut, jnp.where(idle, 0, costs), smoothness)
    support = jnp.where(idle | ~(field.any(axis=0) & ~support).any(), state.support, support)
    repeated = (state.rounds > 0) & (support == state.support).all()
    last = idle | repeated | (state.rounds + 1 >= options.max_rounds)

    atoms, metric, x = gallery.dictionary.atoms, gallery.dictionary.metric, state.solution.x
    problem = lasso.one_term(
        atoms, field.ravel(), _weights(support, x), lasso.penalty(0.0, x, nonnegative=True)
    )
    tol = jnp.where(idle, jnp.inf, lasso.round_tolerance(x.dtype, last, options.slack))
    exact = last | jnp.less_equal(options.slack, 1)
    solution = nonnegative.solve(problem, metric, x, tol, lasso.MAX_STEPS, exact)
    solution = solution._replace(converged=solution.converged & proved)
    solution = select(idle, state.solution, solution)
    reconstruction = mix(solution.x, gallery.images.reshape(len(x), -1)).reshape(support.shape)
    return _Round(support, solution, reconstruction, state.rounds + 1, last)


def classify(
    image: ArrayLike,
    gallery_images: ArrayLike | Gallery,
    labels: ArrayLike,
    *,
    num_classes: int,
    threshold: ArrayLike = _THRESHOLD,
    smoothness: ArrayLike | None = None,
    cut: Cut = maxflow_cut,
    sigma: ArrayLike = _SIGMA,
    bias: ArrayLike = 0.0,
    max_rounds: ArrayLike = _ROUNDS,
    slack: ArrayLike = lasso.ROUND_SLACK,
) -> Classification:
    """Names one probe by MEC's Algorithm 1. Batch it with `jax.vmap`.

    Each round cuts the occlusion's support s from the `structural_error` between the probe and its
    reconstruction. It then finds the code x ≥ 0 that minimises ‖y - x @ A‖² off s, where y and A
    are the `features.igo` of the probe and the gallery. Class c's residual is the same sum for its
    own coefficients alone.

    The class residuals, the code and the reconstruction are differentiable in the probe and the
    gallery. The support changes only by whole pixels, so it adds nothing to those derivatives, and
    the options, which act through it, have none.

    Args:
        image: The probe `(height, width)`.
        gallery_images: The gallery `(faces, height, width)`, or what `prepare` made of it.
        labels: Each gallery image's class, from 0.
        num_classes: The number of classes.
        threshold: τ, the structural error above which a pixel looks occluded.
        smoothness: λ_s; by default `default_smoothness` of the image's size.
        cut: The graph cut: `maxflow_cut`, `device_cut` or your own.
        sigma: σ of the correntropy metric.
        bias: λ_μ; a positive one favours occlusion.
        max_rounds: The most support steps. It stops sooner when the support repeats.
        slack: What multiplies the solver's tolerance in all rounds but the last. At 1 they are all
            solved exactly, which takes longer and moves a few pixels of the support.

    Returns:
        A `Classification`, with `class_residuals` of shape `(num_classes,)`.

    References:
        Liang and Li, IJCAI 2015, Algorithm 1.

    Examples:
        >>> rows, columns = jnp.mgrid[:6, :6]
        >>> gallery = jnp.stack([rows, columns])  # two ramps, at right angles
        >>> int(classify(3 * columns + 7, gallery, jnp.arange(2), num_classes=2).label)
        1
    """
    gallery = prepare(gallery_images)
    faces, height, width = gallery.images.shape
    check_shape("image", image, height=height, width=width)
    check_number("threshold", threshold, 0, 1, above=True)
    check_number("smoothness", smoothness, 0)
    labels = checked_labels("labels", labels, faces, num_classes)
    options = _Options(threshold, smoothness, sigma, bias, max_rounds, slack)
    return _classify(image, gallery, labels, options, cut, num_classes)


@functools.partial(jax.jit, static_argnames=("cut", "num_classes"))
def _classify(
    image: Array, gallery: Gallery, labels: Array, options: _Options, cut: Cut, num_classes: int
) -> Classification:
    image, gallery = promoted(floating(image), gallery)
    field = features.orientation_field(image)
    options = no_derivative("`mec.classify`, in its options,", options, _ONLY_THE_SUPPORT)
    held = *jax.lax.stop_gradient((field, gallery)), options
    state = jax.lax.while_loop(
        lambda s: ~s.done, functools.partial(_round, *held, cut), _start(held[1])
    )

    atoms, y, weights = gallery.dictionary.atoms, field.ravel(), _weights(state.support, field)
    slopes = lasso.penalty(0.0, state.solution.x, nonnegative=True)
    x = differentiable(state.solution.x, slopes, gallery.dictionary, y, weights)
    valid = y.any() & jnp.isfinite(image).all() & ~jnp.isnan(state.solution.optimality)
    energies = jnp.where(valid, class_energies(y, weights, x, atoms, labels, num_classes), jnp.nan)
    return Classification(
        label=coded_label(energies, x, labels),
        class_residuals=energies,
        code=x,
        support=state.support,
        reconstruction=dot(x, gallery.images.reshape(len(x), -1)).reshape(image.shape),
        rounds=state.rounds,
        converged=state.solution.converged & valid,
    )


@functools.partial(jax.jit, static_argnames=("cut", "rounds"))
def history(
    image: ArrayLike,
    gallery_images: ArrayLike | Gallery,
    *,
    rounds: int = _ROUNDS,
    threshold: ArrayLike = _THRESHOLD,
    smoothness: ArrayLike | None = None,
    cut: Cut = maxflow_cut,
    sigma: ArrayLike = _SIGMA,
    bias: ArrayLike = 0.0,
) -> History:
    """The rounds of `classify`, one by one. It has no derivative.

    Args:
        image: The probe `(height, width)`.
        gallery_images: The gallery `(faces, height, width)`, or what `prepare` made of it.
        rounds: How many to give. After `classify` would have stopped, the last one repeats.
        threshold: As in `classify`.
        smoothness: As in `classify`.
        cut: As in `classify`.
        sigma: As in `classify`.
        bias: As in `classify`.

    Returns:
        A `History` of maps `(rounds, height, width)`.

    References:
        Liang and Li, IJCAI 2015, Fig. 3.

    Examples:
        >>> rows, columns = jnp.mgrid[:6, :6]
        >>> gallery = jnp.stack([rows, columns])  # two ramps, at right angles
        >>> history(3 * columns + 7, gallery).support.shape
        (5, 6, 6)
    """
    image, gallery = promoted(floating(image), prepare(gallery_images))
    check_shape("image", image, height=len(gallery.mean_face), width=gallery.mean_face.shape[1])
    field = features.orientation_field(image)
    options = _Options(threshold, smoothness, sigma, bias, rounds, lasso.ROUND_SLACK)
    field, gallery, options = no_derivative("`mec.history`", (field, gallery, options))

    def record(state: _Round, _: None) -> tuple[_Round, History]:
        state = _round(field, gallery, options, cut, state)
        error = _error(field, state.reconstruction, options)
        return state, History(state.support, state.reconstruction, error)

    return jax.lax.scan(record, _start(gallery), length=rounds)[1]
