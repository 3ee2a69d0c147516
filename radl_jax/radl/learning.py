"""RADL's Algorithm 2: learning the auxiliary dictionary from external subjects (eq. 14)."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax import residuals
from radl_jax.arrays import check_shape, divide, dot, einsum, floating, promoted, unit
from radl_jax.decisions import checked_labels
from radl_jax.residuals import Residual
from radl_jax.solvers import lasso
from radl_jax.solvers.dictionary import metric_of
from radl_jax.solvers.problem import Problem, Squares


class Learning(NamedTuple):
    """What Algorithm 2 found.

    Attributes:
        auxiliary: The dictionary A `(atoms, features)`, with atoms of unit length.
        codes: Each probe's code over [D_e, A].
        converged: Whether all the solves of the last iteration were certified.
    """

    auxiliary: Array
    codes: Array
    converged: Array


def update_atoms(atoms: Array, codes: Array, weights: Array, pull: Array) -> Array:
    """Eq. 27 for each atom in turn. Its matrices are diagonal, so it is one division a feature.

    Args:
        atoms: A.
        codes: Each probe's coefficients on A.
        weights: w(g) + η w(c) for each probe.
        pull: w(g) g + η w(c) c for each probe.
    """
    numerators = einsum("na,nd->ad", codes, pull)
    denominators = einsum("na,nd->ad", codes**2, weights)

    def update(j: Array, steps: Array) -> Array:
        # The steps of the atoms before j have changed the residuals, and so the numerator.
        coupling = einsum("na,nd->ad", codes * codes[:, j, None], weights)
        step = divide(numerators[j] - jnp.sum(coupling * steps, axis=0), denominators[j])
        return steps.at[j].set(step)

    return atoms + jax.lax.fori_loop(0, len(atoms), update, jnp.zeros_like(atoms))


def reseed(atoms: Array, codes: Array, errors: Array) -> Array:
    """Replaces the atoms that no probe uses by the largest of the probes' errors."""
    unused = ~codes.any(axis=0)
    worst = jnp.argsort(-jnp.sum(errors**2, axis=1))
    seeds = errors[worst[(jnp.cumsum(unused) - 1) % len(worst)]]
    return jnp.where(unused[:, None], seeds, atoms)


@functools.partial(jax.jit, static_argnames="axis_name")
def learn(
    probes: ArrayLike,
    probe_labels: ArrayLike,
    gallery: ArrayLike,
    gallery_labels: ArrayLike,
    initial: ArrayLike,
    *,
    lam: ArrayLike = 1e-4,
    eta: ArrayLike = 1.0,
    tau: ArrayLike = 0.8,
    residual: Residual = residuals.logistic,
    iterations: ArrayLike = 10,
    round_tol: ArrayLike | None = None,
    axis_name: str | None = None,
) -> Learning:
    """Learns an auxiliary dictionary by Algorithm 2 of Wei and Wang (2015)."""
    check_shape("gallery", gallery, faces=None, features=None)
    faces, features = jnp.shape(gallery)
    check_shape("probes", probes, faces=None, features=features)
    check_shape("initial", initial, atoms=None, features=features)
    probes, gallery, initial = map(unit, promoted(*map(floating, (probes, gallery, initial))))
    probe_labels = checked_labels("probe_labels", probe_labels, len(probes))
    gallery_labels = checked_labels("gallery_labels", gallery_labels, faces)
    own = (probe_labels[:, None] == gallery_labels).astype(probes.dtype)
    class_atoms = jnp.pad(own, ((0, 0), (0, len(initial))), constant_values=1)
    slopes = lasso.penalty(lam, class_atoms[0])

    def iteration(i: Array, state: Learning) -> Learning:
        atoms = jnp.concatenate([gallery, state.auxiliary])
        metric = metric_of(atoms)
        tol = lasso.round_tolerance(atoms.dtype, i + 1 == iterations, round_tol)

        def errors(y: Array, x: Array, used: Array) -> tuple[Array, Array]:
            """Eq. 18: the residuals g over all atoms, and c over the probe's own class and A."""
            return y - dot(x, atoms), y - dot(x * used, atoms)

        def code(y: Array, x: Array, used: Array):
            """Eqs. 16 and 17."""
            g, c = errors(y, x, used)
            w_g, w_c = residual.weights(g, tau), eta * residual.weights(c, tau)
            squares = Squares(w_g, jnp.ones_like(x)), Squares(w_c, used)
            solution = lasso.solve(Problem(atoms, y, squares, slopes), metric, x, tol)
            g, c = errors(y, solution.x, used)
            return solution, w_g + w_c, w_g * g + w_c * c, c

        solution, weights, pull, c = jax.vmap(code)(probes, state.codes, class_atoms)
        codes = solution.x[:, faces:]
        auxiliary = reseed(update_atoms(state.auxiliary, codes, weights, pull), codes, c)
        codes = solution.x.at[:, faces:].multiply(jnp.linalg.norm(auxiliary, axis=1))
        return Learning(unit(auxiliary), codes, solution.converged.all())

    codes = jnp.pad(divide(own, own.sum(axis=1, keepdims=True)), ((0, 0), (0, len(initial))))
    return jax.lax.fori_loop(0, iterations, iteration, Learning(initial, codes, jnp.array(False)))
