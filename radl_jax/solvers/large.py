"""ADMM in the features' metric: the fast path for many atoms.

A code is split into a sparse copy z, which bears the penalty, and a dense copy x, which bears the
squares. Finding x needs only the features' Gram matrix, by Woodbury's identity. The weights stay
out of that matrix, so that all probes share it: each round fits y where they are heavy, and the
last round's fit where they are light. With atoms A and the subgradient s, the minimum of
½‖target - xA‖² + s·x + ½ρ‖x - z‖² is

    x = z + (A·dual - s) / ρ,   where   dual = ρ (AᵀA + ρ)⁻¹ (target - (z - s/ρ) A).

A round is then two products with the atoms. ρ stays above the last eigenvalue, which stands for
any that the metric leaves out.

Codes here belong to atoms of unit length, and the heaviest weight is ½.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import divide, dot, select
from radl_jax.solvers.certificate import linear_doubt, sketch
from radl_jax.solvers.dictionary import Metric
from radl_jax.solvers.problem import Problem, Slopes, Solution, relative
from radl_jax.solvers.stepping import Task, solution, step_until_done, typical_curvature

# These were tuned on face dictionaries. The optimum does not depend on them.
_ROUNDS = 8  # to a step, whose certificate costs one more product with the atoms
_RELAXATION = 1.8  # ADMM converges for any value between 0 and 2
_SOFTENING = 3  # ρ is the typical curvature over this
_STEP_COST = 3  # in proximal steps


class _Splitting(NamedTuple):
    z: Array
    subgradient: Array  # of the penalty at z
    fit: Array  # x @ atoms
    dual: Array  # twice the weighted residual, once the rounds have come to rest
    overlaps: Array  # of `dual` with the atoms
    unrest: Array  # the squared length of the last round's move


class _State(NamedTuple):
    x: Array  # the lowest point so far
    objective: Array
    splitting: _Splitting
    optimality: Array
    steps: Array


def _round(task: Task, rho: Array, last: _Splitting) -> _Splitting:
    problem, metric, slopes = task[:3]
    pull = 2 * problem.squares[0].weights * (problem.y - last.fit)
    # Solving for a correction keeps the optimum exact, however rough the metric.
    guess = last.z + (last.overlaps - last.subgradient) / rho
    misfit = last.fit - dot(guess * metric.scale, problem.atoms) + pull - last.dual
    dual = last.dual + metric.apply(rho / (metric.spectrum + rho), misfit)
    overlaps = problem.overlaps(dual) * metric.scale
    move, refit = overlaps - last.subgradient, pull - dual  # ρ(x - z), and the change of the fit
    t = last.z + (last.subgradient + _RELAXATION * move) / rho
    z, subgradient = slopes.shrink(t, rho), jnp.clip(rho * t, *slopes)
    unrest = jnp.sum(move**2) / rho + jnp.sum(refit**2)
    return _Splitting(z, subgradient, last.fit + _RELAXATION * refit, dual, overlaps, unrest)


def _step(task: Task, state: _State) -> _State:
    problem, metric, slopes = task[:3]
    rho = typical_curvature(metric, state.splitting.z) / _SOFTENING
    rho = jnp.maximum(rho, metric.spectrum[-1])
    last = jax.lax.fori_loop(0, _ROUNDS, lambda _, last: _round(task, rho, last), state.splitting)

    # Most of z's error lies along what all atoms share, and its best multiple is free of that.
    y, w, fit = problem.y, problem.squares[0].weights, dot(last.z * metric.scale, problem.atoms)
    penalty = jnp.sum(slopes.on(last.z) * last.z)
    length = jnp.maximum(divide(jnp.sum(w * fit * y) - penalty / 2, jnp.sum(w * fit**2)), 0)
    objective = jnp.sum(w * (y - length * fit) ** 2) + length * penalty
    # The duality gap, were the dual feasible; and for what it lacks, a share that grows with time.
    rounds = _ROUNDS * (state.steps + 1)
    excess = jnp.sum(w * (last.fit - length * fit) ** 2) + rounds * last.unrest
    # A light feature can bear only a light dual, however large the atoms are there.
    dual = last.dual + (1 - 2 * w) * (2 * w * (y - last.fit) - last.dual)
    lack = problem.overlaps(dual) * metric.scale - last.subgradient
    doubt = linear_doubt(slopes, last.z, lack, objective, task.sketches)
    excess += jnp.where(task.certified, doubt, 0)
    optimality = relative(excess, objective, problem.energy(), task.tol)
    x, lowest = select(objective <= state.objective, (length * last.z, objective), state[:2])
    return _State(x, lowest, last, optimality, state.steps + 1)


def descend(
    problem: Problem, metric: Metric, start: Array, tol: Array, limit: Array, certified: Array
) -> Solution:
    """`proximal.descend`, for a problem of one term and its `FeatureMetric`."""
    (term,) = problem.squares
    gain = 2 * jnp.max(term.weights)
    gain = jnp.where(gain == 0, 1, gain)
    problem = problem._replace(
        squares=(term._replace(weights=term.weights / gain),),
        slopes=Slopes(*(side / gain for side in problem.slopes)),
    )
    slopes, z = problem.slopes.times(metric.scale), divide(start, metric.scale)
    fit, unknown = dot(start, problem.atoms), jnp.array(jnp.inf, z.dtype)
    splitting = _Splitting(z, slopes.on(z), fit, jnp.zeros_like(fit), jnp.zeros_like(z), unknown)
    state = _State(z, unknown, splitting, unknown, jnp.zeros_like(unknown))
    task = Task(problem, metric, slopes, tol, limit, certified, patience=1 / _STEP_COST)
    state = step_until_done(_step, task._replace(sketches=sketch(problem)), state)
    found = solution(task, state, state.x)
    # Bad input shows in the first step. After that it is divergence, and the exact path goes on.
    diverged = jnp.isnan(found.optimality) & (found.steps > 1)
    return found._replace(optimality=jnp.where(diverged, jnp.inf, found.optimality))
