"""PCA of image gradient orientations (Tzimiropoulos, Zafeiriou and Pantic, PAMI 2012)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import check_number, check_shape, dot, floating, unit
from radl_jax.decisions import cosine_distances
from radl_jax.linear import principal_axes


class Subspace(NamedTuple):
    """The complex axes as real matrices, and the gallery's coordinates on them at unit length."""

    projection: tuple[Array, Array, Array]
    gallery: Array


def prepare(gallery: Array, *, components: int | None = None) -> Subspace:
    """The uncentred complex PCA of z = exp(iφ).

    Args:
        gallery: Each face's `features.igo`, which is [Re z, Im z]: `(faces, 2 * pixels)`.
        components: How many axes to keep; all by default.

    Returns:
        The projection, which is three matrices `(pixels, axes)`, and the gallery's coordinates
        `(faces, 2 * axes)`.

    References:
        Tzimiropoulos, Zafeiriou and Pantic, "Subspace learning from image gradient orientations",
        PAMI 2012.

    Examples:
        >>> prepare(jnp.eye(2, 4), components=1).gallery.shape
        (2, 2)
    """
    check_shape("gallery", gallery, faces=None, features=None)
    check_number("components", components, 1)
    gallery = floating(gallery)
    axes = principal_axes(jax.lax.complex(*jnp.split(gallery, 2, 1)), components or len(gallery))
    projection = axes.real.T, (axes.imag - axes.real).T, (axes.imag + axes.real).T
    return Subspace(projection, unit(_coordinates(gallery, projection)))


def _coordinates(y: Array, projection: tuple[Array, Array, Array]) -> Array:
    """z @ conj(axes), by Gauss's three real products. As [Re, Im], Re(aᴴb) is a dot product."""
    cos, sin = jnp.split(y, 2, axis=-1)
    both, real, imaginary = map(dot, (cos + sin, sin, cos), projection)
    return jnp.concatenate([both + real, both - imaginary], axis=-1)


def class_distances(y: Array, subspace: Subspace, labels: Array, *, num_classes: int) -> Array:
    """min 1 - Re(aᴴb)/‖a‖‖b‖ over each class's coordinates a, for the probe's coordinates b.

    Args:
        y: The probe's `features.igo`, `(2 * pixels,)`.
        subspace: From `prepare`.
        labels: Each gallery face's class, from 0.
        num_classes: The number of classes.

    Returns:
        The distances `(num_classes,)`; NaN for a probe without gradients.

    References:
        Tzimiropoulos, Zafeiriou and Pantic, "Subspace learning from image gradient orientations",
        PAMI 2012.

    Examples:
        >>> subspace = prepare(jnp.eye(2))
        >>> class_distances(jnp.array([0.0, 1.0]), subspace, jnp.arange(2), num_classes=2).round(2)
        Array([1., 0.], dtype=float32)
    """
    check_shape("y", y, features=2 * len(subspace.projection[0]))
    coordinates = _coordinates(floating(y), subspace.projection)
    return cosine_distances(coordinates, subspace.gallery, labels, num_classes)
