"""Nonnegative codes, which use a few dozen atoms of however many.

After `approach` has found those atoms or nearly so, a pass solves on the true Hessian of a small
set of them, and proves with one more gradient that no other atom would enter. What it cannot
prove, such as a code among nearly dependent atoms, goes on to the exact path.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import divide, sqrt
from radl_jax.solvers import pivoting, working_set
from radl_jax.solvers.approach import approach
from radl_jax.solvers.dictionary import FeatureMetric, Metric
from radl_jax.solvers.loops import while_work_left
from radl_jax.solvers.problem import Problem, Solution, relative
from radl_jax.solvers.sparse_codes import LANES, Code, Task, Unweighted
from radl_jax.solvers.sparsity import SET_SIZES

# The speed: tuned on face dictionaries. The optimum does not depend on them.
_NEAR_ENOUGH = 1e-3  # the excess from which one set nearly always holds the optimum
_SPARE, _MOST_SPARE = 3, 32  # places in a set for atoms that are not in use
_PASSES = 12

# The certificate.
_NEAR = 1e-3  # an atom whose pull is within this share of the residual's length may yet enter
_ROUNDING = 4  # of a sum of products, in units of ε times the two vectors' lengths
_TRUSTED = 0.004  # the most that ε times the trace of a Hessian's inverse may be


class _State(NamedTuple):
    code: Code
    size: Array  # of the next set; 0 if there is to be none
    passes: Array


def _next(task: Task, code: Code, passes: Array, hope: ArrayLike = True) -> _State:
    near = (code.x == 0) & (task.scale > 0) & (code.pulls > -_NEAR * sqrt(code.objective))
    need = jnp.count_nonzero(code.x) + jnp.minimum(near.sum() + _SPARE, _MOST_SPARE)
    sizes = jnp.array([*SET_SIZES, len(code.x)])
    count = sizes[jnp.sum(need > sizes[:-1]) if task.unweighted is None else -1]
    going = (code.optimality > task.tol) & (code.steps < task.limit) & (passes < _PASSES) & hope
    return _State(code, jnp.where(going, count, 0), passes)


def _excess(task: Task, code: Code, lengths: Array, trace: Array) -> tuple[Array, Array]:
    """A bound on the objective's excess, and how far below 0 a pull must be to stay there.

    The atoms that are in use or near it have their weighted `lengths`, and the others 0. `trace`
    is that of the inverse of their Hessian at a unit diagonal. The fit is then within
    ‖violations‖·√trace of the best on them, and no pull changes by more than that on the way.
    """
    x, pulls, objective = code[:3]
    eps, near = jnp.finfo(x.dtype).eps, lengths > 0
    summed = sqrt(task.energy) + jnp.sum(x * lengths)  # what cancels in the residual
    noise = _ROUNDING * eps * (sqrt(objective) if task.unweighted is None else summed)
    violations = divide(jnp.where(x > 0, jnp.abs(pulls), jnp.maximum(pulls, 0)), lengths) + noise
    distance = sqrt(trace * jnp.sum(violations**2, where=near)) + eps * summed
    content = near | (task.scale == 0) | (pulls < -(distance + noise))
    proved = content.all() & (trace * eps < _TRUSTED)
    return jnp.where(proved, jnp.minimum(distance**2, objective), objective), distance + noise


def _pass(task: Task, state: _State) -> _State:
    last, count, passes = state
    chosen = task.candidates(last.x, last.pulls, task.largest_size)
    members = (jnp.arange(len(chosen)) < count) & (task.scale[chosen] > 0)
    hessian, b = task.equations(chosen, count)
    lengths = jnp.where(members, jnp.sqrt(jnp.diag(hessian)), 0)
    unit = divide(1, lengths)
    tableau = pivoting.minimise(hessian * jnp.outer(unit, unit), b * unit)

    lengths *= task.scale[chosen]
    near = members & ((tableau.z > 0) | (tableau.values * lengths > -_NEAR * sqrt(last.objective)))
    x = jnp.zeros_like(last.x).at[chosen].set(divide(tableau.z, lengths))
    lengths = jnp.zeros_like(x).at[chosen].set(jnp.where(near, lengths, 0))
    code = Code(x, *task.evaluate(x), last.optimality, last.steps + 1)
    excess, margin = _excess(task, code, lengths, pivoting.inverse_trace(tableau, near))
    optimality = relative(excess, code.objective, task.energy, task.tol)
    code = code._replace(optimality=jnp.where(jnp.isfinite(code.pulls).all(), optimality, jnp.nan))

    pulling = (task.scale > 0) & (code.pulls > -jnp.minimum(margin, _NEAR * sqrt(code.objective)))
    untried = pulling.sum() > jnp.sum(pulling[chosen] & members)
    return _next(task, code, passes + 1, untried & (jnp.count_nonzero(x) < len(chosen)))


@jax.jit
def solve(
    problem: Problem,
    metric: Metric,
    start: Array,
    tol: ArrayLike,
    max_steps: ArrayLike,
    certified: ArrayLike = True,
    unweighted: Unweighted | None = None,
) -> Solution:
    """`lasso.solve`, for one term and x ≥ 0.

    Unless `certified`, it takes the word of `approach` that the tolerance is met. A problem whose
    weights are all 1 may come with its `unweighted` products, which spare it the features.
    """
    tol, limit = jnp.asarray(tol, start.dtype), jnp.asarray(max_steps, jnp.int32)
    task = Task(problem, metric.scale, problem.energy(), tol, limit, unweighted)
    x, unknown = divide(start, metric.scale), jnp.array(jnp.inf, start.dtype)
    if unweighted or len(x) <= SET_SIZES[0] or isinstance(metric, FeatureMetric):  # no model helps
        code = Code(x, *task.evaluate(x), unknown, jnp.int32(0))
    else:
        rough = task._replace(tol=jnp.where(certified, jnp.maximum(tol, _NEAR_ENOUGH), tol))
        code = approach(rough, metric, Code(x, jnp.zeros_like(x), unknown, unknown, jnp.int32(0)))
        doubted = certified | jnp.isnan(code.optimality)
        code = code._replace(optimality=jnp.where(doubted, unknown, code.optimality))
    first = _next(task, code, jnp.int32(0))
    code = while_work_left(lambda _, state: state.size, _pass, task, first, most_lanes=LANES).code
    found = Solution(code.x * metric.scale, code.optimality <= tol, code.optimality, code.steps)
    return working_set.finish(problem, metric.scale, found, tol, limit)
