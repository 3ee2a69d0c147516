"""Correntropy-based sparse representation (He, Zheng and Hu, PAMI 2011)."""

import functools

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax import radl, residuals
from radl_jax.arrays import check_shape, dot, floating, promoted, sqrt, unit
from radl_jax.baselines import active_set
from radl_jax.decisions import checked_labels, class_energies, coded_label
from radl_jax.derivatives import no_derivative
from radl_jax.solvers import Dictionary

correntropy = residuals.Residual(
    residuals.welsch.rho, residuals.welsch.weight, scale=lambda e, tau: jnp.mean(e**2)
)
"""w = exp(-e²/2σ²), with 2σ² the mean squared residual."""


def classify(
    y: ArrayLike,
    gallery: ArrayLike | Dictionary,
    labels: ArrayLike,
    *,
    num_classes: int,
    max_rounds: ArrayLike = active_set.MOST_ROUNDS,
) -> radl.Classification:
    """Raises Σ exp(-e²/2σ²) over codes x ≥ 0, with e = y - x @ D, an atom at a time.

    Each round admits the unused atom d with the largest Σ w·e·d, takes new weights
    w = exp(-e²/mean(e²)), and fits the atoms in use by weighted least squares, dropping any that
    reaches 0. It stops once no atom pulls under the weights of the last fit. Class c then has the
    residual ‖√w·(y - x_c @ D)‖. It has no derivative.

    Args:
        y: The probe's features `(features,)`. They are normalised here.
        gallery: D `(faces, features)`, which is normalised here, or what `radl.prepare` made of it.
        labels: Each gallery face's class, from 0.
        num_classes: The number of classes.
        max_rounds: The most atoms to admit.

    Returns:
        What `radl.classify` returns. It has not `converged` if the rounds ran out.

    References:
        He, Zheng and Hu, "Maximum correntropy criterion for robust face recognition", PAMI 2011.

    Examples:
        >>> classify(jnp.array([0.0, 3.0]), jnp.eye(2), jnp.arange(2), num_classes=2).code.round(2)
        Array([0., 1.], dtype=float32)
    """
    if isinstance(gallery, Dictionary):
        atoms, faces = gallery.atoms, gallery.faces
    else:
        check_shape("gallery", gallery, faces=None, features=None)
        atoms = unit(floating(gallery))
        faces = len(atoms)
    check_shape("y", y, features=atoms.shape[1])
    labels = checked_labels("labels", labels, faces, num_classes)
    return _classify(y, atoms, labels, max_rounds, num_classes)


@functools.partial(jax.jit, static_argnames="num_classes")
def _classify(
    y: Array, atoms: Array, labels: Array, max_rounds: Array, num_classes: int
) -> radl.Classification:
    atoms, y = no_derivative("`cesr.classify`", promoted(atoms, floating(y)))
    y, faces = unit(y), len(labels)
    reweigh = functools.partial(correntropy.weights, tau=1)
    start = jnp.ones_like(y), jnp.zeros(len(atoms), y.dtype)
    state = active_set.grow(atoms, y, *start, reweigh=reweigh, max_rounds=max_rounds)
    x, weights = state.x, reweigh(state.residual)
    target = y - dot(x[faces:], atoms[faces:])
    energies = class_energies(target, weights, x[:faces], atoms[:faces], labels, num_classes)
    valid = y.any() & jnp.isfinite(state.pulls).all()
    class_residuals = jnp.where(valid, sqrt(energies), jnp.nan)
    return radl.Classification(
        label=coded_label(class_residuals, x, labels),
        class_residuals=class_residuals,
        code=x,
        weights=weights,
        rounds=state.rounds,
        weight_change=jnp.linalg.norm(weights - state.weights) / jnp.linalg.norm(state.weights),
        converged=valid & state.converged,
    )
