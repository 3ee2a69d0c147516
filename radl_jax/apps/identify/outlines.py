"""The report's photographs, with the box and the name of each face."""

import collections
import contextlib
import heapq
from collections.abc import Sequence

from radl_jax.apps.reporting import pages
from radl_jax.output import Row
from radl_jax.recogniser import intake

_MOST, _SIDE = 24, 1200
_STYLES = {"left": ("x", 1), "top": ("y", 0), "width": ("width", 1), "height": ("height", 0)}


def _outlined(entry: intake.Entry, rows: list[Row]) -> Row:
    photo = intake.photograph(entry)

    def place(row: Row) -> str:
        shares = {style: row[field] / photo.shape[axis] for style, (field, axis) in _STYLES.items()}
        return ";".join(f"{style}:{share:.2%}" for style, share in shares.items())

    faces = [row | {"place": place(row)} for row in rows]
    return {"file": entry.file, "picture": pages.photograph(photo, _SIDE), "faces": faces}


def pictures(probes: Sequence[intake.Entry], rows: Sequence[Row]) -> list[Row]:
    """The photographs with the most faces. They are read again, since all could not be held."""
    faces: dict[str, list[Row]] = collections.defaultdict(list)
    for row in rows:
        faces[row["file"]] += [row] * (row["x"] is not None)
    shown = []
    for entry in heapq.nlargest(_MOST, probes, key=lambda entry: len(faces[entry.file])):
        if faces[entry.file]:
            with contextlib.suppress(ValueError):  # A file that has gone since costs no result.
                shown.append(_outlined(entry, faces[entry.file]))
    return shown
