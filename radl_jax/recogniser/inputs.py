"""Checking the names, counts and settings that a caller hands in."""

import os
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from jax.typing import ArrayLike

from radl_jax import methods

Name = str | int
Samples = Iterable[ArrayLike | str | os.PathLike[str]]

MAX_FACES = 20_000


def check_count(what: str, count: int) -> None:
    """Refuses a gallery or an external set that is empty, or too large to factorise."""
    if not 0 < count <= MAX_FACES:
        raise ValueError(f"{what} must hold 1 to {MAX_FACES:,} faces, but holds {count:,}")


def checked_names(argument: str, names: Any, count: int | None = None) -> list[Name]:
    """One name for each of `count` images, as plain text or whole numbers."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise ValueError(f"`{argument}` must be a list with a name for each image, got {names!r}")
    plain = [name.tolist() if hasattr(name, "tolist") else name for name in names]
    if count not in (None, len(plain)):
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
