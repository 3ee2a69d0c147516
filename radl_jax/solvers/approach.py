"""Towards a nonnegative code, by quasi-Newton steps on a working set.

The Hessian's model is the dictionary's own Gram matrix, with BFGS's corrections. A step finds the
model's exact minimum on the atoms in use and those that pull most. It costs little more than its
one gradient, which is one matrix product for a whole batch, and gains about a digit.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import divide, dot, einsum, sqrt
from radl_jax.solvers import pivoting
from radl_jax.solvers.dictionary import SPARSE_DIRECTIONS, Metric
from radl_jax.solvers.loops import while_work_left
from radl_jax.solvers.problem import relative
from radl_jax.solvers.sparse_codes import LANES, Code, Task

_STEPS = 7  # a model that needs more is a poor one
_CONTRACTION = 0.1  # what a step leaves to gain, as a share of what it gained


class _Model(NamedTuple):
    """The matrix floor·I + Σ signs·f fᵀ, over the columns f of `factors`, `(atoms, rank)`."""

    floor: Array
    factors: Array
    signs: Array

    def times(self, v: Array) -> Array:
        return self.floor * v + einsum("k,nk->n", self.signs * dot(v, self.factors), self.factors)

    def among(self, chosen: Array) -> Array:
        rows = self.factors.at[chosen].get(mode="promise_in_bounds")
        identity = jnp.eye(len(chosen), dtype=rows.dtype)
        return self.floor * identity + einsum("ak,bk->ab", rows * self.signs[None], rows)


class _State(NamedTuple):
    code: Code  # its pulls are those that the model expects, and its objective is the step's first
    move: Array
    push: Array  # the model times the move
    corrections: Array  # their factors, `(atoms, 2 * steps)`


def _corrections(last: _State, change: Array) -> _Model:
    """BFGS: along the last move, the true `change` of the slope takes the place of the model's."""
    pair = jnp.stack([change, last.push], axis=1)
    curvatures = dot(last.move, pair)
    pair = jnp.where((curvatures > 0).all(), divide(pair, sqrt(curvatures)[None]), 0)
    factors = jnp.hstack([pair, last.corrections[:, :-2]])
    signs = jnp.tile(jnp.array([1, -1], pair.dtype), _STEPS - 1)
    return _Model(jnp.zeros((), pair.dtype), factors, signs)


def _step(fixed: tuple[Task, _Model, Array], last: _State) -> _State:
    (task, shared, gain), x = fixed, last.code.x
    pulls, objective = task.evaluate(x)
    own = _corrections(last, last.push + divide(last.code.pulls - pulls, gain))

    chosen = task.candidates(x, pulls, task.usual_size)
    b = divide(pulls, gain) + shared.times(x) + own.times(x)
    z = pivoting.minimise(shared.among(chosen) + own.among(chosen), b[chosen]).z
    new = jnp.zeros_like(x).at[chosen].set(z)

    push = shared.times(new - x) + own.times(new - x)
    excess = _CONTRACTION * jnp.abs(jnp.sum((new - x) * (2 * pulls - gain * push)))
    optimality = relative(excess, objective, task.energy, task.tol)
    code = Code(new, pulls - gain * push, objective, optimality, last.code.steps + 1)
    return _State(code, new - x, push, own.factors)


def _work_left(fixed: tuple[Task, _Model, Array], state: _State) -> Array:
    task, code = fixed[0], state.code
    going = (code.optimality > task.tol) & (code.steps < jnp.minimum(task.limit, _STEPS))
    return jnp.where(going, code.optimality, 0)


def approach(task: Task, metric: Metric, start: Code) -> Code:
    """Steps until the last gain suggests an excess within the tolerance. That is no certificate."""
    basis = metric.basis[:SPARSE_DIRECTIONS]
    floor = metric.spectrum[len(basis) - 1 :].mean()
    shared = _Model(floor, basis.T, metric.spectrum[: len(basis)] - floor)
    fixed, zero = (task, shared, jnp.mean(task.weights)), jnp.zeros_like(start.x)
    state = _State(start, zero, zero, jnp.zeros((len(zero), 2 * (_STEPS - 1)), zero.dtype))
    return while_work_left(_work_left, _step, fixed, state, most_lanes=LANES).code
