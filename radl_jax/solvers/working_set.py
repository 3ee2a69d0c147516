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
from radl_jax.solvers.problem import Problem, Slopes, Solution, relative

_SMALLEST_SET = 128
_GROWTH = 6
_ROOM = 16  # a set with fewer free places than this gives way to the next size
_MOST_PASSES = 40


class _Face(NamedTuple):
    x: Array
    gradient: Array
    sign: Array  # the side of zero that each atom may move on; 0 holds it at 0
    ridge: Array  # keeps dependent atoms solvable; it shortens steps, and moves no optimum
    drop: Array  # how far the objective has fallen
    done: Array
    steps: Array


def _newton(hessian: Array, slopes: Slopes, x: Array, gradient: Array, enough: Array) -> _Face:
    """Minimises g·p + ½ pᵀHp + penalty(x + p), for a Hessian of unit diagonal.

    It is Lawson and Hanson's active-set method, except that atoms enter and leave in groups.
    """

    def signs(x: Array, gradient: Array) -> Array:
        return jnp.sign(jnp.where(x == 0, -slopes.violation(x, gradient), x))

    def step(face: _Face) -> _Face:
        x, gradient, sign, ridge = face[:4]
        free = sign != 0
        matrix = jnp.where(free & free[:, None], hessian, 0) + jnp.diag(jnp.where(free, ridge, 1))
        factor = jax.scipy.linalg.cho_factor(matrix, lower=True)
        p = -jax.scipy.linalg.cho_solve(factor, jnp.where(free, gradient + slopes.on(sign), 0))

        # Try lengths from the first crossing of zero to the full step; crossers stop at zero.
        crossing = jnp.where(p * sign < 0, -divide(x, p), jnp.inf)
        first = jnp.minimum(jnp.min(crossing), 1)
        lengths = jnp.append(first, jnp.maximum(first, 0.25 ** jnp.arange(7, dtype=x.dtype)))
        stopped = crossing <= lengths[:, None]
        points = jnp.where(stopped, 0, x + lengths[:, None] * p)
        pushes = dot(points - x, hessian)
        rises = jnp.sum((points - x) * (gradient + pushes / 2), 1) + slopes.change(x, points)
        best = jnp.argmin(rises)

        x, gradient, blocked = points[best], gradient + pushes[best], stopped[best].any()
        wider = signs(x, gradient)
        # A step that gains little may still open the way to atoms that gain much.
        settled = (-rises[best] <= enough) & ((wider == sign).all() | (rises[best] >= 0))
        sign = jnp.where(blocked, jnp.where(stopped[best], 0, sign), wider)
        moved = _Face(
            x, gradient, sign, ridge, face.drop - rises[best], settled & ~blocked, face.steps
        )
        retry = face._replace(ridge=4 * ridge)  # rounding made the matrix indefinite
        return select(jnp.isfinite(p).all(), moved, retry)._replace(steps=face.steps + 1)

    ridge = jnp.asarray(8 * jnp.finfo(x.dtype).eps, x.dtype)
    start = _Face(x, gradient, signs(x, gradient), ridge, 0 * ridge, jnp.array(False), jnp.array(0))
    return jax.lax.while_loop(lambda face: ~face.done & (face.steps < 50 + 2 * len(x)), step, start)


def _pass(problem: Problem, scale: Array, last: Solution, size: int, tol: Array) -> Solution:
    """Solves on one working set. How much that gained says how far from the optimum it began."""
    objective, gradient = problem.evaluate(last.x)
    # Violations are negative for atoms that are content, so that spare places go to the nearest.
    slack = jnp.maximum(-gradient - problem.slopes.above, gradient + problem.slopes.below)
    urgency = jnp.where(scale > 0, slack * scale, -jnp.inf)
    chosen = jax.lax.top_k(jnp.where(last.x != 0, jnp.inf, urgency), size)[1]

    hessian = problem.hessian(chosen, scale[chosen])
    weighted = divide(1, jnp.sqrt(jnp.diag(hessian)))
    unit = scale[chosen] * weighted
    slopes = Slopes(*(side[chosen] for side in problem.slopes)).times(unit)
    face = _newton(
        hessian * weighted * weighted[:, None],
        slopes,
        divide(last.x[chosen], unit),  # an atom that the weights hide is of no use: it goes to 0
        gradient[chosen] * unit,
        1e-2 * tol * objective,
    )
    x = last.x.at[chosen].set(face.x * unit)
    hidden = jnp.sum(jnp.where(unit > 0, 0, (problem.slopes.on(last.x) * last.x)[chosen]))
    optimality = relative(jnp.abs(face.drop) + hidden, objective, problem.energy(), tol)
    # The gain of one set bounds what is left only loosely, hence the margin.
    optimality = jnp.where(
        face.done & (jnp.count_nonzero(last.x) <= size), 10 * optimality, jnp.inf
    )
    return Solution(x, optimality <= tol, optimality, last.steps + 1)


def _unfinished(solution: Solution, tol: Array, limit: Array) -> Array:
    return (solution.optimality > tol) & (solution.steps < limit)


@jax.custom_batching.sequential_vmap
def _passes(
    problem: Problem, scale: Array, solution: Solution, tol: Array, limit: Array
) -> Solution:
    """One problem at a time, even under `vmap`: only those that need a Gram matrix get one."""
    atoms, features = problem.atoms.shape
    # Some optimum uses no more atoms than there are equations.
    largest = min(atoms, features * len(problem.squares) + _SMALLEST_SET)
    limit = jnp.minimum(limit, solution.steps + _MOST_PASSES)
    crowded = jnp.count_nonzero(solution.x) > largest
    solution = solution._replace(x=jnp.where(crowded, 0, solution.x))
    size = _SMALLEST_SET
    while True:
        size = min(size, largest)
        most = atoms if size == largest else size - _ROOM
        solution = jax.lax.while_loop(
            lambda s, most=most: _unfinished(s, tol, limit) & (jnp.count_nonzero(s.x) <= most),
            lambda s, size=size: _pass(problem, scale, s, size, tol),
            solution,
        )
        if size == largest:
            return solution
        size *= _GROWTH


def finish(
    problem: Problem, scale: Array, solution: Solution, tol: Array, limit: Array
) -> Solution:
    """Carries an uncertified solution to the optimum, within `limit` steps in all."""
    # Under `vmap` a `cond` would always run its branch; a loop runs only if some problem needs it.
    return jax.lax.while_loop(
        lambda state: state[1],
        lambda state: (_passes(problem, scale, state[0], tol, limit), jnp.array(False)),
        (solution, _unfinished(solution, tol, limit)),
    )[0]
