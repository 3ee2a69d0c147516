"""The weighted lasso and weighted nonnegative least squares."""

import functools

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, divide, floating, promoted
from radl_jax.solvers import proximal, working_set
from radl_jax.solvers.derivative import differentiable
from radl_jax.solvers.dictionary import Dictionary, Metric, prepare
from radl_jax.solvers.problem import Problem, Slopes, Solution, Squares

MAX_STEPS = 1000


def default_tolerance(dtype: jnp.dtype) -> float:
    """The relative excess of the objective at which a solve stops."""
    return 1e-14 if dtype == jnp.float64 else 1e-5


def round_tolerance(dtype: jnp.dtype, last: ArrayLike, slack: ArrayLike) -> Array:
    """The tolerance within an alternation, whose earlier rounds only lead to the next weights."""
    return default_tolerance(dtype) * jnp.where(last, 1, slack)


def penalty(lam: ArrayLike, like: Array, *, nonnegative: bool = False) -> Slopes:
    """The slopes of Σ λ|x| for codes like this one. A negative λ becomes NaN."""
    lam = jnp.asarray(lam, like.dtype)
    if lam.ndim:
        check_shape("lam", lam, atoms=len(like))
    lam = jnp.broadcast_to(lam, like.shape)
    lam = jnp.where(lam < 0, jnp.nan, lam)
    return Slopes(jnp.full_like(lam, -jnp.inf) if nonnegative else -lam, lam)


@jax.jit
def solve(
    problem: Problem, metric: Metric, start: Array, tol: ArrayLike, max_steps: ArrayLike = MAX_STEPS
) -> Solution:
    """Solves a problem whose signal and weights are of order 1. It has no derivative."""
    tol, limit = jnp.asarray(tol, start.dtype), jnp.asarray(max_steps)
    solution = proximal.descend(problem, metric, start, tol, limit)
    return working_set.finish(problem, metric.scale, solution, tol, limit)


def one_term(atoms: Array, y: Array, weights: Array, slopes: Slopes) -> Problem:
    """Σ weights·(y - x @ atoms)² plus the penalty."""
    return Problem(atoms, y, (Squares(weights, jnp.ones(len(atoms), y.dtype)),), slopes)


@functools.partial(jax.jit, static_argnames="nonnegative")
def weighted_lasso(
    atoms: ArrayLike | Dictionary,
    y: ArrayLike,
    weights: ArrayLike,
    lam: ArrayLike,
    *,
    nonnegative: bool = False,
    start: ArrayLike | None = None,
    tol: ArrayLike | None = None,
    max_steps: ArrayLike = MAX_STEPS,
) -> Solution:
    """Minimises Σ weights·(y - x @ atoms)² + Σ lam·|x| (RADL, eq. 12).

    It composes under `jit`, `vmap`, `grad` and `jvp`; the derivative is the implicit one, with
    respect to the atoms, the signal, the weights and λ.

    Args:
        atoms: The dictionary `(atoms, features)`, or what `prepare` made of it.
        y: The signal `(features,)`.
        weights: One weight for each feature: w, not √w.
        lam: λ, a number or one for each atom.
        nonnegative: Whether to require x ≥ 0.
        start: A code to start from.
        tol: The relative excess of the objective to stop at: 1e-5, or 1e-14 in float64.
        max_steps: The most proximal and Newton steps.

    Returns:
        The code and its certificate. Non-finite input, a negative weight or a negative λ gives a
        code of NaN that is not `converged`.

    >>> weighted_lasso(jnp.eye(2), jnp.array([3.0, 0.2]), jnp.ones(2), 1.0).x.round(2)
    Array([2.5, 0. ], dtype=float32)
    """
    dictionary, y = promoted(prepare(atoms), floating(y))
    atoms, metric = dictionary.atoms, dictionary.metric
    count, features = atoms.shape
    start = jnp.zeros(count, y.dtype) if start is None else start
    check_shape("y", y, features=features)
    check_shape("weights", weights, features=features)
    check_shape("start", start, atoms=count)
    weights, start = jnp.asarray(weights, y.dtype), jnp.asarray(start, y.dtype)
    slopes = penalty(lam, start, nonnegative=nonnegative)

    problem = jax.lax.stop_gradient(one_term(atoms, y, weights, slopes))
    start = jax.lax.stop_gradient(jnp.maximum(start, 0) if nonnegative else start)
    tol = default_tolerance(y.dtype) if tol is None else tol
    solution = _solve_at_any_scale(problem, jax.lax.stop_gradient(metric), start, tol, max_steps)
    return solution._replace(x=differentiable(solution.x, slopes, atoms, y, weights))


def weighted_nnls(
    atoms: ArrayLike | Dictionary,
    y: ArrayLike,
    weights: ArrayLike,
    *,
    start: ArrayLike | None = None,
    tol: ArrayLike | None = None,
    max_steps: ArrayLike = MAX_STEPS,
) -> Solution:
    """Minimises Σ weights·(y - x @ atoms)² over x ≥ 0 (MEC, eq. 9). See `weighted_lasso`."""
    return weighted_lasso(
        atoms, y, weights, 0.0, nonnegative=True, start=start, tol=tol, max_steps=max_steps
    )


def _solve_at_any_scale(
    problem: Problem, metric: Metric, start: Array, tol: ArrayLike, max_steps: ArrayLike
) -> Solution:
    """`solve`, in units where the signal and the weights peak at 1, so that nothing overflows."""
    weights = problem.squares[0].weights
    heaviest = jnp.max(jnp.where(weights < 0, jnp.nan, weights))
    peak = jnp.max(jnp.abs(jnp.where(weights > 0, problem.y, 0 * problem.y)))
    start = divide(start, peak)  # with no signal to fit, the optimum is 0
    heaviest, peak = (jnp.where(x == 0, 1, x) for x in (heaviest, peak))
    slopes = Slopes(*(side / heaviest / peak for side in problem.slopes))
    y = jnp.where(weights > 0, problem.y, 0) / peak
    solution = solve(
        one_term(problem.atoms, y, weights / heaviest, slopes), metric, start, tol, max_steps
    )
    return solution._replace(
        x=jnp.where(jnp.isnan(solution.optimality), jnp.nan, solution.x * peak)
    )
