"""A loop and a branch that, under `vmap`, spend nothing on the problems that have finished."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

_FEWEST_LANES = 32  # with fewer, the matrix products wait on memory


def _spread(tree: Any, batched: Any, size: int) -> Any:
    """The tree with a batch axis on every leaf."""
    return jax.tree.map(
        lambda x, has: x if has else jnp.broadcast_to(x, (size, *x.shape)), tree, batched
    )


def _pick(tree: Any, batched: Any, chosen: Array) -> Any:
    return jax.tree.map(lambda x, has: x[chosen] if has else x, tree, batched)


def where_needed(needed: Array, update: Callable[[Any, Any], Any], fixed: Any, state: Any) -> Any:
    """`update(fixed, state) if needed else state`. It has no derivative.

    A `cond` under `vmap` updates the whole batch. This updates those that need it, one at a time.
    """

    @jax.custom_batching.custom_vmap
    def branch(needed: Array, fixed: Any, state: Any) -> Any:
        return jax.lax.cond(needed, update, lambda _, state: state, fixed, state)

    @branch.def_vmap
    def in_turns(size: int, batched: list[Any], needed: Array, fixed: Any, state: Any) -> Any:
        everything = jax.tree.map(lambda _: True, state)

        def first(after: Array) -> Array:
            places = jnp.arange(size, dtype=jnp.int32)
            return jnp.argmax(jnp.append(needed & (places > after), True)).astype(jnp.int32)

        def turn(carry: tuple[Array, Any]) -> tuple[Array, Any]:
            i, state = carry
            new = update(*_pick((fixed, state), (batched[1], everything), i))
            put = functools.partial(jax.lax.dynamic_update_index_in_dim, index=i, axis=0)
            return first(i), jax.tree.map(put, state, new)

        start = first(jnp.int32(-1)), _spread(state, batched[2], size)
        return jax.lax.while_loop(lambda carry: carry[0] < size, turn, start)[1], everything

    return branch(needed, fixed, state)


def while_work_left(
    left: Callable[[Any, Any], Array],
    step: Callable[[Any, Any], Any],
    fixed: Any,
    state: Any,
    *,
    most_lanes: int,
    last_lanes: int = 0,
) -> Any:
    """`while left(fixed, state) > 0: state = step(fixed, state)`. It has no derivative.

    A plain loop under `vmap` steps the whole batch until its slowest problem ends. This one steps
    the `most_lanes` problems that have the most work left, so that all end at about the same time.
    Where a few take far longer than the rest, those go on in `last_lanes`, which compile apart.
    An accelerator is fastest with all of them at once, so it runs the plain loop.
    """

    def plain(fixed: Any, state: Any) -> Any:
        return jax.lax.while_loop(lambda s: left(fixed, s) > 0, lambda s: step(fixed, s), state)

    step, left = jax.jit(step), jax.jit(left)  # traced once, however often they are batched
    if jax.default_backend() != "cpu":
        return plain(fixed, state)
    loop = jax.custom_batching.custom_vmap(plain)

    @loop.def_vmap
    def in_turns(size: int, batched: list[Any], fixed: Any, state: Any) -> tuple[Any, Any]:
        state = _spread(state, batched[1], size)
        axes = jax.tree.map(lambda has: 0 if has else None, batched[0]), 0
        everything = jax.tree.map(lambda _: True, state)
        # Half the batch at most, so that there are slower problems to prefer.
        lanes = min(most_lanes, max(size // 2, _FEWEST_LANES))
        if size <= (last_lanes or lanes):
            return jax.vmap(plain, axes)(fixed, state), everything

        def turn(lanes: int, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            work, chosen = jax.lax.top_k(carry[1], min(lanes, size))
            own, picked = _pick((fixed, carry[0]), (batched[0], everything), chosen)
            stepped = jax.vmap(step, axes)(own, picked)
            places = jnp.where(work > 0, chosen, size)
            return jax.tree.map(
                lambda x, new: x.at[places].set(new, mode="drop"),
                carry,
                (stepped, jax.vmap(left, axes)(own, stepped)),
            )

        def until(few: int, lanes: int, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            return jax.lax.while_loop(
                lambda carry: jnp.count_nonzero(carry[1]) > few,
                functools.partial(turn, lanes),
                carry,
            )

        carry = until(2 * last_lanes, lanes, (state, jax.vmap(left, axes)(fixed, state)))
        if last_lanes:
            carry = until(0, last_lanes, carry)
        return carry[0], everything

    return loop(fixed, state)
