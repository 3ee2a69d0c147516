"""The one way in for faces, from files or arrays: read, crop, check and resize."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from radl_jax import batching
from radl_jax.features import crops
from radl_jax.recogniser import inputs

Shape = tuple[int, ...]
Step = Callable[[np.ndarray, Any], np.ndarray]
"""Maps a photograph and the working size, if that is known yet, to the face in it."""

MIN_SIDE = 8
_MOST_NAMED = 5
_WORKING_PIXELS = 20_000
_WORKING_SIDE = 256
_FORMS = {2: "vectors (count, features)", 3: "grey images (count, height, width)", 4: "crops"}


class Entry(NamedTuple):
    """One face that has not been read yet.

    Attributes:
        file: Its name in the outputs.
        where: Its name in a message.
        person: Whom it shows; for a probe, the enrolled person whom it is filed under, if any.
        pixels: Its file, or its image or vector if it is part of an array.
        step: What crops it from its photograph, such as alignment by the eyes.
        face: Its number from 1, if its photograph has several.
        box: Its x, y, width and height, if it was found in a photograph.
        spare: Whether a gallery goes on without this file, if it cannot be used.
    """

    file: str
    where: str
    person: str | None
    pixels: Path | np.ndarray
    step: Step | None = None
    face: int | None = None
    box: tuple[int, int, int, int] | None = None
    spare: bool = False


def some(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def working_size(size: Shape) -> Shape:
    """The shape in which a sample is held: its own, or for an image at most 20,000 pixels."""
    if len(size) != 2:
        return size
    scale = min(1, math.sqrt(_WORKING_PIXELS / math.prod(size)), _WORKING_SIDE / max(size))
    return tuple(max(MIN_SIDE, int(scale * side)) for side in size)


def resized(sample: np.ndarray, shape: Shape | None = None) -> np.ndarray:
    """An image as float32 at `shape`, or else at its own working size. A vector stays as it is.

    So does a colour crop, in bytes.
    """
    if sample.ndim == 3:
        return sample.astype(np.uint8, copy=False)
    shape = shape or working_size(sample.shape)
    if sample.shape == shape:
        return sample.astype(np.float32)
    from radl_jax import data

    return data.resize_images(sample[None], (shape[0], shape[1]))[0]


def packed(samples: np.ndarray) -> np.ndarray:
    """Images in bytes if that loses nothing, and so in a quarter of the memory.

    >>> packed(np.float32([[0, 255]])).dtype.name, packed(np.float32([[0, 256]])).dtype.name
    ('uint8', 'float32')
    """
    if samples.ndim < 2 or not 0 <= samples.min() <= samples.max() <= 255:
        return samples
    small = samples.astype(np.uint8, copy=False)
    return small if np.array_equal(small, samples) else samples


def defect(sample: np.ndarray) -> str | None:
    """Why nobody could be recognised in this image or vector, if that is so."""
    if not np.isfinite(sample).all():
        return f"has {'pixels' if sample.ndim > 1 else 'entries'} that are NaN or infinite"
    if sample.ndim == 1:
        return None if sample.any() else "is blank: all its entries are zero"
    low, high = float(sample.min()), float(sample.max())
    return "is blank: it has no contrast" if high - low <= 1e-5 * max(high, -low) else None


def _read(entry: Entry, colour: bool = False) -> np.ndarray:
    if not isinstance(entry.pixels, Path):
        return entry.pixels
    from radl_jax import data

    try:
        return (data.read_photograph if colour else data.read_image)(entry.pixels)
    except OSError as error:
        raise ValueError(f"{entry.where} cannot be opened: {error.strerror}") from error


def photograph(entry: Entry) -> np.ndarray:
    """The entry's whole picture in RGB. An error's message starts with `entry.where`."""
    from radl_jax.data.images import as_photograph

    picture = _read(entry, colour=True)
    try:
        return as_photograph(picture)
    except ValueError as error:
        raise ValueError(f"{entry.where} {error}") from error


def crop(entry: Entry, shape: Shape | None) -> np.ndarray:
    """The face as it came, or after its step. An error's message starts with `entry.where`."""
    face = _read(entry)
    try:
        face = entry.step(face, shape) if entry.step else face
    except ValueError as error:
        raise ValueError(f"{entry.where} {error}") from error
    if face.shape == shape == crops.SHAPE:
        return face
    if face.ndim not in (1, 2) or not face.size or face.dtype.kind not in "biuf":
        raise ValueError(
            f"{entry.where} must be a grey image (height, width) or a vector, got {face.dtype} of "
            f"shape {face.shape}"
            + ": for photographs, fit with `photos=True`"
            * (face.ndim in (0, 3))
        )
    if face.ndim == 2 and min(face.shape) < MIN_SIDE:
        raise ValueError(
            "{} is too small for a face: {}x{} pixels".format(entry.where, *face.shape)
        )
    if shape and face.shape != shape and 1 in (face.ndim, len(shape)):
        raise ValueError(
            f"{entry.where} has shape {face.shape}, but the gallery is held at {shape}"
        )
    return face


def sound(entry: Entry, face: np.ndarray, shape: Shape | None) -> np.ndarray:
    """A `crop` at `shape`, or else at its own working size, unless it has a `defect`."""
    sample = resized(face, shape)
    if cause := defect(sample):
        raise ValueError(f"{entry.where} {cause}")
    return sample


def _given(argument: str, samples: Any, shape: Shape | None) -> Iterator[tuple[Entry, np.ndarray]]:
    """A caller's own samples, each with its `crop`. They are never stretched to fit."""
    axes = (2, 3) if shape is None else (1 + len(shape),)
    if not isinstance(samples, Iterable) or getattr(samples, "ndim", 1) not in (1, *axes):
        forms = " or ".join(_FORMS[count] for count in reversed(axes))
        advice = ": for photographs, fit with `photos=True`" * (np.ndim(samples) == 4)
        raise ValueError(f"`{argument}` must be {forms}, got shape {np.shape(samples)}{advice}")
    for index, sample in enumerate(samples):
        entry = Entry(str(index), f"`{argument}[{index}]`", None, np.asarray(sample))
        face = crop(entry, shape)
        shape = shape or working_size(face.shape)
        if working_size(face.shape) != shape:
            raise ValueError(
                f"{entry.where} has shape {face.shape}, but the gallery is held at {shape}: resize "
                "it with `radl_jax.data.resize_images`"
            )
        yield entry, face


def working_samples(
    argument: str, samples: Any, shape: Shape | None = None
) -> Iterator[np.ndarray]:
    """Each image or vector as float32 in the working shape, which is `shape` or the first one's."""
    return (resized(face, shape) for _, face in _given(argument, samples, shape))


def sound_samples(argument: str, samples: Any, shape: Shape | None = None) -> np.ndarray:
    """`working_samples` as a stack to learn from, in which a bad one would spoil all."""
    faces = (sound(entry, face, shape) for entry, face in _given(argument, samples, shape))
    held = batching.stacked(faces)
    inputs.check_count(f"`{argument}`", len(held))
    return held


def stretch(own: Shape, size: Shape) -> str | None:
    """What to say of an image whose proportions suggest that it is not cropped like the gallery."""
    from radl_jax.data.images import same_proportions

    if own == size or same_proportions(own, size):
        return None
    return "was stretched from {}x{} to {}x{}: is it cropped like the gallery?".format(*own, *size)


class People(NamedTuple):
    """Labelled, `packed` faces of one size, with warnings of those left out or stretched."""

    images: list[np.ndarray]
    names: list[str]
    notes: list[str]


def read_people(entries: Iterable[Entry], shape: Shape | None) -> People:
    """The faces at `shape`, or else at their median one, which an odd thumbnail cannot set.

    A bad file is refused. A bad image inside an array file is left out: nobody can delete it.
    """
    held, bad = [], []
    for entry in entries:
        try:
            face = crop(entry, shape)
            held.append((entry, packed(sound(entry, face, shape)), face.shape))
        except ValueError as error:
            if isinstance(entry.pixels, Path) and not entry.spare:
                raise
            bad.append((entry, str(error)))
    if not held:
        raise ValueError(f"{bad[0][1]}, and no sound image is left")
    _, size = statistics.median_high((image.size, image.shape) for _, image, _ in held)
    names = [str(entry.person) for entry, _, _ in held]
    odd = [f"{entry.where} {cause}" for entry, _, own in held if (cause := stretch(own, size))]
    notes = [first + f" So were {len(odd) - 1} more." * (len(odd) > 1) for first in odd[:1]]
    images = [x if x.shape == size else resized(x.astype(np.float32), size) for _, x, _ in held]
    return People(images, names, notes + _left(bad, names))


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
