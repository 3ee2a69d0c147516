"""Corrupting probes on purpose: blocks of another image, and shifts."""

import math

import numpy as np

from radl_jax.data.images import as_bytes, resize_images
from radl_jax.data.splits import Split
from radl_jax.faces import Size


def generated_texture(seed: int = 0) -> np.ndarray:
    """A 256×256 uint8 occluder with the 1/f spectrum of a natural image, and no owner."""
    noise = np.fft.rfft2(np.random.default_rng(seed).standard_normal((256, 256)))
    frequency = np.hypot(np.fft.fftfreq(256)[:, None], np.fft.rfftfreq(256))
    texture = np.fft.irfft2(noise / (frequency + 0.01))
    return as_bytes(128 + 48 * (texture - texture.mean()) / texture.std())


def block_size(size: Size, level: float) -> Size:
    """The block that covers `level` percent: a square, lengthened once it spans the image."""
    if not 0 <= level <= 100:
        raise ValueError(f"`level` is a percentage from 0 to 100, got {level}")
    area = size[0] * size[1] * level / 100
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


def behind_blocks(
    split: Split, *, level: float, occluder: np.ndarray | None = None, seed: int = 0
) -> Split:
    """The split with its probes under `occlude`. The default block is `generated_texture(seed)`."""
    occluder = generated_texture(seed) if occluder is None else occluder
    images, masks = occlude(np.asarray(split.probes.samples), occluder, level=level, seed=seed)
    return split._replace(probes=split.probes._replace(samples=images), masks=masks)


def shifted(images: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each image moved down and right by its row of whole-pixel `offsets`, repeating the edge."""
    rows, columns = map(np.arange, images.shape[1:])
    return np.stack(
        [
            image.take(rows - down, axis=0, mode="clip").take(columns - right, axis=1, mode="clip")
            for image, (down, right) in zip(images, offsets, strict=True)
        ]
    )
