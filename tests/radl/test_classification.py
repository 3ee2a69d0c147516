import functools

import jax
import numpy as np
import pytest

from radl_jax import batching, radl, residuals
from tests import oracles

pytestmark = pytest.mark.usefixtures("strict")
LABELS = np.array([0, 1, 2, 3, 4, 5, 0, 1, 0])
classify = functools.partial(radl.classify, num_classes=6)


@pytest.fixture(scope="module")
def scene():
    """A probe of class 1 under a variation from the dictionary, with a sixth of it destroyed."""
    rng = np.random.default_rng(0)
    gallery = 50 * (3 + rng.normal(size=(6, 150))[LABELS] + 0.3 * rng.normal(size=(9, 150)))
    auxiliary = oracles.unit(rng.normal(size=(4, 150)))
    y = gallery[1] + 500 * auxiliary[2] + 5 * rng.normal(size=150)
    y[:25] = 6 * gallery[4, :25]
    return y, gallery, LABELS, auxiliary


def test_it_follows_the_paper_and_sets_the_destroyed_features_aside(float64, scene):
    found = classify(*scene, weight_tol=0)
    class_residuals, code, weights = oracles.radl_classify(*scene)
    np.testing.assert_allclose(found.class_residuals, class_residuals, atol=1e-6)
    np.testing.assert_allclose(found.code, code, atol=1e-6)
    np.testing.assert_allclose(found.weights, weights, atol=1e-3)
    assert (found.label, found.rounds, found.converged) == (1, 10, True)
    assert found.weights[:25].max() < 0.01


def test_a_prepared_dictionary_stands_in_for_the_arrays(scene):
    y, gallery, labels, auxiliary = scene
    prepared = classify(y, radl.prepare(gallery, auxiliary), labels)
    np.testing.assert_array_equal(prepared.code, classify(*scene).code)
    assert prepared.code.dtype == np.float32
    with pytest.raises(ValueError, match="`labels`"):
        classify(y, radl.prepare(gallery, auxiliary), labels[:-1])


def test_least_squares_is_esrc_and_stops_once_the_weights_stand(scene):
    y, gallery, _, auxiliary = scene
    found = classify(*scene, residual=residuals.squared)
    atoms = np.vstack([oracles.unit(gallery), auxiliary])
    assert oracles.excess(atoms, oracles.unit(y), np.ones(150), 1e-4, found.code) < 1e-4
    assert (found.rounds, found.weight_change) == (2, 0)


def test_the_mean_face_start_is_rscs(scene):
    y, gallery, _, _ = scene
    error = oracles.unit(y) - oracles.unit(oracles.unit(gallery).mean(0))
    start = radl.mean_face_weights(y, gallery, tau=0.6)
    np.testing.assert_allclose(start, oracles.weights(error, 0.6), atol=1e-4)
    found = classify(*scene, initial_weights=start, max_rounds=1)
    atoms = np.vstack([oracles.unit(gallery), scene[3]])
    assert oracles.excess(atoms, oracles.unit(y), start, 1e-4, found.code) < 1e-4


def test_bad_probes_get_no_label_and_leave_the_others_alone(scene):
    y, gallery, labels, auxiliary = scene
    traces = []

    @jax.jit
    def batch(probes, lam, tau):
        traces.append(lam)
        return jax.vmap(lambda y: classify(y, gallery, labels, auxiliary, lam=lam, tau=tau))(probes)

    good = np.stack([y, 1e-25 * y, gallery[3], 1e25 * y, y, y])
    bad = good.copy()
    bad[3, 7], bad[4, 7], bad[5] = np.nan, np.inf, 0
    clean, mixed = batch(good, 1e-4, 0.8), batch(bad, 1e-4, 0.8)
    assert clean.label.tolist() == [1, 1, 3, 1, 1, 1]
    assert mixed.label.tolist() == [1, 1, 3, -1, -1, -1]
    assert mixed.converged.tolist() == [True] * 3 + [False] * 3
    np.testing.assert_array_equal(mixed.class_residuals[:3], clean.class_residuals[:3])
    assert (batch(good, 1e-2, 0.6).code != clean.code).any() and len(traces) == 1


def test_the_gradient_can_hold_the_weights(float64, scene):
    y, gallery, labels, auxiliary = scene
    used = oracles.radl_classify(*scene, rounds=2)[2]
    final = oracles.radl_classify(*scene, rounds=3)[2]

    def held(y, auxiliary):
        atoms = np.vstack([oracles.unit(gallery), auxiliary])
        x = oracles.lasso(atoms, oracles.unit(y), used, 1e-4) * np.append(labels == 1, np.ones(4))
        return np.sqrt(oracles.objective(atoms, oracles.unit(y), final, 0, x))

    def ours(y, auxiliary):
        found = classify(y, gallery, labels, auxiliary, max_rounds=3, hold_weights=True)
        return found.class_residuals[1]

    rng = np.random.default_rng(1)
    dy, da = 50 * rng.normal(size=y.shape), 0.1 * rng.normal(size=auxiliary.shape)
    gy, ga = jax.jit(jax.grad(ours, (0, 1)))(y, auxiliary)
    expected = held(y + 1e-6 * dy, auxiliary + 1e-6 * da) - held(
        y - 1e-6 * dy, auxiliary - 1e-6 * da
    )
    assert np.sum(gy * dy) + np.sum(ga * da) == pytest.approx(expected / 2e-6, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("y", np.ones(9)),
        ("gallery", np.ones(150)),
        ("labels", LABELS[:-1]),
        ("labels", LABELS + 1),
        ("labels", LABELS / 1),
        ("auxiliary", np.ones((2, 9))),
        ("initial_weights", np.ones(9)),
        ("tau", 80),
        ("lam", -1.0),
    ],
)
def test_a_bad_argument_is_named(scene, name, value):
    arguments = dict(zip(("y", "gallery", "labels", "auxiliary"), scene, strict=True))
    with pytest.raises(ValueError, match=f"`{name}`"):
        classify(**arguments | {name: value})


def test_labels_on_real_faces_are_those_of_the_transcription(real_ar):
    gallery, external, probes = real_ar
    auxiliary = np.asarray(radl.esrc_dictionary(*external, atoms=26))
    sample = probes.samples[::5]

    def label(y, prepared):
        return radl.classify(y, prepared, gallery.labels, num_classes=80).label

    ours = batching.concatenate(
        batching.batches(label, sample, radl.prepare(gallery.samples, auxiliary))
    )
    paper = [oracles.radl_classify(y, *gallery, auxiliary)[0].argmin() for y in sample]
    print(f"same label on {np.sum(ours == paper)} of {len(sample)}")
    assert np.mean(ours == paper) >= 0.995
