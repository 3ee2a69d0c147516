"""Random occluders, of every outline from a round spot to a straight band."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from radl_jax.arrays import einsum
from radl_jax.features import crops

_WAVES = 12
_HIDDEN = 1.0, -0.1  # the levels above which a field of unit variance hides 16% and 54%


def _field(key: Array, shortest: float, longest: float) -> Array:
    """Noise of unit variance over the frame, as waves of a random mean length on each axis."""
    lengths, directions, phases = jax.random.split(key, 3)
    length = shortest * (longest / shortest) ** jax.random.uniform(lengths, (2, 1), jnp.float32)
    rates = jax.random.normal(directions, (2, _WAVES), jnp.float32) * 2 * jnp.pi / length
    down, across = rates[:, None] * np.arange(crops.SIDE, dtype=np.float32)[None, :, None]
    down += jax.random.uniform(phases, (1, _WAVES), jnp.float32, 0, 2 * jnp.pi)
    parts = [(jnp.cos(down), jnp.cos(across)), (-jnp.sin(down), jnp.sin(across))]
    return sum(einsum("yw,xw->yx", *part) for part in parts) * (2 / _WAVES) ** 0.5  # type: ignore[return-value]


def covered(key: Array, face: Array) -> tuple[Array, Array]:
    """A face `(112, 112, 3)` behind a flat or textured occluder, and the mask of that.

    >>> face, mask = covered(jax.random.key(0), jnp.zeros((112, 112, 3)))
    >>> bool(mask.any()), bool(face[~mask].any())
    (True, False)
    """
    outline, texture, colours, choices = jax.random.split(key, 4)
    level, saturation, contrast, sharpness = jax.random.uniform(choices, (4,), jnp.float32)
    field = _field(outline, 60, 400)
    field = (field - field[crops.WINDOW].mean()) / field[crops.WINDOW].std()
    mask = field > _HIDDEN[0] + level * (_HIDDEN[1] - _HIDDEN[0])
    pair = jax.random.uniform(colours, (2, 1, 1, 3), jnp.float32, 0, 255)
    first, second = pair + jnp.maximum(1 - 2 * saturation, 0) * (pair[..., 1:2] - pair)
    pattern = jax.nn.sigmoid((1 + 4 * sharpness) * _field(texture, 4, 80))[..., None]
    filling = first + jnp.clip(3 * contrast - 1, 0, 1) * pattern * (second - first)
    return jnp.where(mask[..., None], filling, face), mask
