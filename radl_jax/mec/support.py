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
    """Runs any `Cut`. Derivatives treat its mask as a constant.

    Args:
        cut: Such as `maxflow_cut` or `device_cut`. One that returns a bare mask counts as exact.
        costs: What it costs to make each pixel True, `(height, width)`.
        coupling: What it costs when two neighbours differ.

    Returns:
        The mask `(height, width)`, and whether it is optimal.

    Examples:
        >>> apply_cut(lambda costs, coupling: costs < 0, jnp.array([[-3.0, 1.0]]), 0.0)
        (Array([[ True, False]], dtype=bool), Array(True, dtype=bool))
    """
    if not callable(cut):
        raise ValueError(f"`cut` must be a function, such as `mec.device_cut`, got {cut!r}")
    found = cut(*jax.lax.stop_gradient((costs, coupling)))
    if isinstance(found, CertifiedCut):
        return found.mask, found.converged
    return found, jnp.array(True)


def cut_energy(mask: Array, costs: Array, coupling: ArrayLike) -> Array:
    """What a cut minimises: Σ costs·s + coupling·Σ |s_i - s_j| over neighbours i and j.

    Args:
        mask: The boolean mask s, `(height, width)`.
        costs: What it costs to make each pixel True, of the same shape.
        coupling: What it costs when two of the four-connected neighbours differ.

    Returns:
        A number.

    References:
        Liang and Li, IJCAI 2015, eq. 15.

    Examples:
        >>> cut_energy(jnp.array([[True, False]]), jnp.array([[-3.0, 1.0]]), 1.0)
        Array(-2., dtype=float32)
    """
    boundary = jnp.sum(mask[1:] != mask[:-1]) + jnp.sum(mask[:, 1:] != mask[:, :-1])
    return jnp.sum(jnp.where(mask, costs, 0)) + coupling * boundary.astype(costs.dtype)


def occlusion_costs(error: Array, threshold: ArrayLike, bias: ArrayLike = 0.0) -> Array:
    """The cost of calling each pixel occluded: -(log τ (1 - 1.5 K_τ(ẽ)) + λ_μ).

    K_τ is 1 above τ and 0 up to it. With λ_s as the coupling, the least `cut_energy` is the maximum
    of eq. 15. The paper has lost the factor log τ, which is negative, and so prints the data term
    upside down.

    Args:
        error: The `structural_error` ẽ, `(height, width)`.
        threshold: τ, the error above which a pixel looks occluded.
        bias: λ_μ; a positive one favours occlusion.

    Returns:
        Costs `(height, width)`.

    References:
        Liang and Li, IJCAI 2015, eq. 15.

    Examples:
        >>> occlusion_costs(jnp.array([[0.1, 0.9]]), 0.3).round(1)
        Array([[ 1.2, -0.6]], dtype=float32)
    """
    return -(jnp.log(threshold) * jnp.where(error > threshold, -0.5, 1) + bias).astype(error.dtype)


def default_smoothness(pixels: int) -> float:
    """λ_s = 2·min(1, √(pixels / 8,064)): the paper's 2 from 96×84 up, and less below.

    A region's costs grow with its area and its coupling with its outline, so a fixed λ_s would
    smooth every support of a small image away.

    Args:
        pixels: The image's height times its width.

    Returns:
        The coupling for `cut_energy`.

    References:
        Liang and Li, IJCAI 2015, whose experiments have λ_s = 2.

    Examples:
        >>> default_smoothness(48 * 42)
        1.0
    """
    return 2 * min(1, math.sqrt(pixels / (96 * 84)))
