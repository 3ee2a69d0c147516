"""How far a code may lie above the minimum along directions whose curvature is not known.

Near copies among the atoms, a large common offset, or weights that hide the atoms' differences,
leave directions so flat that rounding cannot tell their curvature from 0. The usual estimate,
slope² / curvature, says nothing there. Duality does: a slope v gains at most v·x as long as the
penalty, or the cone x ≥ 0, keeps the code from growing, and anything up to the whole objective
where nothing does.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import cho_solve

from radl_jax.arrays import divide, dot, unit
from radl_jax.solvers.dictionary import Metric
from radl_jax.solvers.problem import Problem, Slopes

_STIFF = 2  # the largest curvature of the difference of two unit atoms
_OVERSTATED = 8  # a linear bound takes every direction for flat, and nearly all are not
_ENDS = 2.5  # of a move between atoms: two, and what `soft_part` takes off them
_FEW_ATOMS = 128  # so few can afford to be all taken for copies of each other
_SKETCH, _ALIKE = 4, 0.999  # random projections of each atom, and the least cosine of two copies'
_GIVERS = 16  # the largest coefficients, whose atoms' copies are looked for
_UNRESOLVED = 0.1  # directions; one whose curvature is twice the ridge counts as this much
_GRADIENT_ROUNDING = 0.25  # in units of ε times the lengths of the atom and the residual
_TIE = 8  # in units of that rounding: an atom this close to entering might, without it
_POINTED = 0.5  # the least overlap of atoms with a direction that was aimed at an overlap of 1


class NewtonStep(NamedTuple):
    """What a step on the free atoms, with the Hessian H plus a ridge, leaves behind."""

    free: Array
    ridge: Array
    factor: Array  # Cholesky's, lower; the identity outside the free atoms
    gradient: Array  # of the squares, where the step would have ended without rounding


def duality_gap(
    rows: Array, y: Array, slopes: Slopes, x: Array, dual: Array
) -> tuple[Array, Array]:
    """‖y - x @ rows‖² plus the penalty, and a bound on how far that lies above its minimum.

    Any dual gives a true bound. It is shrunk until it is feasible, rounding included.
    """
    residual, overlaps, slope = y - dot(x, rows), dot(rows, dual), slopes.on(x)
    lengths = jnp.linalg.norm(rows * dual[None], axis=1)
    needed = jnp.abs(overlaps) + jnp.finfo(x.dtype).eps * lengths
    shrink = 1 / jnp.maximum(jnp.max(divide(needed, jnp.abs(slopes.on(overlaps)))), 1)
    gap = jnp.sum((residual - shrink * dual / 2) ** 2) + jnp.sum((slope - shrink * overlaps) * x)
    return jnp.sum(residual**2) + jnp.sum(slope * x), gap


def _outgrowing(slopes: Slopes, v: Array) -> Array:
    """(v/λ)², at most 1: the share of the objective that shrinking the dual by v/λ costs."""
    lam = jnp.minimum(slopes.above, -slopes.below)
    return divide(v, jnp.maximum(lam, jnp.abs(v))) ** 2


def soft_part(metric: Metric, v: Array) -> Array:
    """v without the stiffest directions, which hold most of its rounding and little to gain."""
    return metric.apply(_STIFF / (_STIFF + metric.spectrum), v)


def sketch(problem: Problem) -> Array | None:
    """A short unit row for each weighted atom, which its copies share; None for few atoms."""
    count, features = problem.atoms.shape
    if count <= _FEW_ATOMS:
        return None
    probes = np.random.default_rng(0).normal(size=(features, _SKETCH)).astype(problem.y.dtype)
    return unit(dot(problem.atoms, jnp.sqrt(problem.squares[0].weights)[:, None] * probes))


def _taken_over(penalties: Array, savings: Array, sketches: Array | None) -> Array:
    """What is saved if each atom's part goes to the copy that saves the largest share of it."""
    if sketches is None:
        return jnp.max(savings) * jnp.sum(penalties)
    # Without the barrier, a CPU would sort them all.
    parts, givers = jax.lax.optimization_barrier(jax.lax.top_k(penalties, _GIVERS))
    alike = jnp.abs(dot(sketches[givers], sketches.T)) > _ALIKE
    return jnp.sum(parts * jnp.max(jnp.where(alike, savings[None], 0), axis=1))


def linear_doubt(
    slopes: Slopes, x: Array, v: Array, objective: Array, sketches: Array | None = None
) -> Array:
    """What the subgradient v could gain if it had no curvature against it."""
    shares = _outgrowing(slopes, v)
    moved = _ENDS * _taken_over(slopes.on(x) * x, jnp.sqrt(shares), sketches)
    return (jnp.maximum(jnp.sum(jnp.abs(v * x)), moved) + jnp.max(shares) * objective) / _OVERSTATED


def flat_doubt(
    hessian: Array, slopes: Slopes, x: Array, last: NewtonStep, objective: Array
) -> Array:
    """What is left to gain along the directions that the ridge hid. H has a unit diagonal."""
    noise = _GRADIENT_ROUNDING * jnp.finfo(x.dtype).eps * jnp.sqrt(objective)
    tied = ~last.free & (slopes.slack(last.gradient) < _TIE * noise)
    inverse = cho_solve((last.factor, True), jnp.diag(last.free.astype(x.dtype)))
    # ρ(H + ρ)⁻¹ projects on the flat directions, so this is each atom's share in them.
    flat = jnp.where(tied, 1, jnp.sum((last.ridge * inverse) ** 2, axis=1))
    v = jnp.abs(slopes.violation(x, last.gradient)) + noise * jnp.sqrt(flat)

    # Gordan's theorem: if one direction overlaps with all these atoms, no sum of them is flat.
    cone = (last.free | tied) & jnp.isinf(slopes.below)
    pointed = jnp.all(~cone | (dot(hessian, dot(inverse, cone.astype(x.dtype))) > _POINTED))
    unbounded = jnp.sum(jnp.where(cone & pointed, 0, flat * _outgrowing(slopes, v)))
    reach = jnp.abs(x) + divide(jnp.sum(jnp.abs(x)), jnp.sum(last.free, dtype=x.dtype))
    doubt = jnp.sum(v * reach) / _OVERSTATED + objective * jnp.minimum(unbounded, 1)
    return jnp.where(jnp.sum(flat) > _UNRESOLVED, doubt, 0)
