"""Every binary as a whole process: first with an empty compilation cache, then with a full one."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from radl_jax import data
from radl_jax.benchmark.case import Row
from radl_jax.benchmark.inputs import Inputs


def megabytes(max_rss: int) -> float:
    """A peak from `getrusage`, which macOS gives in bytes and Linux in kibibytes."""
    return max_rss / 2 ** (20 if sys.platform == "darwin" else 10)


def _run(binary: str, flags: list[str], folder: Path) -> tuple[float, float, float | None]:
    """The seconds, the peak megabytes and, if the binary reports them, its seconds compiling."""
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
    rows = json.loads((folder / "results.json").read_bytes()).get("rows", [])
    timed = [row["compile_seconds"] for row in rows if "compile_seconds" in row]
    return seconds, megabytes(usage.ru_maxrss), sum(timed) if timed else None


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
        folder = inputs.workers.folder / binary
        (cold, peak, _), (warm, _, compiling) = (_run(binary, flags, folder) for _ in range(2))
        yield {
            "case": binary,
            "inputs": about,
            "cold_seconds": cold,
            "warm_seconds": warm,
            "warm_compile_seconds": compiling,
            "peak_mb": peak,
        }
