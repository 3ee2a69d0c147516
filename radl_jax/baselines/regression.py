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
from radl_jax.baselines.results import Classification
from radl_jax.decisions import checked_labels, class_energies, coded_label
from radl_jax.linear import ridge_coder

_RANK = 1e-6  # a class's directions with less than this share of the variance are rounding


class Gallery(NamedTuple):
    """Unit faces D `(faces, features)`, and the matrix P for which a probe's code is y @ P."""

    atoms: Array
    coder: Array


def _atoms(gallery: ArrayLike) -> Array:
    check_shape("gallery", gallery, faces=None, features=None)
    return unit(floating(gallery))


def prepare_crc(gallery: ArrayLike, *, lam: ArrayLike = 1e-3) -> Gallery:
    """P = Dᵀ(DDᵀ + λI)⁻¹: one ridge code over the whole gallery.

    Args:
        gallery: `(faces, features)`. It is normalised here.
        lam: The ridge's λ.

    Returns:
        The unit faces D and the coder P `(features, faces)`.

    References:
        Zhang, Yang and Feng, "Sparse representation or collaborative representation: which helps
        face recognition?", ICCV 2011.

    Examples:
        >>> prepare_crc(jnp.eye(2), lam=1.0).coder.round(2).tolist()
        [[0.5, 0.0], [0.0, 0.5]]
    """
    check_number("lam", lam, 0)
    return Gallery(atoms := _atoms(gallery), ridge_coder(atoms, lam))


def prepare_lrc(gallery: ArrayLike, labels: ArrayLike) -> Gallery:
    """P_c = D_cᵀ(D_c D_cᵀ)⁺ for each class c: least squares over its own faces alone.

    Args:
        gallery: `(faces, features)`. It is normalised here.
        labels: Each face's class.

    Returns:
        The unit faces D and the coder P `(features, faces)`.

    References:
        Naseem, Togneri and Bennamoun, "Linear regression for face recognition", PAMI 2010.

    Examples:
        >>> prepare_lrc(jnp.ones((2, 1)), jnp.arange(2)).coder.round(2).tolist()
        [[1.0, 1.0]]
    """
    atoms = _atoms(gallery)
    labels = checked_labels("labels", labels, len(atoms))
    blocks = jnp.where(labels[:, None] == labels[None], dot(atoms, atoms.T), 0)
    return Gallery(atoms, dot(atoms.T, jnp.linalg.pinv(blocks, rtol=_RANK, hermitian=True)))


def classify_lrc(
    y: ArrayLike, gallery: Gallery, labels: ArrayLike, *, num_classes: int
) -> Classification:
    """Names the class c with the least ‖y - x_c @ D‖, where x = y @ P.

    Args:
        y: The probe `(features,)`. It is normalised here.
        gallery: From `prepare_lrc`.
        labels: Each gallery face's class, from 0.
        num_classes: The number of classes.

    Returns:
        The label, those residuals `(num_classes,)` and the code `(faces,)`.

    References:
        Naseem, Togneri and Bennamoun, "Linear regression for face recognition", PAMI 2010.

    Examples:
        >>> gallery = prepare_lrc(jnp.eye(2), jnp.arange(2))
        >>> found = classify_lrc(jnp.array([0.0, 3.0]), gallery, jnp.arange(2), num_classes=2)
        >>> found.class_residuals.tolist()
        [1.0, 0.0]
    """
    check_shape("y", y, features=gallery.atoms.shape[1])
    labels = checked_labels("labels", labels, len(gallery.atoms), num_classes)
    y = unit(floating(y))
    x = dot(y, gallery.coder)
    energies = class_energies(y, jnp.ones_like(y), x, gallery.atoms, labels, num_classes)
    residuals = jnp.where(x.any(), sqrt(energies), jnp.nan)
    return Classification(coded_label(residuals, x, labels), residuals, x, residuals.min() >= 0)


def classify_crc(
    y: ArrayLike, gallery: Gallery, labels: ArrayLike, *, num_classes: int
) -> Classification:
    """Names the class c with the least ‖y - x_c @ D‖ / ‖x_c‖, where x = y @ P.

    Args:
        y: The probe `(features,)`. It is normalised here.
        gallery: From `prepare_crc`.
        labels: Each gallery face's class, from 0.
        num_classes: The number of classes.

    Returns:
        The label, those ratios `(num_classes,)`, infinite where x_c is 0, and the code `(faces,)`.

    References:
        Zhang, Yang and Feng, "Sparse representation or collaborative representation: which helps
        face recognition?", ICCV 2011.

    Examples:
        >>> gallery = prepare_crc(jnp.eye(2), lam=1.0)
        >>> found = classify_crc(jnp.array([0.0, 3.0]), gallery, jnp.arange(2), num_classes=2)
        >>> found.class_residuals.round(2).tolist()
        [inf, 1.0]
    """
    found, labels = classify_lrc(y, gallery, labels, num_classes=num_classes), jnp.asarray(labels)
    lengths = sqrt(jax.ops.segment_sum(found.code**2, labels, num_classes))
    ratios = divide(found.class_residuals, lengths, jnp.inf)
    return found._replace(label=coded_label(ratios, found.code, labels), class_residuals=ratios)
