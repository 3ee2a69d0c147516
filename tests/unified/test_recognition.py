"""`unified` as its users call it."""

import jax
import numpy as np
import pytest

from radl_jax import data, methods, unified
from radl_jax.batching import batches, concatenate

PEOPLE, SIZE = 12, (66, 48)


def classify_all(images, model):
    images = np.asarray(images, np.float32)
    return concatenate(batches(unified.classify, images, model, batch_size=PEOPLE))


@pytest.fixture(scope="module")
def split():
    return data.render_people(PEOPLE, size=SIZE, probes=12 * PEOPLE)


@pytest.fixture(scope="module")
def gallery(split):
    return np.asarray(split.gallery.samples, np.float32)


def enrol(images, labels=None):
    labels = np.arange(PEOPLE, dtype=np.int32) if labels is None else labels
    return unified.enrol(images, labels, num_classes=PEOPLE)


@pytest.fixture(scope="module")
def model(gallery):
    return enrol(gallery)


def test_it_names_faces_under_light_expression_and_disguise(split, model):
    found = classify_all(split.probes.samples, model)
    assert np.mean(found.label == split.probes.labels) > 0.9
    np.testing.assert_array_equal(found.ranking, np.argsort(-found.scores, axis=1))
    np.testing.assert_array_equal(found.ranking[:, 0], found.label)


@pytest.mark.slow
def test_the_method_is_the_same_recogniser_and_gains_from_external_faces(split, model):
    method = methods.find("unified")
    settings = methods.settle(method, num_classes=PEOPLE)
    learned = methods.learn(method, split.external, split.gallery, settings)
    probes, truth = np.asarray(split.probes.samples, np.float32), split.probes.labels

    def costs(learned):
        enrolled = methods.enrol(method, split.gallery, learned, settings)
        return concatenate(methods.predict(method, enrolled, probes, settings)).class_residuals

    def margin(costs):
        own = np.arange(PEOPLE) == truth[:, None]
        return np.median(costs[own] / np.where(own, np.inf, costs).min(axis=1))

    np.testing.assert_allclose(-costs({}), classify_all(probes, model).scores, atol=0.01)
    assert margin(costs(learned)) > margin(costs({}))


@pytest.fixture(scope="module")
def enrolled_again(split):
    return split._replace(probes=split.gallery)


@pytest.mark.parametrize("shape", ["block", "blobs", "frame", "bars"])
def test_an_occluder_of_any_outline_is_found_and_a_quarter_of_the_face_is_enough(
    shape, enrolled_again, model
):
    hidden = data.corrupt(enrolled_again, shape, level=75)
    found = classify_all(hidden.probes.samples, model)
    np.testing.assert_array_equal(found.label, np.arange(PEOPLE))
    shares = hidden.masks.reshape(PEOPLE, SIZE[0] // 2, 2, -1, 2).mean(axis=(2, 4))
    marked = found.occlusion > 0.5
    assert marked[shares == 1].mean() > 0.6
    assert marked[shares == 0].mean() < 0.2


def test_clean_faces_are_not_marked_even_of_strangers(gallery, model):
    strangers = data.render_people(PEOPLE, size=SIZE, seed=1).gallery.samples
    for faces in gallery, strangers:
        assert np.mean(classify_all(faces, model).occlusion > 0.5) < 0.03


def test_scattered_noise_is_borne_in_probes_and_in_the_gallery(enrolled_again, gallery, model):
    noisy = data.corrupt(enrolled_again, "pixels", level=60).probes.samples
    np.testing.assert_array_equal(classify_all(noisy, model).label, np.arange(PEOPLE))
    np.testing.assert_array_equal(classify_all(gallery, enrol(noisy)).label, np.arange(PEOPLE))


def test_non_faces_get_less_confidence_than_nearly_any_enrolled_face(split, model):
    rng = np.random.default_rng(0)
    textures = np.stack([data.generated_texture(seed) for seed in range(PEOPLE)])
    others = np.concatenate([rng.random((PEOPLE, *SIZE)), data.resize_images(textures, SIZE)])
    faces = classify_all(split.probes.samples, model).confidence
    assert classify_all(others, model).confidence.max() < np.quantile(faces, 0.1)


def test_a_shift_is_undone(gallery, model):
    def confidence(pixels):
        return classify_all(np.roll(gallery, (pixels, -pixels), axis=(1, 2)), model).confidence

    assert np.all(confidence(2) > confidence(0) / 2)
    assert np.all(confidence(8) < confidence(0) / 10)


def test_the_scale_of_gallery_and_probe_does_not_matter(split, gallery, model):
    probes = split.probes.samples[:PEOPLE]
    dim = classify_all(probes * 1e-6, enrol(gallery / 255))
    np.testing.assert_allclose(dim.scores, classify_all(probes, model).scores, rtol=0.01)


@pytest.mark.parametrize("known", [1, 6])
def test_strangers_get_less_confidence_even_beside_one_subject(split, gallery, known):
    labels = np.arange(PEOPLE, dtype=np.int32) % known
    found = classify_all(split.probes.samples, enrol(gallery[labels], labels))
    stranger = split.probes.labels >= known
    assert np.all(found.scores[:, known:] == -np.inf)
    above = np.quantile(found.confidence[stranger], 0.95)
    assert np.mean(found.confidence[~stranger] > above) > 0.75


def test_unusable_images_get_no_name_and_spoil_no_others(gallery, model):
    probes = gallery.copy()
    probes[0, 5, 5], probes[1, 5, 5], probes[2], probes[3] = np.nan, np.inf, 0, 90
    np.testing.assert_array_equal(classify_all(probes, model).label, [-1] * 4 + [*range(4, PEOPLE)])
    assert np.all(classify_all(gallery, enrol(probes)).label == -1)


@pytest.mark.parametrize(("count", "size"), [(131, (7, 6)), (2, (1, 9))])
@pytest.mark.slow
def test_tiny_images_and_more_subjects_than_are_scored_at_once(count, size):
    images = np.random.default_rng(0).random((count, *size))
    model = unified.enrol(images, np.arange(count), num_classes=count)
    np.testing.assert_array_equal(classify_all(images, model).label, np.arange(count))


def test_a_crowd_in_groups_is_named_and_plain_sums_do_not_depend_on_the_order_of_enrolment():
    images, order = np.random.default_rng(0).random((1027, 7, 6)), np.arange(1027)[::-1]
    straight, backwards = (
        unified.enrol(faces, np.arange(1027), num_classes=1027) for faces in (images, images[order])
    )
    for face in 0, 3, 1026:
        found, again = (
            unified.classify(images[face], model, robust=False) for model in (straight, backwards)
        )
        assert found.label == face
        np.testing.assert_allclose(again.scores[order], found.scores, rtol=1e-3, atol=1e-3)


def test_mistakes_are_named(gallery, model):
    other = unified.Variation(np.ones((2, 18, 5, 5)), np.ones((5, 5, 18)))
    labels = np.arange(PEOPLE)
    for message, call in {
        "not the gallery's": lambda: unified.classify(gallery[0].T, model),
        "`image` must be": lambda: unified.classify(gallery, model),
        "`reach`": lambda: unified.classify(gallery[0], model, reach=-1),
        "`labels` must lie": lambda: unified.enrol(gallery, labels, num_classes=3),
        "another size": lambda: unified.enrol(gallery, labels, other, num_classes=PEOPLE),
        "`atoms`": lambda: unified.learn(gallery, labels, atoms=0),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_every_product_is_exact_and_nothing_leaves_the_device(gallery, model):
    text = jax.jit(unified.classify).lower(gallery[0], model).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
    assert "callback" not in text


def accuracy(split, probes):
    split = data.sample_probes(split, probes)
    variation = split.external and unified.learn(*split.external.probes)
    model = unified.enrol(*split.gallery, variation, num_classes=len(split.names))
    return 100 * np.mean(classify_all(split.probes.samples, model).label == split.probes.labels)


def test_real_ar_session_two(real_faces):
    assert accuracy(data.ar_session(data.read_ar(real_faces / "AR"), session=2), 300) > 96


def test_real_yale_b_behind_a_block_and_bars_and_under_noise(real_faces):
    yale, picture = data.read_yaleb(real_faces / "CroppedYale"), real_faces / "mandrill.tif"
    third, fourth = (data.yaleb_subset(yale, subset=subset) for subset in (3, 4))
    for shape in "block", "bars":
        split = data.corrupt(fourth, shape, level=80, occluder=data.read_image(picture))
        assert accuracy(split, 200) > 85
    assert accuracy(data.corrupt(third, "pixels", level=70), 60) > 96


@pytest.mark.parametrize(("people", "stand_ins"), [(2, 29), (29, 2), (30, 1), (32, 1)])
def test_the_prior_fills_a_small_gallery_up_in_the_mean_face(people, stand_ins):
    images = np.random.default_rng(0).random((32, 12, 10), np.float32)
    labels = np.arange(32) % people
    cells = np.asarray(unified.cues.shapes_of(images))
    faces = [cells[labels == label].mean(axis=0) for label in range(people)]
    faces += [np.broadcast_to(cells.mean(axis=(0, 1, 2)), cells[0].shape)] * stand_ins
    model = unified.enrol(images, labels, num_classes=32)
    np.testing.assert_allclose(model.mean, np.mean(faces, axis=0), atol=1e-5)


def test_the_atoms_are_the_components_of_the_departures_from_the_subjects_means():
    images = np.random.default_rng(0).random((32, 12, 10), np.float32)
    labels = np.append(np.arange(31) % 4 * 7 - 3, 99)
    cells = np.asarray(unified.cues.shapes_of(images), float)
    means = np.stack([cells[labels == label].mean(axis=0) for label in labels])
    changes = (cells - means) / np.sqrt(cells.var(axis=0).sum(axis=-1, keepdims=True) + 1e-3)
    _, lengths, axes = np.linalg.svd(changes.reshape(32, -1), full_matrices=False)
    found = unified.learn(images, labels, atoms=3)
    atoms = np.moveaxis(found.atoms, 1, -1).reshape(3, -1)
    np.testing.assert_allclose(np.abs(atoms @ axes[:3].T), np.diag(lengths[:3]), atol=0.02)
    np.testing.assert_allclose(found.mean, cells.mean(axis=0), atol=1e-5)


def test_galleries_of_two_name_loosely_aligned_real_faces(real_faces):
    files = [real_faces / f"ORL/s{s}/{k}.pgm" for s in range(1, 31) for k in range(1, 11)]
    pairs = np.stack([data.read_image(file) for file in files]).reshape(15, 2, 10, 112, 92)
    found = [
        classify_all(np.concatenate(pair[:, 1:]), unified.enrol(pair[:, 0], [0, 1], num_classes=2))
        for pair in pairs
    ]
    assert np.mean([each.label == np.repeat([0, 1], 9) for each in found]) > 0.95
    assert np.mean([each.occlusion > 0.5 for each in found]) < 0.03
