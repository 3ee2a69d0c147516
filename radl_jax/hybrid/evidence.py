"""From the network's cosines and `unified`'s scores to log-likelihood ratios, and to a score."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import dot, sqrt, unit

# The cosine between two people's embeddings is nearly normal, with this mean and deviation.
CHANCE, SPREAD = 0.10, 0.085
_TRUST = 8.0  # the people after which a gallery's own chance level counts as much as that mean
_DOUBT = 2.0  # the variance that an unknown chance level adds is this over people + _TRUST
# An embedding's length tells how much of a face the network saw: none at the first, and enough for
# the full weight at the second.
_BLIND, _CLEAR = 4.5, 10.5
_SHAPE_CHANCE, _SHAPE_SPREAD = 1.6, 0.3  # the same as above, of `unified`'s scores


class Templates(NamedTuple):
    """Each subject's embedding at unit length, and how far its chance level is above the mean."""

    directions: Array
    excess: Array


def _level(total: Array, count: Array, usual: float) -> Array:
    """The mean of `count` numbers, drawn towards the usual one while they are few."""
    return (total + _TRUST * usual) / (count + _TRUST)


def _chance_levels(totals: Array, directions: Array) -> Array:
    others = jnp.sum(directions.any(axis=1), dtype=totals.dtype) - 1
    return _level(totals, others, CHANCE)


def templates(embeddings: Array) -> Templates:
    """From each subject's embedding `(subjects, 128)`, which is zero for one without images."""
    directions = unit(embeddings)
    present = directions.any(axis=1)
    levels = _chance_levels(dot(directions, directions.sum(axis=0)) - 1, directions)
    return Templates(directions, jnp.where(present, levels - levels.mean(where=present), jnp.inf))


def cosines(embedding: Array, gallery: Templates) -> tuple[Array, Array]:
    """A probe's cosine with each subject, and the chance level that two different people reach.

    That is higher for a probe that resembles the other subjects, and for a subject who does.

    >>> print(*cosines(jnp.array([3.0, 0]), templates(jnp.eye(1, 2))))
    [1.] [0.1]
    """
    found = dot(gallery.directions, unit(embedding))
    return found, _chance_levels(found.sum() - found, gallery.directions) + gallery.excess


def standard(cosines: ArrayLike, chance: ArrayLike) -> Array:
    """The standard score z of a cosine, which is a standard normal variable for a stranger."""
    return jnp.subtract(cosines, chance) / SPREAD


def of_network(z: Array, length: Array) -> Array:
    """The log-likelihood ratio r·z²/2 of a standard score z, at the likeliest strength of a match.

    The share r grows with the embedding's length. Below zero, z counts against the subject.

    >>> of_network(jnp.array([4.0, 0.0]), jnp.array(12.0)).tolist()
    [8.0, 0.0]
    """
    reliability = jnp.clip((length - _BLIND) / (_CLEAR - _BLIND), 0.01, 1)
    return reliability * z * jnp.where(z > 0, z, 0.1) / 2


def standardised(scores: Array) -> Array:
    """`unified`'s scores in units of chance, which is judged by all subjects but the best."""
    rivals = jnp.isfinite(scores) & (jnp.arange(len(scores)) != jnp.argmax(scores))
    count = rivals.sum(dtype=scores.dtype)
    mean = _level(scores.sum(where=rivals), count, _SHAPE_CHANCE)
    return (scores - mean) / sqrt(
        _level(jnp.sum((scores - mean) ** 2, where=rivals), count, _SHAPE_SPREAD**2)
    )


def surprise(z: Array, subjects: Array | int) -> Array:
    """−log(subjects·P(Z > z)). For a stranger's best z, that has the standard Gumbel distribution.

    Z is widened for few subjects, whose chance levels are less sure.

    >>> round(float(surprise(jnp.array(0.0), 1)), 3)
    0.693
    """
    subjects = jnp.asarray(subjects, z.dtype)
    width = jnp.sqrt(1 + _DOUBT / (subjects + _TRUST))
    return -jax.scipy.special.log_ndtr(-z / width) - jnp.log(subjects)
