"""From a map of evidence, one number a place, to one number a subject."""

import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import einsum, sqrt
from radl_jax.features.contrast import smooth

_REGION = 2.0  # σ of the regions over which evidence is averaged, in cells or patches
_CHANCE_SPREAD = 0.375  # of the shape evidence of a stranger, over such a region
_FEW = 3.0  # patches without evidence that join each class, so that a tiny one cannot stand out
_LEAST_GAIN = 0.06  # for an occluder that looks like the face, where only the place tells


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
    flat, classes = evidence.reshape(len(evidence), -1), classes.reshape(len(classes), -1)
    means = einsum("sp,cp->sc", flat, classes) / (classes.sum(axis=1) + _FEW)[None]
    gains = einsum("sc,cp->sp", jnp.maximum(means, 0) + _LEAST_GAIN, classes)
    regions = jnp.maximum(smooth((gains * flat).reshape(evidence.shape), _REGION, stride=2), 0)
    return evidence[0].size * sqrt(jnp.mean(regions**2, axis=(1, 2)))
