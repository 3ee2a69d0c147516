"""Coding in the style of structured sparse error coding (Li, Dai, Zhang and Ren, IEEE TIP 2013)."""

import functools

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax import mec
from radl_jax.arrays import check_number, check_shape, divide, dot, floating, sqrt, unit
from radl_jax.baselines import active_set
from radl_jax.decisions import checked_labels, class_energies, coded_label
from radl_jax.mec.structure import correntropy_metric, local_mean
from radl_jax.solvers import Dictionary, lasso
from radl_jax.solvers.derivative import differentiable

_EXACT = 1e-3  # the least σ, as a share of the brightest pixel: a probe may equal its fit
_UNEXPLAINED = 0.8  # the variance of a hidden pixel, as a share of the whole probe's
_CLEAN = 0.25  # a plain fit that leaves less than this share of the variance has met no occluder
_TIE = -1e-5  # the costs take two values, so cuts often tie: this, not rounding, leaves them clean
_ENTERING = 8  # atoms a round: more make each fit dearer, and fewer make more fits
_LLOYD_STEPS = 16  # the boundary only starts a threshold that then shrinks

_State = tuple[Array, Array, Array, Array]


def two_means(values: Array) -> Array:
    """The boundary between two clusters of numbers, by Lloyd's steps from their mean.

    Args:
        values: An array of any shape.

    Returns:
        The number midway between the two clusters' means.

    References:
        Lloyd, "Least squares quantization in PCM", IEEE Trans. Inf. Theory 1982.

    Examples:
        >>> float(two_means(jnp.array([0.0, 2.0, 9.0])))
        5.0
    """

    def step(_: int, boundary: Array) -> Array:
        sides = values > boundary, values <= boundary
        high, low = (
            jnp.where(side.any(), jnp.mean(values, where=side), boundary) for side in sides
        )
        return (high + low) / 2

    return jax.lax.fori_loop(0, _LLOYD_STEPS, step, values.mean())


def irregularity(support: Array) -> Array:
    """The length of the support's boundary over the square root of its area; 0 if it is empty.

    Args:
        support: True where the probe is occluded, `(height, width)`.

    Returns:
        A number: 4 for a square.

    References:
        Li, Dai, Zhang and Ren, IEEE TIP 2013, in our reading.

    Examples:
        >>> float(irregularity(jnp.pad(jnp.ones((2, 2), bool), 1)))
        4.0
    """
    boundary = mec.cut_energy(support, jnp.zeros(support.shape, jnp.float32), 1.0)
    return divide(boundary, sqrt(support.sum(dtype=boundary.dtype)))


def misfit(y: Array, residual: Array, support: Array) -> Array:
    """The clean share of the pixels, times log(mean of their e² / 0.8 var(y)).

    This is twice a pixel's mean negative log-likelihood, less that of hiding everything, if a clean
    pixel is Gaussian about the fit and a hidden one about the probe's mean. Unlike the error alone,
    it rises when pixels that the fit explains are hidden.

    Args:
        y: The probe, of any shape.
        residual: Its error e, of that shape.
        support: True where it is occluded, of that shape.

    Returns:
        A number. Lower is better.

    References:
        Li, Dai, Zhang and Ren, IEEE TIP 2013, in our reading.

    Examples:
        >>> y = jnp.array([0.0, 2.0])
        >>> misfit(y, jnp.array([0.1, 9.0]), jnp.array([False, True])).round(1)
        Array(-2.2, dtype=float32)
    """
    variance = jnp.maximum(jnp.mean(residual**2, where=~support), _least_sigma(y) ** 2)
    return jnp.mean(~support, dtype=y.dtype) * jnp.log(variance / (_UNEXPLAINED * jnp.var(y)))


def _least_sigma(y: Array) -> Array:
    return _EXACT * jnp.max(jnp.abs(y))


def best_round(errors: Array, irregularities: Array, regularity: ArrayLike) -> Array:
    """The last round whose error + regularity × irregularity is no more than round 0's.

    A later support hides more, so this takes the cleanest pixels that beat the plain fit.

    Args:
        errors: Each round's `misfit`, `(rounds,)`. Round 0 hides nothing.
        irregularities: Each round's `irregularity`, `(rounds,)`.
        regularity: Their weight.

    Returns:
        The round's number; 0 if every support is worse than none.

    References:
        Li, Dai, Zhang and Ren, IEEE TIP 2013, in our reading.

    Examples:
        >>> int(best_round(jnp.array([3.0, 1.0, 2.0, 4.0]), jnp.zeros(4), 0.04))
        2
    """
    costs = errors + regularity * irregularities.astype(errors.dtype)
    return jnp.max(jnp.where(costs <= costs[0], jnp.arange(len(costs)), 0))


@functools.partial(jax.jit, static_argnames=("num_classes", "cut", "rounds"))
def classify(
    image: Array,
    gallery: Dictionary,
    labels: Array,
    *,
    num_classes: int,
    shrink: ArrayLike = 0.7,
    smoothness: ArrayLike = 2.0,
    regularity: ArrayLike = 0.04,
    rounds: int = 5,
    cut: mec.Cut = mec.maxflow_cut,
) -> mec.Classification:
    """Alternates a graph cut on the pixel error with a nonnegative code of the clean pixels.

    Round 0 hides nothing. Each later one cuts the local mean of √(1 - exp(-e²/2σ²)) at a falling
    threshold, and minimises ‖y - x @ D‖² over x ≥ 0 on the pixels that are left. In the
    `best_round`, class c has the residual ‖y - x_c @ D‖² on those pixels. Round 0 stands, though,
    if it explains three quarters of the probe's variance.

    Args:
        image: The probe `(height, width)`.
        gallery: What `radl.prepare` made of the gallery's pixels.
        labels: Each gallery image's class, from 0.
        num_classes: The number of classes.
        shrink: What multiplies the error's threshold after each round.
        smoothness: The cut's coupling, as a multiple of MEC's.
        regularity: The weight of the `irregularity` against the `misfit`, in `best_round`.
        rounds: The number of cuts.
        cut: The graph cut, as in `mec.classify`.

    Returns:
        What `mec.classify` returns, with residuals of pixels. `rounds` counts up to the kept one.

    References:
        Li, Dai, Zhang and Ren, "Structured sparse error coding for face recognition with
        occlusion", IEEE TIP 2013.

    Examples:
        >>> from radl_jax import radl
        >>> faces = jnp.stack([jnp.eye(4), 1 - jnp.eye(4)])
        >>> gallery = radl.prepare(faces.reshape(2, -1))
        >>> found = classify(faces[1], gallery, jnp.arange(2), num_classes=2)
        >>> int(found.label), int(found.support.sum())
        (1, 0)
    """
    atoms = gallery.atoms
    check_shape("image", image, height=None, width=None)
    check_shape("image", image.ravel(), pixels=atoms.shape[1])
    check_number("rounds", rounds, 1)
    labels = checked_labels("labels", labels, len(atoms))
    image = floating(image).astype(atoms.dtype)
    y = unit(image.ravel()).reshape(image.shape)
    coupling = smoothness * mec.default_smoothness(y.size)

    held, target = jax.lax.stop_gradient((atoms, y.ravel()))

    def fit(support: Array, start: Array) -> tuple[active_set.Round, Array]:
        clean = (~support).ravel().astype(y.dtype)
        found = active_set.grow(held, target, clean, start, entering=_ENTERING)
        return found, found.residual.reshape(y.shape)

    nothing = jnp.zeros(y.shape, bool)
    plain, residual = fit(nothing, jnp.zeros(len(atoms), y.dtype))
    sigma = jnp.maximum(sqrt(jnp.mean(residual**2)), _least_sigma(target))

    def pixel_error(residual: Array) -> Array:
        return local_mean(sqrt(correntropy_metric(residual, sigma)))

    def one_round(state: _State, _: None) -> tuple[_State, tuple[Array, ...]]:
        error, threshold, last, x = state
        support, proved = mec.apply_cut(cut, mec.occlusion_costs(error, threshold, _TIE), coupling)
        support = jnp.where(support.all(), last, support)
        found, residual = fit(support, x)
        record = misfit(y, residual, support), found.x, support, found.converged & proved
        return (pixel_error(residual), threshold * shrink, support, found.x), record

    error = pixel_error(residual)
    first = misfit(y, residual, nothing), plain.x, nothing, plain.converged
    later = jax.lax.scan(one_round, (error, two_means(error), nothing, plain.x), length=rounds)[1]
    misfits, *found = (jnp.concatenate([a[None], b]) for a, b in zip(first, later, strict=True))
    kept = best_round(misfits, jax.vmap(irregularity)(found[1]), regularity)
    kept = jnp.where(jnp.mean(residual**2) < _CLEAN * jnp.var(y), 0, kept)
    x, support, converged = (part[kept] for part in found)

    clean = (~support).ravel().astype(y.dtype)
    x = differentiable(x, lasso.penalty(0.0, x, nonnegative=True), gallery, y.ravel(), clean)
    energies = class_energies(y.ravel(), clean, x, atoms, labels, num_classes)
    energies = jnp.where(y.any(), energies, jnp.nan)
    return mec.Classification(
        label=coded_label(energies, x, labels),
        class_residuals=energies,
        code=x,
        support=support,
        reconstruction=jnp.sum(image * y) * dot(x, atoms).reshape(y.shape),
        rounds=kept,
        converged=converged & y.any(),
    )
