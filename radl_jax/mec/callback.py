"""The exact graph cut, by a callback into PyMaxflow (Boykov and Kolmogorov, PAMI 2004)."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, floating

_RIGHT_AND_DOWN = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]])


def cut_one(costs: np.ndarray, coupling: float) -> np.ndarray:
    """One cut in NumPy. Where no cost is negative, or the input is not fit, no graph is built."""
    if not (np.isfinite(costs).all() and 0 <= coupling < np.inf and (costs < 0).any()):
        return np.zeros(costs.shape, bool)
    import maxflow

    graph = maxflow.GraphFloat(costs.size, 2 * costs.size)
    nodes = graph.add_grid_nodes(costs.shape)
    graph.add_grid_edges(nodes, coupling, _RIGHT_AND_DOWN, symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(costs, 0), np.maximum(-costs, 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def _cut_batch(costs: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    grids = np.asarray(costs, float).reshape(-1, *costs.shape[-2:])
    masks = map(cut_one, grids, np.asarray(coupling, float).ravel())
    return np.reshape(list(masks), costs.shape)


def maxflow_cut(costs: ArrayLike, coupling: ArrayLike) -> Array:
    """The mask of least `cut_energy`, exactly. Under `vmap`, a batch is one call to the host.

    Args:
        costs: What it costs to make each pixel True, `(height, width)`.
        coupling: What it costs when two of the four-connected neighbours differ; at least 0.

    Returns:
        A boolean mask. Ties go to False. Non-finite input or a negative coupling gives all False.

    >>> maxflow_cut(jnp.array([[-3.0, 1.0, -3.0, 5.0]]), 1.0)
    Array([[ True,  True,  True, False]], dtype=bool)
    """
    check_shape("costs", costs, height=None, width=None)
    check_shape("coupling", coupling)
    inputs = jax.lax.stop_gradient((floating(costs), floating(coupling)))
    mask = jax.ShapeDtypeStruct(jnp.shape(costs), bool)
    return jax.pure_callback(_cut_batch, mask, *inputs, vmap_method="broadcast_all")
