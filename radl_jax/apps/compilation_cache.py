"""JAX's cache of compiled programs, made to heal and kept to a size.

JAX writes an entry in place and never replaces it, so one that is cut short fails in every later
run. Its own size limit is of no use here: it refuses all new entries once an old one lacks its file
of access times, as after a kill or a run without the limit.
"""

import atexit
import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from jax._src import compilation_cache as jax_cache  # no public name tells which entry failed

MAX_BYTES = 512 * 2**20
_SUFFIX = "-cache"


def enable() -> None:
    """Keeps every compiled program on disk: a run has many, each too quick for JAX's default.

    A folder that the user has given to JAX is used as it is, and never pruned.
    """
    chosen = jax.config.values["jax_compilation_cache_dir"]
    folder = Path(chosen) if chosen else _own_folder()
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)
    jax_cache.get_executable_and_time = _healing(jax_cache.get_executable_and_time, folder)


def _own_folder() -> Path:
    """Points JAX at our folder, and prunes it now and when the process ends."""
    home = os.path.expanduser(os.environ.get("XDG_CACHE_HOME") or "~/.cache")  # noqa: PTH111
    folder, asked = Path(home, "radl_jax"), jax.config.values["jax_compilation_cache_max_size"]
    with contextlib.suppress(OSError):  # JAX warns, and goes on without a cache
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", -1)
    limit = MAX_BYTES if asked < 0 else asked
    prune(folder, limit)
    atexit.register(prune, folder, limit)
    return folder


def _healing(read: Callable[..., Any], folder: Path) -> Callable[..., Any]:
    """JAX's reader, but an entry that fails is removed, so that JAX compiles and writes it anew."""

    def read_or_remove(cache_key: str, *arguments: Any, **options: Any) -> Any:
        entry = folder / f"{cache_key}{_SUFFIX}"
        try:
            return read(cache_key, *arguments, **options)
        except Exception:  # each decompressor has its own kind, and XLA another
            if not entry.is_file():
                raise
            entry.unlink(missing_ok=True)
            return None, None

    return read_or_remove


def prune(folder: Path, limit: int) -> None:
    """Removes the entries that were used longest ago, until the rest fit in `limit` bytes."""
    entries = []
    for entry in folder.glob(f"*{_SUFFIX}"):
        with contextlib.suppress(OSError):  # another run may be pruning too
            status = entry.stat()
            entries.append((max(status.st_atime, status.st_mtime), status.st_size, entry))
    total = 0
    for _, size, entry in sorted(entries, reverse=True):
        total += size
        if total > limit:
            with contextlib.suppress(OSError):
                entry.unlink()
