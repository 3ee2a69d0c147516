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


def regional(evidence: Array) -> Array:
    """Evidence averaged over regions of about 50 cells, in units of what chance gives there."""
    return smooth(evidence, 2.0) / 0.375


def agreement(evidence: Array) -> Array:
    """The mean over regions of max(1 + regional evidence, 0)².

    It is convex, so a few regions that match outweigh many that are hidden, whatever their outline.
    """
    return jnp.mean(jnp.maximum(1 + regional(evidence), 0) ** 2)


def outside_worst_block(evidence: Array) -> Array:
    """The sum of the evidence, less that of the rectangle of cells in which it is most negative.

    All rectangles are tried, the empty and the whole one among them: for each pair of a top and a
    bottom edge, Kadane's recurrence runs along the columns.
    """
    above = jnp.pad(jnp.cumsum(evidence, axis=0), ((1, 0), (0, 0)))
    top, bottom = np.triu_indices(len(above), 1)

    def extend(state: tuple[Array, Array], column: Array) -> tuple[tuple[Array, Array], None]:
        ending_here = jnp.minimum(state[0] + column[bottom] - column[top], 0)
        return (ending_here, jnp.minimum(state[1], ending_here)), None

    nothing = jnp.zeros(len(top), evidence.dtype)
    (_, worst), _ = jax.lax.scan(extend, (nothing, nothing), above.T)
    return evidence.sum() - worst.min()
