"""Running the benchmark's parts, and writing its tables."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from radl_jax import output
from radl_jax.apps.benchmark import (
    algorithms,
    binaries,
    feature_maps,
    photos,
    recognisers,
    sizes,
    solvers,
    unified,
)
from radl_jax.apps.benchmark.inputs import Inputs
from radl_jax.apps.benchmark.measuring import measure, product_rate
from radl_jax.apps.benchmark.workers import workers
from radl_jax.apps.reporting import grids, pages
from radl_jax.data.databases.common import SYNTHETIC_NOTE
from radl_jax.output import Row

FILES = ("results.json", "report.html")
_CASES = {
    "solvers": solvers.cases,
    "algorithm1": algorithms.algorithm_1,
    "algorithm2": algorithms.algorithm_2,
    "mec": algorithms.mec_algorithm,
    "unified": unified.cases,
    "features": feature_maps.cases,
    "methods": recognisers.cases,
    "sizes": sizes.cases,
    "scale": sizes.large_galleries,
}
PARTS = ("binaries", *_CASES, "photos")


def _table(rows: Sequence[Row]) -> list[list[str]]:
    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if value >= 100 else f"{value:.3g}"
        return "-" if value is None else str(value)

    header = list(dict.fromkeys(name for row in rows for name in row if name != "part"))
    return [header, *([cell(row.get(name)) for name in header] for row in rows)]


def _rows(part: str, inputs: Inputs, repeats: int) -> list[Row]:
    if part == "binaries":
        return list(binaries.whole_processes(inputs))
    jax.clear_caches()  # so that each part pays for its own compiling
    rows = measure(_CASES[part](inputs), repeats)
    return list(sizes.with_growth(rows) if part == "scale" else rows)


def _require_peers(parts: Sequence[str]) -> None:
    for name in ("spams", "cv2", "threadpoolctl", *["onnxruntime"] * ("photos" in parts)):
        if not importlib.util.find_spec(name):
            raise ValueError(f'the peers are not installed ({name}): pip install ".[peers]"')


def _notice(folders: dict[str, Path | None]) -> str:
    """A warning that names the databases that are rendered, if any is."""
    rendered = [
        name for name, path in folders.items() if path is None or (path / SYNTHETIC_NOTE).exists()
    ]
    return f"SYNTHETIC: rendered faces stand in for {' and '.join(rendered)}." if rendered else ""


def run(
    parts: Sequence[str],
    folder: Path,
    *,
    ar_dir: Path | None,
    yaleb_dir: Path | None,
    lfw_dir: Path | None = None,
    max_probes: int,
    repeats: int,
    seed: int,
    flags: Row,
) -> Row:
    """Runs these parts, prints their tables as they come, and returns what `results.json` holds."""
    if set(parts) - {"binaries", "scale"}:
        _require_peers(parts)
    notice = _notice({"AR": ar_dir, "Yale B": yaleb_dir}) if set(parts) - {"photos"} else ""
    found: dict[str, list[Row]] = {}
    with workers() as pool:
        inputs = Inputs(ar_dir, yaleb_dir, max_probes, seed, pool)
        for part in sorted(parts, key=PARTS.index):
            if part == "photos":
                found[part] = list(photos.rows(lfw_dir, pool, max_probes, repeats, seed))
            else:
                found[part] = _rows(part, inputs, repeats)
            print(part, grids.aligned(_table(found[part])), "", sep="\n", flush=True)
    results = {"synthetic": bool(notice), "flags": flags, **output.environment()}
    results["product_gflops"] = product_rate() / 1e9
    shown = {part: _table(rows) for part, rows in found.items()}
    page = pages.render("benchmark.html", title="Speed", notice=notice, tables=shown, about=results)
    results["rows"] = [{"part": part, **row} for part, rows in found.items() for row in rows]
    output.write({folder / FILES[0]: output.as_json(results), folder / FILES[1]: page})
    print(f"{notice}\nWrote {folder / FILES[0]} and {FILES[1]}.".strip())
    return results
