"""The implicit derivative of a weighted lasso's solution."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.sparse.linalg import cg

from radl_jax.arrays import divide, dot, einsum
from radl_jax.solvers.problem import Slopes


@jax.custom_jvp
def differentiable(x: Array, slopes: Slopes, atoms: Array, y: Array, w: Array) -> Array:
    """The solution `x`, with its derivative with respect to the problem that it solves.

    On the atoms in use the optimality conditions are equations, and the others stay at zero.
    """
    return x


@differentiable.defjvp
def _implicit(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
    _, slopes, atoms, _, w = primals
    x = differentiable(*primals)
    free = (x != 0) | (slopes.below == slopes.above)
    # Solving for a unit diagonal makes the ridge and the tolerance mean the same at any scale.
    scale = jnp.where(free, divide(1, jnp.sqrt(einsum("d,nd->n", w, atoms**2))), 0)
    scale = jax.lax.stop_gradient(scale)
    eps = jnp.finfo(x.dtype).eps

    def conditions(slopes: Slopes, atoms: Array, y: Array, w: Array) -> Array:
        return einsum("d,nd->n", w * (y - dot(x, atoms)), atoms) - slopes.on(x) / 2

    def hessian(v: Array) -> Array:
        return scale * einsum("d,nd->n", w * dot(scale * v, atoms), atoms) + eps * v

    def solve(matvec: Callable[[Array], Array], b: Array) -> Array:
        peak = jnp.max(jnp.abs(b))
        return peak * cg(matvec, divide(b, peak), tol=10 * eps, maxiter=20 * len(x))[0]

    push = scale * jax.jvp(conditions, primals[1:], tangents[1:])[1]
    return x, scale * jax.lax.custom_linear_solve(hessian, push, solve, symmetric=True)
