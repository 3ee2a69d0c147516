"""ESRC's intra-class variant dictionary, from which Algorithm 2 also starts."""

import functools
import operator

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_number, check_shape, floating, unit
from radl_jax.decisions import checked_labels, subject_means


def esrc_dictionary(
    faces: ArrayLike,
    labels: ArrayLike,
    *,
    atoms: int | None = None,
    key: Array | None = None,
    per_subject: int | None = None,
) -> Array:
    """Each normalised external face minus its subject's mean, at unit length (Deng et al., 2012).

    Args:
        faces: The external faces' features `(faces, features)`.
        labels: Their subjects.
        atoms: How many to keep; all by default.
        key: Shuffles the order of the subjects, and of the faces within each.
        per_subject: How many faces of one subject to draw at a time. For ESRC it is r, the
            gallery's images a subject. By default it is all of them, and so every kind of variation
            once, which is where `methods` starts Algorithm 2.

    Returns:
        The atoms `(atoms, features)`.

    References:
        Wei and Wang, IEEE TIP 2015, section IV-A.

    Examples:
        >>> esrc_dictionary(jnp.eye(4), jnp.arange(4) % 2, atoms=2).argmax(axis=1).tolist()
        [0, 2]
    """
    check_shape("faces", faces, faces=None, features=None)
    check_number("per_subject", per_subject, 1)
    count = jnp.shape(faces)[0]
    atoms = count if atoms is None else operator.index(atoms)
    if not 0 <= atoms <= count:
        raise ValueError(f"`atoms` is {atoms}, but there are {count} external faces")
    labels = checked_labels("labels", labels, count)
    return _departures(faces, labels, key, count if per_subject is None else per_subject, atoms)


@functools.partial(jax.jit, static_argnames="atoms")
def _departures(faces: Array, labels: Array, key: Array | None, run: Array, atoms: int) -> Array:
    faces = unit(floating(faces))
    order = jnp.arange(len(faces)) if key is None else jax.random.permutation(key, len(faces))
    same = labels[order, None] == labels[None, order]
    runs = jnp.tril(same, -1).sum(axis=1, dtype=jnp.int32) // jnp.int32(run)
    first_of_run = jnp.argmax(same & (runs[:, None] == runs[None]), axis=1)
    chosen = order[jnp.argsort(first_of_run)[:atoms]]
    return unit(faces[chosen] - subject_means(faces, labels, labels[chosen]))
