"""Checking the images, names and settings that a caller hands in."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from radl_jax import features, mec, methods
from radl_jax.faces import Size

Name = str | int

MAX_FACES = 20_000
MIN_SIDE = 8
_WORKING_PIXELS = 20_000
_WORKING_SIDE = 256


def working_size(size: tuple[int, ...]) -> Size:
    """The size at which an image is held: its own, or one of at most 20,000 pixels."""
    scale = min(1, math.sqrt(_WORKING_PIXELS / math.prod(size)), _WORKING_SIDE / max(size))
    height, width = (max(MIN_SIDE, int(scale * side)) for side in size)
    return height, width


def working_images(argument: str, images: Any, size: Size | None = None) -> Iterator[np.ndarray]:
    """Each image as float32 at the working size, which is `size` or else the first image's."""
    if not isinstance(images, Iterable) or getattr(images, "ndim", 3) not in (1, 3):
        raise ValueError(
            f"`{argument}` must be grey images (count, height, width), got shape {np.shape(images)}"
        )
    for index, image in enumerate(map(np.asarray, images)):
        if image.ndim != 2 or min(image.shape) < MIN_SIDE or image.dtype.kind not in "biuf":
            raise ValueError(
                f"`{argument}[{index}]` must be a grey image (height, width) of at least "
                f"{MIN_SIDE} pixels a side, got {image.dtype} of shape {image.shape}"
            )
        size = size or working_size(image.shape)
        if working_size(image.shape) != size:
            raise ValueError(
                f"`{argument}[{index}]` has shape {image.shape}, but the gallery is held at {size}:"
                " resize it with `radl_jax.data.resize_images`"
            )
        if image.shape != size:
            from radl_jax import data

            image = data.resize_images(image[None], size)[0]
        yield image.astype(np.float32)


def defect(image: np.ndarray) -> str | None:
    """Why nobody could be recognised in this image, if that is so."""
    if not np.isfinite(image).all():
        return "has pixels that are NaN or infinite"
    low, high = float(image.min()), float(image.max())
    return "is blank: it has no contrast" if high - low <= 1e-5 * max(high, -low) else None


def check_count(what: str, count: int) -> None:
    """Refuses a gallery or an external set that is empty, or too large to factorise."""
    if not 0 < count <= MAX_FACES:
        raise ValueError(f"{what} must hold 1 to {MAX_FACES:,} faces, but holds {count:,}")


def sound_images(argument: str, images: Any, size: Size | None = None) -> np.ndarray:
    """`working_images` as a stack to learn from, in which one bad image would spoil all."""
    held = list(working_images(argument, images, size))
    check_count(f"`{argument}`", len(held))
    for index, image in enumerate(held):
        if cause := defect(image):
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


def _whole(value: Any, low: int = 0) -> bool:
    return isinstance(value, int) and low <= value < 2**31


def _real(value: Any) -> bool:
    return isinstance(value, numbers.Real) and 0 <= float(value) < math.inf


def _size(value: Any) -> bool:
    sides = value if isinstance(value, tuple) else ()
    return len(sides) == 2 and all(_whole(side, 4) and side <= 1024 for side in sides)


# What each setting must be, in words and as a test. The binaries' flags are held to these too.
RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "features": (f"one of {', '.join(features.BY_NAME)}", lambda x: x in [*features.BY_NAME]),
    "size": ("a height and a width, each from 4 to 1024", _size),
    "atoms": ("a whole number of at least 0", _whole),
    "cut": (f"one of {', '.join(mec.CUTS)}", lambda x: x in [*mec.CUTS]),
    "seed": (f"a whole number from 0 to {2**31 - 1}", _whole),
    "lam": ("a number of at least 0", _real),
    "tau": ("a number above 0 and at most 1", lambda x: _real(x) and 0 < x <= 1),
    "eta": ("a number of at least 0", _real),
}
SETTINGS = tuple(RULES)


def settled(method: str, wishes: dict[str, Any]) -> methods.Settings:
    """The method's settings. A wish that it would not read is refused, not dropped."""
    granted = {}
    for name, wish in wishes.items():
        if name not in RULES:
            raise ValueError(f"unknown setting `{name}`: there are {', '.join(SETTINGS)}")
        if wish is not None:
            value = np.asarray(wish).tolist()
            granted[name] = tuple(value) if isinstance(value, list) else value
            expected, valid = RULES[name]
            if not valid(granted[name]):
                raise ValueError(f"`{name}` must be {expected}, got {wish!r}")
    settings = methods.settle(methods.find(method), **granted)
    for name in granted:
        if getattr(settings, name) is None:
            raise ValueError(f"the method {method} has no setting `{name}`")
    return settings
