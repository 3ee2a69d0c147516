"""From a map of evidence, one number a place, to one number a subject."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from radl_jax.arrays import dot, einsum, sqrt
from radl_jax.features.contrast import smooth

_REGION = 2.0  # σ of the regions over which evidence is averaged, in cells or patches
_CHANCE_SPREAD = 0.375  # of the shape evidence of a stranger, over such a region
_FEW = 3.0  # patches without evidence that join each class, so that a tiny one cannot stand out
_LEAST_GAIN = 0.06  # for an occluder that looks like the face, where only the place tells


def moved(field: Array, shift: Array, reach: int, axis: int = 0) -> Array:
    """The field read `shift = (down, across)` further on, by at most `reach`, repeating the edge.

    `axis` and the next are the field's rows and columns.

    >>> moved(jnp.arange(4).reshape(1, 4), jnp.array([0, 1]), 1).tolist()
    [[1, 2, 3, 3]]
    """
    return _window(_padded(field, reach, axis), shift, reach, axis)


def _window(padded: Array, shift: Array, reach: int, axis: int) -> Array:
    height, width = (side - 2 * reach for side in padded.shape[axis : axis + 2])
    rows = jax.lax.dynamic_slice_in_dim(padded, shift[0] + reach, height, axis)
    return jax.lax.dynamic_slice_in_dim(rows, shift[1] + reach, width, axis + 1)


def _padded(field: Array, reach: int, axis: int) -> Array:
    padding = [(reach * (other in (axis, axis + 1)),) * 2 for other in range(field.ndim)]
    return jnp.pad(field, padding, mode="edge")


def best_shift(
    field: Array,
    templates: Array,
    reach: int,
    penalty: Callable[[np.ndarray], np.ndarray],
    *,
    axis: int = 0,
    cue_of: Callable[[Array], Array] = jnp.asarray,
) -> Array:
    """The shift d with the highest ⟨template, cue_of(moved(field, d))⟩ − penalty(‖d‖) of anyone.

    Args:
        field: The probe's cue at every place.
        templates: One for each subject.
        reach: The largest shift on each axis.
        penalty: What a match must gain to justify a shift of a given length.
        axis: The field's rows; its columns are the next.
        cue_of: Turns a moved field into an array that is laid out like a template.

    >>> spot = jnp.zeros((5, 5)).at[2, 2].set(1)
    >>> best_shift(jnp.roll(spot, 1, 1), spot[None], 1, lambda length: length / 2).tolist()
    [0, 1]
    """
    shifts = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    padded, flat = _padded(field, reach, axis), templates.reshape(len(templates), -1)

    def match(shift: Array) -> Array:
        return dot(flat, cue_of(_window(padded, shift, reach, axis)).ravel()).max()

    penalties = penalty(np.hypot(*shifts.T)).astype(field.dtype)
    return jnp.asarray(shifts)[jnp.argmax(jax.lax.map(match, shifts) - penalties)]


def agreement(evidence: Array) -> Array:
    """For each shape map of `(subjects, rows, columns)`, the mean of max(1 + z, 0)².

    z is the evidence averaged over a region of about 50 cells, in units of what chance gives
    there. The function is convex, so a few regions that match outweigh many that are hidden,
    whatever their outline.

    >>> agreement(jnp.zeros((2, 4, 4))).tolist()
    [1.0, 1.0]
    """
    z = smooth(evidence, _REGION, stride=2) / _CHANCE_SPREAD
    return jnp.mean(jnp.maximum(1 + z, 0) ** 2, axis=(1, 2))


def visible_energy(evidence: Array, classes: Array) -> Array:
    """For each texture map e of `(subjects, rows, columns)`, n·√mean(max(G(g·e), 0)²).

    n counts the patches, and G averages over a region. The gain g is the subject's mean evidence
    in the patch's class of `(classes, rows, columns)`, cut off at 0, plus 0.06. So a patch counts
    most if both the patches that look like it and those around it match. With even evidence the
    result is about (Σe)²/n, the square of the standard score.

    >>> round(float(visible_energy(jnp.ones((1, 20, 20)), jnp.ones((1, 20, 20)))[0]), -2)
    400.0
    """
    means = einsum("sij,cij->sc", evidence, classes) / (classes.sum(axis=(1, 2)) + _FEW)[None]
    gains = einsum("sc,cij->sij", jnp.maximum(means, 0) + _LEAST_GAIN, classes)
    regions = jnp.maximum(smooth(gains * evidence, _REGION, stride=2), 0)
    return evidence[0].size * sqrt(jnp.mean(regions**2, axis=(1, 2)))
