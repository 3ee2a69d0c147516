"""Finding the small shift at which a probe matches some subject best."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from radl_jax.arrays import einsum


def _shifts(reach: int) -> np.ndarray:
    return np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach


def padded(field: Array, reach: int, axis: int = 0) -> Array:
    """The field with its edge repeated `reach` times. `axis` and the next are its rows and columns.

    >>> padded(jnp.arange(2)[None], 1)[0].tolist()
    [0, 0, 1, 1]
    """
    margins = [(reach * (other in (axis, axis + 1)),) * 2 for other in range(field.ndim)]
    return jnp.pad(field, margins, mode="edge")


def moved(field: Array, shift: Array, reach: int, axis: int = 0) -> Array:
    """A `padded` field at its own size, read `shift = (down, across)` further on.

    >>> moved(padded(jnp.arange(4)[None], 1), jnp.array([0, 1]), 1).tolist()
    [[1, 2, 3, 3]]
    """
    size = [
        side - 2 * reach * (other in (axis, axis + 1)) for other, side in enumerate(field.shape)
    ]
    return jax.lax.dynamic_slice(field, jnp.pad(shift + reach, (axis, field.ndim - axis - 2)), size)


def matches(cue_at: Callable[[Array], Array], templates: Array, reach: int) -> Array:
    """For each shift, row by row, the highest ⟨template, cue_at(shift)⟩.

    >>> matches(lambda shift: shift[1:] * 1.0, jnp.ones((1, 1)), 1)[:3].tolist()
    [-1.0, 0.0, 1.0]
    """
    flat = templates.reshape(len(templates), -1)

    def match(shift: Array) -> Array:
        return einsum("k,sk->s", cue_at(shift).ravel(), flat).max()

    return jax.lax.map(match, _shifts(reach), batch_size=2 * reach + 1)


def correlations(field: Array, templates: Array, reach: int) -> Array:
    """`matches` for a `padded` field `(channels, height, width)` that is `moved`, in one product.

    The field moves across and the templates up, so that each is copied 5 times and not 25.

    >>> spot = jnp.zeros((1, 3, 3)).at[0, 1, 1].set(1)
    >>> int(correlations(padded(jnp.roll(spot, 1, 2), 1, axis=1), spot[None], 1).argmax())
    5
    """
    steps, count, width = 2 * reach + 1, len(templates), templates.shape[-1]
    tall = jnp.pad(templates, [(0, 0), (0, 0), (2 * reach, 2 * reach), (0, 0)])
    down = jax.vmap(lambda top: jax.lax.dynamic_slice_in_dim(tall, top, field.shape[1], axis=2))(
        np.arange(steps)[::-1]
    ).reshape(steps, count, -1)
    across = jnp.stack([field[..., step : step + width] for step in range(steps)])
    return einsum("ak,dsk->das", across.reshape(steps, -1), down).max(axis=-1).ravel()


def best_shift(found: Array, reach: int, penalty: Callable[[np.ndarray], np.ndarray]) -> Array:
    """The shift d whose entry in `matches`, less penalty(‖d‖), is highest.

    >>> best_shift(jnp.eye(9)[5], 1, lambda length: length / 2).tolist()
    [0, 1]
    """
    shifts = _shifts(reach)
    return jnp.asarray(shifts)[jnp.argmax(found - penalty(np.hypot(*shifts.T)).astype(found.dtype))]
