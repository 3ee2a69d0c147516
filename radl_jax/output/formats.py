"""Results as text: JSON, CSV, and the record of the machine that made them."""

import csv
import importlib.metadata
import io
import json
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax

from radl_jax import host

Row = dict[str, Any]
"""A record of an output: a table's line, or an object of `results.json`."""

_PACKAGES = ("radl_jax", "jax", "jaxlib", "numpy", "scipy", "optax", "pillow", "pymaxflow")
# A spreadsheet may begin a cell after a semicolon, a tab or a line break. Where commas are not its
# separator, quoting does not prevent that.
_CELL_START = r"(?:^|(?<=[;\t\n\v\f\r\x85\u2028\u2029]))"
_FORMULA_START = re.compile(_CELL_START + r'(?=[\s"\0\ufeff]*[-=+@－＝＋＠])')


def encode(content: str | bytes) -> bytes:
    """Text as UTF-8. The bytes of a file name that is not valid Unicode become escapes."""
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def as_json(value: Any, *, indent: int | None = 2) -> str:
    """Strict JSON, with names exactly as they are. Takes arrays and paths too; NaN is refused."""

    def plain(x: Any) -> Any:
        return str(x) if isinstance(x, Path) else x.tolist()

    return (
        json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False, default=plain) + "\n"
    )


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """A table that is safe to open in a spreadsheet. None becomes an empty cell.

    Text that a spreadsheet would run as a formula, such as `=1+1`, gets an apostrophe before it,
    at the start of a cell and wherever a spreadsheet might split one, so pass numbers as numbers.
    Beyond ASCII, Excel needs a byte-order mark to show the letters.
    """

    def inert(cell: Any) -> Any:
        return _FORMULA_START.sub("'", str(cell)) if isinstance(cell, str | Path) else cell

    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(inert, row) for row in (header, *rows))
    text = buffer.getvalue()
    return text if text.isascii() else "\ufeff" + text


def environment() -> dict[str, Any]:
    """The "versions" and the "device" of this run, for `results.json`."""
    versions: dict[str, str | None] = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            versions[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            versions[package] = None
    device = {
        "platform": jax.default_backend(),
        "kind": jax.devices()[0].device_kind,
        "count": jax.device_count(),
        "machine": platform.machine(),
        "cores": host.cores(),
    }
    return {"versions": versions, "device": device}
