"""From cases to rows of figures."""

import functools
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from radl_jax.apps.benchmark import memory
from radl_jax.apps.benchmark.case import Case, Work
from radl_jax.apps.reporting.timing import Stopwatch
from radl_jax.arrays import dot
from radl_jax.output import Row

_ENOUGH_SECONDS = 3.0


def _best(work: Work, most: int, least: int = 1) -> tuple[float, Any]:
    """The shortest of `most` runs, or of fewer once they have taken a few seconds, and a result."""
    times: list[float] = []
    while len(times) < least or (len(times) < most and sum(times) < _ENOUGH_SECONDS):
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


def _measure(case: Case, repeats: int, held: float | None) -> Row:
    watch = Stopwatch()
    with watch.timing():
        jax.block_until_ready(case.ours())
    seconds, ours = _best(case.ours, repeats)
    row: Row = {
        "case": case.name,
        "inputs": case.inputs,
        "count": case.items,
        "ms": 1e3 * seconds / case.items,
        "compile_seconds": watch.compiling,
        "held_mb": held,
        "peak_mb": None if held is None else memory.peak(),
        "floor_ms": 1e3 * case.flops / product_rate(),
    }
    theirs = None
    if case.peers:
        # A peer's first run may have to start the workers, so it always gets another.
        runs = {name: _best(peer, repeats + 1, least=2) for name, peer in case.peers.items()}
        name, (seconds, theirs) = min(runs.items(), key=lambda run: run[1][0])
        peer_ms = 1e3 * seconds / (case.peer_count or case.items)
        row |= {"peer": name, "peer_ms": peer_ms, "speedup": peer_ms / row["ms"]}
    if case.on_cpu:
        row["same_as_cpu_percent"] = 100 * float(np.mean(ours == case.on_cpu()[: case.items]))
    return row | {"check": case.compare(ours, theirs)}


def measure(cases: Iterable[Case], repeats: int) -> Iterator[Row]:
    """Times both sides of each case, in milliseconds an item. Our first call is not among the runs.

    `peak_mb` is the most resident memory that this process held while the case was made (reading,
    learning and enrolling, unless an earlier case did that) and while our side compiled and ran.
    It includes `held_mb`, which the process held before. Both are None except on Linux, and
    neither counts the workers or an accelerator's memory. A program that an earlier case of the
    part compiled is not compiled again.
    """
    held = memory.restart_peak()
    for case in cases:
        print(f"timing {case.name} ({case.inputs})", file=sys.stderr)
        yield _measure(case, repeats, held)
        del case
        held = memory.restart_peak()
