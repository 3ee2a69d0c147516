"""This process's resident memory, from Linux's own counters. A device's memory is not counted."""

import contextlib
import gc
import re
from pathlib import Path

_PROCESS = Path("/proc/self")


def restart_peak() -> float | None:
    """Lowers the peak to the megabytes held now, and returns them; None if it cannot."""
    gc.collect()
    with contextlib.suppress(OSError):
        (_PROCESS / "clear_refs").write_bytes(b"5")
        return peak()
    return None


def peak() -> float:
    """The most megabytes held since `restart_peak` succeeded."""
    return int(re.findall(rb"VmHWM:\s*(\d+)", (_PROCESS / "status").read_bytes())[0]) / 1024
