"""Lawson and Hanson's active set, for nonnegative codes of a few atoms under shifting weights.

CESR is this loop. SSEC's supports hide most of a probe, where the shared factorisation behind
`solvers.weighted_nnls` no longer helps.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import divide, dot, einsum, select, sqrt
from radl_jax.solvers.loops import while_work_left

MOST_ROUNDS = 200  # as in the code of CESR's authors
_SETS = (8, 24, 48, MOST_ROUNDS)  # the sizes that a fit is padded to; a face takes 5 to 30 atoms
_ROUNDING = 16  # a pull of fewer machine epsilons than this admits no atom
_LANES = 32  # the probes that share one product with the atoms

_Inner = tuple[Array, Array, Array, Array]


class Round(NamedTuple):
    """A code, its residual, the weights of its fit, and the pull of each atom that may enter."""

    x: Array
    residual: Array
    weights: Array
    pulls: Array
    rounds: Array

    @property
    def converged(self) -> Array:
        """Whether no atom may enter. Non-finite input has pulls of NaN."""
        return (self.pulls == 0).all()


def _fit_or_drop(gram: Array, pulls: Array, start: Array, free: Array) -> Array:
    """The inner loop: least squares on the free atoms, less each that reaches 0 on the way."""
    identity, limits = jnp.eye(len(start), dtype=start.dtype), jnp.finfo(start.dtype)

    def towards_fit(state: _Inner) -> _Inner:
        x, free, ridge, _ = state
        matrix = jnp.where(free[None] & free[:, None], gram + ridge * identity, identity)
        step = jnp.linalg.solve(matrix, jnp.where(free, pulls - dot(gram, x - start), 0))
        reach = jnp.where(x + step < 0, divide(x, -step), 1)
        dropped = free & (reach < 1) & (reach == reach.min())
        moved = jnp.where(dropped, 0, x + reach.min() * step), free & ~dropped, ridge, dropped.any()
        # Dependent atoms can leave the matrix singular to rounding: then the ridge was too small.
        singular = ~jnp.isfinite(step).all() & (ridge < gram.max())
        return select(singular, (x, free, 4 * ridge, singular), moved)

    first = start, free, limits.eps * gram.max() + limits.tiny, jnp.array(True)
    return jax.lax.while_loop(lambda state: state[3], towards_fit, first)[0]


@jax.custom_batching.sequential_vmap
def _refit(atoms: Array, y: Array, state: Round, members: Array) -> tuple[Array, Array]:
    """The code and its residual after a fit on the members; without any, as they were."""

    def in_set_of(size: int) -> tuple[Array, Array]:
        (chosen,) = jnp.nonzero(members, size=size)
        free, rows = jnp.arange(size) < members.sum(), atoms[chosen]
        weighted = rows * state.weights[None]
        gram, pulls = einsum("ad,bd->ab", weighted, rows), dot(weighted, state.residual)
        x = _fit_or_drop(gram, pulls, jnp.where(free, state.x[chosen], 0), free)
        return jnp.zeros_like(state.x).at[chosen].add(x), y - dot(x, rows)

    sizes = sorted({min(len(atoms), size) for size in _SETS})
    fits: list[Callable[[], tuple[Array, Array]]] = [lambda: (state.x, state.residual)]
    fits += [functools.partial(in_set_of, size) for size in sizes]
    return jax.lax.switch(jnp.sum(members.sum() > jnp.array([0, *sizes])), fits)


def _pulls(atoms: Array, y: Array, x: Array, residual: Array, weights: Array) -> Array:
    # The barrier keeps the atoms on the left under `vmap`, which spares a CPU their copy.
    pulls = jax.lax.optimization_barrier(dot(atoms, weights * residual))
    rounding = _ROUNDING * jnp.finfo(y.dtype).eps * sqrt(jnp.sum(weights * y**2) * weights.mean())
    return jnp.where((x > 0) | (pulls <= rounding), 0, pulls)


@functools.partial(jax.jit, static_argnames=("entering", "reweigh"))
def grow(
    atoms: Array,
    y: Array,
    weights: Array,
    start: Array,
    *,
    entering: int = 1,
    reweigh: Callable[[Array], Array] | None = None,
    max_rounds: ArrayLike = MOST_ROUNDS,
) -> Round:
    """Lowers Σ w·e² over x ≥ 0, with e = y - x @ atoms, until no unused atom d pulls: Σ w·e·d ≤ 0.

    Each round admits the atoms that pull most, and fits those in use by weighted least squares,
    dropping any that reaches 0. A code has at most 200 atoms. It has no derivative.

    Args:
        atoms: Unit rows `(atoms, features)`.
        y: The signal `(features,)`.
        weights: The first w, `(features,)`.
        start: The first code, `(atoms,)`.
        entering: The atoms that a round admits.
        reweigh: Maps a residual to the next round's w. Without it, this is weighted NNLS.
        max_rounds: The most rounds.

    Returns:
        The last round.

    References:
        Lawson and Hanson, "Solving least squares problems", 1974, chapter 23.

    Examples:
        >>> grow(jnp.eye(2), jnp.array([3.0, -1.0]), jnp.ones(2), jnp.zeros(2)).x.round(2).tolist()
        [3.0, 0.0]
    """

    def left(fixed: tuple[Array, Array, Array], state: Round) -> Array:
        return jnp.where(_unfinished(state), jnp.maximum(fixed[2] - state.rounds, 0), 0)

    def one_round(fixed: tuple[Array, Array, Array], state: Round) -> Round:
        atoms, y, _ = fixed
        pulls, best = jax.lax.top_k(state.pulls, min(entering, len(atoms)))
        # Under `vmap` a finished probe goes round with the others, and needs no fit.
        members = (state.x > 0).at[best].max(pulls > 0) & _unfinished(state)
        w = state.weights
        w = jnp.where(state.rounds > 0, reweigh(state.residual), w) if reweigh else w
        x, residual = _refit(atoms, y, state._replace(weights=w), members)
        return Round(x, residual, w, _pulls(atoms, y, x, residual, w), state.rounds + 1)

    residual = y - dot(start, atoms)
    first = Round(
        start, residual, weights, _pulls(atoms, y, start, residual, weights), jnp.int32(0)
    )
    fixed = atoms, y, jnp.asarray(max_rounds, jnp.int32)
    return while_work_left(left, one_round, fixed, first, most_lanes=_LANES)


def _unfinished(state: Round) -> Array:
    return (state.rounds == 0) | (state.pulls > 0).any()
