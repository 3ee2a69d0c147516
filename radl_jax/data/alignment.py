"""Cropping faces by the positions of their eyes.

Points are complex numbers x + iy, so that a similarity transform is z -> az + b. Positions count
pixels from the centre of the top left one.
"""

import math
from collections.abc import Sequence

import numpy as np

from radl_jax.data.images import resize_images
from radl_jax.faces import Size, check_size

Eyes = tuple[float, float, float, float]


def crop_eyes(size: Size, *, apart: float = 0.5, down: float = 0.38) -> Eyes:
    """The eyes in a crop, from shares of its width and height. The defaults are AR's crop."""
    height, width = size
    middle, y = (width - 1) / 2, down * height - 0.5
    return middle - apart * width / 2, y, middle + apart * width / 2, y


def align(image: np.ndarray, eyes: Sequence[float], size: Size = (165, 120)) -> np.ndarray:
    """The face turned, scaled and cropped like AR's, as float32 at `size`.

    Args:
        image: Grey values `(height, width)`.
        eyes: `(x1, y1, x2, y2)`, the eyes' centres in pixels from the top left, in either order.
        size: The crop's `(height, width)`. The edge is repeated where it leaves the image.

    Examples:
        >>> align(np.ones((200, 200)), (80, 90, 120, 92)).shape
        (165, 120)
    """
    image = np.asarray(image)
    check_size(size)
    if image.ndim != 2:
        raise ValueError(f"`image` must be (height, width), got shape {image.shape}")
    if len(eyes) != 4:
        raise ValueError(f"`eyes` must be (x1, y1, x2, y2), got {eyes}")
    (x1, y1), (x2, y2) = points = sorted([tuple(eyes[:2]), tuple(eyes[2:])])
    height, width = image.shape
    where = f"the eyes at ({x1:g}, {y1:g}) and ({x2:g}, {y2:g})"
    if not all(0 <= x <= width and 0 <= y <= height for x, y in points):
        raise ValueError(f"{where} lie outside the image, {width} wide and {height} high")
    if math.dist(*points) < 4:
        raise ValueError(f"{where} are under 4 pixels apart: positions must be in pixels")
    if abs(y2 - y1) > x2 - x1:
        raise ValueError(f"{where} are one above the other: give x, then y, in the upright image")
    return warp(image, (x1, y1, x2, y2), crop_eyes(size), size)


def warp(image: np.ndarray, eyes: Eyes, target: Eyes, size: Size) -> np.ndarray:
    """The image under the similarity transform that takes `eyes` to `target`, antialiased."""
    from scipy import ndimage

    left, right, new_left, new_right = (
        complex(*point) for pair in (eyes, target) for point in (pair[:2], pair[2:])
    )
    step = (right - left) / (new_right - new_left)
    sources = left + step * (np.arange(size[1]) + 1j * np.arange(size[0])[:, None] - new_left)
    coordinates = np.stack([sources.imag, sources.real])
    if abs(step) > 1:
        image, coordinates = _shrunk(image, coordinates, abs(step))
    return ndimage.map_coordinates(
        np.asarray(image, np.float32), coordinates, order=1, mode="nearest"
    )


def _shrunk(
    image: np.ndarray, coordinates: np.ndarray, factor: float
) -> tuple[np.ndarray, np.ndarray]:
    """The part of the image around the coordinates, `factor` times smaller, and them within it."""
    shape = np.array(image.shape)
    start = (coordinates.min(axis=(1, 2)) - 2 * factor).astype(int).clip(0, shape - 1)
    stop = (coordinates.max(axis=(1, 2)) + 2 * factor).astype(int).clip(start + 1, shape)
    height, width = np.ceil((stop - start) / factor).astype(int)
    part = resize_images(image[None, start[0] : stop[0], start[1] : stop[1]], (height, width))[0]
    scale = (part.shape / (stop - start))[:, None, None]
    return part, (coordinates - start[:, None, None] + 0.5) * scale - 0.5
