"""The occlusion map: where a probe neither matches its best subject nor looks like a face.

A stranger, a turned head or a smile also fails to match, but still looks like a face.
"""

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax.arrays import channel_sum, divide, dot, sqrt
from radl_jax.features.contrast import resampled, weighted_mean
from radl_jax.unified import cues
from radl_jax.unified.enrolment import Model, log_distance

# Widths are σ, in patches.
_ALONG_CLASS = 8.0
_AROUND = 5.0
_FEW = 0.01  # a class that fills less of a neighbourhood than this has its mean damped

# The log-odds that a patch is hidden: these without evidence, and less for each unit of it.
_ODDS, _PER_SHAPE, _PER_TEXTURE = 1.4, 3.0, 11.0

# A region is no face if its excess distance + _DARK·darkness − _LIKE·likeness exceeds _UNUSUAL.
_DARK, _LIKE, _UNUSUAL = 0.7, 1.5, 0.25
_SHARPNESS = 15.0  # the log-odds for each unit beyond that


def unmatched(shape: Array, texture: Array, classes: Array) -> Array:
    """From 0 to 1, how surely each patch fails to match a subject, `(rows, columns)`.

    The subject's evidence is averaged over nearby patches of the same class, so that the map
    follows an occluder's edge.

    Args:
        shape: The subject's shape evidence, on its grid of cells.
        texture: Its texture evidence `(rows, columns)`.
        classes: The probe's `appearance`.

    >>> none, classes = jnp.zeros((4, 4)), jnp.ones((1, 4, 4))
    >>> [bool((unmatched(x, x, classes) > 0.5).all()) for x in (none, none + 1)]
    [True, False]
    """
    support = _PER_SHAPE * resampled(shape, texture.shape) + _PER_TEXTURE * texture
    nearby = weighted_mean(support[None], classes, _ALONG_CLASS, _FEW)
    return jax.nn.sigmoid(_ODDS - channel_sum(classes * nearby))


def _likeness(cells: Array, model: Model) -> Array:
    """The cosine between how each cell and how the mean face's depart from the mean cell."""
    centre = model.mean.mean(axis=(0, 1), keepdims=True)
    a, b = (dot(x - centre, model.whitening) for x in (cells, model.mean))
    return divide(jnp.sum(a * b, axis=-1), sqrt(jnp.sum(a * a, axis=-1) * jnp.sum(b * b, axis=-1)))


def _darkness(image: Array, model: Model) -> Array:
    """How much darker than the gallery both a patch and its mirror image are.

    Dark glasses have the edges of eyes, so only this tells them. A shadow falls on one side.
    """
    darker = model.brightness - cues.log_brightness(image)
    return jnp.maximum(jnp.minimum(darker, darker[:, ::-1]), 0)


def unlike_a_face(image: Array, cells: Array, model: Model, suspects: Array) -> Array:
    """From 0 to 1, how surely the suspected patches around each patch show no face.

    It grows with their distance from the mean face, beyond that of the gallery's faces in the
    same place, and with their darkness. It falls with all suspects' likeness to the mean face.

    Args:
        image: The shrunk probe.
        cells: Its shape cells.
        model: The gallery.
        suspects: What `unmatched` gave, `(rows, columns)`. The result has the same shape.

    >>> mean, ones = jnp.arange(8.0).reshape(2, 2, 2), jnp.ones((2, 2))
    >>> model = Model(mean, jnp.eye(2), *[None] * 4, spread=0 * ones, brightness=-2 * ones)
    >>> [bool(unlike_a_face(jnp.eye(4), x, model, ones).mean() > 0.5) for x in (mean, -mean)]
    [False, True]
    """
    excess = log_distance(cells, model.mean, model.whitening) - model.spread
    excess, likeness = resampled(jnp.stack([excess, _likeness(cells, model)]), suspects.shape)
    weights = suspects**2
    strange = weighted_mean(excess + _DARK * _darkness(image, model), weights, _AROUND)
    like = divide(jnp.sum(weights * likeness), weights.sum())
    return jax.nn.sigmoid(_SHARPNESS * (strange - _LIKE * like - _UNUSUAL))
