"""Exact graph cuts on the host, by PyMaxflow (Boykov and Kolmogorov, PAMI 2004).

Sending a flow along an edge, and charging it to the costs at both ends, changes no mask's energy.
Most of a maximum flow only lets nearby costs of opposite sign cancel. Two sweeps over a whole stack
of grids do that part, and leave PyMaxflow less than half of its work.
"""

from collections.abc import Iterator

import numpy as np

_STACK = 64  # grids that are swept together, and stay in the cache


def _sweep(costs: np.ndarray, couplings: np.ndarray) -> np.ndarray:
    """Passes `costs` on along their first axis, in place, as far as edges let. Gives the flows."""
    flows, least = np.empty_like(costs[1:]), -couplings
    for here, there, flow in zip(costs, costs[1:], flows, strict=False):
        there += np.minimum(np.maximum(here, least, out=flow), couplings, out=flow)
    costs[:-1] -= flows
    return flows


def _cuts(costs: np.ndarray, couplings: np.ndarray) -> Iterator[np.ndarray]:
    import maxflow

    _, height, width = costs.shape
    nodes = np.arange(height * width, dtype=np.uint32).reshape(height, width)
    tails = np.append(nodes[:-1], nodes.T[:-1])
    heads = np.append(nodes[1:], nodes.T[1:])
    left = np.array(costs.transpose(1, 0, 2), float, order="C")
    down = _sweep(left, couplings[:, None])
    left = left.T.copy()
    across = _sweep(left, couplings[:, None])
    for i, coupling in enumerate(couplings):
        flows = np.append(down[:, i], across[:, i])
        graph = maxflow.GraphFloat(nodes.size, len(flows))
        graph.add_nodes(nodes.size)
        graph.add_edges(tails, heads, coupling - flows, coupling + flows)
        graph.add_grid_tedges(nodes.T, left[:, i], 0)
        graph.maxflow()
        yield graph.get_grid_segments(nodes)


def min_cuts(costs: np.ndarray, couplings: np.ndarray) -> np.ndarray:
    """The masks of a stack of grids. One without a negative cost, or unfit, builds no graph."""
    fit = np.isfinite(costs).all(axis=(1, 2)) & np.isfinite(couplings) & (couplings >= 0)
    needed = np.flatnonzero(fit & (costs < 0).any(axis=(1, 2)))
    masks = np.zeros(costs.shape, bool)
    for start in range(0, len(needed), _STACK):
        chosen = needed[start : start + _STACK]
        masks[chosen] = list(_cuts(costs[chosen], couplings[chosen].astype(float)))
    return masks
