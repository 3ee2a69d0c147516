"""Every binary as a whole process: first with an empty compilation cache, then with a full one."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from radl_jax import data
from radl_jax.apps.benchmark.inputs import Inputs
from radl_jax.output import Row

_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10  # in the units of `ru_maxrss`


class _Run(NamedTuple):
    seconds: float
    compiling: float
    peak_mb: float


def _compile_seconds(results: Row) -> float:
    """What a binary says that it spent compiling, in all or row by row."""
    parts = [results] if "compile_seconds" in results else results["rows"]
    return sum(part["compile_seconds"] for part in parts)


def _run(binary: str, flags: list[str], folder: Path) -> _Run:
    command = [sys.executable, "-m", f"experiments.{binary}", f"--out_dir={folder}", "--overwrite"]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")}
    began = time.perf_counter()
    with subprocess.Popen(
        command + flags, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        assert process.stderr
        complaint = process.stderr.read().decode(errors="replace").strip()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if status:
        raise ValueError(f"experiments.{binary} failed: {complaint.splitlines()[-1:]}")
    results = json.loads((folder / "results.json").read_bytes())
    return _Run(seconds, _compile_seconds(results), usage.ru_maxrss / _MEGABYTE)


def twice(binary: str, flags: list[str], folder: Path) -> Row:
    """The figures of two runs that share a cache. `peak_mb` is the larger of their peaks."""
    cold, warm = (_run(binary, flags, folder) for _ in range(2))
    return {
        "cold_seconds": cold.seconds,
        "cold_compile_seconds": cold.compiling,
        "warm_seconds": warm.seconds,
        "warm_compile_seconds": warm.compiling,
        "warm_compile_percent": 100 * warm.compiling / warm.seconds,
        "peak_mb": max(cold.peak_mb, warm.peak_mb),
    }


def whole_processes(inputs: Inputs) -> Iterator[Row]:
    """It starts no JAX backend here, so that the binaries have any accelerator to themselves."""
    ar, yaleb = ([f"--data_dir={d}"] if d else [] for d in (inputs.ar_dir, inputs.yaleb_dir))
    people = data.write_database(
        data.render_yaleb(inputs.seed, 8), inputs.workers.folder / "people"
    )
    most = f"--max_probes={inputs.max_probes}"
    for binary, about, flags in (
        ("ar_session", "defaults", [*ar, most]),
        ("yaleb_lighting", "radl, 18 atoms", [*yaleb, most, "--methods=radl", "--atoms=18"]),
        ("yaleb_occlusion", "subset 4, 60%", [*yaleb, most, "--subsets=4", "--levels=60"]),
        ("ar_disguise", "112x92", [*ar, most, "--sizes=112x92"]),
        ("cas_peal", "rendered; radl, 6 atoms", [most, "--methods=radl", "--atoms=6"]),
        ("multi_pie", "rendered; radl", [most, "--methods=radl"]),
        (
            "identify",
            "rendered; 8 people, 512 images",
            [f"--gallery={people}", f"--probes={people}"],
        ),
    ):
        print(f"timing {binary} ({about})", file=sys.stderr)
        yield {"case": binary, "inputs": about} | twice(
            binary, flags, inputs.workers.folder / binary
        )
