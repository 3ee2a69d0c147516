"""Several devices and several hosts give what one device gives."""

import csv
import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radl_jax import batching, data, sharding
from radl_jax.apps.launching import listening_address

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


@pytest.mark.parametrize(
    ("values", "memory", "size"),
    [(64, np.inf, 512), (64, 1e6, 16), (64, 1, 1), (2**17, np.inf, 256)],
    ids=["plenty", "little", "none", "large samples"],
)
def test_an_accelerator_takes_what_it_has_memory_for(monkeypatch, values, memory, size):
    """A sample's result takes 16 kB, of which half a megabyte holds 30."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(sharding, "device_memory", lambda: memory)
    samples = np.broadcast_to(np.arange(600, dtype=np.int16)[:, None], (600, values))
    found = list(batching.batches(lambda x: jnp.full(4096, x[0], jnp.int32), samples))
    assert len(found[0]) == size
    assert batching.concatenate(found)[:, 0].tolist() == list(range(600))


@pytest.mark.parametrize(
    ("own", "join", "address", "expected"),
    [
        ("first", "first:1234", "127.0.1.1", "[::]:1234"),
        ("first", "First.example:1234", "::1", "[::]:1234"),
        ("first", "first:1234", "192.0.2.1", "first:1234"),
        ("first", "127.0.0.1:1234", "127.0.0.1", "127.0.0.1:1234"),
        ("first", "ip6-localhost:1234", "::1", "ip6-localhost:1234"),
        ("localhost", "localhost:1234", "127.0.0.1", "localhost:1234"),
    ],
)
def test_the_first_host_listens_beyond_a_loopback_alias(monkeypatch, own, join, address, expected):
    """The names' addresses are made up, and no socket is opened."""
    monkeypatch.setattr(socket, "gethostname", lambda: own)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (address, 0))])
    assert listening_address(join) == expected
    with pytest.raises(ValueError, match="ADDRESS:PORT"):
        listening_address(join.removesuffix(":1234"))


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
