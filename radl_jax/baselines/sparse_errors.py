"""SRC with an identity block for sparse errors (Wright et al., PAMI 2009), which is never built.

The lasso over [atoms, I] minimises ‖y - x @ atoms - e‖² + λ‖x‖₁ + λ‖e‖₁. Given x, the best e is the
residual shrunk by λ/2, which leaves Huber's loss. That is nearly an L1 loss, whose weights 1/|e|
take many solves to settle. So the problem is split instead (ADMM), into the residual r, a sparse
copy z of the code, and a linear step that uses the dictionary's shared factorisation.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_number, check_shape, divide, dot, einsum, floating, sqrt, unit
from radl_jax.baselines.results import Classification
from radl_jax.decisions import checked_labels, class_energies, coded_label
from radl_jax.derivatives import no_derivative
from radl_jax.solvers.dictionary import Dictionary, in_full

_RELAXATION = 1.7  # ADMM converges below 2, and is usually fastest from 1.5 to 1.8


class _Splitting(NamedTuple):
    residual: Array  # r plus its scaled dual
    code: Array  # z plus its scaled dual, for atoms of unit length
    movement: Array  # the last step's length, relative to the duals'
    steps: Array


def _solve(
    dictionary: Dictionary, y: Array, kink: Array, tol: ArrayLike, max_steps: ArrayLike
) -> tuple[Array, Array]:
    """Minimises Σ huber(y - x @ atoms) + kink·‖x‖₁ for a unit y, and says if it converged."""
    atoms, metric = dictionary.atoms, dictionary.metric
    scale = metric.scale
    # Each penalty is the slope over a typical size: ⅕ of a feature, and a coefficient of 1/50.
    beta, rho = jnp.minimum(1, 5 * kink / jnp.mean(jnp.abs(y))), 50 * kink
    inverse = 1 / (beta * metric.spectrum + rho)

    def code_dual(state: _Splitting) -> Array:
        return jnp.clip(state.code, -kink * scale / rho, kink * scale / rho)

    def step(state: _Splitting) -> _Splitting:
        u, v = jnp.clip(state.residual / (1 + beta), -kink / beta, kink / beta), code_dual(state)
        r, z = state.residual - u, state.code - v
        pull = beta * scale * einsum("d,nd->n", y - r + u, atoms) + rho * (z - v)
        x = metric.apply(inverse, pull)
        dr, dz = y - dot(x * scale, atoms) - r, x - z

        def energy(a: Array, b: Array) -> Array:
            return beta * jnp.sum(a**2) + rho * jnp.sum(b**2)

        movement = sqrt(divide(energy(dr, dz), energy(u, v), jnp.inf))
        return _Splitting(
            state.residual + _RELAXATION * dr,
            state.code + _RELAXATION * dz,
            movement,
            state.steps + 1,
        )

    state = jax.lax.while_loop(
        lambda state: (state.movement > tol) & (state.steps < max_steps) & y.any(),
        step,
        _Splitting(0 * y, 0 * scale, jnp.array(jnp.inf, y.dtype), jnp.int32(0)),
    )
    return (state.code - code_dual(state)) * scale, state.movement <= tol


def classify(
    y: Array,
    dictionary: Dictionary,
    labels: Array,
    *,
    num_classes: int,
    lam: ArrayLike = 1e-3,
    tol: ArrayLike = 1e-3,
    max_steps: ArrayLike = 2000,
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
        tol: The relative length of a step at which to stop. It does not bound the objective.
        max_steps: The most steps.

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
