"""Adaptive generic learning (Su, Shan, Chen and Gao, CVPR 2010)."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_number, check_shape, divide, dot, floating, unit
from radl_jax.decisions import checked_labels, membership
from radl_jax.linear import principal_axes


class Fisher(NamedTuple):
    """A discriminant space: a face's coordinates are `(unit(face) - mean) @ projection`."""

    mean: Array
    projection: Array


def within_scatter(gallery: Array, external: Array, labels: Array, subjects: int) -> Array:
    """The mean over the gallery of Σ aⱼ² Sⱼ, where a face is the least-squares mix Σ aⱼ mⱼ.

    mⱼ and Sⱼ are the mean and the covariance of external subject j. Labels run from 0.

    Args:
        gallery: `(faces, features)`.
        external: `(external faces, features)`.
        labels: Each external face's subject.
        subjects: The number of external subjects.

    Returns:
        The scatter `(features, features)`.

    References:
        Su, Shan, Chen and Gao, "Adaptive generic learning for face recognition from a single sample
        per person", CVPR 2010.

    Examples:
        >>> within_scatter(jnp.array([[4.0]]), jnp.array([[1.0], [3.0]]), jnp.zeros(2, int), 1)
        Array([[4.]], dtype=float32)
    """
    average = membership(labels, subjects, external.dtype)
    means = dot(average, external)
    deviations = external - means[labels]
    # Centred means are dependent, or nearly; a mix must not use the direction that they lack.
    mixes = dot(gallery, jnp.linalg.pinv(means, rtol=1e-2))
    shares = dot(jnp.mean(mixes**2, axis=0), average)
    return dot(deviations.T * shares[None], deviations)


def learn(
    external: Array,
    external_labels: Array,
    gallery: Array,
    gallery_labels: Array,
    *,
    components: int = 200,
    shrinkage: ArrayLike = 1e-2,
) -> Fisher:
    """Fisher's projection of a gallery whose scatter is borrowed. It does not pass through `jit`.

    After PCA, its axes v maximise vᵀS_b v / vᵀS_w v, where S_b is the scatter of the gallery's
    class means and S_w is `within_scatter`.

    Args:
        external: The external faces' features `(faces, features)`.
        external_labels: Their subjects.
        gallery: The gallery's features `(faces, features)`.
        gallery_labels: Their subjects.
        components: The most PCA axes to work in.
        shrinkage: The ridge on the within-class scatter, as a share of its mean eigenvalue.

    Returns:
        The mean `(features,)` and the projection `(features, enrolled subjects - 1)`.

    References:
        Su, Shan, Chen and Gao, "Adaptive generic learning for face recognition from a single sample
        per person", CVPR 2010.

    Examples:
        >>> faces = jnp.eye(6)
        >>> learn(faces[:4], jnp.arange(4) // 2, faces[4:], jnp.arange(2)).projection.shape
        (6, 1)
    """
    check_shape("gallery", gallery, faces=None, features=None)
    check_shape("external", external, faces=None, features=gallery.shape[1])
    check_number("components", components, 1)
    external_labels = checked_labels("external_labels", external_labels, len(external))
    gallery_labels = checked_labels("gallery_labels", gallery_labels, len(gallery))
    enrolled, gallery_numbers = np.unique(gallery_labels, return_inverse=True)
    outside, external_numbers = np.unique(external_labels, return_inverse=True)
    if len(enrolled) < 2:
        raise ValueError("AGL separates enrolled subjects, and needs at least two")
    if not 1 < len(outside) < len(external):
        raise ValueError("AGL needs at least two external subjects, and two faces of one of them")
    sizes = len(outside), len(enrolled), components
    return _learn(external, external_numbers, gallery, gallery_numbers, shrinkage, *sizes)


@functools.partial(jax.jit, static_argnames=("outside", "enrolled", "components"))
def _learn(
    external: Array,
    external_labels: Array,
    gallery: Array,
    gallery_labels: Array,
    shrinkage: Array,
    outside: int,
    enrolled: int,
    components: int,
) -> Fisher:
    faces = unit(floating(jnp.concatenate([external, gallery])))
    mean = faces.mean(axis=0, keepdims=True)
    axes = principal_axes(faces - mean, components)
    external, gallery = jnp.split(dot(faces - mean, axes.T), [len(external)])

    within = within_scatter(gallery, external, external_labels, outside)
    variances, directions = jnp.linalg.eigh(within)
    spreads = jnp.sqrt(jnp.maximum(variances, 0) + shrinkage * variances.mean())
    whiten = divide(directions, spreads[None])
    means = dot(dot(membership(gallery_labels, enrolled, gallery.dtype), gallery), whiten)
    between = principal_axes(means - means.mean(axis=0, keepdims=True), len(means) - 1)
    return Fisher(faces[len(external) :].mean(axis=0), dot(axes.T, dot(whiten, between.T)))


def project(faces: Array, fisher: Fisher) -> Array:
    """unit((unit(face) - mean) @ projection), for one face or many. A zero face stays zero.

    Args:
        faces: `(..., features)`.
        fisher: From `learn`.

    Returns:
        The coordinates `(..., axes)`, of which the nearest by cosine names a probe.

    References:
        Su, Shan, Chen and Gao, "Adaptive generic learning for face recognition from a single sample
        per person", CVPR 2010.

    Examples:
        >>> project(jnp.array([3.0, 4.0]), Fisher(jnp.zeros(2), -jnp.eye(2, 1))).round(2).tolist()
        [-1.0]
    """
    centred = unit(floating(faces)) - jax.lax.broadcast_to_rank(fisher.mean, faces.ndim)
    coordinates = unit(dot(centred, fisher.projection))
    return jnp.where(faces.any(axis=-1, keepdims=True), coordinates, 0)
