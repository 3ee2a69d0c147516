"""ESRC's intra-class variant dictionary, from which Algorithm 2 also starts."""

import functools
import operator

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, floating, unit
from radl_jax.decisions import checked_labels, subject_means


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
    count = jnp.shape(faces)[0]
    atoms = count if atoms is None else operator.index(atoms)
    if not 0 <= atoms <= count:
        raise ValueError(f"`atoms` is {atoms}, but there are {count} external faces")
    return _departures(faces, checked_labels("labels", labels, count), key, atoms)


@functools.partial(jax.jit, static_argnames="atoms")
def _departures(faces: Array, labels: Array, key: Array | None, atoms: int) -> Array:
    faces = unit(floating(faces))
    order = jnp.arange(len(faces)) if key is None else jax.random.permutation(key, len(faces))
    first_appearance = jnp.argmax(labels[order, None] == labels[order], axis=1)
    chosen = order[jnp.argsort(first_appearance)[:atoms]]
    return unit(faces[chosen] - subject_means(faces, labels, labels[chosen]))
