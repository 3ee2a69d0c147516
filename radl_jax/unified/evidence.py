"""From a map of evidence, one number a cell, to one number a subject."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from radl_jax.arrays import dot
from radl_jax.features.contrast import smooth


def register(
    field: Array,
    cells_of: Callable[[Array], Array],
    templates: Array,
    reach: int,
    toll: Callable[[np.ndarray], np.ndarray],
) -> Array:
    """The probe's cells at the shift where it matches some template best.

    Args:
        field: The probe's cue `(height, width, channels)`.
        cells_of: Turns a shifted field into an array that is laid out like a template.
        templates: One for each subject.
        reach: The most places by which the field moves on each axis.
        toll: What a match must gain to justify a shift of a given length.
    """
    shifts = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T
    padded = jnp.pad(field, ((reach, reach), (reach, reach), (0, 0)), mode="edge")

    def moved(shift: Array) -> Array:
        rows = jax.lax.dynamic_slice_in_dim(padded, shift[0], field.shape[0])
        return cells_of(jax.lax.dynamic_slice_in_dim(rows, shift[1], field.shape[1], axis=1))

    flat = templates.reshape(len(templates), -1)
    matches = jax.lax.map(lambda shift: dot(flat, moved(shift).ravel()).max(), shifts)
    tolls = toll(np.hypot(*(shifts - reach).T)).astype(field.dtype)
    return moved(jnp.asarray(shifts)[jnp.argmax(matches - tolls)])


def agreement(evidence: Array) -> Array:
    """For each map of `(subjects, rows, columns)`, the mean of max(1 + z, 0)².

    z is the evidence averaged over a region of about 50 cells, in units of what chance gives
    there. The function is convex, so a few regions that match outweigh many that are hidden,
    whatever their outline.
    """
    z = smooth(evidence, 2.0, stride=2) / 0.375
    return jnp.mean(jnp.maximum(1 + z, 0) ** 2, axis=(1, 2))


def outside_worst_block(evidence: Array) -> Array:
    """For each map of `(subjects, rows, columns)`, its sum outside its most negative rectangle.

    Every rectangle is tried, the empty and the whole one too: for each pair of a top and a
    bottom row, Kadane's recurrence runs along the columns.
    """
    # With the subjects last and the loop unrolled, XLA makes it one vectorised pass: 30× faster.
    above = jnp.pad(jnp.cumsum(evidence.T, axis=1), ((0, 0), (1, 0), (0, 0)))
    ending_here = worst = jnp.zeros((), evidence.dtype)
    for column in above:
        ending_here = jnp.minimum(ending_here + column[1:, None] - column[:-1], 0)
        worst = jnp.minimum(worst, ending_here)
    top_is_above = np.tri(evidence.shape[1], dtype=bool)[..., None]
    return evidence.sum(axis=(1, 2)) - jnp.where(top_is_above, worst, 0).min(axis=(0, 1))
