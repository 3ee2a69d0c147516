"""One comparison, and how it is timed."""

import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from radl_jax.arrays import dot
from radl_jax.evaluation.timing import Stopwatch

Row = dict[str, Any]
_ENOUGH_SECONDS = 3.0


class Case(NamedTuple):
    """Our way and a peer's way of doing the same work.

    Attributes:
        name: What is timed.
        inputs: On what.
        items: The probes, images or problems in one call.
        ours: Does the work.
        flops: The arithmetic that one item cannot do without.
        peer_name: The libraries under `peer`.
        peer: Does the same work on all cores, or only its first `peer_count` items.
        peer_count: For a peer that would take too long over all of them.
        compare: Says in a few words how the two results agree, or how good ours is.
    """

    name: str
    inputs: str
    items: int
    ours: Callable[[], Any]
    flops: float
    peer_name: str | None = None
    peer: Callable[[], Any] | None = None
    peer_count: int | None = None
    compare: Callable[[Any, Any], str] | None = None


def _best(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The shortest of `repeats` runs, or of fewer once they have taken a few seconds."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < _ENOUGH_SECONDS:
        began = time.perf_counter()
        result = jax.block_until_ready(work())
        times.append(time.perf_counter() - began)
    return min(times), result


@functools.cache
def product_rate() -> float:
    """The floating-point operations a second of a large matrix product on all local devices."""
    side = 2048 if jax.default_backend() == "cpu" else 8192
    square, matrix = jax.jit(lambda x: dot(x, x)), jnp.ones((side, side), jnp.float32)
    rate = 2 * side**3 / _best(lambda: square(matrix), 8)[0]
    return rate if jax.default_backend() == "cpu" else rate * jax.local_device_count()


def measure(case: Case, repeats: int) -> Row:
    """Times both sides, in milliseconds an item. Our first call compiles, and is timed apart."""
    watch = Stopwatch()
    with watch.timing():
        jax.block_until_ready(case.ours())
    seconds, ours = _best(case.ours, repeats)
    row: Row = {
        "case": case.name,
        "inputs": case.inputs,
        "count": case.items,
        "ms": 1e3 * seconds / case.items,
        "floor_ms": 1e3 * case.flops / product_rate(),
        "compile_seconds": watch.compiling,
    }
    theirs = None
    if case.peer:
        seconds, theirs = _best(case.peer, repeats + 1)
        peer_ms = 1e3 * seconds / (case.peer_count or case.items)
        row |= {"peer": case.peer_name, "peer_ms": peer_ms, "speedup": peer_ms / row["ms"]}
    return row | ({"check": case.compare(ours, theirs)} if case.compare else {})


def labels_against(truth: Any) -> Callable[[Any, Any], str]:
    """A comparison of our labels with the truth, and with the peer's where there are any."""

    def compare(ours: np.ndarray, theirs: np.ndarray | None) -> str:
        right = f"{100 * np.mean(ours == truth[: len(ours)]):.1f}% right"
        if theirs is None:
            return right
        same, known = ours[: len(theirs)] == theirs, theirs == truth[: len(theirs)]
        counts = f"{same.sum()}/{len(same)}, {same[known].sum()}/{known.sum()} where it is right"
        return f"{right}; the peer's label on {counts}"

    return compare
