"""Each ablation lacks the part that its name says."""

import numpy as np
import pytest

from radl_jax import methods
from radl_jax.batching import concatenate
from radl_jax.faces import External, Faces
from radl_jax.methods import ablations
from radl_jax.unified import cues

PEOPLE = 6
IMAGES = np.random.default_rng(0).random((PEOPLE, 14, 12), np.float32)
GALLERY = Faces(IMAGES, np.arange(PEOPLE))
EXTERNAL = External(GALLERY, Faces(IMAGES[:, ::-1].copy(), np.arange(PEOPLE) // 3))


def enrolled(name):
    method = getattr(ablations, name)
    settings = methods.settle(method, num_classes=PEOPLE)
    learned = methods.learn(method, EXTERNAL, GALLERY, settings)
    return methods.enrol(method, GALLERY, learned, settings)


@pytest.fixture(scope="module")
def model():
    return enrolled("unified")


def scores(name, model, probes=IMAGES):
    method = getattr(ablations, name)
    settings = methods.settle(method, num_classes=PEOPLE)
    return -concatenate(methods.predict(method, model, probes, settings)).class_residuals


def test_each_cue_alone_reads_only_its_own_templates_and_the_two_add_up(model):
    other_shapes = model._replace(shape=model.shape[::-1])
    other_textures = model._replace(texture=model.texture[::-1], coarse=model.coarse[::-1])
    texture, shape = scores("no_shape", model), scores("no_texture", model)
    np.testing.assert_allclose(scores("no_shape", other_shapes), texture, atol=1e-5)
    np.testing.assert_allclose(scores("no_texture", other_textures), shape, atol=1e-5)
    np.testing.assert_allclose(np.hypot(texture, shape), scores("unified", model), rtol=1e-4)


def test_without_alignment_a_shifted_probe_is_lost(model):
    shifted = np.roll(IMAGES, 1, axis=2)
    textures = model._replace(shape=0 * model.shape)
    aligned, fixed = (np.diag(scores(n, textures, shifted)) for n in ("unified", "no_alignment"))
    assert np.all(fixed < aligned / 2)


def test_without_pooling_a_half_that_disagrees_cancels_one_that_agrees(model):
    halves = np.where(np.arange(14) < 7, 1, -1).astype(np.float32)[:, None]
    torn = model._replace(
        shape=model.shape * halves[..., None],
        texture=model.texture * halves,
        coarse=0 * model.coarse,
    )
    pooled, summed = (np.diag(scores(name, torn)) for name in ("unified", "no_pooling"))
    assert np.all(summed < pooled / 5)


def test_without_coding_a_template_is_the_subjects_own_face(model):
    def cosines(model):
        residuals = (np.asarray(cues.shapes_of(IMAGES)) - model.mean) @ model.whitening
        residuals /= np.linalg.norm(residuals, axis=-1, keepdims=True)
        return np.sum(residuals * model.shape, axis=(1, 2, 3)) / np.sqrt(14 * 12)

    np.testing.assert_allclose(cosines(enrolled("no_coding")), 1, atol=1e-4)
    assert np.all(cosines(model) < 0.999)


def test_without_whitening_the_bands_are_only_rotated(model):
    np.testing.assert_allclose(np.linalg.svdvals(enrolled("no_whitening").whitening), 1, atol=1e-4)
    assert np.linalg.cond(model.whitening) > 2


def test_without_atoms_external_faces_change_nothing(model):
    settings = methods.settle(ablations.unified, num_classes=PEOPLE)
    alone = methods.enrol(ablations.unified, GALLERY, {}, settings)
    np.testing.assert_array_equal(enrolled("no_atoms").shape, alone.shape)
    assert not np.allclose(model.shape, alone.shape, atol=1e-3)
