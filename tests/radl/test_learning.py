import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radl_jax import radl, residuals, rho
from radl_jax.radl import learning
from tests import oracles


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
    assert np.sum(found.auxiliary * expected, axis=1).min() > 0.99


def test_at_a_fixed_scale_each_iteration_lowers_eq_14(float64, external):
    probes, labels, gallery, gallery_labels, _ = external
    delta = 1e-3
    fixed = residuals.Residual(
        residuals.logistic.rho, residuals.logistic.weight, lambda e, tau: delta
    )
    keep = np.hstack([labels[:, None] == gallery_labels, np.ones((28, 3))])

    def objective(iterations):
        # Without λ, rescaling the atoms changes nothing.
        auxiliary, x, _ = radl.learn(*external, lam=0.0, residual=fixed, iterations=iterations)
        atoms = np.vstack([oracles.unit(gallery), auxiliary])
        return sum(
            rho(oracles.unit(probes) - c @ atoms, 8 / delta, delta).sum() for c in (x, x * keep)
        )

    assert (np.diff([objective(n) for n in range(6)]) < 0).all()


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
