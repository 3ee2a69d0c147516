"""From a code to a name."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, divide, dot, unit


def checked_labels(
    name: str, labels: ArrayLike, count: int, num_classes: int | None = None
) -> Array:
    """`labels` as an array, after checking its shape, its type and, outside `jit`, its range."""
    check_shape(name, labels, faces=count)
    with jax.ensure_compile_time_eval():
        labels = jnp.asarray(labels)
    if not jnp.issubdtype(labels.dtype, jnp.integer):
        raise ValueError(f"`{name}` must be integers, got {labels.dtype}")
    if num_classes is not None and not isinstance(labels, jax.core.Tracer):
        low, high = np.min(np.asarray(labels)), np.max(np.asarray(labels))
        if low < 0 or high >= num_classes:
            raise ValueError(f"`{name}` must lie in 0 to {num_classes - 1}, got {low} to {high}")
    return labels


def _averaging(subjects: Array, labels: ArrayLike, dtype: jnp.dtype) -> Array:
    members = (subjects[:, None] == jnp.asarray(labels)[None]).astype(dtype)
    return divide(members, members.sum(axis=1, keepdims=True))


def membership(labels: ArrayLike, count: int, dtype: jnp.dtype) -> Array:
    """The matrix `(count, rows)` that averages the rows of each label; 0 for an absent label."""
    return _averaging(jnp.arange(count), labels, dtype)


def subject_means(rows: Array, labels: Array, subjects: Array) -> Array:
    """For each of the subjects, which may be any integers, the mean of the rows with its label."""
    return dot(_averaging(subjects, labels, rows.dtype), rows)


def class_energies(
    target: Array, weights: Array, x: Array, atoms: Array, labels: Array, num_classes: int
) -> Array:
    """Σ weights·(target - δ_c(x) @ atoms)² for every class c; infinite for a class without atoms.

    This is the square of RADL's eq. 13, and step 9 of MEC's Algorithm 1. Classes take turns, and
    each reads a window of atoms that is little longer than the largest class.
    """
    counts = jnp.zeros(num_classes, jnp.int32).at[labels].add(1, wrap_negative_indices=False)

    def energy(fit: Array) -> Array:
        return jnp.sum(weights * (target - fit) ** 2)

    def in_windows(size: int) -> Array:
        order, places = jnp.argsort(labels), jnp.arange(size, dtype=jnp.int32)

        @jax.checkpoint
        def of_class(place: tuple[Array, Array]) -> Array:
            start, count = place
            rows = order[start + places]
            return energy(dot(jnp.where(places < count, x[rows], 0), atoms[rows]))

        return jax.lax.map(of_class, (jnp.cumsum(counts, dtype=jnp.int32) - counts, counts))

    def atom_by_atom() -> Array:
        """Expands the square. Only the least energy is small enough to lose digits that way."""
        gains = x * (2 * dot(atoms, weights * target) - x * dot(atoms**2, weights))
        best = jnp.argmax(gains)
        each = energy(x[best] * atoms[best]) + (gains[best] - gains)
        return jnp.zeros(num_classes, x.dtype).at[labels].set(each)

    mean = -(-len(atoms) // num_classes)
    sizes = sorted({mean, min(4 * mean, len(atoms)), len(atoms)})
    ways = [atom_by_atom if size == 1 else functools.partial(in_windows, size) for size in sizes]
    energies = jax.lax.switch(jnp.sum(jnp.max(counts) > jnp.array(sizes, jnp.int32)), ways)
    # Under `jit` a label out of range cannot raise, and must not just drop its face.
    return jnp.where(counts.sum() == len(labels), jnp.where(counts > 0, energies, jnp.inf), jnp.nan)


def label_of(class_residuals: Array) -> Array:
    """The class with the smallest residual, or -1 if that is not a finite number."""
    return jnp.where(jnp.isfinite(jnp.min(class_residuals)), jnp.argmin(class_residuals), -1)


def coded_label(class_residuals: Array, code: Array, labels: Array) -> Array:
    """`label_of`, or -1 if that class has no part in the code, and so has only won a tie."""
    label = label_of(class_residuals)
    own = labels == label.astype(jnp.result_type(labels))
    return jnp.where(jnp.any(own & (code[: len(labels)] != 0)), label, -1)


def lead(costs: Array, rivals: int = 4) -> Array:
    """The mean of the next smallest costs less the smallest; without any, the smallest negated.

    A lead over the next few, unlike one over all, does not grow by chance with the gallery.

    >>> lead(jnp.array([5.0, 1.0, 3.0])), lead(jnp.array([5.0]))
    (Array(3., dtype=float32), Array(-5., dtype=float32))
    """
    least = -jax.lax.top_k(-costs, min(1 + rivals, len(costs)))[0]
    present = jnp.isfinite(least[1:])
    return divide(jnp.sum(least[1:], where=present), present.sum(dtype=costs.dtype)) - least[0]


def cosine_distances(probe: Array, gallery: Array, labels: Array, num_classes: int) -> Array:
    """1 - cosine, from the probe to each class's nearest unit row. NaN for a zero probe."""
    labels = checked_labels("labels", labels, len(gallery), num_classes)
    distances = jax.ops.segment_min(1 - dot(gallery, unit(probe)), labels, num_classes)
    return jnp.where(probe.any(), distances, jnp.nan)
