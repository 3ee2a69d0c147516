"""The exact graph cut, by a callback to the host."""

import functools
import threading
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, floating
from radl_jax.derivatives import no_derivative
from radl_jax.mec.min_cut import min_cuts

# PyMaxflow holds the GIL. Batches that shared it would all cut together and all solve together;
# taking turns lets one solve while the next cuts.
_ONE_BATCH_AT_A_TIME = threading.Lock()
_PIECE_BYTES = 100_000  # JAX copies an argument up to this size on the calling thread


def _cut_batch(couplings: np.ndarray, *pieces: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    grids = np.concatenate([np.asarray(piece) for piece in pieces]).reshape(shape)
    with _ONE_BATCH_AT_A_TIME:
        return min_cuts(grids, np.asarray(couplings))


@functools.cache
def _host_function(shape: tuple[int, ...]) -> Callable[..., np.ndarray]:
    return functools.partial(_cut_batch, shape=shape)


@jax.custom_batching.custom_vmap
def _cut_stack(costs: Array, couplings: Array) -> Array:
    """One callback for a stack of grids.

    JAX copies a callback's larger arguments on the CPU's thread pool. If the callbacks themselves
    fill that pool, as on a single core, they wait for ever. So the costs travel in small pieces.
    """
    step = _PIECE_BYTES // costs.dtype.itemsize if jax.default_backend() == "cpu" else costs.size
    pieces = jnp.split(costs.ravel(), list(range(step, costs.size, step)))
    masks = jax.ShapeDtypeStruct(costs.shape, bool)
    return jax.pure_callback(_host_function(costs.shape), masks, couplings, *pieces)


@_cut_stack.def_vmap
def _as_one_stack(size: int, batched: list[bool], *inputs: Array) -> tuple[Array, bool]:
    costs, couplings = (
        x if has else jnp.broadcast_to(x, (size, *x.shape))
        for x, has in zip(inputs, batched, strict=True)
    )
    masks = _cut_stack(jax.lax.collapse(costs, 0, 2), couplings.ravel())
    return masks.reshape(costs.shape), True


def maxflow_cut(costs: ArrayLike, coupling: ArrayLike) -> Array:
    """The mask of least `cut_energy`, exactly. It has no derivative.

    Under `vmap`, a batch is one call to the host.

    Args:
        costs: What it costs to make each pixel True, `(height, width)`.
        coupling: What it costs when two of the four-connected neighbours differ; at least 0.

    Returns:
        A boolean mask. Ties go to False. Non-finite input or a negative coupling gives all False.

    References:
        Boykov and Kolmogorov, IEEE PAMI 2004.

    Examples:
        >>> maxflow_cut(jnp.array([[-3.0, 1.0, -3.0, 5.0]]), 1.0)
        Array([[ True,  True,  True, False]], dtype=bool)
    """
    check_shape("costs", costs, height=None, width=None)
    check_shape("coupling", coupling)
    costs, coupling = no_derivative("`mec.maxflow_cut`", (floating(costs), floating(coupling)))
    return _cut_stack(costs[None], coupling[None])[0]
