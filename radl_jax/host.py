"""What this process may use of its machine."""

import os


def cores() -> int:
    """The cores that it may run on, which `taskset` or a scheduler can make fewer than all."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
