"""One single-threaded process a core, which is how the peers use all cores best."""

import contextlib
import functools
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

CORES = os.cpu_count() or 1


class Rows(NamedTuple):
    """Rows of an array in a file that every worker maps, so that no timed call copies them."""

    path: Path
    rows: slice


def _one_thread() -> None:
    import threadpoolctl

    threadpoolctl.threadpool_limits(1)


@functools.cache
def _mapped(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r"))


def call(function: Callable[..., Any], *arguments: Any) -> np.ndarray:
    """The function of these arguments, with shared rows as arrays."""
    loaded = (_mapped(x.path)[x.rows] if isinstance(x, Rows) else x for x in arguments)
    return np.asarray(function(*loaded))


class Workers(NamedTuple):
    """A pool of processes, and a folder for the arrays that they share."""

    pool: ProcessPoolExecutor
    folder: Path

    def share(self, array: Any) -> Rows:
        """Writes the array where the workers can map it."""
        with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".npy", delete=False) as file:
            np.save(file, np.ascontiguousarray(array))
        return Rows(Path(file.name), slice(0, len(array)))

    def spread(
        self, function: Callable[..., Any], samples: Sequence[Any], *shared: Any
    ) -> np.ndarray:
        """`function(*samples, *shared)`, with an equal share of the samples on each core."""
        count = samples[0].rows.stop if isinstance(samples[0], Rows) else len(samples[0])
        edges = np.unique(np.linspace(0, count, CORES + 1).astype(int))
        futures = [
            self.pool.submit(
                call,
                function,
                *(x._replace(rows=rows) if isinstance(x, Rows) else x[rows] for x in samples),
                *shared,
            )
            for rows in map(slice, edges[:-1], edges[1:])
        ]
        return np.concatenate([future.result() for future in futures])


@contextlib.contextmanager
def workers() -> Iterator[Workers]:
    """Workers for the length of a block."""
    fresh = multiprocessing.get_context("spawn")  # forking a process that runs JAX can deadlock
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(CORES, fresh, _one_thread) as pool,
    ):
        yield Workers(pool, Path(folder))
