"""ESRC's intra-class variant dictionary, from which Algorithm 2 also starts."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, dot, floating, unit
from radl_jax.decisions import checked_labels


def esrc_dictionary(
    faces: ArrayLike, labels: ArrayLike, *, atoms: int | None = None, key: Array | None = None
) -> Array:
    """Each normalised external face minus its subject's mean, at unit length.

    Args:
        faces: The external faces' features `(faces, features)`.
        labels: Their subjects.
        atoms: How many to keep, a subject at a time; all by default.
        key: Shuffles the order of the subjects, and of the faces within each.
    """
    check_shape("faces", faces, faces=None, features=None)
    faces = unit(floating(faces))
    labels = checked_labels("labels", labels, len(faces))
    if atoms is not None and not 0 <= atoms <= len(faces):
        raise ValueError(f"`atoms` is {atoms}, but there are {len(faces)} external faces")
    order = jnp.arange(len(faces)) if key is None else jax.random.permutation(key, len(faces))
    same = labels[order, None] == labels[order]
    chosen = jnp.argsort(jnp.argmax(same, axis=1))[:atoms]  # by each subject's first appearance
    members = same[chosen].astype(faces.dtype)
    means = dot(members / members.sum(axis=1, keepdims=True), faces[order])
    return unit(faces[order[chosen]] - means)
