"""The feature maps, each of one float32 image."""

import functools
import math

import numpy as np
import scipy.ndimage
from numpy import ndarray

from radl_jax.faces import Size


def opencv_resize(image: ndarray, size: Size) -> ndarray:
    """OpenCV's antialiased resizing, whose filter is a box where ours is a tent."""
    import cv2

    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA)


def _averaging(weights: ndarray) -> ndarray:
    """Rows that sum to 1, in Fortran's order, since products are faster with a plain right side."""
    return np.asfortranarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


@functools.cache
def _tents(new: int, old: int) -> ndarray:
    offsets = (np.arange(old) + 0.5) / old - (np.arange(new)[:, None] + 0.5) / new
    return _averaging(np.maximum(1 - np.abs(offsets) * min(new, old), 0))


@functools.cache
def _boxes(new: int, old: int) -> ndarray:
    return _averaging(np.repeat(np.eye(new), old, axis=1).reshape(new, old, new).sum(axis=2))


@functools.cache
def bells(length: int, width: float, stride: int = 1) -> ndarray:
    """The matrix of Gaussian means at every `stride`-th place."""
    offsets = (np.arange(stride // 2, length, stride)[:, None] - np.arange(length)) / width
    return _averaging(np.exp(-(offsets**2) / 2) * (np.abs(offsets) < 5))


def resize(maps: ndarray, size: Size | None) -> ndarray:
    """Resizing of the last two axes by tents, as two matrix products."""
    if size is None or size == maps.shape[-2:]:
        return maps
    rows, columns = map(_tents, size, maps.shape[-2:])
    return rows @ maps @ columns.T


def smooth(maps: ndarray, width: float) -> ndarray:
    return bells(maps.shape[-2], width) @ maps @ bells(maps.shape[-1], width).T


def pixels(image: ndarray, size: Size | None = None) -> ndarray:
    return resize(image, size).ravel()


def _gradient(image: ndarray) -> ndarray:
    """Twice `np.gradient`, across and then down, without its copies."""
    gradient = np.empty((2, *image.shape), image.dtype)
    for x, differences in (image.T, gradient[0].T), (image, gradient[1]):
        np.subtract(x[2:], x[:-2], out=differences[1:-1])
        differences[0], differences[-1] = 2 * (x[1] - x[0]), 2 * (x[-1] - x[-2])
    return gradient


def orientation_field(image: ndarray) -> ndarray:
    field = _gradient(image)
    length = np.sqrt(field[0] ** 2 + field[1] ** 2)
    length[length <= 4e-6 * np.abs(image)] = np.inf
    field /= length
    return field


def orientation(image: ndarray) -> ndarray:
    across, down = _gradient(image)
    return np.arctan2(down, across)


def igo(image: ndarray, size: Size | None = None) -> ndarray:
    return orientation_field(resize(image, size)).ravel()


def _sampled(count: int, length: int) -> ndarray:
    return (2 * np.arange(count) + 1) * length // (2 * count)


@functools.cache
def _pooling(count: int, length: int) -> ndarray:
    """Gaussian means about `count` even places, of the lines through the `_sampled` pixels."""
    offsets = (np.arange(count)[:, None] + 0.5 - (np.arange(length) + 0.5) * count / length) / 0.7
    lines = [np.interp(np.arange(length), _sampled(count, length), one) for one in np.eye(count)]
    return _averaging(np.inner(np.exp(-(offsets**2) / 2) * (np.abs(offsets) < 5), lines))


@functools.cache
def _wave_filters(length: int, k: float, frequency: float, count: int) -> list[ndarray]:
    """The real and any imaginary part of a Gabor kernel on one axis, as matrices to the right."""
    z = np.arange(-round(5 * np.pi / k), round(5 * np.pi / k) + 1)
    taps = k / np.pi * np.exp(-((k * z / np.pi) ** 2) / 2 + 1j * frequency * z)
    parts = (taps.real, taps.imag) if abs(frequency) > 1e-9 else (taps.real,)
    whole = (scipy.ndimage.convolve1d(np.eye(length, dtype=np.float32), part) for part in parts)
    return [matrix.take(_sampled(count, length), axis=1) for matrix in whole]


def _filtered(image: ndarray, k: float, down: float, across: float, size: Size) -> list[ndarray]:
    halves = (rows.T @ image for rows in _wave_filters(len(image), k, down, size[0]))
    return [
        x @ columns for x in halves for columns in _wave_filters(image.shape[1], k, across, size[1])
    ]


def gabor_magnitudes(
    image: ndarray, scales: int = 3, orientations: int = 4, size: Size | None = None
) -> ndarray:
    """By matrix products, as ours: at a face's size they beat SciPy's FFT and OpenCV's filters."""
    import cv2

    size = size or image.shape
    found = np.empty((scales, orientations, *size), np.float32)
    for bands, k in zip(found, np.pi / 2 / np.sqrt(2) ** np.arange(scales), strict=True):
        offset = _filtered(image, k, 0, 0, size)[0] * math.exp(-(np.pi**2) / 2)
        for i in range(orientations // 2 + 1):
            angle = np.pi * i / orientations
            cc, *rest = _filtered(image, k, k * math.sin(angle), k * math.cos(angle), size)
            cc -= offset
            if len(rest) == 1:
                cv2.magnitude(cc, rest[0], bands[i])
            else:
                cs, sc, ss = rest
                cv2.magnitude(cc - ss, sc + cs, bands[i])
                cv2.magnitude(cc + ss, sc - cs, bands[-i])
    return found.reshape(-1, *size)


def gabor(image: ndarray, size: Size | None = None) -> ndarray:
    bands = gabor_magnitudes(resize(image, size or (82, 60)))
    rows, columns = map(_boxes, (16, 12), bands.shape[1:])
    return (rows @ bands @ columns.T).ravel()


def gabor_sqrt(image: ndarray, size: Size | None = None) -> ndarray:
    return np.sqrt(gabor(image, size))


def standardise(image: ndarray) -> ndarray:
    image = image - image.mean()
    return image / np.sqrt(np.mean(image * image))


def gabor_profiles(image: ndarray) -> ndarray:
    image, (height, width) = standardise(image), image.shape
    smaller = (resize(image, (int(height / f), int(width / f))) for f in (1, 2**0.5, 2))
    size, scales = (height // 2, width // 2), []
    for each in smaller:
        rows, columns = map(_pooling, size, each.shape)
        scales.append(rows @ gabor_magnitudes(each, 1, 6, size) @ columns.T)
    bands = np.concatenate(scales)
    return np.moveaxis(np.sqrt(bands / (bands.mean(axis=0) + 1e-3)), 0, -1)


def differences(image: ndarray) -> ndarray:
    field = np.zeros((2, *image.shape), image.dtype)
    field[0, :, :-1], field[1, :-1] = image[:, 1:] - image[:, :-1], image[1:] - image[:-1]
    return field


def fine_texture(image: ndarray) -> ndarray:
    image = standardise(image)
    padded = np.pad(image, 1, "edge")
    slopes = (
        differences(image),
        padded[1:, 1:] - padded[:-1, :-1],
        padded[:-1, 1:] - padded[1:, :-1],
    )
    field, falling, rising = (x / np.sqrt(x * x + 0.005**2) for x in slopes)
    across, down = (falling + rising) * (0.7 / 4), (falling - rising) * (0.7 / 4)
    field[0] += across[:-1, 1:] + across[1:, 1:]
    field[1] += down[1:, :-1] + down[1:, 1:]
    field -= smooth(field, 1.5)
    field /= np.sqrt(smooth(field[0] ** 2 + field[1] ** 2, 1.0) + 0.01)
    return np.moveaxis(field, 0, -1)


BY_NAME = {"pixel": pixels, "gabor": gabor, "gabor_sqrt": gabor_sqrt, "igo": igo}
