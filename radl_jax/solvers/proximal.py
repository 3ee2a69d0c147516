"""Proximal steps in the dictionary's own metric: the fast path.

Probes differ in their weights alone, so each one's Hessian resembles a multiple of the shared Gram
matrix. A step evaluates the true gradient once, and extrapolates as conjugate gradients would. It
then minimises the model that has this matrix in the Hessian's place, by a few rounds of ADMM on
vectors as short as the code. Under `vmap`, all of it is products with shared matrices.

Codes here belong to atoms of unit length.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import divide, select
from radl_jax.solvers.certificate import linear_doubt, sketch, soft_part
from radl_jax.solvers.correction import Correction, curvature, resolvent
from radl_jax.solvers.dictionary import Metric
from radl_jax.solvers.problem import Problem, Solution
from radl_jax.solvers.stepping import (
    Task,
    softest_rank,
    solution,
    step_until_done,
    typical_curvature,
)

# The speed: tuned on face dictionaries. The optimum does not depend on them.
_RELAXATION = 1.6  # ADMM converges for any value between 0 and 2
_ROUNDS, _CHEAP_ROUNDS = 7, 16  # of ADMM in a step
_CHEAP = 50  # features a direction, above which a round costs next to nothing beside a gradient
_SMALLEST_PRODUCT = 64  # directions; a smaller product takes hardly less time
_DRIFT = 0.4  # the power of the measured ratio of squares that ρ follows; ½ is all the way
_MOST_RATIO = 1e2  # of those squares, either way
_GAIN_FALL, _GAIN_RISE = 0.8, 10  # the most in one step; too low a gain overshoots

# The certificate.
_TRUSTED_STEPS = 32  # after this many, the estimate of the excess is doubled
_EIGEN_ROUNDING = 32  # in units of ε times the largest eigenvalue


class _Affine(NamedTuple):
    """A point with its gradient, or a direction with the change in the gradient along it."""

    x: Array
    gradient: Array

    def plus(self, factor: ArrayLike, other: "_Affine") -> "_Affine":
        return _Affine(self.x + factor * other.x, self.gradient + factor * other.gradient)

    def curvature(self) -> Array:
        return jnp.sum(self.x * self.gradient)


class _Splitting(NamedTuple):
    """ADMM's state: a code, a subgradient of the penalty there, and its penalty over the gain."""

    x: Array
    subgradient: Array
    stiffness: Array


class _State(NamedTuple):
    best: _Affine  # the lowest point so far
    anchor: _Affine  # where the next model is built
    direction: _Affine  # the last search direction
    splitting: _Splitting  # its code is the next to be evaluated
    gain: Array  # the multiple of the metric that models the Hessian
    flattest: Array  # the smallest multiple that any direction has shown
    optimality: Array
    steps: Array


def _minimise_model(task: Task, anchor: _Affine, gain: Array, start: _Splitting) -> _Splitting:
    """ADMM on g·p + ½ gain pᵀMp + penalty(anchor + p)."""
    metric, slopes, rho = task.metric, task.slopes, gain * start.stiffness
    damp = resolvent(metric, task.own, start.stiffness)
    pull = anchor.x + anchor.gradient / rho

    def admm(_: int, t: Array) -> Array:
        z = slopes.shrink(t, rho)
        return t + _RELAXATION * (anchor.x - z + damp(2 * z - t - pull))

    t = jax.lax.fori_loop(0, _rounds(task), admm, start.x + start.subgradient / rho)
    x, subgradient = slopes.shrink(t, rho), jnp.clip(rho * t, *slopes)
    # The penalty drifts towards the curvature that the last moves have shown.
    moved = jnp.sum((subgradient - start.subgradient) ** 2), jnp.sum((rho * (x - start.x)) ** 2)
    stiffness = (
        start.stiffness * jnp.clip(divide(*moved, 1), 1 / _MOST_RATIO, _MOST_RATIO) ** _DRIFT
    )
    softest = metric.spectrum[softest_rank(metric)]
    return _Splitting(x, subgradient, jnp.clip(stiffness, softest, metric.spectrum[0]))


def _conjugate_step(state: _State, move: _Affine) -> tuple[_Affine, _Affine]:
    """The move made conjugate to the last direction, and the minimum along it at fixed signs."""
    last = state.direction
    direction = move.plus(-divide(jnp.sum(move.x * last.gradient), last.curvature()), last)
    # Conjugation can only lower the curvature, unless both moves are mere rounding errors.
    sound = (direction.curvature() > 0) & (direction.curvature() <= move.curvature())
    direction = select(sound, direction, move)
    slope = jnp.sum(direction.x * (state.anchor.gradient + state.splitting.subgradient))
    return direction, state.anchor.plus(
        -divide(slope, jnp.maximum(direction.curvature(), 0)), direction
    )


def _rounds(task: Task) -> int:
    """ADMM's rounds in a step: more of them where one costs next to nothing beside a gradient."""
    cost = max(len(task.metric.basis), _SMALLEST_PRODUCT)
    return _CHEAP_ROUNDS if task.problem.atoms.shape[1] > _CHEAP * cost else _ROUNDS


def _excess(task: Task, state: _State, v: Array, objective: Array) -> Array:
    """How far the objective lies above the minimum, given a subgradient v.

    If the Hessian is at least μM, that is at most vᵀM⁻¹v / 2μ. The least weight proves a μ. The
    least curvature seen gives a larger one, which is trusted less as the descent drags on, and
    misses any direction that is flat enough. An answer must therefore also do without curvature.
    """
    metric = task.metric
    length = metric.form(1 / metric.spectrum, v) / 2
    excess = length / state.flattest * (1 + (state.steps / _TRUSTED_STEPS) ** 2)
    doubt = linear_doubt(
        task.slopes, state.splitting.x, soft_part(metric, v), objective, task.sketches
    )
    excess += jnp.where(task.certified, doubt, 0)
    return jnp.minimum(excess, divide(length, task.floor, jnp.inf))


def _floor(problem: Problem, metric: Metric) -> Array:
    """A μ for which the Hessian is at least μM; 0 unless M is known well in every direction."""
    noise = _EIGEN_ROUNDING * jnp.finfo(metric.scale.dtype).eps * metric.spectrum[0]
    whole = len(metric.basis) == len(metric.scale) and len(problem.squares) == 1
    known = jnp.maximum(1 - noise / metric.spectrum[-1], 0) if whole else 0
    return 2 * known * jnp.min(problem.squares[0].weights)


def _step(task: Task, state: _State) -> _State:
    (problem, metric, slopes), x, first = task[:3], state.splitting.x, state.steps == 0
    gradient, pull = problem.gradient(x * metric.scale)
    objective = divide(pull, task.heaviest) + jnp.sum(slopes.on(x) * x)  # at least
    new, old = _Affine(x, gradient * metric.scale), state.best
    move = new.plus(-1, state.anchor)
    direction, anchor = _conjugate_step(state, move)

    def multiple(line: _Affine) -> Array:
        ratio = divide(line.curvature(), curvature(metric, task.own, line.x))
        return jnp.where(ratio > 0, ratio, state.gain)

    state = state._replace(flattest=jnp.minimum(state.flattest, multiple(direction)))
    nearest = slopes.violation(*new) - new.gradient
    subgradient = jnp.where(first, nearest, state.splitting.subgradient)
    excess = _excess(task, state, new.gradient + subgradient, objective)
    optimality = jnp.where(excess == 0, 0, excess / objective)

    # By differences, which show a rise long after the objective's own digits have run out.
    rise = jnp.sum((x - old.x) * (new.gradient + old.gradient) / 2 + slopes.change(old.x, x))
    accepted = (rise <= 0) | (optimality <= task.tol) | first
    best = select(accepted, new, old)
    anchor, direction = select(accepted & ~first, (anchor, direction), (best, best.plus(-1, best)))
    gain = jnp.clip(multiple(move), _GAIN_FALL * state.gain, _GAIN_RISE * state.gain)
    # From a cold start, every atom would seem to be about to enter.
    splitting = state.splitting._replace(subgradient=jnp.where(first & ~x.any(), 0, subgradient))
    splitting = _minimise_model(task, anchor, gain, splitting)
    return _State(
        best, anchor, direction, splitting, gain, state.flattest, optimality, state.steps + 1
    )


def descend(
    problem: Problem,
    metric: Metric,
    start: Array,
    tol: Array,
    limit: Array,
    certified: Array,
    own: Correction | None = None,
    patience: float = 1,
) -> Solution:
    """Steps from `start` until the code is certified, or an exact solve would be cheaper."""
    x, zero = divide(start, metric.scale), jnp.zeros_like(start)
    gain = 2 * jnp.mean(problem.squares[0].weights)
    gain = jnp.where(gain == 0, 1, gain)
    state = _State(
        best=_Affine(x, zero),
        anchor=_Affine(x, zero),
        direction=_Affine(zero, zero),
        splitting=_Splitting(x, zero, typical_curvature(metric, start)),
        gain=gain,
        flattest=gain,
        optimality=jnp.full_like(gain, jnp.inf),
        steps=jnp.zeros_like(gain),
    )
    slopes, floor = problem.slopes.times(metric.scale), _floor(problem, metric)
    heaviest = jnp.stack([jnp.max(term.weights) for term in problem.squares]).max()
    task = Task(problem, metric, slopes, tol, limit, certified, own, heaviest, floor, patience)
    state = step_until_done(_step, task._replace(sketches=sketch(problem)), state)
    # The next code is better still, but only the last has been checked.
    x = jnp.where(~certified & (state.optimality <= tol), state.splitting.x, state.best.x)
    return solution(task, state, x)
