"""PCA of image gradient orientations (Tzimiropoulos, Zafeiriou and Pantic, PAMI 2012)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import check_number, check_shape, dot, floating, unit
from radl_jax.baselines.subspaces import cosine_distances, principal_axes


class Subspace(NamedTuple):
    """The complex axes as a real matrix, and the gallery's coordinates on them at unit length."""

    projection: Array
    gallery: Array


def prepare(gallery: Array, *, components: int | None = None) -> Subspace:
    """The uncentred complex PCA of z = exp(iφ).

    Args:
        gallery: Each face's `features.igo`, which is [Re z, Im z].
        components: How many axes to keep; all by default.
    """
    check_shape("gallery", gallery, faces=None, features=None)
    check_number("components", components, 1)
    gallery = floating(gallery)
    axes = principal_axes(jax.lax.complex(*jnp.split(gallery, 2, 1)), components or len(gallery))
    # Products with conj(axes), as [real parts, imaginary parts]: Re(aᴴb) is then a dot product.
    projection = jnp.block([[axes.real, axes.imag], [-axes.imag, axes.real]]).T
    return Subspace(projection, unit(dot(gallery, projection)))


def class_distances(y: Array, subspace: Subspace, labels: Array, *, num_classes: int) -> Array:
    """1 - the real part of the normalised correlation with each class's nearest face."""
    check_shape("y", y, features=len(subspace.projection))
    return cosine_distances(dot(y, subspace.projection), subspace.gallery, labels, num_classes)
