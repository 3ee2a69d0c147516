"""One single-threaded process a core, which is how the peers use all cores best."""

import contextlib
import dataclasses
import functools
import multiprocessing
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from radl_jax import host, output

CORES = host.cores()


@dataclasses.dataclass(frozen=True)
class _Shared:
    """Rows of an array in a file that every worker maps, so that no timed call copies them."""

    path: Path
    rows: range

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> "_Shared":
        return _Shared(self.path, self.rows[rows])


def _start() -> None:
    """Keeps a worker off any accelerator, and its libraries to one thread."""
    import cv2
    import threadpoolctl

    jax.config.update("jax_platforms", "cpu")
    cv2.setNumThreads(1)
    threadpoolctl.threadpool_limits(1)


@functools.cache
def _mapped(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r"))


def _call(function: Callable[..., Any], *arguments: Any) -> np.ndarray:
    def load(x: Any) -> Any:
        return _mapped(x.path)[x.rows.start : x.rows.stop] if isinstance(x, _Shared) else x

    return np.asarray(function(*jax.tree.map(load, arguments)))


class Workers(NamedTuple):
    """A pool of processes, and a folder for the arrays that they share."""

    pool: ProcessPoolExecutor
    folder: Path

    def spread(
        self, function: Callable[..., Any], samples: Sequence[Any], *shared: Any, cores: int = CORES
    ) -> np.ndarray:
        """`function(*samples, *shared)`, with an equal share of the samples on each core."""
        edges = np.unique(np.linspace(0, len(samples[0]), cores + 1).astype(int))
        futures = [
            self.pool.submit(_call, function, *(x[rows] for x in samples), *shared)
            for rows in map(slice, edges[:-1], edges[1:])
        ]
        return np.concatenate([future.result() for future in futures])

    def ready(
        self, function: Callable[..., Any], samples: Sequence[Any], *shared: Any, cores: int = CORES
    ) -> Callable[[], np.ndarray]:
        """`spread` as a call to time. The arrays among the arguments go to their files now."""
        arguments = jax.tree.map(self._share, (samples, *shared))
        return functools.partial(self.spread, function, *arguments, cores=cores)

    def _share(self, x: Any) -> Any:
        if not isinstance(x, np.ndarray | jax.Array):
            return x
        with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".npy", delete=False) as file:
            np.save(file, np.asarray(x))
        return _Shared(Path(file.name), range(len(x)))


@contextlib.contextmanager
def workers() -> Iterator[Workers]:
    """Workers for the length of a block. They start when they are first given work."""
    fresh = multiprocessing.get_context("spawn")  # forking a process that runs JAX can deadlock
    with (
        output.scratch_folder() as folder,
        ProcessPoolExecutor(CORES, fresh, _start) as pool,
    ):
        yield Workers(pool, folder)
