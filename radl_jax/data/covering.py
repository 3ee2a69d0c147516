"""Covers that are drawn on a photograph, inside a face's box, before the face is looked for."""

import numpy as np
from scipy import ndimage

from radl_jax.data import corruption

COVERS = ("lower", "eyes", "block", "blobs")
_BANDS = {"lower": (0.55, 1), "eyes": (0.28, 0.52)}  # as shares of the box's height
_LEVEL = 40


def _filling(size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A flat colour, or two colours mixed by clouds, grain or stripes."""
    first, second = rng.uniform(0, 255, (2, 3))
    angle = rng.uniform(0, np.pi)
    along = np.tensordot([np.cos(angle), np.sin(angle)], np.indices(size), 1)
    noise = ndimage.gaussian_filter(rng.standard_normal(size), rng.uniform(0.7, 6))
    stripes = 3 * np.sin(along * rng.uniform(0.2, 1))
    pattern = (0 * noise, 0 * noise, noise / noise.std(), 4 * noise / noise.std(), stripes)
    return first + (second - first) * (1 + np.tanh(pattern[rng.integers(5)]))[..., None] / 2


def cover(
    photo: np.ndarray, box: tuple[int, int, int, int], kind: str, rng: np.random.Generator
) -> np.ndarray:
    """The RGB photograph with part of the box `(x, y, width, height)` hidden.

    `lower` hides all below 55% of its height, and `eyes` from 28% to 52%. `block` and `blobs` hide
    40% of it, as in `corruption.corrupt`.

    >>> black, rng = np.zeros((30, 30, 3), np.uint8), np.random.default_rng(0)
    >>> int(cover(black, (0, 0, 10, 20), "lower", rng).any(axis=2).sum())
    90
    """
    x, y, width, height = box
    if kind in _BANDS:
        mask = np.zeros((height, width), bool)
        mask[slice(*(round(share * height) for share in _BANDS[kind]))] = True
    else:
        blank, seed = np.zeros((1, height, width)), int(rng.integers(2**31))
        _, (mask,) = corruption.hide(blank, kind, np.ones((2, 2)), _LEVEL, seed)
    photo = photo.copy()
    photo[y : y + height, x : x + width][mask] = _filling(mask.shape, rng)[mask]
    return photo
