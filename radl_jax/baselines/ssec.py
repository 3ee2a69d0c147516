"""Coding in the style of structured sparse error coding (Li, Dai, Zhang and Ren, IEEE TIP 2013)."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax import mec, solvers
from radl_jax.arrays import check_shape, divide, dot, floating, sqrt, unit
from radl_jax.decisions import checked_labels, class_energies
from radl_jax.mec.structure import correntropy_metric, local_mean
from radl_jax.solvers import Dictionary

_ROUGH = 1e-3  # the tolerance of a solve that only leads to the next support
_EXACT = 1e-3  # the least σ, as a share of the brightest pixel: a probe may equal its fit

_State = tuple[Array, Array, Array, Array]


class Classification(NamedTuple):
    """The kept round: squared class residuals on its clean pixels, its code and its support."""

    class_residuals: Array
    code: Array
    support: Array
    converged: Array


def two_means(values: Array) -> Array:
    """The boundary between two clusters of numbers, by Lloyd's steps from their mean."""

    def step(_: int, boundary: Array) -> Array:
        sides = values > boundary, values <= boundary
        high, low = (
            divide(jnp.sum(side * values), side.sum(dtype=values.dtype), boundary) for side in sides
        )
        return (high + low) / 2

    return jax.lax.fori_loop(0, 16, step, values.mean())


def irregularity(support: Array) -> Array:
    """The length of the support's boundary over the square root of its area; 0 if it is empty."""
    boundary = mec.cut_energy(support, jnp.zeros(support.shape, jnp.float32), 1.0)
    return divide(boundary, sqrt(support.sum(dtype=boundary.dtype)))


def best_round(errors: Array, irregularities: Array, regularity: ArrayLike) -> Array:
    """The round with the least weighted sum of the two, each rescaled to span 0 to 1."""
    error, shape = (divide(x - x.min(), jnp.ptp(x)) for x in (errors, irregularities))
    return jnp.argmin(error + regularity * shape.astype(error.dtype))


@functools.partial(jax.jit, static_argnames=("num_classes", "cut", "rounds"))
def classify(
    image: Array,
    gallery: Dictionary,
    labels: Array,
    *,
    num_classes: int,
    shrink: ArrayLike = 0.7,
    smoothness: ArrayLike = 2.0,
    regularity: ArrayLike = 0.5,
    rounds: int = 5,
    cut: mec.Cut = mec.maxflow_cut,
) -> Classification:
    """Alternates a graph cut on the pixel error with a nonnegative code of the clean pixels.

    Args:
        image: The probe `(height, width)`.
        gallery: What `radl.prepare` made of the gallery's pixels.
        labels: Each gallery image's class, from 0.
        num_classes: The number of classes.
        shrink: What multiplies the error's threshold after each round.
        smoothness: The cut's coupling, as a multiple of MEC's.
        regularity: The weight of the boundary against the clean pixels' error, in `best_round`.
        rounds: The number of rounds.
        cut: The graph cut, as in `mec.classify`.
    """
    atoms = gallery.atoms
    check_shape("image", image, height=None, width=None)
    check_shape("image", image.ravel(), pixels=atoms.shape[1])
    labels = checked_labels("labels", labels, len(atoms))
    y = unit(floating(image).ravel()).astype(atoms.dtype)
    coupling = smoothness * mec.default_smoothness(y.size)
    x = solvers.weighted_nnls(gallery, y, jnp.ones_like(y), tol=_ROUGH).x
    residual = y - dot(x, atoms)
    sigma = jnp.maximum(sqrt(jnp.mean(residual**2)), _EXACT * jnp.max(jnp.abs(y)))

    def pixel_error(residual: Array) -> Array:
        return local_mean(sqrt(correntropy_metric(residual.reshape(image.shape), sigma)))

    def one_round(state: _State, _: None) -> tuple[_State, tuple[Array, ...]]:
        error, threshold, last, x = state
        support, proved = mec.apply_cut(cut, mec.occlusion_costs(error, threshold), coupling)
        support = jnp.where(support.all(), last, support)
        x = solvers.weighted_nnls(gallery, y, ~support.ravel(), start=x, tol=_ROUGH).x
        error = pixel_error(y - dot(x, atoms))
        record = error.mean(where=~support), irregularity(support), x, support, proved
        return (error, threshold * shrink, support, x), record

    error = pixel_error(residual)
    start = error, two_means(error), jnp.zeros(image.shape, bool), x
    errors, irregularities, *found = jax.lax.scan(one_round, start, length=rounds)[1]
    x, support, proved = (part[best_round(errors, irregularities, regularity)] for part in found)
    clean = (~support).ravel().astype(y.dtype)
    x, converged, *_ = solvers.weighted_nnls(gallery, y, clean, start=x)
    energies = class_energies(y, clean, x, atoms, labels, num_classes)
    return Classification(jnp.where(y.any(), energies, jnp.nan), x, support, converged & proved)
