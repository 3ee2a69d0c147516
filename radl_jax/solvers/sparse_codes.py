"""What the two stages of a nonnegative solve share.

Codes here belong to atoms of unit length, the heaviest weight is 1 at most, and an atom's pull is
minus half the objective's slope along it.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import dot
from radl_jax.solvers.problem import Problem
from radl_jax.solvers.sparsity import mix, normal_equations

LANES = 32
"""The problems that share one product with the atoms."""


class Code(NamedTuple):
    """A code with its pulls, and the `optimality` and `steps` of a `Solution`."""

    x: Array
    pulls: Array
    objective: Array
    optimality: Array
    steps: Array


class Unweighted(NamedTuple):
    """`atoms @ atoms.T` and `atoms @ y`."""

    gram: Array
    overlaps: Array


class Task(NamedTuple):
    """A problem of one term, with all else that its solve holds fixed."""

    problem: Problem
    scale: Array
    energy: Array
    tol: Array
    limit: Array
    unweighted: Unweighted | None

    @property
    def weights(self) -> Array:
        """The weight of each feature."""
        return self.problem.squares[0].weights

    @property
    def usual_size(self) -> int:
        """Room for a face's code, which has 25 atoms at 300 features and up to 70 at 20,000."""
        return 8 * round(6 + math.sqrt(len(self.weights)) / 30)

    @property
    def largest_size(self) -> int:
        """The most atoms in a set. A code that needs more is left to the exact path."""
        return self.usual_size * 3 // 2

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        """The pulls and the objective."""
        problem, code = self.problem, x * self.scale
        if self.unweighted:
            gram, overlaps = self.unweighted
            pulls = overlaps - dot(code, gram)
            squares = jnp.maximum(self.energy - jnp.sum(code * (overlaps + pulls)), 0)
        else:
            residual = problem.y - mix(code, problem.atoms)
            pulls = problem.overlaps(self.weights * residual)
            squares = jnp.sum(self.weights * residual**2)
        lam = problem.slopes.above
        return self.scale * (pulls - lam / 2), squares + jnp.sum(lam * code)

    def equations(self, chosen: Array, count: Array) -> tuple[Array, Array]:
        """Half the Hessian, and the pulls at 0, of the first `count` chosen atoms as they are."""
        atoms, y, _, slopes = self.problem
        if self.unweighted:
            gram, overlaps = self.unweighted
            hessian, b = gram[chosen[:, None], chosen[None]], overlaps[chosen]
        else:
            hessian, b = normal_equations(atoms, y, self.weights, chosen, count)
        return hessian, b - slopes.above[chosen] / 2

    def candidates(self, x: Array, pulls: Array, size: int) -> Array:
        """At most `size` atoms: first those in use, and then those that pull most."""
        urgency = jnp.where(x > 0, jnp.inf, jnp.where(self.scale > 0, pulls, -jnp.inf))
        return jax.lax.top_k(urgency, min(size, len(x)))[1]
