"""A small nonnegative quadratic problem, by principal pivots of the sweep operator.

A pivot frees one atom or holds it at 0, at the cost of one rank-one update. There is no
factorisation, so a batch is plain arithmetic. It suits well conditioned Hessians, and promises
nothing for others: callers check the result.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.solvers.sparsity import batch_max

_LEAST_PIVOT = 256  # in units of ε: with a smaller one, rounding could swamp the tableau
_PIVOTS_AN_ATOM = 3  # the greedy choice can cycle


class Tableau(NamedTuple):
    """The equations H z = b, solved for the free atoms while the others are held at 0.

    Attributes:
        matrix: -H⁻¹ among the free atoms, and H's Schur complement among the others.
        diagonal: Its diagonal.
        values: z for a free atom, and the pull b - H z for another.
        free: Which atoms are.
    """

    matrix: Array
    diagonal: Array
    values: Array
    free: Array

    @property
    def z(self) -> Array:
        """The code, finite and at least 0."""
        return jnp.where(self.free & (self.values > 0) & jnp.isfinite(self.values), self.values, 0)

    @property
    def may_enter(self) -> Array:
        """The held atoms that the free ones do not span."""
        return ~self.free & (self.diagonal > _LEAST_PIVOT * jnp.finfo(self.diagonal.dtype).eps)


def _sweep(tableau: Tableau, j: Array, wanted: Array) -> Tableau:
    """Frees atom j, or holds it if it is free. Unless that is `wanted`, nothing changes."""
    column, entry, value = (part.at[j].get(mode="promise_in_bounds") for part in tableau[:3])
    at, entry = wanted & (jnp.arange(len(column)) == j), jnp.where(wanted, entry, jnp.inf)
    ratio, own = column / entry, jnp.where(at, -1 / entry, column / jnp.abs(entry))
    matrix = tableau.matrix - jnp.outer(ratio, column)
    return Tableau(
        jnp.where(at[:, None], own[None], jnp.where(at[None], own[:, None], matrix)),
        jnp.where(at, own, tableau.diagonal - ratio * column),
        jnp.where(at, value / jnp.abs(entry), tableau.values - ratio * value),
        tableau.free ^ at,
    )


def _pivoted(tableau: Tableau, urgency: Callable[[Tableau], Array], most: int) -> Tableau:
    """Pivots on the most urgent atom, until none has an urgency above 0."""

    def step(state: tuple[Tableau, Array, Array]) -> tuple[Tableau, Array, Array]:
        tableau, count, _ = state
        urgencies = urgency(tableau)
        wanted = (jnp.max(urgencies) > 0) & (count < most)
        return _sweep(tableau, jnp.argmax(urgencies), wanted), count + 1, batch_max(wanted)

    return jax.lax.while_loop(lambda s: s[2], step, (tableau, jnp.int32(0), jnp.array(True)))[0]


def minimise(hessian: Array, b: Array) -> Tableau:
    """Minimises zᵀHz - 2 b·z over z ≥ 0, for H with a diagonal near 1, or 0 for an absent atom."""

    def gains(now: Tableau) -> Array:
        leaving, entering = now.free & (now.values < 0), now.may_enter & (now.values > 0)
        moving = jnp.where(leaving.any(), leaving, entering)
        return jnp.where(moving, now.values**2 / jnp.abs(now.diagonal), 0)

    start = Tableau(hessian, jnp.diag(hessian), b, jnp.zeros(len(b), bool))
    return _pivoted(start, gains, _PIVOTS_AN_ATOM * len(b))


def inverse_trace(tableau: Tableau, among: Array) -> Array:
    """The trace of H⁻¹ for these atoms and the free ones; infinite if they are dependent.

    It is at least 1 over H's least eigenvalue.
    """
    end = _pivoted(
        tableau, lambda now: jnp.where(among & now.may_enter, now.diagonal, 0), len(among)
    )
    trace = jnp.sum(jnp.abs(end.diagonal), where=end.free)
    return jnp.where((among & ~end.free).any(), jnp.inf, trace)
