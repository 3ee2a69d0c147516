"""MEC's support step (eq. 15), as the costs and the coupling of a graph cut."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class CertifiedCut(NamedTuple):
    """A mask, and a bound on how far its `cut_energy` lies above the least."""

    mask: Array
    gap: Array
    converged: Array
    steps: Array


Cut = Callable[[Array, ArrayLike], Array | CertifiedCut]
"""Maps costs `(height, width)` and a coupling to the mask of least `cut_energy`."""


def apply_cut(cut: Cut, costs: Array, coupling: ArrayLike) -> tuple[Array, Array]:
    """The cut's mask, and whether it is optimal. A cut that returns a bare mask is exact."""
    if not callable(cut):
        raise ValueError(f"`cut` must be a function, such as `mec.device_cut`, got {cut!r}")
    found = cut(*jax.lax.stop_gradient((costs, coupling)))
    if isinstance(found, CertifiedCut):
        return found.mask, found.converged
    return found, jnp.array(True)


def cut_energy(mask: Array, costs: Array, coupling: ArrayLike) -> Array:
    """The costs of the mask's True pixels, plus `coupling` for each two neighbours that differ."""
    boundary = jnp.sum(mask[1:] != mask[:-1]) + jnp.sum(mask[:, 1:] != mask[:, :-1])
    return jnp.sum(jnp.where(mask, costs, 0)) + coupling * boundary.astype(costs.dtype)


def occlusion_costs(error: Array, threshold: ArrayLike, bias: ArrayLike = 0.0) -> Array:
    """The cost of calling each pixel occluded: -(log τ (1 - 1.5 K_τ(ẽ)) + λ_μ).

    With λ_s as the coupling, the least `cut_energy` is the maximum of eq. 15. The paper has lost
    the factor log τ, which is negative, and so prints the data term upside down.
    """
    return -(jnp.log(threshold) * jnp.where(error > threshold, -0.5, 1) + bias).astype(error.dtype)


def default_smoothness(pixels: int) -> float:
    """λ_s: the paper's 2 from 96×84 up. Below, it shrinks with the image's side.

    A region's costs grow with its area and its coupling with its outline, so a fixed λ_s would
    smooth every support of a small image away.
    """
    return 2 * min(1, math.sqrt(pixels / (96 * 84)))
