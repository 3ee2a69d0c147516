"""A speed-up means nothing unless the peer does the same work."""

import json

import numpy as np
import pytest

from experiments import benchmark, common
from radl_jax import data
from radl_jax.benchmark import peers
from tests import oracles

pytest.importorskip("spams")
pytest.importorskip("cv2")


@pytest.fixture(scope="module")
def faces():
    return data.render_people(8, size=(24, 18), gallery_each=2, external=3)


def vectors(images):
    return np.float32(oracles.unit(images.reshape(len(images), -1)))


@pytest.mark.parametrize("lam", [1e-4, None])
def test_the_peers_solve_exactly(faces, lam):
    atoms, signals = vectors(faces.gallery.samples), vectors(faces.probes.samples)
    weights = np.random.default_rng(0).random(signals.shape, np.float32)
    for y, w, x in zip(signals, weights, peers.solve(signals, weights, atoms, lam), strict=True):
        assert oracles.excess(atoms, y, w, lam or 0, x, nonnegative=lam is None) < 1e-4


def test_the_peers_follow_the_papers(faces, tmp_path):
    (gallery, labels), probes = faces.gallery, np.float32(faces.probes.samples)
    outside, subjects = vectors(faces.external.probes.samples), faces.external.probes.labels
    references, owners = vectors(faces.external.gallery.samples), faces.external.gallery.labels
    initial = np.float32(oracles.unit(outside[3:6] - outside[0]))

    learned = peers.learn(
        lambda function, samples, *shared: function(*samples, *shared),
        tmp_path / "scratch.npy",
        outside,
        subjects[:, None] == owners,
        np.vstack([references, initial]),
    )
    expected = oracles.radl_learn(outside, subjects, references, owners, initial, 1e-4, 1, 0.8, 20)
    assert np.sum(learned * expected, axis=1).min() > 0.999

    found = peers.radl(vectors(probes), np.vstack([vectors(gallery), learned]), labels, 1e-4, 0.8)
    paper = [oracles.radl_classify(y, vectors(gallery), labels, learned) for y in vectors(probes)]
    assert found == [residuals.argmin() for residuals, _, _ in paper]

    images, atoms = np.float32(gallery), peers.igo(np.float32(gallery))
    smoothness = 2 * np.sqrt(24 * 18 / 8064)
    paper = [oracles.mec_classify(p, images, np.float64(atoms), labels, smoothness) for p in probes]
    assert peers.mec(probes, images, atoms, atoms.T, labels) == [r.argmin() for r, _ in paper]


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
