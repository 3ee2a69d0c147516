"""Tables of eye positions."""

import csv
import logging
import math
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from radl_jax.data.alignment import Eyes
from radl_jax.data.eye_columns import Columns, find_columns
from radl_jax.data.folders import named_like_image, person_name
from radl_jax.data.images import PathLike

Faces = Eyes | list[Eyes]
Rows = list[tuple[int, list[str]]]

_COLUMNS = "file, x1, y1, x2, y2"
_RENAME = "call the eyes' columns left_eye_x, left_eye_y, right_eye_x and right_eye_y"
_MISSING = re.compile(r"|-|nan|#?n/?a|<na>|none|null|#[\w/]+[!?]", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")
_NO_FILE = re.compile(r"```.*|(grand )?totals?:?|sum|mean|average", re.IGNORECASE)
_GROUPING = re.compile(r"(?<=\d)(,(?=\d{3}\.)|\.(?=\d{3},)| (?=\d{3}([.,]|$)))")
_TITLE_ROWS = 100


def read_eyes(path: PathLike) -> dict[str, Faces]:
    r"""Each file's `(x1, y1, x2, y2)` from a UTF-8 CSV with the columns file, x1, y1, x2 and y2.

    Commas, semicolons, tabs or spaces part the cells, and decimals follow a point or a comma.
    Under a header the columns may be in any order, among others, and those that are called eyes
    come first; without one, they are those five. Files are keyed as written, but with forward
    slashes and in composed Unicode form. A file with several faces has a list of them, which is
    empty if its only row lacks a position.

    >>> _ = Path("eyes.csv").write_text("file,x1,y1,x2,y2\na.png,10,20,50,21")
    >>> read_eyes("eyes.csv")
    {'a.png': (10.0, 20.0, 50.0, 21.0)}
    """
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").split("\n")
        rows, columns = _body(path, lines)
    except (UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8' ({error})") from error
    records = [(line, *_record(f"{path}, line {line}", cells, columns)) for line, cells in rows]
    if records and _NO_FILE.fullmatch(records[-1][1]):  # A last row of totals, or a closing fence.
        records.pop()
    marks = {_decimal_mark(text) for _, _, texts in records for text in texts}
    table: dict[str, list[Eyes]] = {}
    landmarks = []
    for line, file, texts in records:
        numbers = [_number(text, marks, f"{path}, line {line}") for text in texts]
        if not file:
            logging.getLogger(__name__).warning("%s, line %d names no file", path, line)
            continue
        faces = table.setdefault(_key(file), [])
        if numbers:
            landmarks.append(numbers)
            x1, y1, x2, y2 = numbers[:4]
            faces += [(x1, y1, x2, y2)] * ((x1, y1, x2, y2) not in faces)
    if not landmarks:
        raise ValueError(f"{path} lists no eye positions")
    if not columns.certain:
        _check_eyes(path, np.array(landmarks).view(complex))
    return {file: faces[0] if len(faces) == 1 else faces for file, faces in table.items()}


def _rows(lines: list[str], delimiter: str) -> Rows:
    """The rows that are not blank, with their line numbers."""
    if delimiter == " ":
        lines = [line.expandtabs(1).strip() for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    return [(line, cells) for line, cells in rows if any(cells)]


def _filled(cells: list[str]) -> list[str]:
    """A row without its trailing empty cells."""
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell), default=0)]


def _body(path: PathLike, lines: list[str]) -> tuple[Rows, Columns]:
    """The rows of positions and their columns, under whichever delimiter shows them."""
    tops = {delimiter: _rows(lines[:_TITLE_ROWS], delimiter) for delimiter in ";\t,| "}
    for delimiter, top in tops.items():
        for start, (_, header) in enumerate(top):
            below = _filled(top[start + 1][1]) if top[start + 1 :] else []
            if columns := find_columns(_filled(header), below):
                rows = [row for row in _rows(lines, delimiter)[start + 1 :] if row[1] != header]
                return _no_wider(path, rows, columns.width), columns
    for delimiter, top in tops.items():
        first = _filled(top[0][1]) if top else []
        if len(first) == 5 and all(re.fullmatch(r"[-+\d.,]+", cell) for cell in first[1:]):
            return _no_wider(path, _rows(lines, delimiter), 5), Columns([0], [1, 2, 3, 4], 5)
    found = [f"line {line} is {lines[line - 1][:80]!r}" for line, _ in tops[";"]] or ["it is empty"]
    raise ValueError(f"{path} needs the columns {_COLUMNS}, but {found[0]}: {_RENAME}")


def _no_wider(path: PathLike, rows: Rows, width: int) -> Rows:
    """Extra cells are refused, since they are how unquoted decimal commas shift the columns."""
    for line, cells in rows:
        if len(_filled(cells)) > width:
            raise ValueError(
                f"{path}, line {line}: expected {width} cells, found {len(_filled(cells))}; "
                "put quotes around any name or number that holds a comma"
            )
    return rows


def _record(where: str, cells: list[str], columns: Columns) -> tuple[str, list[str]]:
    """A row's file and the text of its coordinates, or no text if one is missing."""
    if min(columns.points) + 1 < len(cells) <= max(columns.points[:4]):  # Cut short, or shifted.
        raise ValueError(f"{where}: expected {_COLUMNS}, found {cells}")
    (*folder, file), texts = (
        [cells[place] if place < len(cells) else "" for place in places] for places in columns[:2]
    )
    file = file and "/".join(filter(None, [*folder, file]))
    if any(_MISSING.fullmatch(text) for text in texts):
        return file, []
    if len(texts) == 2:  # Python's own text for a point, as in "(np.float32(8.5), 17)".
        pairs = [re.findall(r"(?<![\w.])-?\d[\d.e+-]*", text) for text in texts]
        if [len(pair) for pair in pairs] != [2, 2]:
            raise ValueError(f"{where}: expected x and y of each eye, found {texts}")
        texts = pairs[0] + pairs[1]
    return file, texts


def _decimal_mark(text: str) -> str | None:
    """The point or comma in a number, unless it could as well mark thousands."""
    marks = re.findall("[.,]", text)
    return marks[-1] if marks and not _THOUSANDS.fullmatch(text) else None


def _number(text: str, decimal_marks: set[str | None], where: str) -> float:
    if _THOUSANDS.fullmatch(text) and text[1] not in decimal_marks:
        raise ValueError(f"{where}: {text!r} may mark thousands or decimals: write it without")
    try:
        number = float(_GROUPING.sub("", unicodedata.normalize("NFKC", text)).replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{where}: {text!r} is not a position in pixels")
    return number


def _check_eyes(path: PathLike, points: np.ndarray) -> None:
    """Refuses numbered points, `(faces, points)` as x + iy, whose first two cannot be the eyes."""
    across = points[:, 1] - points[:, 0]
    if np.mean((across.real > 0) & (across.imag > 0.75 * across.real)) > 0.9:
        raise ValueError(f"{path} seems to hold the corners of boxes, not eyes: {_RENAME}")
    if points.shape[1] > 2:  # The third is the nose, well off the line of the eyes.
        aside = np.abs(((points[:, 2] - points[:, 0]) * across.conj()).imag)
        if np.mean(aside < 0.2 * np.abs(across) ** 2) > 0.5:
            raise ValueError(
                f"{path} has numbered points that do not begin with the eyes: {_RENAME}"
            )


def _key(file: str) -> str:
    return PurePosixPath(person_name(file).replace("\\", "/")).as_posix()


def _parts(file: str) -> tuple[str, ...]:
    path = Path(_key(file).lower())
    return (path.with_suffix("") if named_like_image(path) else path).parts


def match_faces(table: Mapping[str, Faces], paths: Iterable[PathLike]) -> list[list[Eyes]]:
    """The eyes of every face in each image, in the order of a table from `read_eyes`.

    A row names an image by the end of its path. The longest such row wins; letter case and the
    extension count only between equals. A row that would serve two photographs is refused.

    >>> match_faces({"a.png": [(1, 2, 9, 2), (21, 2, 29, 2)]}, ["a.png"])
    [[(1, 2, 9, 2), (21, 2, 29, 2)]]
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
        if any(table[file] != table[exact[0]] for file in exact):
            raise ValueError(f"{path} matches several rows of eye positions: {', '.join(exact)}")
        other = served.setdefault(exact[0], path) if exact else path
        if _parts(os.path.realpath(other)) != _parts(os.path.realpath(path)):
            raise ValueError(
                f"the row of eye positions for {exact[0]} fits both {other} and {path}: "
                "give each its own row, with enough of its folders to tell them apart"
            )
        found.append(_listed(table[exact[0]]) if exact else [])
    return found


def _listed(faces: Faces) -> list[Eyes]:
    return list(faces) if isinstance(faces, list) else [faces]


def only_face(path: PathLike, faces: Faces) -> Eyes | None:
    """The eyes in an image that may show one face at most."""
    faces = _listed(faces)
    if len(faces) > 1:
        raise ValueError(f"{path} has {len(faces)} rows of eye positions, where one face is needed")
    return faces[0] if faces else None


def match_eyes(table: Mapping[str, Faces], paths: Iterable[PathLike]) -> list[Eyes | None]:
    """`match_faces` for images of one face: its eyes, or None. Several faces are refused.

    >>> match_eyes({"a.png": (1, 2, 9, 2)}, ["photographs/a.png", "b.png"])
    [(1, 2, 9, 2), None]
    """
    paths = list(paths)
    return list(map(only_face, paths, match_faces(table, paths)))
