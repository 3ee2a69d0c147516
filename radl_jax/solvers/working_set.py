"""Newton's method on a working set of atoms: the exact path.

It finishes the problems whose Hessian is too unlike the dictionary's Gram matrix for the proximal
steps: weights that hide most of an image, or more atoms than features. Each pass takes the atoms in
use and those that most violate the optimality conditions, solves on their own weighted Gram matrix,
and checks all the others with one gradient.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import divide, dot, select
from radl_jax.solvers import interior, newton
from radl_jax.solvers.loops import where_needed
from radl_jax.solvers.problem import Problem, Slopes, Solution, relative

_SMALLEST_SET = 128  # holds the few dozen atoms of a sparse code, with room for candidates
_GROWTH = 6  # each size of set is compiled apart, so there are few
_MARGIN = 10  # the gain of one set bounds what is left only loosely
_ROOM = 16  # a set with fewer free places than this gives way to the next size
_SET_STEPS = 100  # for a set that the interior-point method follows
_COPY = 64  # in units of ε: how far the cosine of two copies may fall short of 1
_IDLE_PASSES = 12  # that gain nothing and still leave doubt, before the precision is blamed


class _Task(NamedTuple):
    problem: Problem
    scale: Array
    tol: Array
    limit: Array


class _State(NamedTuple):
    x: Array
    optimality: Array
    steps: Array
    idle: Array


def _choose(task: _Task, x: Array, gradient: Array, size: int) -> Array | slice:
    """The atoms in use, and those that are nearest to entering."""
    if size == len(x):
        return slice(None)
    urgency = jnp.where(task.scale > 0, -task.problem.slopes.slack(gradient) * task.scale, -jnp.inf)
    return jax.lax.top_k(jnp.where(x != 0, jnp.inf, urgency), size)[1]


def _originals(problem: Problem, chosen: Array | slice, hessian: Array) -> Array:
    """For each chosen atom the first that is its copy, in all that the problem sees of them."""
    alike = hessian >= 1 - _COPY * jnp.finfo(hessian.dtype).eps
    first, places = jnp.argmax(alike, axis=1), jnp.arange(len(hessian))
    seen = jnp.stack([term.weights for term in problem.squares]).any(axis=0)
    marks = jnp.stack([*problem.slopes, *(term.used for term in problem.squares)], axis=1)
    traits = jnp.hstack([jnp.where(seen[None], problem.atoms[chosen], 0), marks[chosen]])
    same = (traits == traits[first]).all(axis=1) & (first[first] == first)
    return jnp.where(same, first, places)


def _pass(task: _Task, last: _State, size: int) -> _State:
    """Solves on one working set. How much that gained says how far from the optimum it began."""
    problem, scale, tol, limit = task
    objective, gradient = problem.evaluate(last.x)
    chosen = _choose(task, last.x, gradient, size)

    hessian = problem.hessian(chosen, scale[chosen])
    weighted = divide(1, jnp.sqrt(jnp.diag(hessian)))
    hessian = hessian * jnp.outer(weighted, weighted)
    # Copies leave their share to the original: no rounded number could tell them from near copies.
    original = _originals(problem, chosen, hessian)
    x = jnp.zeros_like(weighted).at[original].add(last.x[chosen])
    unit = jnp.where(original == jnp.arange(size), scale[chosen] * weighted, 0)
    own = Slopes(*(side[chosen] for side in problem.slopes))
    slopes, tilt = own.times(unit), gradient[chosen] * unit
    old = divide(x, unit)  # an atom that the weights hide is of no use: it goes to 0
    new, doubt, steps = newton.minimise(hessian, slopes, old, tilt, objective, limit - last.steps)

    rises = (new - old) * (tilt + dot(hessian, new - old) / 2) + slopes.change(old, new)
    gain = _MARGIN * jnp.abs(jnp.sum(jnp.where(unit > 0, rises, -own.on(x) * x)))
    optimality = relative(gain + doubt, objective, problem.energy(), tol)
    if size < len(last.x):
        optimality = jnp.where(jnp.count_nonzero(last.x) <= size, optimality, jnp.inf)
    idle = jnp.where(gain <= tol * objective, last.idle + 1, last.idle)
    return _State(last.x.at[chosen].set(new * unit), optimality, last.steps + steps, idle)


def _unfinished(task: _Task, state: _State) -> Array:
    return (state.optimality > task.tol) & (state.steps < task.limit) & (state.idle < _IDLE_PASSES)


def _in_sets_of(task: _Task, state: _State, size: int, last: bool = False) -> _State:
    def going(state: _State) -> Array:
        return _unfinished(task, state) & (last or jnp.count_nonzero(state.x) <= size - _ROOM)

    def passes(state: _State) -> _State:
        return jax.lax.while_loop(going, lambda state: _pass(task, state, size), state)

    # XLA moves the Gram matrix of all the atoms out of loops, and would form it even for no pass.
    return jax.lax.cond(going(state), passes, lambda state: state, state)


def _from_inside(task: _Task, last: _State) -> _State:
    problem, scale, tol, limit = task
    limit = jnp.where(last.optimality > tol, limit - last.steps, 0)
    x, objective, gap, steps = interior.minimise(problem, scale, tol, limit)
    better = (gap <= tol) | (objective < problem.evaluate(last.x)[0])
    found = select(better, _State(x, gap, last.steps, jnp.int32(0)), last)
    return found._replace(steps=last.steps + steps)


def _passes(task: _Task, state: _State) -> _State:
    (atoms, features), squares = task.problem.atoms.shape, task.problem.squares
    # Some optimum uses no more atoms than there are equations.
    largest = min(atoms, features * len(squares) + _SMALLEST_SET)
    if atoms > min(_SMALLEST_SET, features):
        equations = sum(jnp.count_nonzero(term.weights) for term in squares)
        state = state._replace(x=jnp.where(jnp.count_nonzero(state.x) > equations, 0, state.x))

    wide = len(squares) == 1 and interior.affordable(atoms, features)
    size = _SMALLEST_SET
    while size < largest:
        limit = jnp.minimum(task.limit, state.steps + _SET_STEPS) if wide else task.limit
        state, size = _in_sets_of(task._replace(limit=limit), state, size), _GROWTH * size
    return _in_sets_of(task, _from_inside(task, state) if wide else state, largest, last=True)


@jax.jit
def _no_worse(task: _Task, first: _State) -> _State:
    """The passes may start afresh, so one that is cut short can end above where they began."""
    last = _passes(task, first)
    before, after = jax.vmap(task.problem.evaluate)(jnp.stack([first.x, last.x]))[0]
    undone = (last.optimality > task.tol) & (before < after)
    return last._replace(x=jnp.where(undone, first.x, last.x))


def finish(
    problem: Problem, scale: Array, solution: Solution, tol: Array, limit: Array
) -> Solution:
    """Carries an uncertified solution to the optimum, within `limit` steps in all."""
    task = _Task(problem, scale, tol, limit)
    state = _State(solution.x, solution.optimality, solution.steps, jnp.int32(0))
    x, optimality, steps, _ = where_needed(_unfinished(task, state), _no_worse, task, state)
    return Solution(x, optimality <= tol, optimality, steps)
