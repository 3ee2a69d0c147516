"""The nearest neighbour (Cover and Hart, IEEE Trans. Information Theory 1967)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, dot, floating, sqrt
from radl_jax.decisions import checked_labels


class Gallery(NamedTuple):
    """The gallery's mean, its rows less that mean, and their squared lengths."""

    mean: Array
    rows: Array
    squares: Array


def prepare(gallery: ArrayLike) -> Gallery:
    """Centres the gallery, so that ‖y‖² - 2y·d + ‖d‖² cancels little.

    Args:
        gallery: `(faces, features)`.

    Returns:
        Its mean `(features,)`, its centred rows, and their squared lengths `(faces,)`.

    References:
        Cover and Hart, "Nearest neighbor pattern classification", IEEE Trans. Inf. Theory 1967.

    Examples:
        >>> prepare(jnp.array([[1.0], [5.0]])).squares
        Array([4., 4.], dtype=float32)
    """
    check_shape("gallery", gallery, faces=None, features=None)
    mean = floating(gallery).mean(axis=0)
    rows = floating(gallery) - mean[None]
    return Gallery(mean, rows, jnp.sum(rows**2, axis=1))


def class_residuals(y: ArrayLike, gallery: Gallery, labels: Array, *, num_classes: int) -> Array:
    """min ‖y - d‖ over each class's faces d.

    Args:
        y: The probe `(features,)`.
        gallery: From `prepare`.
        labels: Each gallery face's class, from 0.
        num_classes: The number of classes.

    Returns:
        The distances `(num_classes,)`.

    References:
        Cover and Hart, "Nearest neighbor pattern classification", IEEE Trans. Inf. Theory 1967.

    Examples:
        >>> gallery = prepare(jnp.array([[1.0], [5.0]]))
        >>> class_residuals(jnp.array([2.0]), gallery, jnp.arange(2), num_classes=2)
        Array([1., 3.], dtype=float32)
    """
    check_shape("y", y, features=len(gallery.mean))
    labels = checked_labels("labels", labels, len(gallery.rows), num_classes)
    y = floating(y) - gallery.mean
    squares = jnp.sum(y**2) - 2 * dot(gallery.rows, y) + gallery.squares
    return jax.ops.segment_min(sqrt(squares), labels, num_classes)
