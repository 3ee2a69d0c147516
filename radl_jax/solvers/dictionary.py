"""A dictionary with the one factorisation that all its problems share."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, divide, dot, einsum, floating, unit

_MOST_IN_FULL = 1200
_DIRECTIONS = 256
SPARSE_DIRECTIONS = 160
"""Enough directions for nonnegative codes, which use a few dozen atoms."""


class Metric(NamedTuple):
    """A Gram matrix M, scaled to a unit diagonal, as its leading eigenvectors and eigenvalues.

    Attributes:
        scale: What multiplied each atom; 0 for a zero atom.
        basis: Orthonormal rows `(directions, atoms)`.
        spectrum: Positive and descending. The last value also holds outside the basis, and is the
            mean of the eigenvalues that it stands for.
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
        return values[-1] if len(self.basis) < len(self.scale) else 0.0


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
    """Factorises the atoms `(atoms, features)` once, for any number of later solves.

    With more atoms than `directions`, only that many leading eigenvectors are kept. The optimum is
    the same, and a step costs time in proportion to the atoms. Sparse codes need few directions.
    By default up to 1,200 atoms are factorised in full, and more than that to 256 directions.
    """
    if isinstance(atoms, Dictionary):
        return atoms
    check_shape("atoms", atoms, atoms=None, features=None)
    atoms = floating(atoms)
    return Dictionary(atoms, metric_of(jax.lax.stop_gradient(atoms), directions))


@functools.partial(jax.jit, static_argnames="directions")
def metric_of(atoms: Array, directions: int | None = None) -> Metric:
    """The metric of `atoms @ atoms.T`."""
    rows = unit(atoms)
    directions = directions or (_MOST_IN_FULL if len(rows) <= _MOST_IN_FULL else _DIRECTIONS)
    scale = divide(1, jnp.sum(atoms * rows, axis=1))
    if len(rows) <= directions:
        spectrum, basis = _eigen(rows)
    else:
        span = _leading_span(rows, min(directions, rows.shape[1] + 1))
        spectrum, basis = _eigen(dot(span, rows))
        basis = dot(basis, span)
        left = jnp.sum(rows**2) - jnp.sum(spectrum[:-1])
        spectrum = spectrum.at[-1].min(left / (len(rows) - len(spectrum) + 1))
    rounding = jnp.finfo(atoms.dtype).eps * jnp.maximum(spectrum[0], 1)
    return Metric(scale, basis, jnp.maximum(spectrum, rounding))


def _eigen(rows: Array) -> tuple[Array, Array]:
    spectrum, vectors = jnp.linalg.eigh(einsum("ad,bd->ab", rows, rows))
    return spectrum[::-1], vectors.T[::-1]


def _leading_span(rows: Array, size: int) -> Array:
    """Orthonormal rows near the Gram's leading eigenvectors, by one round of subspace iteration."""
    sample = rows[jnp.arange(size) * (len(rows) // size)]
    span = jnp.linalg.qr(einsum("nd,kd->nk", rows, sample))[0]
    return jnp.linalg.qr(dot(rows, einsum("nd,nk->dk", rows, span)))[0].T
