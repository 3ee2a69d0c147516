"""One comparison, and the ways in which its two sides are called."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from radl_jax import batching
from radl_jax.apps.benchmark.workers import Workers

Work = Callable[[], Any]


class Case(NamedTuple):
    """Our way and the peers' ways of doing the same work.

    Attributes:
        name: What is timed.
        inputs: On what.
        items: The probes, images or problems in one call.
        ours: Does the work.
        flops: The arithmetic that one item cannot do without.
        compare: Says in a few words how our result and the peer's agree, or how good ours is.
        peers: Each does the same work, and goes by its libraries' names. The fastest counts.
        peer_count: For peers that would take too long over all items: they do the first so many.
        on_cpu: Gives the labels of our own run on a CPU, to check an accelerator's.
    """

    name: str
    inputs: str
    items: int
    ours: Work
    flops: float
    compare: Callable[[Any, Any], str]
    peers: Mapping[str, Work] = {}
    peer_count: int | None = None
    on_cpu: Work | None = None


def batched(function: Callable[..., Any], samples: Any, *shared: Any, **size: int) -> Work:
    """Through `batching.batches`, as the binaries and the recogniser run."""
    return lambda: batching.concatenate(batching.batches(function, samples, *shared, **size))


def vmapped(function: Callable[..., Any], samples: tuple[Any, ...], *shared: Any) -> Work:
    """Through a user's own `jit` and `vmap`, all samples at once."""
    mapped = jax.jit(jax.vmap(function, (0,) * len(samples) + (None,) * len(shared)))
    samples = jax.device_put(samples)
    return lambda: np.asarray(mapped(*samples, *shared))


def singly(function: Callable[..., Any], samples: Any, *shared: Any) -> Work:
    """Through a user's own `jit`, waiting for each sample's result before the next."""
    one = jax.jit(function)
    return lambda: [np.asarray(one(sample, *shared)) for sample in samples]


def in_turn(
    workers: Workers, libraries: str, peer: Callable[..., Any], samples: Any, *shared: Any
) -> dict[str, Work]:
    """A peer that takes one sample after another, with every core for its libraries or with one."""
    return {
        libraries: lambda: np.asarray(peer(samples, *shared)),
        f"{libraries}, one thread": workers.ready(peer, (samples,), *shared, cores=1),
    }


def labels_against(truth: Any) -> Callable[[Any, Any], str]:
    """A comparison of our labels with the truth, and with the peer's where there are any."""

    def compare(ours: Any, theirs: np.ndarray | None) -> str:
        right = f"{100 * np.mean(ours == truth[: len(ours)]):.1f}% right"
        if theirs is None:
            return right
        same, known = ours[: len(theirs)] == theirs, theirs == truth[: len(theirs)]
        counts = f"{same.sum()}/{len(same)}, {same[known].sum()}/{known.sum()} where it is right"
        return f"{right}; the peer's label on {counts}"

    return compare
