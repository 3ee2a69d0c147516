"""RADL's Algorithm 1: robust sparse coding over a gallery and an auxiliary dictionary."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax import residuals, solvers
from radl_jax.arrays import check_number, check_shape, dot, floating, promoted, sqrt, unit
from radl_jax.decisions import checked_labels, class_energies, coded_label
from radl_jax.derivatives import with_secant
from radl_jax.radl.reweighting import Coding, Stopping, recordable, reweight, through_rounds
from radl_jax.residuals import Residual
from radl_jax.solvers import Dictionary, lasso
from radl_jax.solvers.dictionary import directions_for


class Classification(NamedTuple):
    """What Algorithm 1 found.

    Attributes:
        label: The class with the smallest residual; -1 for non-finite input, a zero probe, or a
            code that has nothing of that class, as under a large λ.
        class_residuals: The weighted residual of each class (eq. 13).
        code: The gallery's coefficients, then the auxiliary dictionary's.
        weights: W*, as w: one weight for each feature, from the last code's residual.
        rounds: The number of solves.
        weight_change: How much the last round moved the weights, relative to their length.
        converged: Whether the last solve was certified. The weights need not have settled.
    """

    label: Array
    class_residuals: Array
    code: Array
    weights: Array
    rounds: Array
    weight_change: Array
    converged: Array


def prepare(
    gallery: ArrayLike, auxiliary: ArrayLike | None = None, *, directions: int | None = None
) -> Dictionary:
    """[D, A], with the gallery D normalised and all of it factorised, to pass as `gallery`.

    Args:
        gallery: The gallery's features `(faces, features)`.
        auxiliary: The auxiliary dictionary `(atoms, features)`, used as it is.
        directions: As in `solvers.prepare`.

    Returns:
        A `Dictionary` of `faces + atoms` rows.

    References:
        Wei and Wang, IEEE TIP 2015, section III-A1.

    Examples:
        >>> dictionary = prepare(jnp.eye(2, 3), jnp.ones((1, 3)))
        >>> dictionary.atoms.shape, dictionary.faces
        ((3, 3), 2)
    """
    check_shape("gallery", gallery, faces=None, features=None)
    atoms = unit(floating(gallery))
    faces = len(atoms)
    if auxiliary is not None and jnp.shape(auxiliary) != (0, atoms.shape[1]):
        check_shape("auxiliary", auxiliary, atoms=None, features=atoms.shape[1])
        atoms = jnp.concatenate(promoted(atoms, floating(auxiliary)))
    return dataclasses.replace(
        solvers.prepare(atoms, directions=directions), auxiliary=len(atoms) - faces
    )


def mean_face_weights(
    y: ArrayLike,
    gallery: ArrayLike,
    *,
    tau: ArrayLike = 0.8,
    residual: Residual = residuals.logistic,
) -> Array:
    """RSC's `initial_weights`: w(y - m), with the probe y and the mean face m at unit length.

    Args:
        y: The probe's features `(features,)`.
        gallery: The gallery's features `(faces, features)`.
        tau: τ, the share of features whose squared residual is at most δ.
        residual: The residual function.

    Returns:
        Weights `(features,)`.

    References:
        Yang, Zhang, Yang and Zhang, "Robust sparse coding for face recognition", CVPR 2011.

    Examples:
        >>> mean_face_weights(jnp.array([1.0, 1.0, 0.0]), jnp.ones((2, 3))).round(2)
        Array([0.5, 0.5, 0. ], dtype=float32)
    """
    return residual.weights(unit(floating(y)) - unit(unit(floating(gallery)).mean(axis=0)), tau)


def classify(
    y: ArrayLike,
    gallery: ArrayLike | Dictionary,
    labels: ArrayLike,
    auxiliary: ArrayLike | None = None,
    *,
    num_classes: int,
    lam: ArrayLike = 1e-4,
    tau: ArrayLike = 0.8,
    max_rounds: ArrayLike = 10,
    residual: Residual = residuals.logistic,
    initial_weights: ArrayLike | None = None,
    nonnegative: bool = False,
    weight_tol: ArrayLike = 1e-3,
    slack: ArrayLike = lasso.ROUND_SLACK,
    hold_weights: bool = False,
) -> Classification:
    """Names one probe by RADL's Algorithm 1. Batch it with `jax.vmap`.

    Each round finds the code x that minimises Σ w·(y - x @ [D, A])² + λ‖x‖₁, and takes the next
    weights w from its residual. Class c then has the residual ‖√w·(y - x_c @ D - x_A @ A)‖, where
    x_c keeps that class's coefficients alone.

    The class residuals, the code and the weights are differentiable through every round: in the
    probe, both dictionaries, λ, τ, the initial weights and the residual function's parameters.
    Where τ sets a rank, as by default, its derivative is the mean slope over τ ± 0.01.

    Args:
        y: The probe's features `(features,)`. They are normalised here.
        gallery: The gallery's features `(faces, features)`, which are normalised here, or what
            `prepare` made of the gallery and the auxiliary dictionary.
        labels: Each gallery face's class, from 0.
        auxiliary: The auxiliary dictionary `(atoms, features)`, used as it is.
        num_classes: The number of classes.
        lam: λ, a number or one for each atom of [D, A].
        tau: τ, the share of features whose squared residual is at most δ.
        max_rounds: The most solves. To differentiate through them it must be a Python number, at
            most 1,000.
        residual: The residual function.
        initial_weights: The first round's weights `(features,)`; all 1 by default.
        nonnegative: Whether to require a nonnegative code.
        weight_tol: One more round is run once `weight_change` is this small.
        slack: What multiplies the solver's tolerance in all rounds but the last.
        hold_weights: Whether derivatives treat the weights as constants. That is cheaper and
            smoother, but it is not the derivative of the result. The result is the same.

    Returns:
        A `Classification`, with `class_residuals` of shape `(num_classes,)`.

    References:
        Wei and Wang, IEEE TIP 2015, Algorithm 1 and eqs. 9, 12 and 13.

    Examples:
        >>> gallery = jnp.array([[1.0, 2, 3, 4, 5], [5, 4, 3, 2, 1]])
        >>> found = classify(jnp.array([5.0, 4, 0, 2, 1]), gallery, jnp.arange(2), num_classes=2)
        >>> int(found.label), int(found.weights.argmin())  # the third feature is set aside
        (1, 2)
    """
    if not isinstance(gallery, Dictionary):
        gallery = prepare(gallery, auxiliary, directions=directions_for(gallery, nonnegative))
    elif auxiliary is not None:
        raise ValueError("`auxiliary` must be given to `prepare` when `gallery` is prepared")
    features = gallery.atoms.shape[1]
    weights = jnp.ones(features, jnp.float32) if initial_weights is None else initial_weights
    check_shape("y", y, features=features)
    check_shape("initial_weights", weights, features=features)
    check_number("tau", tau, 0, 1, above=True)
    check_number("lam", lam, 0)
    labels = checked_labels("labels", labels, gallery.faces, num_classes)
    stopping = Stopping(max_rounds, weight_tol, slack)
    ranked = residual.scale is residuals.quantile_scale and isinstance(tau, jax.core.Tracer)
    return (_across_ranks if ranked and not hold_weights else _classify)(
        *(y, gallery, labels, weights, lam, stopping),
        tau=tau,
        residual=residual,
        num_classes=num_classes,
        nonnegative=nonnegative,
        recorded=None if hold_weights else recordable(max_rounds),
    )


@functools.partial(jax.jit, static_argnames=("num_classes", "nonnegative", "recorded"))
def _across_ranks(y: Array, *arrays: Any, tau: Array, **options: Any) -> Classification:
    """`_classify` for a τ that sets a rank. Its derivative in τ is a difference of two more runs.

    The chain rule would follow the one residual that has this rank in each round, though it has
    lost its place long before the next rank is reached.
    """
    tau = floating(tau)
    ends = residuals.tau_ends(tau, floating(y).size)
    return with_secant(lambda tau: _classify(y, *arrays, tau=tau, **options), tau, ends)


@functools.partial(jax.jit, static_argnames=("num_classes", "nonnegative", "recorded"))
def _classify(
    y: Array,
    dictionary: Dictionary,
    labels: Array,
    initial: Array,
    lam: Array,
    stopping: Stopping,
    tau: Array,
    residual: Residual,
    num_classes: int,
    nonnegative: bool,
    recorded: int | None,
) -> Classification:
    dictionary, y = promoted(dictionary, floating(y))
    atoms, y, faces = dictionary.atoms, unit(y), len(labels)
    slopes = lasso.penalty(lam, atoms[:, 0], nonnegative=nonnegative)
    initial = jnp.where(initial < 0, jnp.nan, initial).astype(y.dtype)
    coding = Coding(dictionary, y, slopes, residual, tau)
    state = reweight(coding, initial, stopping, recorded or 0)
    if recorded is None:
        x, weights = coding.differentiable(state.solution.x, state.used), state.weights
    else:
        x, weights = through_rounds(coding, initial, state)

    # Eq. 13: every class has the whole auxiliary part, and its own share of the gallery's.
    target = y - dot(x[faces:], atoms[faces:])
    energies = class_energies(target, weights, x[:faces], atoms[:faces], labels, num_classes)
    valid = y.any() & ~jnp.isnan(state.solution.optimality)
    class_residuals = jnp.where(valid, sqrt(energies), jnp.nan)
    return Classification(
        label=coded_label(class_residuals, x, labels),
        class_residuals=class_residuals,
        code=x,
        weights=weights,
        rounds=state.rounds,
        weight_change=state.change,
        converged=state.solution.converged & valid,
    )
