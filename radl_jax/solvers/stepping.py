"""What the two fast paths share: a first guess at ADMM's ρ, and the loop over their steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import divide
from radl_jax.solvers.dictionary import Metric
from radl_jax.solvers.loops import while_work_left
from radl_jax.solvers.problem import Problem, Slopes, Solution


class Task(NamedTuple):
    """All that a descent holds fixed."""

    problem: Problem
    metric: Metric
    slopes: Slopes  # for atoms of unit length
    energy: Array
    tol: Array
    limit: Array
    step_cost: int = 1  # in proximal steps


def typical_curvature(metric: Metric, x: Array) -> Array:
    """The k-th eigenvalue, for k atoms in use. ADMM does well with a ρ of this order."""
    used, size = jnp.count_nonzero(x), len(metric.spectrum)
    return metric.spectrum[jnp.where(used > 0, jnp.minimum(used, size * 3 // 5), size // 4)]


def _work_left(task: Task, state: Any) -> Array:
    # It gives up after about the cost of an exact solve, which grows with the atoms in use.
    patience = (24 + jnp.count_nonzero(state.x) // 4) // task.step_cost
    going = (state.optimality > task.tol) & (state.steps < jnp.minimum(task.limit, patience))
    return jnp.where(going, 1 + divide(state.optimality, jnp.abs(task.tol)), 0)


def step_until_done(step: Callable[[Task, Any], Any], task: Task, state: Any) -> Solution:
    """Steps a state that has a code `x` for atoms of unit length, `optimality` and `steps`."""
    # The cheaper a step, the more problems it takes to outweigh the loop's own cost.
    lanes = 32 if task.problem.atoms.size > 2**20 else 128
    state = while_work_left(_work_left, step, task, state, most_lanes=lanes)
    x = state.x * task.metric.scale
    return Solution(x, state.optimality <= task.tol, state.optimality, state.steps)
