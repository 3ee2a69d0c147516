"""The weighted lasso and weighted nonnegative least squares."""

import functools

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, divide, floating, promoted
from radl_jax.solvers import large, proximal, working_set
from radl_jax.solvers import nonnegative as sparse
from radl_jax.solvers.derivative import differentiable
from radl_jax.solvers.dictionary import Dictionary, FeatureMetric, Metric, directions_for, prepare
from radl_jax.solvers.problem import Problem, Slopes, Solution, Squares

MAX_STEPS = 1000  # face problems take 10 to 20
ROUND_SLACK = 30
"""What multiplies the tolerance of a solve that only leads to the next round's weights."""


def default_tolerance(dtype: jnp.dtype) -> float:
    """The relative excess of the objective at which a solve stops: under 100 times rounding."""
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
    problem: Problem,
    metric: Metric,
    start: Array,
    tol: ArrayLike,
    max_steps: ArrayLike = MAX_STEPS,
    certified: ArrayLike = True,
) -> Solution:
    """Solves a problem whose signal and weights are of order 1. It has no derivative.

    Unless `certified`, it may stop on an estimate that overlooks flat directions.
    """
    tol, limit = jnp.asarray(tol, start.dtype), jnp.asarray(max_steps, jnp.int32)
    path = large if isinstance(metric, FeatureMetric) else proximal
    solution = path.descend(problem, metric, start, tol, limit, jnp.asarray(certified))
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
    """Minimises Σ weights·(y - x @ atoms)² + Σ lam·|x|.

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
        max_steps: The most steps, of the fast and the exact path together.

    Returns:
        The code `x` `(atoms,)` and its certificate. Non-finite input, a negative weight or a
        negative λ gives a code of NaN that is not `converged`.

    References:
        Wei and Wang, IEEE TIP 2015, eq. 12.

    Examples:
        >>> weighted_lasso(jnp.eye(2), jnp.array([3.0, 0.2]), jnp.ones(2), 1.0).x.round(2)
        Array([2.5, 0. ], dtype=float32)
    """
    dictionary = prepare(atoms, directions=directions_for(atoms, nonnegative))
    dictionary, y = promoted(dictionary, floating(y))
    atoms, metric = dictionary.atoms, dictionary.metric
    count, features = atoms.shape
    check_shape("y", y, features=features)
    check_shape("weights", weights, features=features)
    weights, x = jnp.asarray(weights, y.dtype), jnp.zeros(count, y.dtype)
    slopes = penalty(lam, x, nonnegative=nonnegative)

    problem, peak = _rescaled(atoms, y, weights, slopes)
    if start is not None:
        check_shape("start", start, atoms=count)
        x = divide(jnp.asarray(start, y.dtype), peak)  # with no signal to fit, the optimum is 0
        x = jnp.maximum(x, 0) if nonnegative else x
    tol = default_tolerance(y.dtype) if tol is None else tol
    path = sparse.solve if nonnegative else solve
    solution = path(*jax.lax.stop_gradient((problem, metric, x, tol, max_steps)))
    x = jnp.where(jnp.isnan(solution.optimality), jnp.nan, solution.x * jax.lax.stop_gradient(peak))
    return solution._replace(x=differentiable(x, slopes, dictionary, y, weights))


def weighted_nnls(
    atoms: ArrayLike | Dictionary,
    y: ArrayLike,
    weights: ArrayLike,
    *,
    start: ArrayLike | None = None,
    tol: ArrayLike | None = None,
    max_steps: ArrayLike = MAX_STEPS,
) -> Solution:
    """Minimises Σ weights·(y - x @ atoms)² over x ≥ 0: a nonnegative `weighted_lasso` at λ = 0.

    Args:
        atoms: The dictionary `(atoms, features)`, or what `prepare` made of it.
        y: The signal `(features,)`.
        weights: One weight for each feature: w, not √w.
        start: A code to start from.
        tol: The relative excess of the objective to stop at: 1e-5, or 1e-14 in float64.
        max_steps: The most steps.

    Returns:
        The code `x` `(atoms,)` and its certificate.

    References:
        Liang and Li, IJCAI 2015, eq. 9.

    Examples:
        >>> weighted_nnls(jnp.eye(2), jnp.array([3.0, -1.0]), jnp.ones(2)).x.round(2)
        Array([3., 0.], dtype=float32)
    """
    return weighted_lasso(
        atoms, y, weights, 0.0, nonnegative=True, start=start, tol=tol, max_steps=max_steps
    )


def _rescaled(atoms: Array, y: Array, weights: Array, slopes: Slopes) -> tuple[Problem, Array]:
    """The problem with y and the weights peaking at 1, so that nothing overflows, and y's peak."""
    y = y * (weights > 0).astype(y.dtype)
    heaviest, peak = jnp.max(jnp.where(weights < 0, jnp.nan, weights)), jnp.max(jnp.abs(y))
    w_unit, y_unit = (jnp.where(x == 0, 1, x) for x in (heaviest, peak))
    slopes = Slopes(*(side / w_unit / y_unit for side in slopes))
    return one_term(atoms, y / y_unit, weights / w_unit, slopes), peak
