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
from radl_jax.solvers.certificate import NewtonStep, flat_doubt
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


def cholesky(matrix: Array) -> Array:
    """The lower factor, in blocks; NaN if the matrix is not positive definite.

    LAPACK would factorise it whole on threads of its own, which on a busy machine spin while they
    wait for each other and take a hundred times as long. Blocks this small stay on one thread.
    """
    size, dtype = len(matrix), matrix.dtype
    places = jnp.arange(size + -size % _BLOCK)
    matrix = jnp.pad(matrix, (0, -size % _BLOCK)) + jnp.diag((places >= size).astype(dtype))

    def next_rows(upper: Array, at: Array) -> tuple[Array, None]:
        above = jax.lax.dynamic_slice_in_dim(upper, at, _BLOCK, axis=1)
        rows = jax.lax.dynamic_slice_in_dim(matrix, at, _BLOCK) - dot(above.T, upper)
        corner = jnp.linalg.cholesky(jax.lax.dynamic_slice_in_dim(rows, at, _BLOCK, axis=1))
        rows = dot(solve_triangular(corner, jnp.eye(_BLOCK, dtype=dtype), lower=True), rows)
        rows = jnp.where(places[None] >= at, rows, 0)
        return jax.lax.dynamic_update_slice_in_dim(upper, rows, at, axis=0), None

    upper = jax.lax.scan(next_rows, jnp.zeros_like(matrix), jnp.arange(0, len(matrix), _BLOCK))[0]
    return upper[:size, :size].T


def minimise(
    hessian: Array, slopes: Slopes, start: Array, tilt: Array, objective: Array, limit: Array
) -> tuple[Array, Array, Array]:
    """Minimises objective + tilt·p + ½ pᵀHp + penalty(start + p), for a Hessian of unit diagonal.

    Returns:
        The lowest `start + p` found; what the ridge may have hidden, which is infinite if the solve
        did not end within `limit` steps; and the steps.
    """
    identity = jnp.eye(len(start), dtype=start.dtype)
    least_ridge = _LEAST_RIDGE * float(jnp.finfo(start.dtype).eps)
    # A hundredth less, so that rounding cannot leave the ridge just above the least.
    shrink = 0.99 * (least_ridge / _FIRST_RIDGE) ** (1 / _SHRINKS)

    def signs(x: Array, gradient: Array) -> Array:
        return jnp.sign(jnp.where(x == 0, -slopes.violation(x, gradient), x))

    def step(state: tuple[_Face, NewtonStep]) -> tuple[_Face, NewtonStep]:
        face = state[0]
        x, sign, free = face.x, face.sign, face.sign != 0
        bare = tilt + dot(hessian, x - start)
        gradient = bare + face.ridge * (x - face.centre)
        matrix = jnp.where(free[None] & free[:, None], hessian + face.ridge * identity, identity)
        factor = cholesky(matrix)
        p = -cho_solve((factor, True), jnp.where(free, gradient + slopes.on(sign), 0))
        # On the free atoms the step's own equations give the gradient, without cancellation.
        pull = slopes.on(sign) + face.ridge * (x - face.centre + p)
        last = NewtonStep(free, face.ridge, factor, jnp.where(free, -pull, bare + dot(hessian, p)))

        # Try lengths from the first crossing of zero to the full step; crossers stop at zero.
        kinked = slopes.below < slopes.above
        crossing = jnp.where(kinked & (p * sign < 0), -divide(x, p), jnp.inf)
        first = jnp.minimum(jnp.min(crossing), 1)
        trials = _BACKTRACK ** jnp.arange(_TRIALS, dtype=x.dtype)
        lengths = jnp.append(first, jnp.maximum(first, trials))
        stopped = crossing[None] <= lengths[:, None]
        points = jnp.where(stopped, 0, x[None] + jnp.outer(lengths, p))
        moves = points - x[None]
        pushes = dot(moves, hessian) + face.ridge * moves
        penalties = jax.vmap(slopes.change, (None, 0))(x, points)
        rises = jnp.sum(moves * (gradient[None] + pushes / 2) + penalties, axis=1)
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
        return select(jnp.isfinite(p).all(), moved, retry)._replace(steps=face.steps + 1), last

    ridge, least = jnp.array([_FIRST_RIDGE, least_ridge], start.dtype)
    face = _Face(start, signs(start, tilt), start, ridge, least, jnp.int32(_STAGES), jnp.int32(0))
    face, last = jax.lax.while_loop(
        lambda state: (state[0].stages > 0) & (state[0].steps < limit),
        step,
        (face, NewtonStep(start != 0, ridge, identity, tilt)),
    )
    doubt = flat_doubt(hessian, slopes, face.x, last, objective)
    return face.x, jnp.where(face.stages == 0, doubt, jnp.inf), face.steps
