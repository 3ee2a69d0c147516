"""Corrupting probes on purpose: occluders of several outlines, scattered noise, and shifts."""

import math
from typing import Any

import numpy as np
from scipy import ndimage

from radl_jax.data.images import as_bytes, resize_images
from radl_jax.data.splits import Split
from radl_jax.faces import Size
from radl_jax.features import crops

# Lengths in pixels of a 96×84 image. They scale with the square root of an image's area.
_REFERENCE_AREA = 96 * 84
_BLOB_WIDTH = 8
_BAR_PERIOD = 28


def generated_texture(seed: int = 0) -> np.ndarray:
    """A 256×256 uint8 occluder with the 1/f spectrum of a natural image, and no owner.

    >>> generated_texture().shape
    (256, 256)
    """
    noise = np.fft.rfft2(np.random.default_rng(seed).standard_normal((256, 256)))
    frequency = np.hypot(np.fft.fftfreq(256)[:, None], np.fft.rfftfreq(256))
    texture = np.fft.irfft2(noise / (frequency + 0.01))
    return as_bytes(128 + 48 * (texture - texture.mean()) / texture.std())


def _hidden_area(size: Size, level: float) -> float:
    if not 0 <= level <= 100:
        raise ValueError(f"`level` is a percentage from 0 to 100, got {level}")
    return size[0] * size[1] * level / 100


def block_size(size: Size, level: float) -> Size:
    """The block that covers `level` percent: a square, lengthened once it spans the image."""
    area = _hidden_area(size, level)
    side = round(math.sqrt(area))
    if side > size[1]:
        return round(area / size[1]), size[1]
    if side > size[0]:
        return size[0], round(area / size[0])
    return side, side


def occlude(
    images: np.ndarray, occluder: np.ndarray, *, level: float, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Pastes the occluder over `level` percent of each image, at a uniformly random place.

    Returns:
        The float32 images, and masks that are True under the block.

    Examples:
        >>> images, masks = occlude(np.zeros((1, 8, 8)), np.ones((2, 2)), level=25)
        >>> masks.sum().item()
        16
    """
    images = resize_images(images, None)
    count, height, width = images.shape
    rows, columns = block_size((height, width), level)
    masks = np.zeros(images.shape, bool)
    if rows:
        block = resize_images(np.asarray(occluder)[None], (rows, columns), cubic=True)[0]
        room = (height - rows + 1, width - columns + 1)
        for index, (top, left) in enumerate(
            np.random.default_rng(seed).integers(room, size=(count, 2))
        ):
            place = np.s_[index, top : top + rows, left : left + columns]
            images[place], masks[place] = block, True
    return images, masks


def _scaled(length: float, size: Size) -> float:
    return length * math.sqrt(math.prod(size) / _REFERENCE_AREA)


def _blobs(rng: np.random.Generator, size: Size) -> np.ndarray:
    return ndimage.gaussian_filter(rng.standard_normal(size), _scaled(_BLOB_WIDTH, size))


def _frame(rng: np.random.Generator, size: Size) -> np.ndarray:
    centre = rng.uniform(0.25, 0.75, 2) * size
    return np.hypot(*(np.indices(size) - centre[:, None, None]))


def _bars(rng: np.random.Generator, size: Size) -> np.ndarray:
    angle, phase = rng.uniform(0, 2 * np.pi, 2)
    rows, columns = np.indices(size)
    along = rows * np.sin(angle) + columns * np.cos(angle)
    return np.sin(2 * np.pi * along / _scaled(_BAR_PERIOD, size) + phase)


def _pixels(rng: np.random.Generator, size: Size) -> np.ndarray:
    return rng.random(size)


# Each draws a field over the image, whose highest pixels are hidden.
_FIELDS = {"blobs": _blobs, "frame": _frame, "bars": _bars, "pixels": _pixels}
SHAPES = ("block", *_FIELDS)


def hide(
    images: np.ndarray, shape: str, occluder: np.ndarray, level: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `occlude`, for any of the `SHAPES`."""
    if shape == "block":
        return occlude(images, occluder, level=level, seed=seed)
    images, rng = resize_images(images, None), np.random.default_rng(seed)
    _, height, width = images.shape
    hidden = round(_hidden_area((height, width), level))
    picture = resize_images(np.asarray(occluder)[None], (height, width), cubic=True)[0]
    masks = np.zeros(images.shape, bool)
    for image, mask in zip(images, masks, strict=True):
        field = _FIELDS[shape](rng, (height, width))
        mask.flat[np.argsort(-field, axis=None, kind="stable")[:hidden]] = True
        filling = rng.uniform(0, 255, image.shape) if shape == "pixels" else picture
        image[mask] = filling[mask]
    return images, masks


def corrupt(
    split: Split, shape: str, *, level: float, occluder: np.ndarray | None = None, seed: int = 0
) -> Split:
    """The split with `level` percent of each probe hidden, and with `masks` that say where.

    | `shape` | What is hidden, with lengths for 96×84 |
    |---|---|
    | `block` | A square at a random place, to the nearest whole row: see `occlude` |
    | `blobs` | Where white noise, smoothed with σ = 8, is highest |
    | `frame` | All but a round window about a random point in the middle half |
    | `bars` | Where a sine of period 28, at a random angle and phase, is highest |
    | `pixels` | Random pixels, each set to a uniform value (Wright et al., PAMI 2009) |

    Args:
        split: Its probes are grey images from 0 to 255, or the colour crops of photographs.
        shape: One of `SHAPES`.
        level: The percentage of each probe to hide.
        occluder: The picture that is shown instead, resized to the block or else to the probe;
            None takes `generated_texture(seed)`. `pixels` shows none.
        seed: The seed of the outlines and the noise.

    Examples:
        >>> split = corrupt(data.render_people(2, size=(16, 12)), "bars", level=25)
        >>> split.masks[0].mean().item()
        0.25
    """
    if shape not in SHAPES:
        raise ValueError(f"`shape` must be one of {', '.join(SHAPES)}, got {shape!r}")
    images = np.asarray(split.probes.samples)
    if images.shape[1:] == crops.SHAPE:
        return _in_colour(split, shape, level=level, occluder=occluder, seed=seed)
    if images.ndim != 3:
        raise ValueError(f"only images can be corrupted, got probes of shape {images.shape}")
    occluder = generated_texture(seed) if occluder is None else occluder
    images, masks = hide(images, shape, occluder, level, seed)
    return split._replace(probes=split.probes._replace(samples=images), masks=masks)


def _in_colour(split: Split, shape: str, **options: Any) -> Split:
    """`corrupt` for colour crops, in the window over which their masks and maps lie."""
    images = np.array(split.probes.samples)
    greens = np.stack([crops.window(image)[..., 1] for image in images])
    hidden = corrupt(split._replace(probes=split.probes._replace(samples=greens)), shape, **options)
    for image, grey, mask in zip(
        images, hidden.probes.samples, np.asarray(hidden.masks), strict=True
    ):
        crops.window(image)[mask] = as_bytes(grey[mask])[:, None]
    return hidden._replace(probes=split.probes._replace(samples=images))


def behind_blocks(
    split: Split, *, level: float, occluder: np.ndarray | None = None, seed: int = 0
) -> Split:
    """`corrupt` with the `block` of MEC's protocol.

    >>> behind_blocks(data.render_people(2, size=(16, 12)), level=75).masks[0].mean().item()
    0.75
    """
    return corrupt(split, "block", level=level, occluder=occluder, seed=seed)


def shifted(images: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each image moved down and right by its row of whole-pixel `offsets`, repeating the edge."""
    rows, columns = map(np.arange, images.shape[1:])
    return np.stack(
        [
            image.take(rows - down, axis=0, mode="clip").take(columns - right, axis=1, mode="clip")
            for image, (down, right) in zip(images, offsets, strict=True)
        ]
    )
