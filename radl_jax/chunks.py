"""Keeping a plain `vmap` over many probes within a CPU's cache."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero


def dealt(count: int, most: int) -> np.ndarray:
    """The numbers below `count` in the fewest equal rows of at most `most`. The last fills up.

    >>> dealt(5, 4).tolist()
    [[0, 1, 2], [3, 4, 4]]
    """
    turns = -(-count // most)
    places = np.arange(count + -count % turns, dtype=np.int32)
    return np.minimum(places, count - 1).reshape(turns, -1)


def in_chunks(most: int, function: Callable[..., Any], *inputs: Any) -> Any:
    """`function(*inputs)`, which under `vmap` a CPU runs on `most` lanes at a time.

    Call it under `jit`, or each `vmap` compiles anew. The function must not close over a tracer.
    Derivatives take all lanes at once.

    >>> jax.vmap(lambda x: in_chunks(2, jnp.square, x))(jnp.arange(3)).tolist()
    [0, 1, 4]
    """
    if jax.default_backend() != "cpu":
        return function(*inputs)
    leaves, tree = jax.tree.flatten(inputs)

    def given(chosen: list[bool], others: Any) -> Callable[..., Any]:
        """The function of the chosen leaves alone."""

        def partial(*values: Any) -> Any:
            rest = iter(values)
            merged = [next(rest) if own else x for own, x in zip(chosen, others, strict=True)]
            return function(*jax.tree.unflatten(tree, merged))

        return partial

    lanes = jax.custom_batching.custom_vmap(lambda *x: function(*jax.tree.unflatten(tree, x)))

    @lanes.def_vmap
    def in_turns(size: int, batched: list[bool], *leaves: Any) -> tuple[Any, Any]:
        chunk = jax.vmap(given(batched, leaves))
        own = [jnp.asarray(x) for x in compress(leaves, batched)]
        if size <= most:
            found = chunk(*own)
        else:
            found = jax.lax.map(lambda rows: chunk(*(x[rows] for x in own)), dealt(size, most))
            found = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2)[:size], found)
        return found, jax.tree.map(lambda _: True, found)

    def derivative(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
        moved = [not isinstance(tangent, SymbolicZero) for tangent in tangents]
        points, moves = (tuple(compress(x, moved)) for x in (primals, tangents))
        return jax.jvp(given(moved, primals), points, moves)

    differentiable = jax.custom_jvp(lambda *leaves: lanes(*leaves))
    differentiable.defjvp(derivative, symbolic_zeros=True)
    return differentiable(*leaves)
