"""The variables of an array file, by dotted name. Plain arrays are read only when asked for."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

UNREAD = ("nested", "large", "foreign")


class Variable(NamedTuple):
    """An array that may not have been read yet.

    Attributes:
        kind: "numbers", "text" or "cells" of arrays; or one of the `UNREAD`: "nested" for a struct
            or a cell that is still closed, "large" for too many numbers, "foreign" for an object.
        shape: Without axes of length 1.
        nbytes: What reading it takes.
        read: Gives the array. A struct is a dict, and a cell an array of objects.
    """

    kind: str
    shape: tuple[int, ...]
    nbytes: int
    read: Callable[[], Any]


class Unreadable(ValueError):
    """A sound variable that is refused. The message continues the file's name."""


Variables = dict[str, Variable]


def stored(kind: str, shape: tuple[int, ...], nbytes: int, read: Callable[[], Any]) -> Variable:
    """A `Variable`, given its shape in the file."""
    return Variable(kind, tuple(int(n) for n in shape if n != 1), nbytes, read)


def foreign(cause: str, shape: tuple[int, ...] = ()) -> Variable:
    """A variable that does no harm until it is needed."""

    def refuse() -> None:
        raise Unreadable(cause)

    return stored("foreign", shape, 0, refuse)


@contextlib.contextmanager
def damage_as(cause: str) -> Iterator[None]:
    """Gives one kind of error for the many that loaders raise on damaged input."""
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"{cause} ({' '.join(str(error).split())})") from error


def opened(top: Mapping[str, Variable], wanted: set[str], limit: int) -> Variables:
    """A file's variables with their structs and cells opened, as far as `limit` bytes reach.

    If some are `wanted`, other large ones stay closed. Reading any past the limit is refused.
    """
    found = {name: {name: variable} for name, variable in top.items()}
    nested = [name for name in top if top[name].kind == "nested"]
    room = limit
    for name in sorted(nested, key=lambda name: (name not in wanted, top[name].nbytes)):
        if top[name].nbytes <= (room if name in wanted or not wanted else min(room, limit // 64)):
            room -= top[name].nbytes
            with damage_as(f"is truncated or damaged at {name}"):
                found[name] = dict(_flatten(name, top[name].read()))
    return {
        name: _guarded(name, variable, limit)
        for inner in found.values()
        for name, variable in inner.items()
        if 0 not in variable.shape
    }


def _guarded(name: str, variable: Variable, limit: int) -> Variable:
    """The variable, to be read once at most, and without axes of length 1."""
    kind = "large" if variable.kind == "numbers" and variable.nbytes > limit else variable.kind

    @functools.cache
    def read() -> np.ndarray:
        if kind in ("large", "nested"):
            size = f"{variable.nbytes / 2**30:.1f} GiB"
            raise Unreadable(f"is over the limit of {limit >> 30} GiB, with {size} in {name}")
        with damage_as(f"is truncated or damaged at {name}"):
            return variable.read().squeeze()

    return variable._replace(kind=kind, read=read)


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Variable]]:
    """A struct's fields. Those of an array of structs are gathered, each into a cell."""
    if isinstance(value, Variable):
        yield name, value
    elif (fields := _fields(value)) is not None:
        for field, inner in fields.items():
            yield from _flatten(f"{name}.{field}", inner)
    elif value.dtype == object and value.size == 1:
        yield from _flatten(name, value.item())
    elif value.dtype == object and value.size:
        yield from _flatten_cell(name, value)
    elif value.dtype.kind in "biufSU":
        kind = "text" if value.dtype.kind in "SU" else "numbers"
        yield name, stored(kind, value.shape, value.nbytes, lambda: value)


def _fields(value: Any) -> dict[str, Any] | None:
    if not isinstance(value, np.ndarray):
        return value if isinstance(value, dict) else None
    if value.dtype.names:
        return {field: value[field] for field in value.dtype.names}
    structs = [_fields(cell) for cell in value.flat] if value.dtype == object else []
    names = dict.fromkeys(field for struct in structs for field in struct or ())
    empty = np.empty(0)
    gathered = {n: cell([(s or {}).get(n, empty) for s in structs], value.shape) for n in names}
    return gathered or None


def cell(items: list[Any], shape: tuple[int, ...]) -> np.ndarray:
    """An array of objects, which NumPy does not merge however alike they are."""
    return np.fromiter(items, object, len(items)).reshape(shape)


def leaves(value: Any) -> list[Any]:
    """The arrays in a cell and in the cells within it, in MATLAB's order."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        return [leaf for inner in value.ravel("F") for leaf in leaves(inner)]
    return [value]


def _flatten_cell(name: str, value: np.ndarray) -> Iterator[tuple[str, Variable]]:
    arrays = leaves(value)
    if odd := [array for array in arrays if isinstance(array, Variable)]:
        yield name, odd[0]._replace(shape=value.squeeze().shape)
    elif len(arrays) == value.size and all(array.size <= 1 for array in arrays):
        plain = _plain(arrays).reshape(value.shape, order="F")
        yield from _flatten(name, plain)
    elif all(array.dtype.kind in "biuf" for array in arrays):
        yield name, stored("cells", value.shape, sum(a.nbytes for a in arrays), lambda: value)
    elif all(array.dtype.kind in "SU" for array in arrays):  # Names, in a list for each person.
        yield from _flatten(name, np.concatenate([array.ravel() for array in arrays]))
    else:  # Unlike things side by side, as in {images, labels} or a table of {image, name}.
        for n, part in enumerate(
            value.T if min(value.shape, default=1) > 1 < value.ndim else value.flat
        ):
            yield from _flatten(f"{name}.{n + 1}", part)


def _plain(arrays: list[np.ndarray]) -> np.ndarray:
    """Cells of one value each as numbers, or as text if any is text or empty."""
    items = [array.item() if array.size else "" for array in arrays]
    if any(isinstance(item, str) for item in items):
        items = [f"{item:.15g}" if isinstance(item, float) else str(item) for item in items]
    return np.array(items)


def listing(variables: Variables) -> str:
    """The variables and their shapes, for a message."""
    notes = {"cells": " cells", "nested": ", not opened", "foreign": ", not readable"}
    described = [
        f"{name} ({'x'.join(map(str, variable.shape)) or 1}{notes.get(variable.kind, '')})"
        for name, variable in variables.items()
    ]
    return ", ".join(described[:30] + ["more"] * (len(described) > 30)) or "no arrays"


def size(variable: Variable) -> int:
    """The number of its elements."""
    return math.prod(variable.shape)
