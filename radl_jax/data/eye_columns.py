"""Which columns of a table hold the file and the eyes, as people and detectors name them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from radl_jax.data.folders import named_like_image

# Names are compared in lower case and without punctuation. Earlier patterns win.
_PICTURE = "(image|img|photo|photograph|picture|frame)"
_FILES = (
    f"{_PICTURE}?(file|full|rel|relative)?path",
    f"{_PICTURE}?(file|filename|fname)",
    f"{_PICTURE}(name)?",
    f"({_PICTURE}|file|name)id",
    "name",
    "id",
)
_FOLDER = f"{_PICTURE}?(sub)?(folder|dir|directory)"
_FILLER = r"keypoints?|landmarks?|points?|kps?|lmk?s?|cent(er|re)|position|pos|pixels|px|[\W_]"
_EYE = "eye|pupil|(?<=^[lr])e(?=[xy]$)|(?<=^[xy][lr])e$"  # The last two as in le_x and x_le.
_SIDES = ("l|left|1", "r|right|2")


class Columns(NamedTuple):
    """Places in a row.

    Attributes:
        path: Of the file's name, after its folder's if that has a column.
        points: Of the eyes, then of any nose: x and y, or one cell that holds both.
        width: The number of columns.
        certain: Whether the header calls them eyes. A box's corners are `x1` to `y2` as well.
    """

    path: list[int]
    points: list[int]
    width: int
    certain: bool = False


def find_columns(header: Sequence[str], below: Sequence[str]) -> Columns | None:
    """The columns that a row names, if it is a header. `below` is the row that follows it."""
    names = [re.sub(_FILLER, "", name.lower()) for name in header]
    bare = [re.sub(_EYE, "", name) for name in names]
    of_eyes = [short if short != name else "" for short, name in zip(bare, names, strict=True)]
    eyes = _points(of_eyes, _SIDES) or _single(of_eyes, _SIDES)
    points = eyes or _points(bare, ["l|left", "r|right"])
    if not points and not _places(of_eyes, "[xy].*|.*[xy]"):  # Beside half the eyes, x1 is a box's.
        points = _numbered(bare)
    if not points:
        return None
    if path := _path(names, below):
        return Columns(path, points, len(header), certain=bool(eyes))
    if len(below) == len(header) + 1:  # R and CelebA write no heading over the rows' names.
        return find_columns(["file", *header], below)
    return None


def _places(names: list[str], pattern: str) -> list[int]:
    return [place for place, name in enumerate(names) if re.fullmatch(pattern, name)]


def _single(names: list[str], patterns: Sequence[str]) -> list[int]:
    """The column of each pattern, or none unless each has exactly one."""
    found = [_places(names, pattern) for pattern in patterns]
    return [places[0] for places in found] if all(len(places) == 1 for places in found) else []


def _points(names: list[str], points: Sequence[str]) -> list[int]:
    return _single(names, [f"{axis}({p})|({p}){axis}" for p in points for axis in "xy"])


def _numbered(names: list[str]) -> list[int]:
    """Up to five points begin with the eyes and the nose. Longer lists have no common order."""
    points = [found for n in range(7) if (found := _points(names, [f"p?{n}"]))]
    return [place for point in points[:3] for place in point] if 2 <= len(points) <= 5 else []


def _path(names: list[str], row: Sequence[str]) -> list[int]:
    """A column that holds an image's name comes before one that is only called `name` or `id`."""
    called = [place for pattern in _FILES for place in _places(names, pattern)]
    holding = [place for place, cell in enumerate(row) if named_like_image(Path(cell))]
    file = next(iter([p for p in called if p in holding] or holding or called), None)
    if file is None or (not called and len(row) > len(names)):
        return []
    whole = file < len(row) and re.search(r"[/\\]", row[file])
    return [*([] if whole else _places(names, _FOLDER)[:1]), file]
