"""Newton's method on a working set of atoms: the exact path.

It finishes the problems whose Hessian is too unlike the dictionary's Gram matrix for the proximal
steps: weights that hide most of an image, or more atoms than features. Each pass takes the atoms in
use and those that most violate the optimality conditions, solves on their own weighted Gram matrix,
and checks all the others with one gradient.
"""

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import divide, dot
from radl_jax.solvers import newton
from radl_jax.solvers.problem import Problem, Slopes, Solution, relative

_SMALLEST_SET = 128  # holds the few dozen atoms of a sparse code, with room for candidates
_GROWTH = 6  # each size of set is compiled apart, so there are few
_MARGIN = 10  # the gain of one set bounds what is left only loosely
_ROOM = 16  # a set with fewer free places than this gives way to the next size


def _pass(
    problem: Problem, scale: Array, last: Solution, size: int, tol: Array, limit: Array
) -> Solution:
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
    hessian, tilt = hessian * weighted * weighted[:, None], gradient[chosen] * unit
    old = divide(last.x[chosen], unit)  # an atom that the weights hide is of no use: it goes to 0
    new, solved, steps = newton.minimise(hessian, slopes, old, tilt, limit - last.steps)

    rise = jnp.sum((new - old) * (tilt + dot(hessian, new - old) / 2)) + slopes.change(old, new)
    hidden = jnp.sum(jnp.where(unit > 0, 0, (problem.slopes.on(last.x) * last.x)[chosen]))
    optimality = _MARGIN * relative(jnp.abs(rise) + hidden, objective, problem.energy(), tol)
    optimality = jnp.where(solved & (jnp.count_nonzero(last.x) <= size), optimality, jnp.inf)
    x = last.x.at[chosen].set(new * unit)
    return Solution(x, optimality <= tol, optimality, last.steps + steps)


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
    equations = sum(jnp.count_nonzero(term.weights) for term in problem.squares)
    crowded = jnp.count_nonzero(solution.x) > equations
    solution = solution._replace(x=jnp.where(crowded, 0, solution.x))

    def in_sets_of(size: int, solution: Solution) -> Solution:
        most = atoms if size == largest else size - _ROOM
        solution = jax.lax.while_loop(
            lambda s: _unfinished(s, tol, limit) & (jnp.count_nonzero(s.x) <= most),
            lambda s: _pass(problem, scale, s, size, tol, limit),
            solution,
        )
        return solution if size == largest else in_sets_of(min(_GROWTH * size, largest), solution)

    return in_sets_of(min(_SMALLEST_SET, largest), solution)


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
