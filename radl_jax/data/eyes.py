"""Tables of eye positions."""

import csv
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from radl_jax.data.alignment import Eyes
from radl_jax.data.folders import named_like_image, person_name
from radl_jax.data.images import PathLike

_COLUMNS = ("file", "x1", "y1", "x2", "y2")
_FILE = r"(image|photo|file)?(name|path)?"
_SIDES = {"1": "(1|l|left)", "2": "(2|r|right)"}


def read_eyes(path: PathLike) -> dict[str, Eyes]:
    """Each file's `(x1, y1, x2, y2)` from a UTF-8 CSV with the columns file, x1, y1, x2 and y2.

    Commas, semicolons or tabs part the cells, and decimals follow a point or a comma. Under a
    header the columns may be in any order, among others; without one, they are those five.
    Files are keyed as written, but with forward slashes and in composed Unicode form.
    """
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").split("\n")
        tables = [_rows(lines, delimiter) for delimiter in ";\t,"]
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8' ({error})") from error
    rows, columns = _body(path, tables)
    table: dict[str, Eyes] = {}
    for line, cells in rows:
        where = f"{path}, line {line}"
        if len(cells) <= max(columns):
            raise ValueError(f"{where}: expected {', '.join(_COLUMNS)}, found {cells}")
        file, *numbers = (cells[column] for column in columns)
        if not file:
            raise ValueError(f"{where}: the file name is empty")
        x1, y1, x2, y2 = (_number(text, where) for text in numbers)
        if table.setdefault(_key(file), (x1, y1, x2, y2)) != (x1, y1, x2, y2):
            raise ValueError(f"{where}: {file} was listed before, with other positions")
    if not table:
        raise ValueError(f"{path} lists no eye positions")
    return table


Rows = list[tuple[int, list[str]]]


def _rows(lines: list[str], delimiter: str) -> Rows:
    """The rows that are not blank, with their line numbers and without trailing empty cells."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((reader.line_num, cells))
    return rows


def _columns(header: list[str]) -> list[int] | None:
    """Where a header has the five columns, under names such as `x1`, `Left X` or `right_eye_y`."""
    patterns = [_FILE] + [f"{axis}{_SIDES[n]}|{_SIDES[n]}{axis}" for n in "12" for axis in "xy"]
    names = [re.sub(r"eye|[\W_]", "", name.lower()) for name in header]
    found = [
        [i for i, name in enumerate(names) if name and re.fullmatch(p, name)] for p in patterns
    ]
    return [places[0] for places in found] if all(found) else None


def _body(path: PathLike, tables: list[Rows]) -> tuple[Rows, list[int]]:
    """The rows of positions and their five columns, under whichever delimiter shows them."""
    for rows in tables:
        for start, (_, header) in enumerate(rows):
            if columns := _columns(header):
                return _no_wider(path, rows[start + 1 :], len(header)), columns
    for rows in tables:
        first = rows[0][1] if rows else []
        if len(first) == 5 and all(re.fullmatch(r"[-+\d.,]+", cell) for cell in first[1:]):
            return _no_wider(path, rows, 5), list(range(5))
    found = (
        f"line {tables[0][0][0]} is {';'.join(tables[0][0][1])[:80]!r}"
        if tables[0]
        else "it is empty"
    )
    raise ValueError(f"{path} needs the columns {', '.join(_COLUMNS)}, but {found}")


def _no_wider(path: PathLike, rows: Rows, width: int) -> Rows:
    """Extra cells are refused, since they are how unquoted decimal commas shift the columns."""
    for line, cells in rows:
        if len(cells) > width:
            raise ValueError(
                f"{path}, line {line}: expected {width} cells, found {len(cells)}; "
                "put quotes around any name or number that holds a comma"
            )
    return rows


def _number(text: str, where: str) -> float:
    if re.fullmatch(r"[1-9][.,]\d{3}", text):
        raise ValueError(f"{where}: {text!r} may mark thousands or decimals: write it without")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{where}: {text!r} is not a position in pixels")
    return number


def _key(file: str) -> str:
    return PurePosixPath(person_name(file).replace("\\", "/")).as_posix()


def _parts(file: str) -> tuple[str, ...]:
    path = Path(_key(file).lower())
    return (path.with_suffix("") if named_like_image(path) else path).parts


def match_eyes(table: Mapping[str, Eyes], paths: Iterable[PathLike]) -> list[Eyes | None]:
    """Each image's row in a table from `read_eyes`, or None.

    A row names an image by the end of its path. The longest such row wins; letter case and the
    extension count only between equals. A row that would serve two photographs is refused.
    """
    rows = defaultdict(list)
    for file in table:
        rows[_parts(file)].append(file)
    found = []
    served: dict[str, PathLike] = {}
    for path in paths:
        whole = _key(os.path.abspath(path))  # noqa: PTH100 (links keep their own names)
        parts = _parts(whole)
        files = next((rows[parts[i:]] for i in range(len(parts)) if parts[i:] in rows), [])
        exact = [file for file in files if whole.endswith(file)] or files
        if len({table[file] for file in exact}) > 1:
            raise ValueError(f"{path} matches several rows of eye positions: {', '.join(exact)}")
        other = served.setdefault(exact[0], path) if exact else path
        if _parts(os.path.realpath(other)) != _parts(os.path.realpath(path)):
            raise ValueError(
                f"the row of eye positions for {exact[0]} fits both {other} and {path}: "
                "give each its own row, with enough of its folders to tell them apart"
            )
        found.append(table[exact[0]] if exact else None)
    return found
