"""MEC without its support step, where all probes share one Hessian: the gallery's Gram matrix."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax import features, solvers
from radl_jax.arrays import dot, floating, promoted
from radl_jax.decisions import class_energies, coded_label
from radl_jax.solvers import Dictionary, lasso, nonnegative
from radl_jax.solvers.derivative import differentiable
from radl_jax.solvers.dictionary import SPARSE_DIRECTIONS
from radl_jax.solvers.sparse_codes import Unweighted

_MOST_FACES = 2048  # beyond, the Gram matrix costs more to form than it saves


class Gallery(NamedTuple):
    """The gallery's IGO features, and their Gram matrix if that is worth having."""

    dictionary: Dictionary
    gram: Array | None


class Classification(NamedTuple):
    """As those fields of `mec.Classification`."""

    label: Array
    class_residuals: Array
    code: Array
    converged: Array


def prepare(gallery_images: Array) -> Gallery:
    """All that depends on the gallery `(faces, height, width)` alone."""
    atoms = jax.vmap(features.igo)(floating(gallery_images))
    gram = dot(atoms, atoms.T) if len(atoms) <= min(_MOST_FACES, atoms.shape[1]) else None
    return Gallery(solvers.prepare(atoms, directions=SPARSE_DIRECTIONS), gram)


def _energies(
    energy: Array, products: Unweighted, x: Array, labels: Array, num_classes: int
) -> Array:
    """`class_energies` without the features: ‖y‖² - 2 x_c·Ay + x_c G x_c."""
    within = jnp.where(labels[:, None] == labels[None], products.gram, 0)
    members = (jnp.arange(num_classes, dtype=labels.dtype)[None] == labels[:, None]).astype(x.dtype)
    gains = dot(x * (2 * products.overlaps - dot(x, within)), members)
    return jnp.where(members.any(axis=0), jnp.maximum(energy - gains, 0), jnp.inf)


@functools.partial(jax.jit, static_argnames="num_classes")
def classify(image: Array, gallery: Gallery, labels: Array, *, num_classes: int) -> Classification:
    """Eq. 9 and step 9 of Algorithm 1, on all of the probe's pixels.

    >>> rows, columns = jnp.mgrid[:6, :6]
    >>> gallery = prepare(jnp.stack([rows, columns]))  # two ramps, at right angles
    >>> int(classify(3 * columns + 7, gallery, jnp.arange(2), num_classes=2).label)
    1
    """
    y, (dictionary, gram) = promoted(features.igo(image), gallery)
    atoms, weights, zero = dictionary.atoms, jnp.ones_like(y), jnp.zeros(len(labels), y.dtype)
    problem = lasso.one_term(atoms, y, weights, lasso.penalty(0.0, zero, nonnegative=True))
    products = None if gram is None else Unweighted(gram, problem.overlaps(y))
    given = problem, dictionary.metric, zero, lasso.default_tolerance(y.dtype), lasso.MAX_STEPS
    solution = nonnegative.solve(*jax.lax.stop_gradient((*given, True, products)))
    x = differentiable(solution.x, problem.slopes, dictionary, y, weights)

    if products is None:
        energies = class_energies(y, weights, x, atoms, labels, num_classes)
    else:
        energies = _energies(problem.energy(), products, x, labels, num_classes)
    valid = (problem.energy() > 0) & ~jnp.isnan(solution.optimality)
    energies = jnp.where(valid, energies, jnp.nan)
    return Classification(coded_label(energies, x, labels), energies, x, solution.converged & valid)
