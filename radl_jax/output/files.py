"""Choosing, claiming and writing a run's files, which hold faces and so are private."""

import contextlib
import contextvars
import datetime
import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from radl_jax.output import locks
from radl_jax.output.formats import encode

_RESULTS = Path("results")
_claimed = contextvars.ContextVar[frozenset[Path]]("claimed", default=frozenset())


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Words the system's refusals as one line about this file."""
    try:
        yield
    except OSError as error:
        raise type(error)(f"cannot write {path}: {error.strerror or error}") from error


def _target(path: Path) -> Path:
    """The file that a path leads to through any links. It need not exist."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise IsADirectoryError("it is a folder")
    if os.path.lexists(target) and not target.is_file():
        raise OSError("it is not a regular file")
    return target


def check_writable(path: Path) -> None:
    """Raises an OSError that names `path` unless a file can be written there. Creates nothing."""
    with _naming(path):
        nearest = next(parent for parent in _target(path).parents if os.path.lexists(parent))
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise OSError(f"{error.strerror}: {nearest}") from error


def choose_folder(
    out_dir: str | Path | None,
    program: str,
    files: Sequence[str],
    *,
    reuse: bool = False,
    advice: str = "`overwrite`",
) -> Path:
    """The folder for a run's results, checked before any work. The run must still `claim` them.

    Args:
        out_dir: The folder that the user asked for; None picks a new one under `results`.
        program: The start of a new folder's name.
        files: The names of the files that the run will write. No others are ever touched.
        reuse: Whether those files may be replaced.
        advice: The arguments that the refusal suggests.
    """
    stamp = f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    folder = Path(out_dir) if out_dir else _RESULTS / f"{program}-{stamp}"
    # No later run writes to a folder that was picked, so none would sweep it otherwise.
    for earlier in (folder, *_RESULTS.glob("*-????????-??????-????")):
        locks.sweep(earlier)
    for name in files:
        check_writable(folder / name)
    held = [name for name in files if (folder / name).exists()]
    if held and not reuse:
        raise ValueError(f"`out_dir` {folder} already holds {held[0]}: pass {advice}")
    return folder


@contextlib.contextmanager
def _made(folder: Path) -> Iterator[None]:
    """Creates the folder and its missing parents, and removes those that are left empty."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        for path in reversed(missing):
            path.mkdir(mode=0o700, exist_ok=True)
        yield
    finally:
        for path in missing:
            with contextlib.suppress(OSError):
                path.rmdir()


def _prepare(stack: contextlib.ExitStack, path: Path) -> Path:
    """The path's target, in a folder that exists and holds no dead run's draft."""
    target = _target(path)
    stack.enter_context(_made(target.parent))
    locks.sweep(target.parent)
    return target


def _hold(stack: contextlib.ExitStack, target: Path) -> None:
    """Takes the target's lock, and notes that this thread has it."""
    # Some file systems take names that differ in case for one.
    token = hashlib.sha256(os.fsencode(target.name.casefold())).hexdigest()[:16]
    try:
        stack.enter_context(locks.locked(target.parent, token))
    except TimeoutError as error:
        raise BlockingIOError("another run is using it") from error
    stack.callback(_claimed.reset, _claimed.set(_claimed.get() | {target}))


@contextlib.contextmanager
def claim(paths: Iterable[str | os.PathLike[str]], *, overwrite: bool = True) -> Iterator[None]:
    """Keeps every other run and thread from claiming or writing these files during the block.

    To change a file, claim it before reading it. If nothing is written, nothing is left.

    Raises:
        BlockingIOError: Another run has claimed one of them.
        FileExistsError: One of them exists, and `overwrite` is false.
    """
    with contextlib.ExitStack() as stack:
        for path in map(Path, paths):
            with _naming(path):
                _hold(stack, _prepare(stack, path))
                if path.exists() and not overwrite:
                    raise FileExistsError("it exists: pass `overwrite`")
        yield


def _inherit(draft: Path, target: Path) -> None:
    """Gives the draft the target's owner, group and permissions, or else leaves it private."""
    with contextlib.suppress(OSError):
        old, new = target.stat(), draft.stat()
        if old.st_gid != new.st_gid:  # the group's permissions are for that group alone
            shutil.chown(draft, group=old.st_gid)
        shutil.copystat(target, draft)
        if old.st_uid != new.st_uid:
            shutil.chown(draft, user=old.st_uid)


def _fill(draft: Path, target: Path, content: bytes) -> None:
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        _inherit(draft, target)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write(contents: Mapping[Path, str | bytes]) -> None:
    """Writes the files together: none is replaced until all are safely on disk under other names.

    Text is written as UTF-8. New files and folders are for their owner alone, a file that is
    replaced keeps its permissions, and a link keeps pointing at it. Files that another run has
    claimed are refused.
    """
    with contextlib.ExitStack() as stack:
        drafts = []
        for path, content in contents.items():
            with _naming(path):
                target = _prepare(stack, path)
                draft = stack.enter_context(locks.draft(target.parent))
                _fill(draft, target, encode(content))
                drafts.append((path, draft, target))
        unclaimed = [path for path, _, target in drafts if target not in _claimed.get()]
        stack.enter_context(claim(unclaimed))
        for path, draft, target in drafts:
            with _naming(path):
                draft.replace(target)
