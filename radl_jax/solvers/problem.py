"""The one problem that the solvers solve: weighted squares plus a penalty with a kink at zero."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import divide, dot, einsum, on_left

_RESIDUAL_ROUNDING = 32  # in units of ε: what summing many atoms leaves of an exact fit


class Solution(NamedTuple):
    """A solver's result.

    Attributes:
        x: The code, one number an atom. Unused atoms have exactly 0.
        converged: Whether `optimality` is within the tolerance.
        optimality: How large (objective - minimum) / objective may be. NaN means non-finite input.
            Above the tolerance, the steps ran out or the precision cannot settle the problem.
        steps: The number of proximal and Newton steps.
    """

    x: Array
    converged: Array
    optimality: Array
    steps: Array


class Slopes(NamedTuple):
    """The penalty Σ below·min(x, 0) + above·max(x, 0). An infinite slope forbids that sign."""

    below: Array
    above: Array

    def on(self, sign: Array) -> Array:
        """The slope on the side of zero that each sign names."""
        return jnp.where(sign > 0, self.above, jnp.where(sign < 0, self.below, 0))

    def change(self, old: Array, new: Array) -> Array:
        """Each atom's penalty at `new` minus that at `old`, without cancellation."""
        slope = self.on(new)
        return slope * (new - old) + (slope - self.on(old)) * old

    def shrink(self, t: Array, rho: Array) -> Array:
        """The x that minimises the penalty plus ½ρ|x - t|²."""
        return t - jnp.clip(t, self.below / rho, self.above / rho)

    def violation(self, x: Array, gradient: Array) -> Array:
        """The objective's shortest subgradient, which is zero at the optimum alone."""
        return gradient + jnp.where(x == 0, jnp.clip(-gradient, *self), self.on(x))

    def slack(self, gradient: Array) -> Array:
        """By how much the gradient falls short of drawing each atom away from zero."""
        return jnp.minimum(gradient + self.above, -gradient - self.below)

    def times(self, scale: Array) -> "Slopes":
        """The slopes for atoms multiplied by `scale`. An atom scaled to nothing is held at 0."""
        return Slopes(
            jnp.where(scale > 0, self.below * scale, -jnp.inf),
            jnp.where(scale > 0, self.above * scale, jnp.inf),
        )


class Squares(NamedTuple):
    """Σ weights·(y - (x·used) @ atoms)², where `used` is 1 or 0 for each atom."""

    weights: Array
    used: Array


class Problem(NamedTuple):
    """Minimise the sum of the `squares` and the penalty, over codes x of the signal y."""

    atoms: Array
    y: Array
    squares: tuple[Squares, ...]
    slopes: Slopes

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        """The objective, and the gradient of its squares."""
        objective = jnp.sum(self.slopes.on(x) * x)
        for weights, used in self.squares:
            objective += jnp.sum(weights * self._residual(x * used) ** 2)
        return objective, self.gradient(x)[0]

    def gradient(self, x: Array) -> tuple[Array, Array]:
        """The gradient of the squares, and Σ (weights·residual)², which comes almost for free."""
        gradient, pull = jnp.zeros_like(x), jnp.zeros((), x.dtype)
        for weights, used in self.squares:
            weighted = weights * self._residual(x * used)
            gradient, pull = (
                gradient - 2 * used * self.overlaps(weighted),
                pull + jnp.sum(weighted**2),
            )
        return gradient, pull

    def _residual(self, x: Array) -> Array:
        return self.y - dot(x, self.atoms)

    def overlaps(self, signal: Array) -> Array:
        """`atoms @ signal`."""
        return on_left(self.atoms, signal)

    def hessian(self, chosen: Array | slice, scale: Array) -> Array:
        """The Hessian on the chosen atoms, each multiplied by its scale."""
        atoms = self.atoms[chosen] * scale[:, None]
        rows = [atoms * jnp.sqrt(2 * w)[None] * used[chosen, None] for w, used in self.squares]
        return jnp.stack([einsum("ad,bd->ab", part, part) for part in rows]).sum(axis=0)

    def energy(self) -> Array:
        """The objective at x = 0."""
        return jnp.stack([jnp.sum(term.weights * self.y**2) for term in self.squares]).sum()


def relative(excess: Array, objective: Array, energy: Array, tol: Array) -> Array:
    """`excess / objective`, except that a fit that is exact but for rounding is within `tol`."""
    exact = objective <= (_RESIDUAL_ROUNDING * jnp.finfo(excess.dtype).eps) ** 2 * energy
    share = divide(excess, objective, excess)
    return jnp.where(exact, jnp.minimum(share, tol), share)
