"""Wall time, with the part that JAX spends compiling kept apart."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from typing import Any

import jax


@dataclasses.dataclass
class Stopwatch:
    """Seconds spent `compiling` (tracing and loading from the cache too), and `running`."""

    running: float = 0.0
    compiling: float = 0.0

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        """Adds the time of the block."""
        spans = []

        def listen(event: str, start_time: float, end_time: float, **_: Any) -> None:
            if event.startswith("/jax/core/compile/"):
                spans.append((start_time, end_time))

        jax.monitoring.register_event_time_span_listener(listen)
        began = time.perf_counter()
        try:
            yield
        finally:
            elapsed = time.perf_counter() - began
            jax.monitoring.unregister_event_time_span_listener(listen)
        compiling = reached = 0.0
        for start, end in sorted(spans):  # nested functions are traced within their callers' spans
            compiling += max(0, end - max(start, reached))
            reached = max(reached, end)
        self.compiling += compiling
        self.running += max(0, elapsed - compiling)
