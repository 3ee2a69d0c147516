"""Probes that calibration makes up: other views of a face, and pictures that are no face."""

import copy
from collections.abc import Callable

import numpy as np
from scipy import ndimage

_TURN, _ZOOM, _SHIFT = 0.08, 0.06, 0.03  # in radians, and as shares of the image


def _grid(image: np.ndarray) -> np.ndarray:
    """Each pixel's place down and across, from -1 to 1."""
    return np.stack(np.meshgrid(*(np.linspace(-1, 1, side) for side in image.shape), indexing="ij"))


def _along(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each pixel's place along a random direction."""
    angle = rng.uniform(0, 2 * np.pi)
    return np.tensordot([np.cos(angle), np.sin(angle)], _grid(image), 1)


def _same(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return image


def _relit(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Under a light from one side, which leaves a tenth of itself in the shadow."""
    return image * (0.55 + 0.45 * np.tanh(rng.uniform(1, 4) * _along(image, rng)))


def _moved(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As loosely aligned as a careful crop by hand."""
    angle, zoom = rng.uniform(-_TURN, _TURN), 1 + rng.uniform(-_ZOOM, _ZOOM)
    matrix = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    centre, shift = np.divide(image.shape, 2), rng.uniform(-_SHIFT, _SHIFT, 2) * image.shape
    offset = centre - matrix @ centre + shift
    return ndimage.affine_transform(image, matrix, offset, order=1, mode="nearest")


def _covered(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Behind a band across about a third of it."""
    band = np.abs(_grid(image)[0] - rng.uniform(-0.7, 0.7)) < 1 / 3
    cover = rng.uniform(image.min(), image.max()) + 0.2 * image.std() * rng.normal(size=image.shape)
    return np.where(band, cover, image)


def _by_channel(
    make: Callable[..., np.ndarray], images: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """For colour images, with the same random choices in each channel."""
    generators = [copy.deepcopy(rng), copy.deepcopy(rng), rng]
    channels = [make(np.float32(images[..., n]), count, own) for n, own in enumerate(generators)]
    return np.stack(channels, axis=-1).clip(0, 255)


def views(images: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` views of one person: the images, and then copies that are changed and mirrored."""
    if images.ndim == 4:
        return _by_channel(views, images, count, rng)
    changes = _same, _relit, _moved, _covered
    made = []
    for index in range(count):
        turn, image = index // len(images), images[index % len(images)]
        made.append(changes[turn % len(changes)](image[:, :: (-1) ** (turn + turn // 4)], rng))
    return np.array(made, np.float32)


def _clouds(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise of any grain, from single pixels to a tenth of the image."""
    grain = len(image) / 10 * rng.uniform() ** 2
    return ndimage.gaussian_filter(rng.normal(size=image.shape), grain)


def _stripes(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.sin(np.exp(rng.uniform(0, 3.5)) * _along(image, rng))


def _marks(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sharp spots on a plain ground, dark or light."""
    noise = _clouds(image, rng)
    return rng.choice([-1.0, 1.0]) * (noise > np.quantile(noise, rng.uniform(0.7, 0.99)))


def non_faces(gallery: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Faces upside down, clouds, stripes and marks, in the gallery's range. None for vectors."""
    if gallery.ndim == 2:
        return gallery[:0]
    if gallery.ndim == 4:
        return _by_channel(non_faces, gallery[:count], count, rng)
    kinds = (lambda image, rng: image[::-1]), _clouds, _stripes, _marks
    made = []
    for index, row in enumerate(rng.integers(len(gallery), size=count)):
        picture = kinds[index % len(kinds)](gallery[row], rng)
        own, wanted = ((each.min(), each.max()) for each in (picture, gallery[row]))
        made.append(np.interp(picture, own, wanted))
    return np.array(made, np.float32)
