"""A shared metric with a correction of rank two, for a term that each problem has to itself."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import dot
from radl_jax.solvers.dictionary import Metric


class Correction(NamedTuple):
    """Uᵀ S U, for `rows` U `(2, atoms)` and a symmetric `core` S. The atoms have unit length."""

    rows: Array
    core: Array


def curvature(metric: Metric, own: Correction | None, v: Array) -> Array:
    """vᵀMv, for the corrected metric M."""
    shared = metric.form(metric.spectrum, v)
    if own is None:
        return shared
    along = dot(own.rows, v)
    return shared + jnp.sum(own.core * jnp.outer(along, along))


def resolvent(metric: Metric, own: Correction | None, rho: Array) -> Callable[[Array], Array]:
    """v ↦ ρ(M + ρ)⁻¹v, for the corrected metric M, by Woodbury's identity."""

    def shared(v: Array) -> Array:
        return metric.apply(rho / (metric.spectrum + rho), v)

    if own is None:
        return shared
    images, identity = jax.vmap(shared)(own.rows), jnp.eye(2, dtype=rho.dtype)
    k = rho * identity + dot(own.core, dot(own.rows, images.T))
    inverse = (jnp.trace(k) * identity - k) / (k[0, 0] * k[1, 1] - k[0, 1] * k[1, 0])
    returns = dot(dot(inverse, own.core).T, images)
    return lambda v: shared(v) - dot(dot(images, v), returns)
