"""Classifiers whose code is linear in the probe.

CRC is collaborative representation (Zhang, Yang and Feng, ICCV 2011), and LRC is linear regression
classification (Naseem, Togneri and Bennamoun, PAMI 2010).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_number, check_shape, divide, dot, floating, sqrt, unit
from radl_jax.baselines.subspaces import ridge_coder
from radl_jax.decisions import checked_labels, class_energies

_RANK = 1e-6  # a class's directions with less than this share of the variance are rounding


class Gallery(NamedTuple):
    """Unit faces D `(faces, features)`, and the matrix P for which a probe's code is y @ P."""

    atoms: Array
    coder: Array


def _atoms(gallery: ArrayLike) -> Array:
    check_shape("gallery", gallery, faces=None, features=None)
    return unit(floating(gallery))


def prepare_crc(gallery: ArrayLike, *, lam: ArrayLike = 1e-3) -> Gallery:
    """P = Dᵀ(DDᵀ + λI)⁻¹: one ridge code over the whole gallery `(faces, features)`.

    >>> prepare_crc(jnp.eye(2), lam=1.0).coder.round(2).tolist()
    [[0.5, 0.0], [0.0, 0.5]]
    """
    check_number("lam", lam, 0)
    return Gallery(atoms := _atoms(gallery), ridge_coder(atoms, lam))


def prepare_lrc(gallery: ArrayLike, labels: ArrayLike) -> Gallery:
    """P_c = D_cᵀ(D_c D_cᵀ)⁺ for each class c: least squares over its own faces alone.

    >>> prepare_lrc(jnp.ones((2, 1)), jnp.arange(2)).coder.round(2).tolist()
    [[1.0, 1.0]]
    """
    atoms = _atoms(gallery)
    labels = checked_labels("labels", labels, len(atoms))
    blocks = jnp.where(labels[:, None] == labels, dot(atoms, atoms.T), 0)
    return Gallery(atoms, dot(atoms.T, jnp.linalg.pinv(blocks, rtol=_RANK, hermitian=True)))


def class_residuals(y: ArrayLike, gallery: Gallery, labels: Array, *, num_classes: int) -> Array:
    """‖y - x_c D_c‖ for each class c and the unit probe y `(features,)`: LRC's rule.

    >>> gallery = prepare_lrc(jnp.eye(2), jnp.arange(2))
    >>> class_residuals(jnp.array([0.0, 3.0]), gallery, jnp.arange(2), num_classes=2).tolist()
    [1.0, 0.0]
    """
    check_shape("y", y, features=gallery.atoms.shape[1])
    labels = checked_labels("labels", labels, len(gallery.atoms), num_classes)
    y = unit(floating(y))
    x = dot(y, gallery.coder)
    energies = class_energies(y, jnp.ones_like(y), x, gallery.atoms, labels, num_classes)
    return jnp.where(x.any(), sqrt(energies), jnp.nan)


def regularised_residuals(
    y: ArrayLike, gallery: Gallery, labels: Array, *, num_classes: int
) -> Array:
    """‖y - x_c D_c‖ / ‖x_c‖ for each class c: CRC's rule. It is infinite where x_c is zero.

    >>> gallery = prepare_crc(jnp.eye(2), lam=1.0)
    >>> regularised_residuals(jnp.array([0.0, 3.0]), gallery, jnp.arange(2), num_classes=2).round(2)
    Array([inf,  1.], dtype=float32)
    """
    residuals = class_residuals(y, gallery, labels, num_classes=num_classes)
    squares = jax.ops.segment_sum(dot(unit(floating(y)), gallery.coder) ** 2, labels, num_classes)
    return divide(residuals, sqrt(squares), jnp.inf)
