"""Several devices and several hosts give what one device gives."""

import csv
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from radl_jax import batching, data

ROOT = Path(__file__).parents[1]


def test_any_number_of_samples_runs_one_program_and_keeps_its_order():
    traces = []

    def double(x, factor):
        traces.append(x)
        return {"y": factor * x}

    for count in (2, 8, 37):
        found = batching.concatenate(batching.batches(double, np.arange(count), 2, batch_size=8))
        assert found["y"].tolist() == list(range(0, 2 * count, 2))
    assert len(traces) == 1


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Starts RADL, which learns from 52 faces, and MEC, whose cut is a callback."""
    folder = tmp_path_factory.mktemp("sharding")
    data.write_database(data.render_ar(0, 10, size=(33, 24)), folder / "faces")

    def start(name, devices, *flags):
        command = [sys.executable, "-m", "experiments.ar_session", f"--data_dir={folder}/faces"]
        command += ["--methods=radl,mec", "--features=pixel", "--sizes=33x24", "--atoms=5"]
        command += ["--sessions=2", f"--out_dir={folder / name}", *flags]
        settings = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
        return subprocess.Popen(command, cwd=ROOT, env=os.environ | settings), folder / name

    return start


def predictions(*runs):
    try:
        assert [process.wait(timeout=400) for process, _ in runs] == [0] * len(runs)
    finally:
        for process, _ in runs:
            process.kill()
    with (runs[0][1] / "predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 2 * 8 * 13
    return [row["label"] for row in rows], [float(row["score"]) for row in rows]


@pytest.fixture(scope="module")
def alone(start):
    return predictions(start("alone", 1))


@pytest.mark.slow
def test_three_devices(start, alone):
    labels, scores = predictions(start("three", 3))
    assert labels == alone[0]
    np.testing.assert_allclose(scores, alone[1], atol=0.02)


@pytest.mark.slow
def test_two_hosts_of_which_the_first_writes(start, alone):
    with socket.create_server(("127.0.0.1", 0)) as free:
        flags = f"--join=127.0.0.1:{free.getsockname()[1]}", "--hosts=2"
    runs = [start(f"host{host}", 1, *flags, f"--host={host}") for host in (0, 1)]
    labels, scores = predictions(*runs)
    assert labels == alone[0]
    np.testing.assert_allclose(scores, alone[1], atol=0.02)
    assert not runs[1][1].exists()
