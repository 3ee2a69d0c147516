"""Reading the listed faces, one at a time, at the working size."""

import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radl_jax import data
from radl_jax.data.images import as_bytes
from radl_jax.faces import Size, fingerprints
from radl_jax.recogniser import inputs
from radl_jax.recogniser.job.sources import Entry

_ALIGNED_SIZE = (165, 120)
_MAX_STRETCH = 1.4  # A square crop of an upright face passes, and a sideways one does not.


def crop(entry: Entry, size: Size | None) -> np.ndarray:
    """The face as it came, or aligned at `size`. An error's message starts with `entry.where`."""
    try:
        image = data.read_image(entry.pixels) if isinstance(entry.pixels, Path) else entry.pixels
    except OSError as error:
        raise ValueError(f"{entry.where} cannot be opened: {error.strerror}") from error
    if entry.aligning:
        if entry.eyes is None:
            raise ValueError(f"{entry.where} has no row with both eyes in the table of --eyes")
        try:
            image = data.align(image, entry.eyes, size or _ALIGNED_SIZE)
        except ValueError as error:
            raise ValueError(f"{entry.where} cannot be aligned: {error}") from error
    height, width = image.shape
    if min(height, width) < inputs.MIN_SIDE:
        raise ValueError(f"{entry.where} is too small for a face: {height}x{width} pixels")
    return image


def sound(entry: Entry, face: np.ndarray, size: Size | None) -> np.ndarray:
    """A `crop` at `size`, or else at its own working size, if someone could be recognised in it."""
    image = inputs.resized(face, size)
    if cause := inputs.defect(image):
        raise ValueError(f"{entry.where} {cause}")
    return image


def stretch(own: tuple[int, ...], size: Size) -> str | None:
    """What to say of an image whose proportions suggest that it is not cropped like the gallery."""
    if 1 / _MAX_STRETCH <= own[0] * size[1] / (own[1] * size[0]) <= _MAX_STRETCH:
        return None
    return "was stretched from {}x{} to {}x{}: is it cropped like the gallery?".format(*own, *size)


def marks(images: Iterable[np.ndarray]) -> set[bytes]:
    """Fingerprints in whole grey levels, which a copy in a lossless format keeps."""
    return {fingerprints(as_bytes(image)[None])[0] for image in images}


def as_enrolled(face: np.ndarray, image: np.ndarray) -> list[np.ndarray]:
    """All that a gallery may hold of a `crop`: its `sound` image, or what `read_people` makes."""
    height, width = image.shape
    if inputs.working_size(face.shape) in (face.shape, image.shape):
        return [image]
    return [image, inputs.resized(inputs.resized(face), (height, width))]


class People(NamedTuple):
    """Labelled faces at one size, with warnings of those left out or of other proportions."""

    images: list[np.ndarray]
    names: list[str]
    notes: list[str]


def read_people(entries: Iterable[Entry], size: Size | None) -> People:
    """The faces at `size`, or else at their median one, which an odd thumbnail cannot set.

    A bad file is refused. A bad image inside an array file is left out: nobody can delete it.
    """
    held, bad = [], []
    for entry in entries:
        try:
            face = crop(entry, size)
            held.append((entry, sound(entry, face, size), face.shape))
        except ValueError as error:
            if isinstance(entry.pixels, Path):
                raise
            bad.append((entry, str(error)))
    if not held:
        raise ValueError(f"{bad[0][1]}, and the file has no sound image")
    _, height, width = statistics.median_high((image.size, *image.shape) for _, image, _ in held)
    size, names = (height, width), [str(entry.person) for entry, _, _ in held]
    odd = [f"{entry.where} {cause}" for entry, _, own in held if (cause := stretch(own, size))]
    notes = [first + f" So were {len(odd) - 1} more." * (len(odd) > 1) for first in odd[:1]]
    return People(
        [inputs.resized(image, size) for _, image, _ in held], names, notes + _left(bad, names)
    )


def _left(bad: list[tuple[Entry, str]], kept: list[str]) -> list[str]:
    """A warning of the images that were left out, and of the people who went with them."""
    if not bad:
        return []
    others = ", ".join(entry.file for entry, _ in bad[1:10]) + ", ..." * (len(bad) > 10)
    lost = ", ".join(sorted({str(entry.person) for entry, _ in bad} - set(kept)))
    return [
        f"{bad[0][1]}, so it was left out."
        + f" So were {len(bad) - 1:,} more: {others}." * bool(others)
        + f" That leaves no image of {lost}." * bool(lost)
    ]
