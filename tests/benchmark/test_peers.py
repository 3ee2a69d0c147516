"""A speed-up means nothing unless the peer does the same work."""

import jax
import numpy as np
import pytest

from radl_jax import data, features, methods
from radl_jax.apps.benchmark.feature_maps import MAPS
from radl_jax.apps.benchmark.peers import (
    coding,
    learning,
    occlusion,
    recognisers,
    solvers,
    unified,
    working_set,
)
from radl_jax.apps.benchmark.peers import features as peer_features
from radl_jax.faces import Faces
from tests import oracles

pytest.importorskip("spams")
pytest.importorskip("cv2")
pytestmark = pytest.mark.usefixtures("quick_compiling")


@pytest.fixture(scope="module")
def faces():
    return data.render_people(8, size=(24, 18), gallery_each=2, external=3)


def vectors(images):
    return np.float32(oracles.unit(images.reshape(len(images), -1)))


@pytest.mark.parametrize("lam", [1e-4, None])
def test_the_peers_solve_exactly(faces, lam):
    atoms, signals = vectors(faces.gallery.samples), vectors(faces.probes.samples)
    weights = np.random.default_rng(0).random(signals.shape, np.float32)
    codes = working_set.solve(signals, weights, solvers.prepare(atoms), lam)
    for y, w, x in zip(signals, weights, codes, strict=True):
        assert oracles.excess(atoms, y, w, lam or 0, x, nonnegative=lam is None) < 1e-4


@pytest.fixture(scope="module")
def crowd():
    """Enough faces for both kinds of working set, and a few probes behind a block."""
    split = data.render_people(100, size=(36, 28), gallery_each=2, probes=4, external=0)
    hidden = data.occlude(split.probes.samples[:4], data.generated_texture(), level=40)[0]
    return np.float32(split.gallery.samples), split.gallery.labels, np.float32(hidden)


@pytest.fixture
def systems(monkeypatch):
    """The size of each system that the exact solvers are given."""
    sizes = []

    def exact(gram, *rest):
        sizes.append(len(gram))
        return solvers.exact(gram, *rest)

    monkeypatch.setattr(working_set, "exact", exact)
    return sizes


@pytest.mark.parametrize("lam", [1e-2, None])
def test_a_working_set_finds_the_optimum_of_all_atoms_in_every_round(crowd, systems, lam):
    atoms, random = vectors(crowd[0]), np.random.default_rng(0)
    dictionary = solvers.prepare(atoms)
    for y in (*vectors(crowd[2]), -atoms[0]):
        coder, upper = working_set.Coder(dictionary, y, lam), np.arange(len(y)) < len(y) // 3
        for w in (None, upper, ~upper, random.random(len(y), np.float32), upper & False, None):
            x, w = coder.code(w), np.ones(len(y)) if w is None else w
            assert oracles.excess(atoms, y, w, lam or 0, x, nonnegative=lam is None) < 1e-4
    assert max(systems) < len(atoms)


@pytest.mark.parametrize("lam", [1e-2, None])
def test_a_working_set_is_kept_between_rounds(crowd, systems, lam):
    y = vectors(crowd[2])[0]
    coder = working_set.Coder(solvers.prepare(vectors(crowd[0])), y, lam)
    coder.code(y > np.median(y))
    cold = len(systems)
    coder.code(y > np.median(y))
    assert cold > 1 and len(systems) == cold + 1


@pytest.mark.parametrize("name", ["mec", "mec_no_support", "ssec", "rsc"])
def test_a_peer_on_a_working_set_gives_the_plain_solvers_labels(name, crowd, systems, monkeypatch):
    images, labels, probes = crowd
    pixels = solvers.prepare(vectors(images))
    fields = solvers.prepare([*map(peer_features.igo, images)])
    peer, *arguments = {
        "mec": (occlusion.mec, probes, fields, labels, images, images.mean(axis=0)),
        "mec_no_support": (
            occlusion.mec_no_support,
            np.array([*map(peer_features.igo, probes)]),
            fields,
            labels,
        ),
        "ssec": (occlusion.ssec, probes, pixels, labels),
        "rsc": (coding.radl, vectors(probes), pixels, labels, 1e-2, 0.7),
    }[name]
    found = peer(*arguments)
    assert max(systems) < len(images)
    monkeypatch.setattr(working_set, "_faster_whole", lambda *_: True)
    np.testing.assert_array_equal(found, peer(*arguments))
    assert systems[-1] == len(images)


def test_the_peers_follow_radl(faces, tmp_path):
    gallery, labels = vectors(faces.gallery.samples), faces.gallery.labels
    outside, subjects = vectors(faces.external.probes.samples), faces.external.probes.labels
    references, owners = vectors(faces.external.gallery.samples), faces.external.gallery.labels
    initial = np.float32(oracles.unit(outside[3:6] - outside[0]))

    learned = learning.learn(
        lambda function, samples, *shared: function(*samples, *shared),
        tmp_path / "scratch.npy",
        outside,
        subjects[:, None] == owners,
        np.vstack([references, initial]),
    )
    expected = oracles.radl_learn(outside, subjects, references, owners, initial, 1e-4, 1, 0.8, 20)
    assert np.sum(learned * expected, axis=1).min() > 0.999

    probes, dictionary = vectors(faces.probes.samples), solvers.prepare([*gallery, *learned])
    paper = [oracles.radl_classify(y, gallery, labels, learned) for y in probes]
    found = coding.radl(probes, dictionary, labels, 1e-4, 0.8)
    assert found == [residuals.argmin() for residuals, _, _ in paper]


@pytest.mark.parametrize("name", sorted(set(MAPS) - {"gabor_sqrt"}))
def test_a_peers_features_are_ours(name):
    image = np.float32(data.render_people(1, size=(57, 42), external=0).probes.samples[0])
    ours, theirs = np.ravel(jax.jit(MAPS[name].ours)(image)), MAPS[name].peer(image).ravel()
    tolerance = 0.03 if name == "pixel" else 1e-4  # OpenCV has a filter of its own
    assert np.linalg.norm(ours - theirs) < tolerance * np.linalg.norm(ours)


def test_every_named_feature_has_a_case_and_a_peer():
    assert set(features.BY_NAME) == set(peer_features.BY_NAME) <= set(MAPS)


def both_sides(name, faces, probes):
    """Our class residuals, the peer, and the peer's labels."""
    method = methods.find(name)
    settings = methods.settle(method, num_classes=len(faces.names), features="pixel")
    describe = jax.jit(jax.vmap(lambda image: method.describe(image, settings)))
    gallery = Faces(describe(np.float32(faces.gallery.samples)), faces.gallery.labels)
    outside = vectors(faces.external.probes.samples)
    learned = {"atoms": solvers.unit(outside[1:13] - outside[0])} if method.needs_external else {}
    model = methods.enrol(method, gallery, learned, settings)
    classify = jax.jit(lambda probe: method.classify(model, probe, settings).class_residuals)
    peer = recognisers.peer_of(name, model, settings)
    ours = np.array([classify(probe) for probe in describe(probes)])
    return ours, peer, recognisers.recognise(probes, peer, settings.size)


@pytest.fixture(scope="module")
def probes(faces):
    """So much is hidden that many get a wrong label, and a peer must make the same mistakes."""
    return data.occlude(faces.probes.samples, data.generated_texture(), level=40)[0]


@pytest.mark.parametrize(
    "name", ["svdl", "src_identity", "pcrc", "igo_pca", "mec_no_support", "cesr", "ssec"]
)
def test_a_peer_gives_our_labels(name, faces, probes):
    ours, _, labels = both_sides(name, faces, probes)
    np.testing.assert_array_equal(labels, ours.argmin(axis=1))


def test_the_peer_of_esrc_is_one_round_of_least_squares(faces, probes):
    gallery, labels = vectors(faces.gallery.samples), faces.gallery.labels
    atoms = np.vstack([gallery, vectors(faces.external.probes.samples[:12])])
    dictionary, signals = solvers.prepare(atoms), vectors(probes)
    once = coding.radl(signals, dictionary, labels, 1e-3, 0, lambda e, tau: np.ones_like(e))
    np.testing.assert_array_equal(coding.src(signals, dictionary, labels, 1e-3), once)


def test_the_peer_follows_mec(faces, probes):
    images, labels = np.float32(faces.gallery.samples), faces.gallery.labels
    atoms, smoothness = np.array([*map(peer_features.igo, images)]), 2 * np.sqrt(24 * 18 / 8064)
    paper = [oracles.mec_classify(p, images, np.float64(atoms), labels, smoothness) for p in probes]
    found = occlusion.mec(probes, solvers.prepare(atoms), labels, images, images.mean(axis=0))
    assert found == [residuals.argmin() for residuals, _ in paper]


def test_the_peer_of_unified_gives_our_scores(faces, probes):
    ours, peer, labels = both_sides("unified", faces, probes)
    np.testing.assert_allclose([unified.scores(x, *peer.model) for x in probes], -ours, atol=0.01)
    np.testing.assert_array_equal(labels, ours.argmin(axis=1))
