"""Unequal galleries, names, removal, vectors and reconstruction."""

import dataclasses
import unicodedata
import zipfile

import numpy as np
import pytest

from radl_jax import data, methods, recogniser
from tests.recogniser import stand_ins


def labels(model, samples):
    return [match.label for match in recogniser.predict(model, samples, closed_set=True)]


def test_whoever_alone_is_enrolled_in_a_disguise_does_not_draw_the_others():
    rng = np.random.default_rng(0)
    plain, disguise = rng.normal(size=(10, 400)), 3 * rng.normal(size=400)
    gallery, names = [plain[0] + disguise, *plain], [0, *range(10)]
    probes = plain + 0.7 * disguise
    by_the_plain_rule = np.linalg.norm(probes[:, None] - gallery, axis=2).argmin(axis=1)
    assert not by_the_plain_rule.any()
    model = recogniser.fit(gallery, names, method="nearest")
    assert labels(model, probes) == list(range(10))


def test_further_images_still_name_their_person(crowd):
    images = crowd.gallery.samples
    model = recogniser.fit(images, ["ann", "bob", "cy", "ann", "ann", "di"], method="nearest")
    assert labels(model, images) == ["ann", "bob", "cy", "ann", "ann", "di"]


def test_a_name_is_the_same_in_either_unicode_form():
    composed, apart = (unicodedata.normalize(form, "Zoë") for form in ("NFC", "NFD"))
    model = recogniser.fit(np.eye(4)[:3], [apart, "bob", composed], method="nearest")
    model = recogniser.enrol(model, np.eye(4)[3:], [apart])
    assert model.names == (composed, "bob")
    assert recogniser.remove(model, [apart]).names == ("bob",)


def saved(model, path):
    recogniser.save(model, path)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("known_by", ["name", "image"])
def test_removing_a_person_leaves_the_model_that_never_knew_them(tmp_path, known_by):
    def learn(external, gallery, settings):
        return {"mean": external.probes.samples.mean(axis=0) + gallery.samples.mean(axis=0)}

    method = dataclasses.replace(stand_ins.nearest, learn=learn)
    rng = np.random.default_rng(0)
    own, others = rng.normal(size=(10, 16)), rng.normal(size=(6, 16))
    names, outsiders = list("abcdefghij"), list("ccxxyy")
    if known_by == "image":
        others[0], outsiders = own[2], list("zzxxyy")
    model = recogniser.fit(own, names, method=method, external=(others, outsiders))
    never = recogniser.fit(
        np.delete(own, 2, axis=0),
        [name for name in names if name != "c"],
        method=method,
        external=(others[2:], outsiders[2:]),
    )
    assert saved(recogniser.remove(model, ["c"]), tmp_path / "a") == saved(never, tmp_path / "b")


def test_remove_names_its_cause():
    model = recogniser.fit(np.eye(2), ["ann", "bob"], method="nearest")
    assert recogniser.remove(model, "ann").names == ("bob",)
    for names, cause in [(["cy"], "nobody of that name"), (["ann", "bob"], "everyone")]:
        with pytest.raises(ValueError, match=cause):
            recogniser.remove(model, names)
    old = dataclasses.replace(model, method=stand_ins.counting, learned={"atoms": np.ones(2)})
    with pytest.raises(ValueError, match="lacks the external faces"):
        recogniser.remove(old, ["ann"])


@pytest.mark.parametrize("method", ["nearest", "crc", "radl"])
def test_vectors_keep_their_scale_and_their_signs(method, tmp_path):
    vectors = 1e-3 * np.random.default_rng(0).normal(size=(6, 40))
    recogniser.save(recogniser.fit(vectors, list("abcdef"), method=method), tmp_path / "a")
    model = recogniser.load(tmp_path / "a")
    np.testing.assert_array_equal(model.gallery.samples, vectors.astype(np.float32))
    assert labels(model, vectors[::-1]) == list("fedcba")
    with pytest.raises(ValueError, match=r"vectors \(count, features\)"):
        recogniser.predict(model, np.ones((2, 8, 8)))


@pytest.mark.parametrize("method", ["unified", "mec", "pcrc", "igo_pca", "ssec"])
def test_methods_that_need_pictures_refuse_vectors(method):
    with pytest.raises(ValueError, match="needs pictures"):
        recogniser.fit(np.eye(64), range(64), method=method)


def test_a_built_in_method_object_is_known_by_its_name():
    assert recogniser.fit(np.eye(2), [0, 1], method=methods.find("nearest")).method == "nearest"


@pytest.mark.parametrize("method", ["unified", "nearest"])
def test_reconstruction_removes_the_occluder_and_leaves_the_rest(crowd, method):
    faces = crowd.gallery.samples.astype(np.float32)
    clean = faces[2:3] * np.linspace(0.8, 1, 32)
    (covered,), (mask,) = data.occlude(clean, data.generated_texture(), level=25, seed=1)
    restored = recogniser.reconstruct(recogniser.fit(faces, crowd.names, method=method), covered)
    assert np.abs(restored - clean[0])[mask].mean() < 0.2 * np.abs(covered - clean[0])[mask].mean()
    assert np.abs(restored - clean[0])[~mask].mean() < 2


def test_reconstruction_does_not_take_a_scarf_for_a_shadow(crowd):
    faces = crowd.gallery.samples[:1].astype(np.float32)
    covered = faces[0].copy()
    covered[26:] = 20
    model = recogniser.fit(faces, crowd.names[:1], method="nearest")
    assert np.abs(recogniser.reconstruct(model, covered) - faces[0]).mean() < 2
