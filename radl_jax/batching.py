"""Running a function of one sample over many, in fixed batches and on every device."""

import collections
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from radl_jax import host, sharding

_MOST_THREADS = 4
BATCH_SIZE = 128
_ON_ACCELERATOR = 512
_MOST_VALUES = 2**25  # of the samples in an accelerator's batch, which the host must hold too
_MEMORY_SHARE = 0.5  # of what an accelerator has beside the arguments; its pool has gaps


@functools.cache
def _jitted(function: Callable[..., Any], mesh: Mesh | None) -> jax.stages.Wrapped:
    def batch(samples: Any, *shared: Any) -> Any:
        return sharding.everywhere(sharding.sharded_vmap(function, mesh)(samples, *shared), mesh)

    return jax.jit(batch)


def batches(
    function: Callable[..., Any], samples: Any, *shared: Any, batch_size: int = BATCH_SIZE
) -> Iterator[Any]:
    """Yields `function(sample, *shared)` for a batch of samples at a time, as NumPy arrays.

    The last batch is padded, so that any number of samples but 1 runs the same compiled program.
    On a CPU several batches run at once, since one alone cannot keep the cores busy between its
    matrix products and during a graph cut.

    Args:
        function: A pure function of one sample and the shared arguments.
        samples: An array, or anything that has a length and slices into arrays.
        *shared: Pytrees that all samples share.
        batch_size: The samples in a batch on one CPU device. An accelerator takes 512, or as many
            as the compiled program has memory for.

    Examples:
        >>> [batch.tolist() for batch in batches(jnp.add, np.arange(3), 10, batch_size=2)]
        [[10, 11], [12]]
    """
    if len(samples) == 0:
        raise ValueError("`samples` is empty")
    mesh = sharding.all_devices()
    shared = sharding.place(shared, mesh)

    def padded(start: int, size: int) -> Any:
        batch = np.asarray(samples[start : start + size])
        if len(batch) < size:
            batch = batch[np.minimum(np.arange(size), len(batch) - 1)]
        return batch if mesh is None else sharding.place(batch, mesh, split=True)

    # Compiled here, or else each thread would compile it.
    @functools.cache
    def compiled(each: int) -> jax.stages.Compiled:
        return (
            _jitted(function, mesh).lower(padded(0, each * jax.device_count()), *shared).compile()
        )

    each = 1 if len(samples) == 1 else batch_size
    if len(samples) > 1 and jax.default_backend() != "cpu":
        each = _within_memory(compiled, np.size(samples[:1]))
    size, program = each * jax.device_count(), compiled(each)

    def run(start: int) -> Any:
        results = jax.device_get(program(padded(start, size), *shared))
        return jax.tree.map(lambda x: x[: len(samples) - start], results)

    return _ahead(run, range(0, len(samples), size), _threads())


def light_batch(images: Any) -> int:
    """The batch size for work such as features, whose intermediates should stay in the cache."""
    return max(1, min(32, 1_500_000 // max(1, math.prod(images.shape[1:]))))


def chunk_size() -> int:
    """How many samples to give `batches` at a time, to keep every core and device busy."""
    each = BATCH_SIZE if jax.default_backend() == "cpu" else _ON_ACCELERATOR
    return 2 * _threads() * jax.device_count() * each


def _within_memory(compiled: Callable[[int], jax.stages.Compiled], values: int) -> int:
    """How many samples of so many values one accelerator takes: a power of 2, down to 1."""

    def power_within(most: float) -> int:
        return 2 ** int(math.log2(max(1, min(most, _ON_ACCELERATOR))))

    each, memory = power_within(_MOST_VALUES / max(1, values)), sharding.device_memory()
    while each > 1 and (needs := compiled(each).memory_analysis()):
        room = _MEMORY_SHARE * (memory - needs.argument_size_in_bytes)
        work = needs.temp_size_in_bytes + needs.output_size_in_bytes
        if work <= room:
            break
        each = power_within(each * room / max(1, work))
    return each


def _threads() -> int:
    # Devices that exchange results must be given their work in one order, so by one thread.
    alone = jax.default_backend() == "cpu" and jax.device_count() == 1
    return min(host.cores(), _MOST_THREADS) if alone else 1


def _ahead(run: Callable[[int], Any], starts: range, threads: int) -> Iterator[Any]:
    """`map(run, starts)`, with no more results in the making than there are threads."""
    with ThreadPoolExecutor(threads) as pool:
        pending = collections.deque(pool.submit(run, start) for start in starts[:threads])
        for start in starts[threads:]:
            result = pending.popleft().result()
            pending.append(pool.submit(run, start))
            yield result
        yield from (future.result() for future in pending)


def concatenate(results: Iterable[Any]) -> Any:
    """Joins the batches of a result."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *results)


def stacked(rows: Iterable[np.ndarray], count: int = -1) -> np.ndarray:
    """`np.stack`, without a list that would hold every row twice. `count` is theirs, if known.

    >>> stacked(np.full(2, n) for n in range(2)).tolist()
    [[0, 0], [1, 1]]
    """
    rows = iter(rows)
    first = list(itertools.islice(rows, 1))
    form = np.dtype((first[0].dtype, first[0].shape)) if first else np.dtype(float)
    return np.fromiter(itertools.chain(first, rows), form, count)
