"""An exact solver for a small problem that is given by its Hessian.

It is Lawson and Hanson's active-set method, except that atoms enter and leave in groups. Groups
only work where the Hessian is well conditioned, so a ridge pulls towards a centre, and each time
the minimum is found the centre moves there and the ridge shrinks (the proximal point method).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_solve, solve_triangular

from radl_jax.arrays import divide, dot, select
from radl_jax.solvers.problem import Slopes

_FIRST_RIDGE = 1e-2  # the Hessian's diagonal is 1
_LEAST_RIDGE = 8  # in units of ε: above what rounding takes from an eigenvalue
_SHRINKS = 4  # from the first ridge to the least
_RETRY = 4  # what multiplies a ridge that proved too small
_STAGES = 9  # rounding errors grow with the distance from the start, so a solve is kept short
_BACKTRACK, _TRIALS = 0.4, 7  # the step lengths to try: 1, 0.4, 0.16 and so on, down to 0.004
_BLOCK = 24  # rows that LAPACK factorises at a time


class _Face(NamedTuple):
    x: Array
    sign: Array  # the side of zero that each atom may move on; 0 holds it at 0
    centre: Array
    ridge: Array
    least_ridge: Array
    stages: Array  # how many more times the centre may move
    steps: Array


def _solve_definite(matrix: Array, b: Array) -> Array:
    """`matrix⁻¹ b` by Cholesky's method in blocks; NaN if the matrix is not positive definite.

    LAPACK would factorise it whole on threads of its own, which on a busy machine spin while they
    wait for each other and take a hundred times as long. Blocks this small stay on one thread.
    """
    extra = -len(b) % _BLOCK
    matrix = jax.scipy.linalg.block_diag(matrix, jnp.eye(extra, dtype=b.dtype)) if extra else matrix

    def next_rows(upper: Array, at: Array) -> tuple[Array, None]:
        above = jax.lax.dynamic_slice_in_dim(upper, at, _BLOCK, axis=1)
        rows = jax.lax.dynamic_slice_in_dim(matrix, at, _BLOCK) - dot(above.T, upper)
        corner = jnp.linalg.cholesky(jax.lax.dynamic_slice_in_dim(rows, at, _BLOCK, axis=1))
        rows = dot(solve_triangular(corner, jnp.eye(_BLOCK, dtype=b.dtype), lower=True), rows)
        rows = jnp.where(jnp.arange(len(matrix)) >= at, rows, 0)
        return jax.lax.dynamic_update_slice_in_dim(upper, rows, at, axis=0), None

    upper = jax.lax.scan(next_rows, jnp.zeros_like(matrix), jnp.arange(0, len(matrix), _BLOCK))[0]
    return cho_solve((upper.T, True), jnp.pad(b, (0, extra)))[: len(b)]


def minimise(
    hessian: Array, slopes: Slopes, start: Array, tilt: Array, limit: Array
) -> tuple[Array, Array, Array]:
    """Minimises tilt·p + ½ pᵀHp + penalty(start + p), for a Hessian of unit diagonal.

    Returns:
        The lowest `start + p` found; whether the solve ended within `limit` steps; and the steps.
    """
    identity = jnp.eye(len(start), dtype=start.dtype)
    least_ridge = _LEAST_RIDGE * float(jnp.finfo(start.dtype).eps)
    # A hundredth less, so that rounding cannot leave the ridge just above the least.
    shrink = 0.99 * (least_ridge / _FIRST_RIDGE) ** (1 / _SHRINKS)

    def signs(x: Array, gradient: Array) -> Array:
        return jnp.sign(jnp.where(x == 0, -slopes.violation(x, gradient), x))

    def step(face: _Face) -> _Face:
        x, sign, free = face.x, face.sign, face.sign != 0
        gradient = tilt + dot(hessian, x - start) + face.ridge * (x - face.centre)
        matrix = jnp.where(free & free[:, None], hessian + face.ridge * identity, identity)
        p = -_solve_definite(matrix, jnp.where(free, gradient + slopes.on(sign), 0))

        # Try lengths from the first crossing of zero to the full step; crossers stop at zero.
        kinked = slopes.below < slopes.above
        crossing = jnp.where(kinked & (p * sign < 0), -divide(x, p), jnp.inf)
        first = jnp.minimum(jnp.min(crossing), 1)
        trials = _BACKTRACK ** jnp.arange(_TRIALS, dtype=x.dtype)
        lengths = jnp.append(first, jnp.maximum(first, trials))
        stopped = crossing <= lengths[:, None]
        points = jnp.where(stopped, 0, x + lengths[:, None] * p)
        pushes = dot(points - x, hessian) + face.ridge * (points - x)
        rises = jnp.sum((points - x) * (gradient + pushes / 2), 1) + slopes.change(x, points)
        best = jnp.argmin(rises)
        x, blocked = points[best], stopped[best].any()

        wider = signs(x, gradient + pushes[best])
        content = ((wider != 0) == free).all()
        onward = face._replace(
            x=x,
            sign=wider,
            centre=x,
            ridge=jnp.maximum(jnp.where(content, shrink**2, shrink) * face.ridge, face.least_ridge),
            stages=jnp.where(content & (face.ridge <= face.least_ridge), 0, face.stages - 1),
        )
        moved = select(blocked, face._replace(x=x, sign=jnp.where(stopped[best], 0, sign)), onward)
        # Where rounding left the matrix indefinite, the ridge was too small.
        retry = face._replace(ridge=_RETRY * face.ridge, least_ridge=_RETRY * face.ridge)
        return select(jnp.isfinite(p).all(), moved, retry)._replace(steps=face.steps + 1)

    ridge, least = jnp.array([_FIRST_RIDGE, least_ridge], start.dtype)
    face = _Face(start, signs(start, tilt), start, ridge, least, jnp.int32(_STAGES), jnp.int32(0))
    face = jax.lax.while_loop(lambda face: (face.stages > 0) & (face.steps < limit), step, face)
    return face.x, face.stages == 0, face.steps
