import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radl_jax import batching, data, methods, radl, residuals
from radl_jax.radl import learning
from tests import oracles

pytestmark = pytest.mark.usefixtures("strict")


@pytest.fixture(scope="module")
def external():
    """Four subjects, one of them with two reference faces, under three shared variations."""
    rng = np.random.default_rng(0)
    gallery_labels, labels = np.array([0, 1, 2, 3, 0]), np.arange(28) % 4
    gallery = 2 + rng.normal(size=(4, 80))[gallery_labels] + 0.2 * rng.normal(size=(5, 80))
    variations = rng.normal(size=(3, 80))
    probes = (
        gallery[labels] + rng.normal(size=(28, 3)) @ variations + 0.1 * rng.normal(size=(28, 80))
    )
    probes[::3, :10] = 9
    return probes, labels, gallery, gallery_labels, variations + rng.normal(size=(3, 80))


@pytest.mark.parametrize("eta", [0.0, 1.0, 3.0])
def test_it_follows_the_paper(float64, external, eta):
    found = radl.learn(*external, eta=eta, iterations=3)
    assert found.converged
    expected = oracles.radl_learn(*external, 1e-4, eta, 0.8, 3)
    np.testing.assert_allclose(found.auxiliary, expected, atol=1e-3)


def test_float32_defaults_stay_close_to_the_paper(external):
    found = radl.learn(*external)
    expected = oracles.radl_learn(*external, 1e-4, 1.0, 0.8, 20)
    assert found.auxiliary.dtype == np.float32
    assert np.sum(found.auxiliary * expected, axis=1).min() > 0.999
    order = np.random.default_rng(0).permutation(28)
    again = radl.learn(external[0][order], external[1][order], *external[2:])
    np.testing.assert_allclose(again.auxiliary, found.auxiliary, atol=1e-4)


def test_at_a_fixed_scale_each_iteration_lowers_eq_14(float64, external):
    probes, labels, gallery, gallery_labels, _ = external
    delta = 1e-3
    fixed = residuals.Residual(
        residuals.logistic.rho, residuals.logistic.weight, lambda e, tau: delta
    )
    keep = np.hstack([labels[:, None] == gallery_labels, np.ones((28, 3))])

    def learn(iterations):
        # Without λ, rescaling the atoms changes nothing.
        return radl.learn(*external, lam=0.0, residual=fixed, iterations=iterations)

    def objective(auxiliary, x, _):
        errors = [
            oracles.unit(probes) - c @ np.vstack([oracles.unit(gallery), auxiliary])
            for c in (x, x * keep)
        ]
        return (
            np.sum(np.logaddexp(0, 8) - np.logaddexp(0, 8 - 8 * np.square(errors) / delta))
            * delta
            / 8
        )

    expected = [objective(*learn(n)) for n in range(6)]
    np.testing.assert_allclose(learn(6).objectives, expected, rtol=1e-9)
    assert (np.diff(expected) < 0).all()


def test_the_objectives_pass_through_jit_and_need_no_rho(external):
    weight_only = residuals.Residual(weight=residuals.logistic.weight)
    found = jax.eval_shape(lambda n: radl.learn(*external, residual=weight_only, iterations=n), 3)
    assert len(found) == 3 and found.objectives.shape == (1000,)


@pytest.mark.slow
def test_reordering_real_external_faces_keeps_the_labels(real_faces):
    split = data.ar_session(data.read_ar(real_faces / "AR"), session=None)
    method = methods.find("radl")
    settings = methods.settle(method, features="pixel", size=(38, 28))
    gallery, references, outside, probes = (
        methods.describe(method, faces.samples, settings).reshape(len(faces.samples), -1)
        for faces in (split.gallery, *split.external[:2], split.probes)
    )
    owners, subjects = (faces.labels for faces in split.external[:2])
    initial = radl.esrc_dictionary(outside, subjects, atoms=26)

    def label(y, prepared):
        return radl.classify(y, prepared, split.gallery.labels, num_classes=80).label

    def labels(step):
        found = radl.learn(
            outside[::step], subjects[::step], references[::step], owners[::step], initial
        )
        return batching.concatenate(
            batching.batches(label, probes, radl.prepare(gallery, found.auxiliary))
        )

    assert np.mean(labels(1) == labels(-1)) >= 0.995


def test_an_unused_atom_is_reseeded_from_the_worst_probe():
    errors, atoms = jnp.array([[1.0, 0], [0, 5], [3, 0]]), jnp.ones((3, 2))
    codes = jnp.array([[0, 1.0, 0]] * 3)
    assert learning.reseed(atoms, codes, errors).tolist() == [[0, 5], [1, 1], [3, 0]]
    kept = learning.update_atoms(atoms, codes, jnp.array([[1.0, 0]] * 3), 0 * errors)
    np.testing.assert_array_equal(kept, atoms)


def test_a_probe_without_a_reference_face_is_refused(external):
    probes, labels, *rest = external
    with pytest.raises(ValueError, match="`probe_labels`"):
        radl.learn(probes, labels + 1, *rest)


def test_esrc_takes_centred_faces_a_subject_at_a_time(external):
    faces, labels = oracles.unit(external[0]), external[1]
    every = oracles.unit(faces - np.stack([faces[labels == c].mean(0) for c in labels]))
    drawn = radl.esrc_dictionary(*external[:2], atoms=10, key=jax.random.key(1))
    sources = np.argmax(np.asarray(drawn) @ every.T, axis=1)
    np.testing.assert_allclose(drawn, every[sources], atol=1e-5)
    assert len(set(sources)) == 10
    assert len(set(labels[sources[:7]])) == len(set(labels[sources[7:]])) == 1
    with pytest.raises(ValueError, match="28 external faces"):
        radl.esrc_dictionary(*external[:2], atoms=29)
