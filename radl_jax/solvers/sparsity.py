"""Work that grows with the atoms in use, though shapes are fixed and problems come in batches."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import dot, einsum

SET_SIZES = 24, 32, 48, 64
"""What `normal_equations` pads its atoms to. Each size is compiled apart, so there are few."""

_AT_ONCE = 8  # rows that one pass over the features adds up
_FEW_ROWS = 192  # a dense product with this many takes as long as picking two dozen


@jax.custom_batching.custom_vmap
def batch_max(x: Array) -> Array:
    """`x`, or under `vmap` its largest in the batch, so that a branch on it stays a branch."""
    return x


@batch_max.def_vmap
def _of_batch(size: int, batched: list[bool], x: Array) -> tuple[Array, bool]:
    return batch_max(x.max(axis=0) if batched[0] else x), False


def _rows(matrix: Array, chosen: Array) -> Array:
    return matrix.at[chosen].get(mode="promise_in_bounds", wrap_negative_indices=False)


def mix(x: Array, rows: Array) -> Array:
    """`x @ rows` for x ≥ 0. A CPU reads only the rows in use. It has no derivative."""
    if len(rows) <= _FEW_ROWS or jax.default_backend() != "cpu":
        return dot(x, rows)

    def add(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        total, rest = state
        # Without the barrier, a CPU would sort them all.
        shares, chosen = jax.lax.optimization_barrier(jax.lax.top_k(rest, _AT_ONCE))
        for share, row in zip(shares, chosen, strict=True):
            total += share * _rows(rows, row)
        return total, rest.at[chosen].set(0)

    passes = -(-batch_max(jnp.count_nonzero(x)) // _AT_ONCE)
    return jax.lax.fori_loop(0, passes, add, (jnp.zeros(rows.shape[1], x.dtype), x))[0]


def normal_equations(
    atoms: Array, y: Array, w: Array, chosen: Array, count: Array
) -> tuple[Array, Array]:
    """A W Aᵀ and A W y of the chosen atoms. Only those of the first `count` are sure to be there.

    A CPU takes the problems of a batch one by one, so that each pays for its own atoms alone.
    """
    sizes = sorted({0, *(min(size, len(chosen)) for size in SET_SIZES), len(chosen)})

    def form(atoms: Array, y: Array, w: Array, chosen: Array, count: Array) -> tuple[Array, Array]:
        def of_first(size: int) -> tuple[Array, Array]:
            root, rest = jnp.sqrt(w), (0, len(chosen) - size)
            rows = _rows(atoms, chosen[:size]) * root[None]
            return jnp.pad(einsum("ad,bd->ab", rows, rows), rest), jnp.pad(
                dot(rows, root * y), rest
            )

        branches = [functools.partial(of_first, size) for size in sizes]
        return jax.lax.switch(jnp.sum(batch_max(count) > jnp.array(sizes)), branches)

    cpu = jax.default_backend() == "cpu"
    return (jax.custom_batching.sequential_vmap(form) if cpu else form)(atoms, y, w, chosen, count)
