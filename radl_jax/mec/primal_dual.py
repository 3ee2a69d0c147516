"""A graph cut that stays on the device, and proves its optimality by a duality gap.

Relaxing the mask to values in [0, 1] loses nothing: almost every level set of the relaxed optimum
is an optimal cut. The dual variables are flows along the edges, bounded by the coupling. For any
such flows, Σ min(0, costs + net flow) is a lower bound on the energy of every mask.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, divide, floating
from radl_jax.derivatives import no_derivative
from radl_jax.mec.support import CertifiedCut

_BLOCK = 64  # steps between two looks at the gap


def _differences(u: Array) -> Array:
    return jnp.stack([jnp.diff(u, axis=0, append=u[-1:]), jnp.diff(u, axis=1, append=u[:, -1:])])


def _inflow(flows: Array) -> Array:
    """The transpose of `_differences`, for flows that are 0 across the border."""
    return -jnp.diff(flows[0], axis=0, prepend=0) - jnp.diff(flows[1], axis=1, prepend=0)


@jax.jit
def device_cut(
    costs: ArrayLike, coupling: ArrayLike, *, tol: ArrayLike = 1e-6, max_steps: ArrayLike = 20_000
) -> CertifiedCut:
    """Minimises `cut_energy` on the device, by primal-dual steps. It has no derivative.

    It minimises Σ costs·u + coupling·‖∇u‖₁ over u in [0, 1], and takes the mask u > ½.

    Args:
        costs: What it costs to make each pixel True, `(height, width)`.
        coupling: What it costs when two of the four-connected neighbours differ; at least 0.
        tol: It stops when the duality gap is at most this times Σ|costs|.
        max_steps: The most steps.

    Returns:
        The mask `(height, width)` with its certificate. Non-finite input or a negative coupling
        gives an empty mask that is not `converged`.

    References:
        Chambolle and Pock, Journal of Mathematical Imaging and Vision 2011.

    Examples:
        >>> device_cut(jnp.array([[-3.0, 1.0, -3.0, 5.0]]), 1.0).mask
        Array([[ True,  True,  True, False]], dtype=bool)
    """
    check_shape("costs", costs, height=None, width=None)
    check_shape("coupling", coupling)
    costs, coupling = no_derivative("`mec.device_cut`", (floating(costs), coupling))
    coupling = jnp.asarray(coupling, costs.dtype)
    enough = tol * jnp.sum(jnp.abs(costs))
    # The two step lengths multiply to 1/8; their ratio follows the size that the flows will have.
    # That is an empirical guess, on which only the number of steps depends.
    typical = jnp.mean(jnp.abs(costs))
    size = jnp.sqrt(coupling * typical) / 5 + typical / 8
    primal, dual = divide(0.125, size), size

    def step(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        u, flows = state
        new = jnp.clip(u - primal * (costs + _inflow(flows)), 0, 1)
        return new, jnp.clip(flows + dual * _differences(2 * new - u), -coupling, coupling)

    def judge(u: Array, flows: Array, steps: Array) -> CertifiedCut:
        # The energy minus the bound, as a sum of terms that are each at least 0.
        mask, net = u > 0.5, costs + _inflow(flows)
        jumps = _differences(mask.astype(u.dtype))
        gap = jnp.sum(jnp.maximum(jnp.where(mask, net, -net), 0))
        gap += jnp.sum(coupling * jnp.abs(jumps) - flows * jumps)
        gap = jnp.where(jnp.isfinite(enough) & (coupling >= 0), gap, jnp.nan)
        return CertifiedCut(mask, gap, gap <= enough, steps)

    def block(state: tuple[Array, Array, CertifiedCut]) -> tuple[Array, Array, CertifiedCut]:
        u, flows = jax.lax.fori_loop(0, _BLOCK, step, state[:2])
        return u, flows, judge(u, flows, state[2].steps + _BLOCK)

    u, flows = jnp.zeros_like(costs), jnp.zeros((2, *costs.shape), costs.dtype)
    return jax.lax.while_loop(
        lambda state: (state[2].gap > enough) & (state[2].steps < max_steps),
        block,
        (u, flows, judge(u, flows, jnp.int32(0))),
    )[2]
