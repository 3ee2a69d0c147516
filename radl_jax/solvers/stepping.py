"""What the two fast paths share: a first guess at ADMM's ρ, and the loop over their steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from radl_jax.solvers.correction import Correction
from radl_jax.solvers.dictionary import Metric
from radl_jax.solvers.loops import while_work_left
from radl_jax.solvers.problem import Problem, Slopes, Solution

# These were tuned on face dictionaries. The optimum does not depend on them.
_SOFTEST = 3, 5  # ρ is at least the eigenvalue this fraction of the way down the spectrum
_ATOMS_A_USE = 4  # a cold start is expected to use one atom in this many
_EXACT_STEPS, _ATOMS_A_STEP = 32, 4  # an exact solve costs 32 steps, and one for 4 atoms in use
_CROWDED, _CROWDED_STEPS = 112, 128  # more atoms in use need a large set, which costs more steps
# The cheaper a step, the more problems it takes to outweigh the loop's own cost.
_LANES, _CHEAP_LANES = 32, 128
_CHEAP_ENTRIES = 2**20  # of the dictionary


class Task(NamedTuple):
    """All that a descent holds fixed."""

    problem: Problem
    metric: Metric
    slopes: Slopes  # for atoms of unit length
    tol: Array
    limit: Array
    certified: Array  # whether the code is an answer, or only leads to the next weights
    own: Correction | None = None
    heaviest: Array | float = 1.0  # weight
    floor: Array | float = 0.0  # a multiple of the metric that the Hessian cannot fall below
    patience: float = 1  # multiplies the steps after which it gives up
    sketches: Array | None = None


def softest_rank(metric: Metric) -> int:
    """The place in the spectrum of the least ρ that ADMM is given."""
    return len(metric.spectrum) * _SOFTEST[0] // _SOFTEST[1]


def typical_curvature(metric: Metric, x: Array) -> Array:
    """The k-th eigenvalue, for k atoms in use. ADMM does well with a ρ of this order."""
    used, expected = jnp.count_nonzero(x), len(metric.spectrum) // _ATOMS_A_USE
    return metric.spectrum[jnp.where(used > 0, jnp.minimum(used, softest_rank(metric)), expected)]


def _work_left(task: Task, state: Any) -> Array:
    # It gives up after about the cost of an exact solve, which grows with the atoms in use.
    used = jnp.sum(jnp.abs(jnp.sign(state.splitting[0])))
    exact = _EXACT_STEPS + used / _ATOMS_A_STEP + jnp.where(used > _CROWDED, _CROWDED_STEPS, 0.0)
    patience = exact * task.patience
    most = jnp.minimum(task.limit.astype(used.dtype), patience)
    return jnp.where((state.optimality > task.tol) & (state.steps < most), state.optimality, 0)


def step_until_done(step: Callable[[Task, Any], Any], task: Task, state: Any) -> Any:
    """Steps a state that has `optimality`, `steps`, and a `splitting` that begins with a code.

    All its arrays have one type, and travel as one: a batch then compiles and moves them once.
    """
    lanes = _LANES if task.problem.atoms.size > _CHEAP_ENTRIES else _CHEAP_LANES
    packed, unpack = ravel_pytree(state)
    packed = while_work_left(
        lambda task, packed: _work_left(task, unpack(packed)),
        lambda task, packed: ravel_pytree(step(task, unpack(packed)))[0],
        task,
        packed,
        most_lanes=lanes,
    )
    return unpack(packed)


def solution(task: Task, state: Any, x: Array) -> Solution:
    """What such a state has found, given its code x for atoms of unit length."""
    converged, steps = state.optimality <= task.tol, state.steps.astype(jnp.int32)
    return Solution(x * task.metric.scale, converged, state.optimality, steps)
