"""An interior-point method in the features' space, for codes that use an atom for most equations.

With a small λ, or weights that differ by orders of magnitude, such a problem is nearly a linear
programme, on which an active set takes thousands of steps. This takes about twenty, whatever the
weights, and each costs a Gram matrix of the features. Its certificate is the duality gap.

The code is the difference of two positive parts. Each has a margin λ ∓ atom·θ to the dual θ, and
Newton's steps bring every part times its margin to a common target, which falls to 0.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_solve

from radl_jax.arrays import divide, dot, einsum, select
from radl_jax.solvers.certificate import duality_gap
from radl_jax.solvers.newton import cholesky
from radl_jax.solvers.problem import Problem

_FEATURES_AN_ATOM, _MOST_FEATURES = 2, 4096
_MOST_STEPS = 60
_FIRST_MASS = 30  # of each side's parts together, for a signal of length 1
_FASTEST, _SLOWEST = 0.1, 0.6  # what multiplies the target after a full step, and after none
_SETTLED = 1e-4  # times the tolerance: the products at which the atoms in use stand out
_INSIDE = 0.99  # of the way to the boundary
_REACH = 1e3  # in typical coefficients, the most that a slope of λ moves one in a step
_RIDGE, _RETRY = 2, 4  # in units of ε; and what multiplies one that proved too small


class _Point(NamedTuple):
    parts: Array  # `(2, atoms)`: the positive side, then the negative
    margins: Array
    dual: Array
    length: Array  # of the last step


class _State(NamedTuple):
    point: _Point
    x: Array  # the code with the smallest gap so far
    objective: Array
    gap: Array
    ridge: Array
    steps: Array


def affordable(atoms: int, features: int) -> bool:
    """Whether a Gram matrix of the features is small, and not much larger than the atoms'."""
    return features <= min(_FEATURES_AN_ATOM * atoms, _MOST_FEATURES)


def _newton(rows: Array, y: Array, lam: Array, point: _Point, ridge: Array) -> _Point:
    """One damped step. `lam` is `(2, atoms)`, and infinite for a side that is forbidden."""
    parts, margins, dual, length = point
    allowed, sides = jnp.isfinite(lam), jnp.array([[1], [-1]], y.dtype)
    mean = jnp.mean(parts * margins, where=allowed)
    target = (_SLOWEST + (_FASTEST - _SLOWEST) * length) * mean
    # Unchecked, the largest coefficients would swamp the others in the matrix.
    reach = _REACH * jnp.sum(parts, where=allowed) / min(rows.shape)
    give = jnp.where(allowed, 1 / (margins / parts + lam / reach), 0)
    moves = jnp.where(allowed, give * (target / parts - lam + sides * dot(rows, dual)[None]), 0)

    matrix = einsum("nd,ne->de", rows * give.sum(axis=0)[:, None], rows)
    matrix += jnp.diag(0.5 + ridge * jnp.diag(matrix))
    misfit = y - dual / 2 - dot(dot(sides[:, 0], jnp.where(allowed, parts + moves, 0)), rows)
    turn = cho_solve((cholesky(matrix), True), misfit)
    moves += give * sides * dot(rows, turn)[None]
    shifts = jnp.where(allowed, (target - margins * moves) / parts - margins, 0)
    length = 1 / jnp.maximum(jnp.max(-jnp.minimum(moves / parts, shifts / margins)) / _INSIDE, 1)
    return _Point(parts + length * moves, margins + length * shifts, dual + length * turn, length)


def _sparse(point: _Point, lam: Array) -> Array:
    """The code, without the parts that are nearer to 0 than their margins are."""
    parts = jnp.where(jnp.isfinite(lam), point.parts, 0)
    parts = jnp.where(parts * lam > point.margins * jnp.mean(parts), parts, 0)
    return parts[0] - parts[1]


def minimise(
    problem: Problem, scale: Array, tol: Array, limit: Array
) -> tuple[Array, Array, Array, Array]:
    """Solves a problem of one term, if every λ is above 0.

    Returns:
        The code; its objective and its relative duality gap, both infinite if no step was taken;
        and the steps.
    """
    root, scale = jnp.sqrt(problem.squares[0].weights), jnp.where(scale > 0, scale, 1)
    rows, y = problem.atoms * jnp.outer(scale, root), problem.y * root
    slopes = problem.slopes.times(scale)
    lam = jnp.stack([slopes.above, -slopes.below])

    def step(state: _State) -> _State:
        point = _newton(rows, y, lam, state.point, state.ridge)
        x = _sparse(point, lam)
        objective, gap = duality_gap(rows, y, slopes, x, point.dual)
        gap = divide(gap, objective)
        x, objective, least = select(
            gap <= jnp.maximum(state.gap, tol), (x, objective, gap), state[1:4]
        )
        point, ridge = select(
            jnp.isfinite(gap), (point, state.ridge), (state.point, _RETRY * state.ridge)
        )
        return _State(point, x, objective, least, ridge, state.steps + 1)

    def going(state: _State) -> Array:
        products = jnp.sum(state.point.parts * state.point.margins, where=jnp.isfinite(lam))
        unsettled = (state.steps == 0) | (products > _SETTLED * tol * state.objective)
        return unsettled & (state.steps < jnp.minimum(limit, _MOST_STEPS)) & (lam > 0).all()

    parts = jnp.full_like(lam, _FIRST_MASS / len(rows)) * jnp.linalg.norm(problem.y)
    one, unknown, ridge = jnp.array([1, jnp.inf, _RIDGE * jnp.finfo(y.dtype).eps], y.dtype)
    point = _Point(parts, jnp.where(jnp.isfinite(lam), lam, 1), jnp.zeros_like(y), one)
    state = _State(point, jnp.zeros_like(scale), unknown, unknown, ridge, jnp.int32(0))
    state = jax.lax.while_loop(going, step, state)
    return state.x * scale, state.objective, state.gap, state.steps
