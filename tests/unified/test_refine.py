"""Training through the solver."""

import dataclasses

import jax
import numpy as np
import pytest
from scipy import special, stats

from radl_jax import methods, radl
from radl_jax.faces import External, Faces
from radl_jax.methods.refined import refined
from radl_jax.radl.refine import naming_loss, refine

PEOPLE, FEATURES = 8, 24


def faces():
    """People whose probes all vary strongly along the same two directions."""
    nuisance = np.random.default_rng(0).standard_normal((2, FEATURES))
    rng = np.random.default_rng(1)
    gallery, labels = rng.standard_normal((PEOPLE, FEATURES)), np.arange(128) % PEOPLE
    probes = gallery[labels] + 3 * rng.standard_normal((len(labels), 2)) @ nuisance
    return gallery.astype(np.float32), probes.astype(np.float32), labels


def costs(atoms, probe, gallery):
    found = radl.classify(
        probe, gallery, np.arange(PEOPLE), atoms, num_classes=PEOPLE, max_rounds=1
    )
    return found.class_residuals


def test_the_loss_is_the_cross_entropy_of_standard_scores():
    values, labels = np.random.default_rng(0).random((5, 7)), np.array([0, 3, 3, 6, 1])
    expected = -special.log_softmax(-stats.zscore(values, axis=1), axis=1)[range(5), labels].mean()
    assert naming_loss(1e3 * values, labels) == pytest.approx(expected, rel=1e-5)


@pytest.mark.slow
def test_atoms_trained_through_the_lasso_name_probes_that_they_never_saw():
    gallery, probes, labels = faces()
    start = np.random.default_rng(3).standard_normal((3, FEATURES)).astype(np.float32) / 5
    found = refine(
        start,
        lambda a, y: costs(a, y, gallery),
        probes[:64],
        labels[:64],
        key=jax.random.key(0),
        steps=300,
    )
    assert found.losses[-20:].mean() < 0.6 * found.losses[:20].mean()
    np.testing.assert_allclose(*np.linalg.norm([found.atoms, start], axis=2), rtol=1e-5)

    before, after = (
        np.mean(
            jax.vmap(costs, (None, 0, None))(atoms, probes[64:], gallery).argmin(1) == labels[64:]
        )
        for atoms in (start, found.atoms)
    )
    assert before < 0.7 < 0.9 < after


def test_a_refined_method_trains_on_the_external_subjects_alone():
    def classify(model, probe, settings):
        gallery, atom = model
        errors = probe - gallery
        return methods.Prediction(((errors - (errors @ atom)[:, None] * atom) ** 2).sum(axis=1))

    method = methods.Method(
        learn=lambda *_: {"atoms": np.full((1, 4), 0.5, np.float32)},
        enrol=lambda gallery, learned, _: (gallery.samples, learned["atoms"][0]),
        classify=classify,
    )
    rng = np.random.default_rng(0)
    gallery, labels = rng.standard_normal((PEOPLE, 4)), np.arange(64) % PEOPLE
    probes = gallery[labels] + rng.standard_normal((64, 1)) * [5, 0, 0, 0]
    external = External(Faces(gallery, np.arange(PEOPLE)), Faces(probes, labels))
    assert refined(method).learn(external, None, methods.Settings())["atoms"][0, 0] > 0.9
    with pytest.raises(ValueError, match="no atoms"):
        refined(methods.Method(classify=classify))


@pytest.mark.parametrize(("name", "reason"), [("svdl", "no derivative"), ("agl", "no atoms")])
def test_a_method_that_cannot_be_refined_says_why(name, reason):
    gallery, probes, labels = faces()
    learned = {"atoms" if name == "svdl" else "basis": probes[:2]}
    method = dataclasses.replace(methods.find(name), learn=lambda *_: learned)
    external = External(Faces(gallery, np.arange(PEOPLE)), Faces(probes, labels))
    with pytest.raises(ValueError, match=reason):
        refined(method).learn(external, None, method.defaults)
