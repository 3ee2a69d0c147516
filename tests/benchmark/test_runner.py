import json
import sys

import jax
import numpy as np
import pytest

from experiments import benchmark, common
from radl_jax import data
from radl_jax.apps.benchmark import algorithms, binaries, sizes
from radl_jax.apps.benchmark.case import Case, labels_against
from radl_jax.apps.benchmark.inputs import Inputs
from radl_jax.apps.benchmark.measuring import measure
from radl_jax.apps.benchmark.workers import workers

pytest.importorskip("spams")
pytest.importorskip("cv2")


def case(ours, **rest):
    return Case("toy", "four labels", 4, ours, 1, labels_against(np.arange(4)), **rest)


def test_the_binary_writes_both_sides(tmp_path):
    ar = data.write_database(data.render_ar(0, 10, size=(33, 24)), tmp_path / "ar")
    flags = [f"--data_dir={ar}", f"--out_dir={tmp_path}", "--max_probes=16", "--repeats=1"]
    common.parse(benchmark.FLAGS, [*flags, "--parts=algorithm2"])
    benchmark.main()
    results = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))
    (row,) = results["rows"]
    assert results["synthetic"] and row["peer"] == "SPAMS"
    assert row["speedup"] == pytest.approx(row["peer_ms"] / row["ms"])
    assert "Algorithm 2" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("quick_compiling")
def test_an_accelerator_is_checked_against_a_worker_that_keeps_to_the_cpu(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cuda")  # what the workers inherit
    with workers() as pool:
        inputs = Inputs(None, None, 4, 0, pool)
        inputs.yaleb, inputs.accelerated = data.render_people(3, size=(16, 12), external=0), True
        cases = list(algorithms.mec_algorithm(inputs))
        (row,) = measure(cases[:1], 1)
        assert pool.pool.submit(jax.default_backend).result() == "cpu"
    assert row["same_as_cpu_percent"] == 100 and "the peer's label on 6/6" in row["check"]
    assert cases[-1].name == "MEC, device cut" and all(one.on_cpu for one in cases)


def test_labels_that_differ_from_the_cpus_are_counted():
    (row,) = measure([case(lambda: np.arange(4), on_cpu=lambda: np.array([0, 1, 2, 0, 9]))], 1)
    assert row["same_as_cpu_percent"] == 75


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's counters")
def test_a_peak_belongs_to_its_case():
    hungry = case(lambda: np.ones(400 * 2**20, np.uint8)[:4].copy())
    first, second = measure([hungry, case(lambda: np.arange(4))], 1)
    assert first["peak_mb"] > first["held_mb"] + 300
    assert second["peak_mb"] < first["peak_mb"] - 200


def test_growth_compares_rows_of_one_case():
    rows = [{"case": name, "ms": ms} for name, ms in zip("abab", (2, 5, 24, 15), strict=True)]
    assert [row["growth"] for row in sizes.with_growth(rows)] == [1, 1, 12, 3]


def test_a_binary_that_fails_says_why(tmp_path):
    with pytest.raises(ValueError, match=r"experiments.identify failed.*nonsense"):
        binaries.twice("identify", ["--nonsense"], tmp_path)
