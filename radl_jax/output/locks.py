"""Hidden locks and drafts, and clearing away those of runs that were killed.

A draft `.TOKEN.part` is in use while its run holds `.TOKEN.radl-lock`. The system releases a lock
however its process ends, so a lock that can be taken is a dead run's.
"""

import contextlib
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

_DRAFT, _LOCK = ".part", ".radl-lock"
_TOKEN = "[0-9a-f]" * 16
_MOMENT = 2.0  # seconds: enough for another run to rename its drafts, or to sweep


@contextlib.contextmanager
def locked(folder: Path, token: str, *, wait: float = _MOMENT) -> Iterator[None]:
    """Holds a lock whose file lasts no longer than the block. Raises TimeoutError if it is held."""
    path = folder / f".{token}{_LOCK}"
    with filelock.FileLock(path, timeout=wait, mode=0o600):
        try:
            yield
        finally:
            # While it is held: a run that opened this file meanwhile notices, and makes another.
            with contextlib.suppress(OSError):
                path.unlink()


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        path.unlink()


@contextlib.contextmanager
def draft(folder: Path) -> Iterator[Path]:
    """A new hidden name in the folder. What has that name goes when the block ends."""
    token = secrets.token_hex(8)
    path = folder / f".{token}{_DRAFT}"
    with locked(folder, token):
        try:
            yield path
        finally:
            _remove(path)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private temporary folder. If the run is killed, the next one to ask for one removes it."""
    parent = Path(tempfile.gettempdir())
    sweep(parent)
    with draft(parent) as folder:
        folder.mkdir(mode=0o700)
        yield folder


def sweep(folder: Path) -> None:
    """Removes the drafts and locks that dead runs left in the folder, where permitted."""
    for lock in folder.glob(f".{_TOKEN}{_LOCK}"):
        with contextlib.suppress(OSError), locked(folder, lock.stem[1:], wait=0):
            _remove(lock.with_suffix(_DRAFT))
    for path in folder.glob(f".{_TOKEN}{_DRAFT}"):
        with contextlib.suppress(OSError):
            if not path.with_suffix(_LOCK).exists() and _abandoned(path):
                path.unlink()


def _abandoned(path: Path) -> bool:
    """Whether a draft without a lock, as version 0.1 makes them, lies unchanged for a moment."""
    changed = path.stat().st_mtime
    time.sleep(max(0, _MOMENT - abs(time.time() - changed)))
    return path.stat().st_mtime == changed
