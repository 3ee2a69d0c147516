"""Patch-based collaborative representation (Zhu, Zhang, Hu and Shiu, ECCV 2012), at one scale."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_number, check_shape, divide, dot, floating, unit
from radl_jax.decisions import checked_labels, class_energies
from radl_jax.linear import ridge_coder

SIZE = (32, 32)
_SIDE, _STRIDE = 10, 5


class Gallery(NamedTuple):
    """For each position, the gallery's patches `(faces, pixels)` and their ridge coder."""

    patches: Array
    coders: Array


def _windows(length: int) -> np.ndarray:
    """Overlapping runs of indices along one axis. The last one ends at the edge."""
    side = min(_SIDE, length)
    return np.append(np.arange(0, length - side, _STRIDE), length - side)[:, None] + np.arange(side)


def patches(image: Array) -> Array:
    """The image's 10×10 patches, overlapping by 5, as unit rows.

    Args:
        image: `(height, width)`.

    Returns:
        `(positions, pixels)`.

    References:
        Zhu, Zhang, Hu and Shiu, "Multi-scale patch based collaborative representation for face
        recognition with margin distribution optimization", ECCV 2012.

    Examples:
        >>> patches(jnp.ones((15, 10))).shape
        (2, 100)
    """
    check_shape("image", image, height=None, width=None)
    rows, columns = map(_windows, image.shape)
    cut = floating(image)[rows[:, None, :, None], columns[:, None]]
    return unit(cut.reshape(len(rows) * len(columns), -1))


def prepare(gallery_images: Array, *, lam: ArrayLike = 1e-3) -> Gallery:
    """P = Dᵀ(DDᵀ + λI)⁻¹ for the gallery's patches D at each position.

    Args:
        gallery_images: `(faces, height, width)`.
        lam: The ridge's λ.

    Returns:
        The patches `(positions, faces, pixels)` and the coders `(positions, pixels, faces)`.

    References:
        Zhu, Zhang, Hu and Shiu, "Multi-scale patch based collaborative representation for face
        recognition with margin distribution optimization", ECCV 2012.

    Examples:
        >>> prepare(jnp.ones((3, 15, 10))).coders.shape
        (2, 100, 3)
    """
    check_number("lam", lam, 0)
    return _prepare(gallery_images, lam)


@jax.jit
def _prepare(gallery_images: Array, lam: Array) -> Gallery:
    atoms = jax.vmap(patches, out_axes=1)(gallery_images)
    return Gallery(atoms, jax.lax.map(lambda position: ridge_coder(position, lam), atoms))


def class_costs(image: Array, gallery: Gallery, labels: Array, *, num_classes: int) -> Array:
    """The share of the patches that vote against each class, ties broken by their ratios.

    A patch votes for the least ‖y - x_c @ D‖ / ‖x_c‖, where x = y @ P. A black one abstains.

    Args:
        image: The probe `(height, width)`.
        gallery: From `prepare`.
        labels: Each gallery face's class, from 0.
        num_classes: The number of classes.

    Returns:
        The costs `(num_classes,)`, from 0 to 1; NaN for a black image.

    References:
        Zhu, Zhang, Hu and Shiu, "Multi-scale patch based collaborative representation for face
        recognition with margin distribution optimization", ECCV 2012.

    Examples:
        >>> images = jnp.stack([jnp.eye(4), 1 - jnp.eye(4)])
        >>> int(class_costs(images[1], prepare(images), jnp.arange(2), num_classes=2).argmin())
        1
    """
    labels = checked_labels("labels", labels, gallery.patches.shape[1], num_classes)
    return _class_costs(image, gallery, labels, num_classes)


@functools.partial(jax.jit, static_argnames="num_classes")
def _class_costs(image: Array, gallery: Gallery, labels: Array, num_classes: int) -> Array:
    def fits(position: tuple[Array, Array, Array]) -> Array:
        """Each class's inverse squared ratio, relative to the best: 1 is a vote."""
        y, atoms, coder = position
        x = dot(y, coder)
        energies = class_energies(y, jnp.ones_like(y), x, atoms, labels, num_classes)
        fit = jax.ops.segment_sum(x**2, labels, num_classes) / (energies + jnp.finfo(y.dtype).eps)
        return jnp.where((fit == fit.max()) & (fit > 0), 1, divide(fit, fit.max()))

    fit = jax.lax.map(fits, (patches(image), *gallery))
    votes = jnp.sum(fit == 1, axis=0, dtype=fit.dtype) + fit.mean(axis=0) / 2
    return jnp.where(votes.max() > 0, 1 - votes / (len(fit) + 0.5), jnp.nan)
