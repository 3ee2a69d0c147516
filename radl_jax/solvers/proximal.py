"""Proximal steps in the dictionary's own metric: the fast path.

Probes differ in their weights alone, so each one's Hessian resembles a multiple of the shared Gram
matrix. A step minimises the model that has this matrix in the Hessian's place, by a few rounds of
ADMM on vectors as short as the code. It then evaluates the true gradient once, and extrapolates as
conjugate gradients would. Under `vmap`, all of it is products with matrices that the batch shares.

Codes here belong to atoms of unit length.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import divide, select
from radl_jax.solvers.certificate import linear_doubt, soft_part
from radl_jax.solvers.dictionary import Metric
from radl_jax.solvers.problem import Problem, Slopes, Solution
from radl_jax.solvers.stepping import Task, softest_rank, step_until_done, typical_curvature

# The speed: tuned on face dictionaries. The optimum does not depend on them.
_RELAXATION = 1.6  # ADMM converges for any value between 0 and 2
_ROUNDS, _CHEAP_ROUNDS = 10, 16  # of ADMM in a step
_CHEAP = 50  # features a direction, above which a round costs next to nothing beside a gradient
_SMALLEST_PRODUCT = 64  # directions; a smaller product takes hardly less time
_DRIFT = 0.25  # the power of the measured ratio of squares that ρ follows: half way, in logarithms
_MOST_RATIO = 1e2  # of those squares, either way
_GAIN_FALL, _GAIN_RISE = 0.8, 10  # the most in one step; too low a gain overshoots

# The certificate.
_TRUSTED_STEPS = 32  # after this many, the estimate of the excess is doubled
_EIGEN_ROUNDING = 32  # in units of ε times the largest eigenvalue
_SUM_ROUNDING = 16  # in units of ε: how far rounding may inflate the first objective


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
    objective: Array  # there; followed by differences, which saves a pass over the features
    anchor: _Affine  # where the next model is built
    direction: _Affine  # the last search direction
    splitting: _Splitting
    gain: Array  # the multiple of the metric that models the Hessian
    flattest: Array  # the smallest multiple that any direction has shown
    floor: Array  # a multiple that no direction can fall below
    optimality: Array
    steps: Array

    @property
    def x(self) -> Array:
        return self.best.x


def _minimise_model(
    metric: Metric, slopes: Slopes, anchor: _Affine, gain: Array, start: _Splitting, rounds: int
) -> _Splitting:
    """ADMM on g·p + ½ gain pᵀMp + penalty(anchor + p)."""
    rho = gain * start.stiffness
    inverse = 1 / (gain * metric.spectrum + rho)
    pull = anchor.x + anchor.gradient / rho

    def admm(_: int, t: Array) -> Array:
        z = slopes.shrink(t, rho)
        return t + _RELAXATION * (anchor.x - z + metric.apply(rho * inverse, 2 * z - t - pull))

    t = jax.lax.fori_loop(0, rounds, admm, start.x + start.subgradient / rho)
    x, subgradient = slopes.shrink(t, rho), jnp.clip(rho * t, *slopes)
    # The penalty drifts towards the curvature that the last moves have shown.
    moved = jnp.sum((subgradient - start.subgradient) ** 2), jnp.sum((rho * (x - start.x)) ** 2)
    stiffness = (
        start.stiffness * jnp.clip(divide(*moved, 1), 1 / _MOST_RATIO, _MOST_RATIO) ** _DRIFT
    )
    softest = metric.spectrum[softest_rank(metric)]
    return _Splitting(x, subgradient, jnp.clip(stiffness, softest, metric.spectrum[0]))


def _conjugate_step(state: _State, move: _Affine, subgradient: Array) -> tuple[_Affine, _Affine]:
    """The move made conjugate to the last direction, and the minimum along it at fixed signs."""
    last = state.direction
    direction = move.plus(-divide(jnp.sum(move.x * last.gradient), last.curvature()), last)
    # Conjugation can only lower the curvature, unless both moves are mere rounding errors.
    sound = (direction.curvature() > 0) & (direction.curvature() <= move.curvature())
    direction = select(sound, direction, move)
    slope = jnp.sum(direction.x * (state.anchor.gradient + subgradient))
    return direction, state.anchor.plus(
        -divide(slope, jnp.maximum(direction.curvature(), 0)), direction
    )


def _rounds(task: Task) -> int:
    """ADMM's rounds in a step: more of them where one costs next to nothing beside a gradient."""
    cost = max(len(task.metric.basis), _SMALLEST_PRODUCT)
    return _CHEAP_ROUNDS if task.problem.atoms.shape[1] > _CHEAP * cost else _ROUNDS


def _excess(task: Task, state: _State, v: Array) -> Array:
    """How far the objective lies above the minimum, given a subgradient v.

    If the Hessian is at least μM, that is at most vᵀM⁻¹v / 2μ. The least weight proves a μ. The
    least curvature seen gives a larger one, which is trusted less as the descent drags on, and
    misses any direction that is flat enough. An answer must therefore also do without curvature.
    """
    metric = task.metric
    length = metric.form(1 / metric.spectrum, v) / 2
    excess = length / state.flattest * (1 + (state.steps.astype(v.dtype) / _TRUSTED_STEPS) ** 2)
    doubt = linear_doubt(task.slopes, state.x, soft_part(metric, v), state.objective)
    excess += jnp.where(task.certified, doubt, 0)
    return jnp.minimum(excess, divide(length, state.floor, jnp.inf))


def _floor(problem: Problem, metric: Metric) -> Array:
    """A μ for which the Hessian is at least μM; 0 unless M is known well in every direction."""
    noise = _EIGEN_ROUNDING * jnp.finfo(metric.scale.dtype).eps * metric.spectrum[0]
    whole = len(metric.basis) == len(metric.scale) and len(problem.squares) == 1
    known = jnp.maximum(1 - noise / metric.spectrum[-1], 0) if whole else 0
    return 2 * known * jnp.min(problem.squares[0].weights)


def _step(task: Task, state: _State) -> _State:
    problem, metric, slopes = task[:3]
    splitting = _minimise_model(
        metric, slopes, state.anchor, state.gain, state.splitting, _rounds(task)
    )
    gradient = problem.evaluate(splitting.x * metric.scale)[1]
    new, old = _Affine(splitting.x, gradient * metric.scale), state.best
    move = new.plus(-1, state.anchor)
    direction, anchor = _conjugate_step(state, move, splitting.subgradient)

    def multiple(line: _Affine) -> Array:
        ratio = divide(line.curvature(), metric.form(metric.spectrum, line.x))
        return jnp.where(ratio > 0, ratio, state.gain)

    flattest = jnp.minimum(state.flattest, multiple(direction))
    middle = (new.gradient + old.gradient) / 2
    rise = jnp.sum((new.x - old.x) * middle + slopes.change(old.x, new.x))
    lower = jnp.maximum(state.objective + rise, 0)
    v = new.gradient + splitting.subgradient
    excess = _excess(task, state._replace(best=new, objective=lower, flattest=flattest), v)
    optimality = divide(excess, lower, jnp.where(excess == 0, 0, excess + jnp.inf))

    accepted = (rise <= 0) | (optimality <= task.tol)
    objective = state.objective + jnp.where(accepted, rise, 0)
    best, anchor, direction = select(
        accepted, (new, anchor, direction), (old, old, old.plus(-1, old))
    )
    gain = jnp.clip(multiple(move), _GAIN_FALL * state.gain, _GAIN_RISE * state.gain)
    estimates = gain, flattest, state.floor, optimality
    return _State(best, objective, anchor, direction, splitting, *estimates, state.steps + 1)


def descend(
    problem: Problem, metric: Metric, start: Array, tol: Array, limit: Array, certified: Array
) -> Solution:
    """Steps from `start` until the code is certified, or an exact solve would be cheaper."""
    scale = metric.scale
    slopes = problem.slopes.times(scale)
    objective, gradient = problem.evaluate(start)
    first = _Affine(divide(start, scale), gradient * scale)
    subgradient = jnp.where(start.any(), slopes.violation(*first) - first.gradient, 0)
    gain = 2 * jnp.mean(problem.squares[0].weights)
    gain = jnp.where(gain == 0, 1, gain)
    state = _State(
        best=first,
        objective=objective * (1 - _SUM_ROUNDING * jnp.finfo(start.dtype).eps),
        anchor=first,
        direction=first.plus(-1, first),
        splitting=_Splitting(first.x, subgradient, typical_curvature(metric, start)),
        gain=gain,
        flattest=gain,
        floor=_floor(problem, metric),
        optimality=jnp.array(jnp.inf, start.dtype),
        steps=jnp.int32(0),
    )
    task = Task(problem, metric, slopes, problem.energy(), tol, limit, certified)
    return step_until_done(_step, task, state)
