"""Checking the samples, names and settings that a caller hands in."""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from jax.typing import ArrayLike

from radl_jax import methods

Name = str | int
Samples = Iterable[ArrayLike]
Shape = tuple[int, ...]

MAX_FACES = 20_000
MIN_SIDE = 8
_WORKING_PIXELS = 20_000
_WORKING_SIDE = 256
_FORMS = {2: "vectors (count, features)", 3: "grey images (count, height, width)"}


def working_size(size: Shape) -> Shape:
    """The shape in which a sample is held: its own, or for an image at most 20,000 pixels."""
    if len(size) == 1:
        return size
    scale = min(1, math.sqrt(_WORKING_PIXELS / math.prod(size)), _WORKING_SIDE / max(size))
    return tuple(max(MIN_SIDE, int(scale * side)) for side in size)


def working_samples(
    argument: str, samples: Any, shape: Shape | None = None
) -> Iterator[np.ndarray]:
    """Each image or vector as float32 in the working shape, which is `shape` or the first one's."""
    axes = (2, 3) if shape is None else (1 + len(shape),)
    if not isinstance(samples, Iterable) or getattr(samples, "ndim", 1) not in (1, *axes):
        forms = " or ".join(_FORMS[count] for count in reversed(axes))
        raise ValueError(f"`{argument}` must be {forms}, got shape {np.shape(samples)}")
    for index, sample in enumerate(map(np.asarray, samples)):
        fits = sample.size > 0 if sample.ndim == 1 else min(sample.shape, default=0) >= MIN_SIDE
        if sample.ndim > 2 or not fits or sample.dtype.kind not in "biuf":
            raise ValueError(
                f"`{argument}[{index}]` must be a grey image (height, width) of at least "
                f"{MIN_SIDE} pixels a side, or a vector, got {sample.dtype} of shape {sample.shape}"
            )
        shape = shape or working_size(sample.shape)
        if working_size(sample.shape) != shape:
            advice = ": resize it with `radl_jax.data.resize_images`" * (sample.ndim == 2)
            raise ValueError(
                f"`{argument}[{index}]` has shape {sample.shape}, but the gallery is held at "
                f"{shape}{advice}"
            )
        yield resized(sample, shape)


def resized(sample: np.ndarray, shape: Shape | None = None) -> np.ndarray:
    """An image as float32 at `shape`, or else at its own working size. A vector stays as it is."""
    shape = shape or working_size(sample.shape)
    if sample.shape == shape:
        return sample.astype(np.float32)
    if sample.ndim != 2 or len(shape) != 2:
        raise ValueError(f"has shape {sample.shape}, but the gallery is held at {shape}")
    from radl_jax import data

    return data.resize_images(sample[None], (shape[0], shape[1]))[0]


def defect(sample: np.ndarray) -> str | None:
    """Why nobody could be recognised in this image or vector, if that is so."""
    if not np.isfinite(sample).all():
        return f"has {'pixels' if sample.ndim == 2 else 'entries'} that are NaN or infinite"
    if sample.ndim == 1:
        return None if sample.any() else "is blank: all its entries are zero"
    low, high = float(sample.min()), float(sample.max())
    return "is blank: it has no contrast" if high - low <= 1e-5 * max(high, -low) else None


def check_count(what: str, count: int) -> None:
    """Refuses a gallery or an external set that is empty, or too large to factorise."""
    if not 0 < count <= MAX_FACES:
        raise ValueError(f"{what} must hold 1 to {MAX_FACES:,} faces, but holds {count:,}")


def sound_samples(argument: str, samples: Any, shape: Shape | None = None) -> np.ndarray:
    """`working_samples` as a stack to learn from, in which a bad one would spoil all."""
    held = list(working_samples(argument, samples, shape))
    check_count(f"`{argument}`", len(held))
    for index, sample in enumerate(held):
        if cause := defect(sample):
            raise ValueError(f"`{argument}[{index}]` {cause}")
    return np.stack(held)


def checked_names(argument: str, names: Any, count: int) -> list[Name]:
    """One name for each of `count` images, as plain text or whole numbers."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise ValueError(f"`{argument}` must be a list with a name for each image, got {names!r}")
    plain = [name.tolist() if hasattr(name, "tolist") else name for name in names]
    if len(plain) != count:
        raise ValueError(f"`{argument}` has {len(plain)} entries, but there are {count} images")
    for index, name in enumerate(plain):
        if not isinstance(name, Name) or name == "":
            raise ValueError(f"`{argument}[{index}]` must be text or an integer, got {name!r}")
    return plain


def name_key(name: Name) -> Name:
    """What two spellings of one name share: macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name) if isinstance(name, str) else name


def numbered(known: tuple[Name, ...], names: list[Name]) -> tuple[tuple[Name, ...], np.ndarray]:
    """The known names and then the new ones, and the place of each of `names` in that list."""
    people, places = list(known), {name_key(name): place for place, name in enumerate(known)}
    for key in map(name_key, names):
        if places.setdefault(key, len(people)) == len(people):
            people.append(key)
    return tuple(people), np.array([places[name_key(name)] for name in names], np.int32)


def settled(method: str | methods.Method, wishes: Mapping[str, Any]) -> methods.Settings:
    """The method's settings. A wish that it would not read is refused, not dropped."""
    found = methods.find(method)
    declared = methods.parameters(found)
    for name, wish in wishes.items():
        if name not in declared and (wish is not None or name not in methods.COMMON):
            who = f"the method {method}" if isinstance(method, str) else "the method"
            raise ValueError(f"{who} has no setting `{name}`: it has {', '.join(declared)}")
    return methods.settle(found, **wishes)
