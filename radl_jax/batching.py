"""Running a function of one sample over many, in fixed batches and on every device."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np


@functools.cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    def batch(samples: Any, *shared: Any) -> Any:
        return jax.vmap(lambda sample: function(sample, *shared))(samples)

    return jax.jit(batch)


def batches(
    function: Callable[..., Any], samples: Any, *shared: Any, batch_size: int = 64
) -> Iterator[Any]:
    """Yields `function(sample, *shared)` for a batch of samples at a time, as NumPy arrays.

    The last batch is padded, so that any number of samples runs the same compiled program.
    """
    for start in range(0, len(samples), batch_size):
        batch = np.asarray(samples[start : start + batch_size])
        padded = batch[np.minimum(np.arange(batch_size), len(batch) - 1)]
        results = jax.device_get(_compiled(function)(padded, *shared))
        yield jax.tree.map(lambda x, n=len(batch): x[:n], results)


def concatenate(results: Any) -> Any:
    """Joins the batches of a result."""
    return jax.tree.map(lambda *parts: np.concatenate(parts), *results)
