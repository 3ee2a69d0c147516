"""A dictionary with the one factorisation that all its problems share."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, divide, dot, einsum, floating, unit

_Eigen = tuple[Array, Array]

_MOST_ATOMS = 1200  # beyond, the features' Gram matrix is factorised in place of the atoms'
_MOST_DIRECTIONS = 2560  # bounds the cubic cost of factorising; 2,304 Gabor features fit whole
_FLOOR_FACTOR = 4  # how far the eigenvalues that are left out may exceed the last one found
SPARSE_DIRECTIONS = 160
"""Enough directions for nonnegative codes, which use a few dozen atoms."""


class Metric(NamedTuple):
    """The Gram matrix M of atoms at unit length, as its leading eigenvectors and eigenvalues.

    Attributes:
        scale: What multiplied each atom; 0 for a zero atom.
        basis: Orthonormal rows `(directions, atoms)`.
        spectrum: Positive and descending. The last value also holds outside the basis.
    """

    scale: Array
    basis: Array
    spectrum: Array

    def apply(self, values: Array, v: Array) -> Array:
        """`f(M) v`, given `values = f(spectrum)`."""
        rest = self._outside(values)
        return rest * v + dot((values - rest) * einsum("n,kn->k", v, self.basis), self.basis)

    def form(self, values: Array, v: Array) -> Array:
        """`vᵀ f(M) v`, given `values = f(spectrum)`."""
        squares = einsum("n,kn->k", v, self.basis) ** 2
        outside = jnp.maximum(jnp.sum(v * v) - jnp.sum(squares), 0)
        return jnp.sum(values * squares) + self._outside(values) * outside

    def _outside(self, values: Array) -> Array | float:
        return values[-1] if len(self.basis) < self.basis.shape[1] else 0.0


class FeatureMetric(Metric):
    """The same for the features' Gram matrix, with a basis `(directions, features)`.

    `lasso.solve` takes the large path for a metric of this type.
    """


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Dictionary:
    """Atoms `(atoms, features)` with their metric. It stands in for the atoms in any solver.

    The last `auxiliary` atoms belong to no class.
    """

    atoms: Array
    metric: Metric
    auxiliary: int = dataclasses.field(default=0, metadata={"static": True})

    @property
    def faces(self) -> int:
        """The number of atoms that need a label."""
        return len(self.atoms) - self.auxiliary


def prepare(atoms: ArrayLike | Dictionary, *, directions: int | None = None) -> Dictionary:
    """Factorises the atoms once, for any number of later solves: U Uᵀ = Vᵀ diag(s) V.

    U holds the atoms at unit length. Beyond 1,200 atoms it factorises Uᵀ U instead, so that all
    costs grow in proportion to the atoms. The factors only guide the steps: the optimum is always
    the same.

    Args:
        atoms: The dictionary `(atoms, features)`. A `Dictionary` is returned as it is.
        directions: Asks for this many leading eigenvectors of U Uᵀ. Sparse codes need few.

    Returns:
        A `Dictionary`, which stands in for the atoms in any solver.

    Examples:
        >>> prepare(jnp.eye(3)).metric.spectrum
        Array([1., 1., 1.], dtype=float32)
    """
    if isinstance(atoms, Dictionary):
        return atoms
    check_shape("atoms", atoms, atoms=None, features=None)
    atoms = floating(atoms)
    held = jax.lax.stop_gradient(atoms)
    many = directions is None and len(atoms) > _MOST_ATOMS
    return Dictionary(atoms, feature_metric_of(held) if many else metric_of(held, directions))


def directions_for(atoms: ArrayLike | Dictionary, nonnegative: bool) -> int | None:
    """The `directions` that suit these atoms, if their codes are to be nonnegative or not."""
    if not nonnegative or isinstance(atoms, Dictionary):
        return None
    return SPARSE_DIRECTIONS if jnp.asarray(atoms).shape[:1] > (_MOST_ATOMS,) else None


def in_full(dictionary: Dictionary) -> Dictionary:
    """The dictionary with every eigenvector of U Uᵀ, for solvers that invert it exactly.

    Args:
        dictionary: What `prepare` made of atoms `(atoms, features)`.

    Returns:
        The same atoms, with `min(atoms, features + 1)` directions in their metric.

    Examples:
        >>> in_full(prepare(jnp.eye(3), directions=2)).metric.basis.shape
        (3, 3)
    """
    atoms, metric = dictionary.atoms, dictionary.metric
    directions = min(len(atoms), atoms.shape[1] + 1)
    if isinstance(metric, FeatureMetric) or len(metric.basis) < directions:
        metric = metric_of(jax.lax.stop_gradient(atoms), directions)
    return dataclasses.replace(dictionary, metric=metric)


@functools.partial(jax.jit, static_argnames="directions")
def metric_of(atoms: Array, directions: int | None = None) -> Metric:
    """The metric of `atoms @ atoms.T`."""
    scale, rows = _scaled(atoms)
    basis, spectrum = _leading(rows, directions or _MOST_ATOMS, _eigen)
    if len(basis) < len(rows):  # a sparse code meets the mean of the eigenvalues that are left out
        mean = (jnp.sum(rows**2) - jnp.sum(spectrum[:-1])) / (len(rows) - len(basis) + 1)
        spectrum = spectrum.at[-1].min(mean)
    return Metric(scale, basis, _positive(spectrum))


@jax.jit
def feature_metric_of(atoms: Array) -> FeatureMetric:
    """The metric of `atoms.T @ atoms`."""
    scale, rows = _scaled(atoms)
    basis, spectrum = _leading(rows.T, _MOST_DIRECTIONS, _eigen_by_inverse)
    if len(basis) < basis.shape[1]:  # ADMM diverges if those left out exceed the last value by much
        spectrum = jnp.maximum(spectrum, _FLOOR_FACTOR * spectrum[-1])
    return FeatureMetric(scale, basis, _positive(spectrum))


def _scaled(atoms: Array) -> tuple[Array, Array]:
    rows = unit(atoms)
    return divide(1, jnp.sum(atoms * rows, axis=1)), rows


def _positive(spectrum: Array) -> Array:
    return jnp.maximum(spectrum, jnp.finfo(spectrum.dtype).eps * jnp.maximum(spectrum[0], 1))


def _leading(rows: Array, count: int, eigen: Callable[[Array], _Eigen]) -> _Eigen:
    """At most `count` leading eigenvectors of `rows @ rows.T`, as rows, and their eigenvalues."""
    if len(rows) <= count:
        return eigen(einsum("ad,bd->ab", rows, rows))
    span = _leading_span(rows, min(count, rows.shape[1] + 1))
    basis, spectrum = _leading(dot(span, rows), count, eigen)
    return dot(basis, span), spectrum


def _eigen(gram: Array) -> _Eigen:
    values, vectors = jnp.linalg.eigh(gram)
    return vectors.T[::-1], values[::-1]


def _eigen_by_inverse(gram: Array) -> _Eigen:
    """For a sum over many atoms, whose largest eigenvalue's rounding would swamp the smallest."""
    shift = jnp.maximum(jnp.mean(jnp.diag(gram)), 1)
    inverse = jnp.linalg.inv(gram / shift + jnp.eye(len(gram), dtype=gram.dtype))
    values, vectors = jnp.linalg.eigh(inverse)
    return vectors.T, shift * (1 / values - 1)


def _leading_span(rows: Array, size: int) -> Array:
    """Orthonormal rows near the Gram's leading eigenvectors, by one round of subspace iteration."""
    sample = rows[jnp.arange(size) * (len(rows) // size)]
    span = jnp.linalg.qr(einsum("nd,kd->nk", rows, sample))[0]
    return jnp.linalg.qr(dot(rows, einsum("nd,nk->dk", rows, span)))[0].T
