"""Where results go, and writing them so that no file is ever seen half written."""

import contextlib
import csv
import datetime
import importlib.metadata
import io
import json
import os
import platform
import secrets
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

Row = dict[str, Any]
"""A record of an output: a table's line, or an object of `results.json`."""

_PACKAGES = ("radl_jax", "jax", "jaxlib", "numpy", "scipy", "optax", "pillow", "pymaxflow")
_FORMULA_STARTS = ("=", "+", "-", "@")


def check_writable(path: Path) -> None:
    """Raises an OSError that names `path` unless a file can be written there. Creates nothing."""
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    nearest = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}: {nearest}") from error


def choose_folder(
    out_dir: str | Path | None,
    program: str,
    files: Sequence[str],
    *,
    reuse: bool = False,
    advice: str = "--overwrite",
) -> Path:
    """The folder for a run's results, checked before any work. The first write creates it.

    Args:
        out_dir: The folder that the user asked for; None picks a new one under `results`.
        program: The start of a new folder's name.
        files: The names of the files that the run will write. No others are ever touched.
        reuse: Whether those files may be replaced.
        advice: The flags that the refusal suggests.
    """
    stamp = f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    folder = Path(out_dir) if out_dir else Path("results", f"{program}-{stamp}")
    for name in files:
        check_writable(folder / name)
    held = [name for name in files if os.path.lexists(folder / name)]
    if held and not reuse:
        raise ValueError(f"--out_dir {folder} already holds {held[0]}: pass {advice}")
    return folder


def write(contents: Mapping[Path, str | bytes]) -> None:
    """Writes the files together: none is replaced until all are safely on disk under other names.

    Text is written as UTF-8, and missing folders are created.
    """
    drafts = {path: path.with_name(f".{secrets.token_hex(8)}.part") for path in contents}
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with drafts[path].open("xb") as file:
                file.write(encode(content))
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()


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

    Text that a spreadsheet would run as a formula, such as `=1+1`, gets a leading apostrophe, so
    pass numbers as numbers. Beyond ASCII, Excel needs a byte-order mark to show the letters.
    """

    def inert(cell: Any) -> Any:
        formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
        return f"'{cell}" if formula else cell

    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(header)
    writer.writerows(map(inert, row) for row in rows)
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
        "cores": os.cpu_count(),
    }
    return {"versions": versions, "device": device}
