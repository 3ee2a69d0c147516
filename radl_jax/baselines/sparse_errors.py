"""SRC with an identity block for sparse errors (Wright et al., PAMI 2009).

The lasso over [atoms, I] minimises ‖y - x @ atoms - e‖² + λ‖x‖₁ + λ‖e‖₁. Given x, the best e is the
residual shrunk by λ/2, which leaves Huber's loss. That is nearly an L1 loss, whose weights 1/|e|
take many solves to settle. So the problem is split instead (ADMM), into the residual r, a sparse
copy z of the code, and a linear step that uses the dictionary's shared factorisation. The
block is built only for the lasso's exact path, where ADMM fails on a dictionary that is wide.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import (
    check_number,
    check_shape,
    divide,
    dot,
    floating,
    on_left,
    sqrt,
    unit,
)
from radl_jax.baselines.results import Classification
from radl_jax.decisions import checked_labels, class_energies, coded_label
from radl_jax.derivatives import no_derivative
from radl_jax.solvers import Solution, interior, lasso, working_set
from radl_jax.solvers.certificate import linear_doubt, soft_part
from radl_jax.solvers.dictionary import Dictionary, in_full
from radl_jax.solvers.loops import where_needed, while_work_left
from radl_jax.solvers.problem import Slopes

_RELAXATION = 1.7  # ADMM converges below 2, and is usually fastest from 1.5 to 1.8
_ROUNDS = 8  # of ADMM between two certificates
_LANES, _LAST_LANES = 128, 8
_WIDE_ROUNDS = 2000  # after which the exact path takes over, where it can


class _Task(NamedTuple):
    """Minimise Σ huber(y - x @ atoms) + kink·‖x‖₁, for a unit y."""

    dictionary: Dictionary
    y: Array
    kink: Array
    beta: Array  # ADMM's penalty on the residual
    rho: Array  # and on the code
    tol: ArrayLike
    max_steps: ArrayLike

    def slopes(self) -> Slopes:
        """Of the penalty, for atoms of unit length."""
        above = self.kink * self.dictionary.metric.scale
        return Slopes(-above, above)

    def misfit(self, x: Array) -> Array:
        return self.y - dot(x * self.dictionary.metric.scale, self.dictionary.atoms)

    def overlaps(self, signal: Array) -> Array:
        return self.dictionary.metric.scale * on_left(self.dictionary.atoms, signal)


class _Splitting(NamedTuple):
    residual: Array  # r plus its scaled dual
    code: Array  # z plus its scaled dual, for atoms of unit length
    x: Array
    misfit: Array  # of x


class _State(NamedTuple):
    splitting: _Splitting
    optimality: Array
    steps: Array


def _duals(task: _Task, now: _Splitting) -> tuple[Array, Array]:
    """The slopes of the loss at r, and of the penalty at z."""
    pull = task.beta / (1 + task.beta) * now.residual
    return jnp.clip(pull, -task.kink, task.kink), jnp.clip(task.rho * now.code, *task.slopes())


def _round(task: _Task, last: _Splitting) -> _Splitting:
    metric, beta, rho = task.dictionary.metric, task.beta, task.rho
    u, v = _duals(task, last)
    r, z = last.residual - u / beta, last.code - v / rho
    # Solving for a correction keeps the optimum exact, however the metric was rounded.
    pull = task.overlaps(beta * (last.misfit - r) + u) + rho * (z - last.x) - v
    x = last.x + metric.apply(1 / (beta * metric.spectrum + rho), pull)
    misfit = task.misfit(x)
    residual, code = last.residual + _RELAXATION * (misfit - r), last.code + _RELAXATION * (x - z)
    return _Splitting(residual, code, x, misfit)


def _optimality(task: _Task, now: _Splitting) -> Array:
    """The relative duality gap, were the dual feasible, and the doubt about what it lacks."""
    (u, v), slopes = _duals(task, now), task.slopes()
    z = slopes.shrink(now.code, task.rho)
    e = task.misfit(z)
    slope = jnp.clip(e, -task.kink, task.kink)
    objective = jnp.sum(slope * (e - slope / 2)) + jnp.sum(slopes.on(z) * z)
    gap = jnp.sum((slope - u) * (e - (slope + u) / 2))
    lack = soft_part(task.dictionary.metric, task.overlaps(u) - v)
    return divide(gap + linear_doubt(slopes, z, lack, objective), objective)


def _step(task: _Task, last: _State) -> _State:
    now = jax.lax.fori_loop(0, _ROUNDS, lambda _, now: _round(task, now), last.splitting)
    return _State(now, _optimality(task, now), last.steps + _ROUNDS)


def _work_left(task: _Task, state: _State) -> Array:
    going = (state.optimality > task.tol) & (state.steps < task.max_steps)
    return jnp.where(going, state.optimality, 0)


def _exactly(task: _Task, last: tuple[Array, Array]) -> tuple[Array, Array]:
    """The code and its optimality, carried on by the lasso over [atoms, I]."""
    (_, y, kink), atoms, ones = task[:3], task.dictionary.atoms, jnp.ones_like(task.y)
    residual = y - dot(last[0], atoms)
    x = jnp.concatenate([last[0], residual - jnp.clip(residual, -kink, kink)])
    block = jnp.concatenate([atoms, jnp.diag(ones)])
    found = working_set.finish(
        lasso.one_term(block, y, ones, lasso.penalty(2 * kink, x)),
        jnp.concatenate([task.dictionary.metric.scale, ones]),
        Solution(x, jnp.array(False), last[1], jnp.int32(0)),
        jnp.asarray(task.tol, y.dtype),
        jnp.minimum(task.max_steps, lasso.MAX_STEPS).astype(jnp.int32),
    )
    return found.x[: len(atoms)], found.optimality


def _solve(
    dictionary: Dictionary, y: Array, kink: Array, tol: ArrayLike, max_steps: ArrayLike
) -> tuple[Array, Array]:
    """The code, and whether it converged."""
    scale = dictionary.metric.scale
    # Each penalty is the slope over a typical size: ⅛ of a feature, and a coefficient of 1/10.
    beta, rho = jnp.minimum(1, 8 * kink / jnp.mean(jnp.abs(y))), 10 * kink
    task = _Task(dictionary, y, kink, beta, rho, tol, max_steps)
    unknown = jnp.where(y.any(), jnp.array(jnp.inf, y.dtype), jnp.nan)
    state = _State(_Splitting(0 * y, 0 * scale, 0 * scale, y), unknown, jnp.int32(0))
    wide = interior.affordable(*dictionary.atoms.shape)
    stage = task._replace(max_steps=jnp.minimum(max_steps, _WIDE_ROUNDS)) if wide else task
    state = while_work_left(
        _work_left, _step, stage, state, most_lanes=_LANES, last_lanes=_LAST_LANES
    )
    found = task.slopes().shrink(state.splitting.code, rho) * scale, state.optimality
    if wide:
        found = where_needed(state.optimality > tol, _exactly, task, found)
    return found[0], found[1] <= tol


def classify(
    y: Array,
    dictionary: Dictionary,
    labels: Array,
    *,
    num_classes: int,
    lam: ArrayLike = 1e-3,
    tol: ArrayLike | None = None,
    max_steps: ArrayLike = 4000,
) -> Classification:
    """Minimises ‖y - x @ [D, A] - e‖² + λ‖x‖₁ + λ‖e‖₁ for one probe, and names it.

    Class c has the residual ‖y - e - x_c @ D - x_A @ A‖. It has no derivative.

    Args:
        y: The probe's features `(features,)`. They are normalised here.
        dictionary: What `radl.prepare` made of the gallery, and of any auxiliary dictionary.
            Above 1,200 atoms, pass it through `solvers.in_full` once, or each call will.
        labels: Each gallery face's class, from 0.
        num_classes: The number of classes.
        lam: λ, of the code and of the errors alike.
        tol: The relative excess of the objective to stop at: 1e-5, or 1e-14 in float64.
        max_steps: The most rounds of ADMM, which are taken eight at a time.

    Returns:
        The label, the class residuals, the code x and the errors e.

    References:
        Wright, Yang, Ganesh, Sastry and Ma, "Robust face recognition via sparse representation",
        PAMI 2009.

    Examples:
        >>> from radl_jax import radl
        >>> gallery = radl.prepare(jnp.array([[1.0, 1, 1, 1, 1], [1, -1, 1, -1, 1]]))
        >>> found = classify(jnp.array([1.0, 1, 1, 1, 9]), gallery, jnp.arange(2), num_classes=2)
        >>> int(found.label), int(found.errors.argmax())
        (0, 4)
    """
    check_shape("y", y, features=dictionary.atoms.shape[1])
    check_number("lam", lam, 0, above=True)
    labels = checked_labels("labels", labels, dictionary.faces, num_classes)
    tol = lasso.default_tolerance(dictionary.atoms.dtype) if tol is None else tol
    return _classify(y, dictionary, labels, lam, tol, max_steps, num_classes)


@functools.partial(jax.jit, static_argnames="num_classes")
def _classify(
    y: Array,
    dictionary: Dictionary,
    labels: Array,
    lam: Array,
    tol: Array,
    max_steps: Array,
    num_classes: int,
) -> Classification:
    atoms, faces = dictionary.atoms, len(labels)
    y = unit(floating(y)).astype(atoms.dtype)
    kink = jnp.where(lam > 0, lam / 2, jnp.nan).astype(y.dtype)
    dictionary, y, kink = no_derivative("`sparse_errors.classify`", (dictionary, y, kink))
    x, converged = _solve(in_full(dictionary), y, kink, tol, max_steps)
    residual = y - dot(x, atoms)
    errors = residual - jnp.clip(residual, -kink, kink)
    target = y - errors - dot(x[faces:], atoms[faces:])
    energies = class_energies(target, 1 + 0 * y, x[:faces], atoms[:faces], labels, num_classes)
    residuals = jnp.where(y.any(), sqrt(energies), jnp.nan)
    return Classification(coded_label(residuals, x, labels), residuals, x, converged, errors)
