"""The implicit derivative of a weighted lasso's solution."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.sparse.linalg import cg

from radl_jax.arrays import divide, dot, einsum
from radl_jax.solvers.dictionary import Dictionary, FeatureMetric
from radl_jax.solvers.problem import Slopes
from radl_jax.solvers.stepping import typical_curvature

_ROUNDING = 10  # in units of ε: what a product with the Hessian loses
_STEPS_AN_ATOM = 20  # one would do in exact arithmetic; rounding delays conjugate gradients

_Linear = Callable[[Array], Array]


def differentiable(
    x: Array, slopes: Slopes, dictionary: Dictionary, y: Array, w: Array, tol: float | None = None
) -> Array:
    """The solution `x`, with its derivative with respect to the problem that it solves.

    On the atoms in use the optimality conditions are equations, and the others stay at zero.
    The equations are solved to the relative error `tol`, by default that of rounding.
    """
    tol = tol or _ROUNDING * float(jnp.finfo(x.dtype).eps)
    return _solution(tol, x, slopes, dictionary, y, w)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solution(tol: float, x: Array, *problem: Any) -> Array:
    return x


def _preconditioner(dictionary: Dictionary, x: Array) -> _Linear:
    """(M + ρ)⁻¹ for the unit atoms' Gram matrix M. ρ leaves out what the code is too sparse for."""
    atoms, metric = dictionary.atoms, dictionary.metric
    # With a smaller ρ, rounding could make the result indefinite.
    least = jnp.sqrt(jnp.finfo(x.dtype).eps) * metric.spectrum[0]
    inverse = 1 / (metric.spectrum + jnp.maximum(typical_curvature(metric, x), least))
    if not isinstance(metric, FeatureMetric):
        return lambda v: metric.apply(inverse, v)
    if len(metric.basis) < atoms.shape[1]:  # Woodbury's identity needs every direction
        return lambda v: v
    return lambda v: (
        v - metric.scale * dot(atoms, metric.apply(inverse, dot(metric.scale * v, atoms)))
    )


@_solution.defjvp
def _implicit(
    tol: float, primals: tuple[Any, ...], tangents: tuple[Any, ...]
) -> tuple[Array, Array]:
    _, slopes, dictionary, _, w = primals
    x, atoms = _solution(tol, *primals), dictionary.atoms
    free = (x != 0) | (slopes.below == slopes.above)
    # Solving for a unit diagonal makes the ridge and the tolerance mean the same at any scale.
    scale = jnp.where(free, divide(1, jnp.sqrt(einsum("d,nd->n", w, atoms**2))), 0)
    scale = jax.lax.stop_gradient(scale)
    eps = jnp.finfo(x.dtype).eps
    inverse = _preconditioner(*jax.lax.stop_gradient((dictionary, x)))

    def conditions(slopes: Slopes, dictionary: Dictionary, y: Array, w: Array) -> Array:
        atoms = dictionary.atoms
        return einsum("d,nd->n", w * (y - dot(x, atoms)), atoms) - slopes.on(x) / 2

    def hessian(v: Array) -> Array:
        return scale * einsum("d,nd->n", w * dot(scale * v, atoms), atoms) + eps * v

    def precondition(v: Array) -> Array:
        return jnp.where(scale > 0, inverse(v), 0)

    def solve(matvec: _Linear, b: Array) -> Array:
        peak, steps = jnp.max(jnp.abs(b)), _STEPS_AN_ATOM * len(x)
        return peak * cg(matvec, divide(b, peak), tol=tol, maxiter=steps, M=precondition)[0]

    push = scale * jax.jvp(conditions, primals[1:], tangents[1:])[1]
    return x, scale * jax.lax.custom_linear_solve(hessian, push, solve, symmetric=True)
