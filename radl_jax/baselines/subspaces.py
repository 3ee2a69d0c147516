"""The linear algebra that several baselines share."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import divide, dot, unit
from radl_jax.decisions import checked_labels


def principal_axes(rows: Array, count: int) -> Array:
    """The leading `count` axes of real or complex rows, uncentred. Those past the rank are 0."""
    variances, mixes = jnp.linalg.eigh(dot(rows, rows.conj().T))
    variances, mixes = variances[::-1][:count], mixes[:, ::-1][:, :count]
    present = variances > 4 * jnp.finfo(variances.dtype).eps * variances[0]
    lengths = jnp.sqrt(jnp.where(present, variances, 0))
    return dot(divide(mixes, lengths).conj().T, rows)


def ridge_coder(atoms: Array, lam: ArrayLike) -> Array:
    """The matrix P for which x = y @ P minimises ‖y - x @ atoms‖² + λ‖x‖²."""
    u, s, vt = jnp.linalg.svd(atoms, full_matrices=False)
    return dot(vt.T * divide(s, s**2 + lam), u.T)


def cosine_distances(probe: Array, gallery: Array, labels: Array, num_classes: int) -> Array:
    """1 - cosine, from the probe to each class's nearest unit row. NaN for a zero probe."""
    labels = checked_labels("labels", labels, len(gallery), num_classes)
    distances = jax.ops.segment_min(1 - dot(gallery, unit(probe)), labels, num_classes)
    return jnp.where(probe.any(), distances, jnp.nan)
