import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.ndimage
import scipy.optimize

from radl_jax import batching, data, features, mec
from radl_jax.mec import unmasked
from radl_jax.solvers import lasso
from tests import oracles

pytestmark = pytest.mark.usefixtures("strict")
LABELS = np.arange(12) % 4
classify = functools.partial(mec.classify, num_classes=4)


@pytest.fixture(scope="module")
def scene():
    """Four textures, three noisy copies of each, and probes whose top half shows another."""
    rng = np.random.default_rng(0)
    textures = scipy.ndimage.gaussian_filter(rng.normal(size=(6, 30, 24)), (0, 1.5, 1.5))
    people = 128 + 100 * (textures[:4] + 2 * textures[4])
    probes = people + rng.normal(size=people.shape)
    probes[:, :15] = 128 + 200 * textures[5, :15]
    return probes, people[LABELS] + 2 * rng.normal(size=(12, 30, 24))


def fields(images):
    return np.array([oracles.field(image).ravel() for image in images])


def test_the_structural_error_follows_eqs_10_to_13(scene):
    a, b = scene[0][0], scene[1][0]
    ours = mec.structural_error(features.orientation_field(a), features.orientation_field(b))
    expected = oracles.structural_error(oracles.field(a), oracles.field(b))
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_it_follows_the_paper_and_finds_the_occlusion(float64, scene):
    probes, gallery = scene
    for label, probe in enumerate(probes):
        found = classify(probe, gallery, LABELS, smoothness=0.7)
        energies, support = oracles.mec_classify(probe, gallery, fields(gallery), LABELS, 0.7)
        np.testing.assert_array_equal(found.support, support)
        np.testing.assert_allclose(found.class_residuals, energies, rtol=1e-5)
        np.testing.assert_allclose(found.reconstruction, np.tensordot(found.code, gallery, 1))
        assert found.label == label and found.converged
        assert support[:15].mean() > 0.7 and support[17:].mean() < 0.05


@pytest.mark.parametrize("cut", mec.CUTS.values())
def test_bad_probes_get_no_label_and_leave_the_others_alone(scene, cut):
    probes, gallery = scene
    batch = jax.jit(jax.vmap(lambda image: classify(image, gallery, LABELS, cut=cut)))
    bad = probes.copy()
    bad[1, 3, 3], bad[2] = np.nan, 7
    clean, mixed = batch(probes), batch(bad)
    assert clean.label.tolist() == [0, 1, 2, 3]
    assert mixed.label.tolist() == [0, -1, -1, 3]
    assert mixed.converged.tolist() == [True, False, False, True]
    np.testing.assert_array_equal(mixed.class_residuals[::3], clean.class_residuals[::3])


@pytest.mark.parametrize("bias", [-9.0, 9.0])
def test_a_cut_of_nothing_or_of_everything_codes_the_whole_probe(scene, bias):
    probes, gallery = scene
    found = classify(probes[2], mec.prepare(gallery), LABELS, bias=bias)
    assert not found.support.any() and found.rounds == 2 and found.converged
    whole = np.ones(2 * 30 * 24)
    assert oracles.excess(fields(gallery), fields(probes)[2], whole, 0, found.code, True) < 1e-4


def test_without_a_support_the_gram_matrix_gives_the_residuals_of_scipy(scene):
    probes, atoms = scene[0].copy(), fields(scene[1])
    probes[2, 0, 0], probes[3] = np.nan, 7
    one = functools.partial(unmasked.classify, num_classes=5)
    found = jax.vmap(one, (0, None, None))(probes, unmasked.prepare(scene[1]), LABELS)
    assert found.label.tolist() == [0, 1, -1, -1]
    assert found.converged.tolist() == [True, True, False, False]
    for y, got in zip(fields(probes[:2]), found.class_residuals, strict=False):
        x = scipy.optimize.nnls(atoms.T, y)[0]
        expected = [np.sum((y - x * (c == LABELS) @ atoms) ** 2) for c in range(4)]
        np.testing.assert_allclose(got, [*expected, np.inf], rtol=1e-4)


def test_a_cut_that_is_not_proved_optimal_is_reported(scene):
    hasty = functools.partial(mec.device_cut, max_steps=0)
    assert not classify(scene[0][0], scene[1], LABELS, cut=hasty).converged
    with pytest.raises(ValueError, match="`cut`"):
        classify(scene[0][0], scene[1], LABELS, cut="device")


def test_the_history_ends_where_classify_does(scene):
    probes, gallery = scene
    rounds, found = mec.history(probes[0], gallery), classify(probes[0], gallery, LABELS)
    assert rounds.structural_error.shape == (5, 30, 24)
    np.testing.assert_array_equal(rounds.support[-1], found.support)
    np.testing.assert_allclose(rounds.reconstruction[-1], found.reconstruction, rtol=1e-2)


def test_the_gradient_holds_the_support(float64, scene):
    probes, gallery = scene

    def energy(image):
        return classify(image, gallery, LABELS, smoothness=0.7).class_residuals[0]

    move = np.random.default_rng(1).normal(size=(30, 24))
    expected = (energy(probes[0] + 1e-5 * move) - energy(probes[0] - 1e-5 * move)) / 2e-5
    assert jnp.sum(jax.jit(jax.grad(energy))(probes[0]) * move) == pytest.approx(
        float(expected), rel=1e-3
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [("image", np.ones((24, 30))), ("gallery_images", np.ones((30, 24))), ("threshold", 0)],
)
def test_a_bad_argument_is_named(scene, name, value):
    arguments = {"image": scene[0][0], "gallery_images": scene[1], "labels": LABELS}
    with pytest.raises(ValueError, match=f"`{name}`"):
        classify(**arguments | {name: value})


def test_real_faces_get_the_codes_of_scipy_and_the_labels_of_the_transcription(real_faces):
    occluder = data.read_image(real_faces / "mandrill.tif")
    database = data.read_yaleb(real_faces / "CroppedYale")
    split = data.yaleb_occlusion(database, subset=4, level=70, occluder=occluder)
    (gallery, labels), (probes, truth) = split.gallery, data.sample_probes(split, 32, 0).probes
    prepared, atoms = mec.prepare(gallery), fields(gallery)

    def one(image, prepared, slack):
        return mec.classify(image, prepared, labels, num_classes=38, slack=slack)

    usual, exact = (
        batching.concatenate(batching.batches(one, probes, prepared, slack, batch_size=32))
        for slack in (float(lasso.ROUND_SLACK), 1.0)
    )
    paper = [oracles.mec_classify(probe, gallery, atoms, labels, 2) for probe in probes]
    energies, supports = map(np.array, zip(*paper, strict=True))
    assert np.mean(energies.argmin(axis=1) == truth) > 0.7
    assert usual.label.tolist() == energies.argmin(axis=1).tolist()
    assert usual.converged.all() and exact.converged.all()
    # Looser early rounds move a few pixels across the threshold. Exact ones move none.
    np.testing.assert_array_equal(exact.support, supports)
    np.testing.assert_allclose(exact.class_residuals, energies, rtol=1e-4)
    for y, support, x in zip(fields(probes[:8]), usual.support, usual.code, strict=False):
        assert oracles.excess(atoms, y, np.tile(~support.ravel(), 2), 0, x, True) < 1e-6
