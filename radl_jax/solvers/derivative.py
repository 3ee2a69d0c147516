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

_ROUGHNESS = 3  # a solve ends at this times √ε, and a second one squares that
_STEPS_AN_ATOM = 20  # one would do in exact arithmetic; rounding delays conjugate gradients

_Linear = Callable[[Array], Array]


def differentiable(
    x: Array, slopes: Slopes, dictionary: Dictionary, y: Array, w: Array, refined: bool = True
) -> Array:
    """The solution `x`, with its derivative with respect to the problem that it solves.

    On the atoms in use the optimality conditions are equations, and the others stay at zero.
    Unless `refined`, the derivative is as accurate as the code, whose error is the root of the
    objective's. Refining takes two more solves, which weights of very different sizes need.
    """
    return _solution(refined, x, slopes, dictionary, y, w)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solution(refined: bool, x: Array, *problem: Any) -> Array:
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
    refined: bool, primals: tuple[Any, ...], tangents: tuple[Any, ...]
) -> tuple[Array, Array]:
    _, slopes, dictionary, y, w = primals
    x, atoms = _solution(refined, *primals), dictionary.atoms
    free = (x != 0) | (slopes.below == slopes.above)
    # Solving for a unit diagonal makes the ridge and the tolerance mean the same at any scale.
    scale = jnp.where(free, divide(1, jnp.sqrt(einsum("d,nd->n", w, atoms**2))), 0)
    scale = jax.lax.stop_gradient(scale)
    eps = float(jnp.finfo(x.dtype).eps)
    inverse = _preconditioner(*jax.lax.stop_gradient((dictionary, x)))

    def conditions(
        shift: Array, slopes: Slopes, dictionary: Dictionary, y: Array, w: Array
    ) -> Array:
        """At x + shift. The sum is left to the residuals, where it loses no digits."""
        atoms = dictionary.atoms
        residual = y - dot(x, atoms) - dot(shift, atoms)
        return einsum("d,nd->n", w * residual, atoms) - slopes.on(x) / 2

    def hessian(v: Array) -> Array:
        return scale * einsum("d,nd->n", w * dot(scale * v, atoms), atoms) + eps**2 * v

    def precondition(v: Array) -> Array:
        return jnp.where(scale > 0, inverse(v), 0)

    def solve(matvec: _Linear, b: Array) -> Array:
        peak, steps = jnp.max(jnp.abs(b)), _STEPS_AN_ATOM * len(x)
        tol, atol = jnp.array([_ROUGHNESS * eps**0.5, 0], b.dtype)  # or `cg` may use float64
        found, _ = cg(matvec, divide(b, peak), tol=tol, atol=atol, maxiter=steps, M=precondition)
        return peak * found

    def newton(push: Array) -> Array:
        return scale * jax.lax.custom_linear_solve(hessian, scale * push, solve, symmetric=True)

    shift = jnp.zeros_like(x)
    if refined:  # where weights are heavy, the rounding of x is most of the residual
        shift = jax.lax.stop_gradient(newton(conditions(shift, slopes, dictionary, y, w)))

    def improve(move: Array, _: None) -> tuple[Array, None]:
        push = jax.jvp(conditions, (shift, *primals[1:]), (move, *tangents[1:]))[1]
        return move + newton(push), None

    return x, jax.lax.scan(improve, jnp.zeros_like(x), length=1 + refined)[0]
