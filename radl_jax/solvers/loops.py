"""A while loop that, under `vmap`, spends nothing on the problems that have finished."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

_FEWEST_LANES = 32  # with fewer, the matrix products wait on memory


def while_going(
    going: Callable[[Any, Any], Array],
    step: Callable[[Any, Any], Any],
    fixed: Any,
    state: Any,
    *,
    most_lanes: int,
) -> Any:
    """`while going(fixed, state): state = step(fixed, state)`. It has no derivative.

    A plain loop under `vmap` steps the whole batch until its slowest problem ends. This one steps
    `most_lanes` unfinished problems at a time, and a problem that ends makes way for the next. An
    accelerator is fastest with all of them at once, so it runs the plain loop.
    """

    def plain(fixed: Any, state: Any) -> Any:
        return jax.lax.while_loop(lambda s: going(fixed, s), lambda s: step(fixed, s), state)

    if jax.default_backend() != "cpu":
        return plain(fixed, state)
    loop = jax.custom_batching.custom_vmap(plain)

    @loop.def_vmap
    def in_turns(size: int, batched: list[Any], fixed: Any, state: Any) -> tuple[Any, Any]:
        state = jax.tree.map(
            lambda x, has: x if has else jnp.broadcast_to(x, (size, *x.shape)), state, batched[1]
        )
        axes = jax.tree.map(lambda has: 0 if has else None, batched[0]), 0
        everything = jax.tree.map(lambda _: True, state)
        lanes = min(most_lanes, max(size // 2, _FEWEST_LANES))
        if size <= lanes:
            return jax.vmap(plain, axes)(fixed, state), everything
        unfinished = functools.partial(jax.vmap(going, axes), fixed)

        def turn(carry: tuple[Any, Array]) -> tuple[Any, Array]:
            state, waiting = carry
            chosen = jnp.flatnonzero(waiting, size=lanes, fill_value=size)
            picked = jax.tree.map(
                lambda x, has: x[chosen] if has else x, (fixed, state), (batched[0], everything)
            )
            stepped = jax.vmap(step, axes)(*picked)
            state = jax.tree.map(lambda x, new: x.at[chosen].set(new, mode="drop"), state, stepped)
            return state, unfinished(state)

        carry = jax.lax.while_loop(lambda carry: carry[1].any(), turn, (state, unfinished(state)))
        return carry[0], everything

    return loop(fixed, state)
