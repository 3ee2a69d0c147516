import numpy as np
import pytest

from radl_jax import data
from radl_jax.data.alignment import crop_eyes
from radl_jax.data.databases import common, crossing


def rows_of(database, faces):
    """Finds each face in the database by its pixels, so that the split's own word is not taken."""
    index = {image.tobytes(): row for row, image in enumerate(database.images)}
    return [index[image.tobytes()] for image in faces.samples]


def shots_of(database, faces):
    return set(database.shots[rows_of(database, faces)].tolist())


@pytest.mark.parametrize(
    ("name", "protocol", "options", "counts"),
    [
        ("small_ar", data.ar_session, {}, (8, 8 * 12, 2, 52)),
        ("small_ar", data.ar_session, {"fold": 1, "session": 2}, (8, 8 * 13, 2, 52)),
        ("small_ar", data.ar_session, {"session": None}, (8, 8 * 25, 2, 52)),
        ("small_yaleb", data.yaleb_lighting, {}, (9, 3 * 61, 3, 29)),
        ("small_cas_peal", data.cas_peal, {}, (12, 12 * 6, 2, 12)),
        ("small_cas_peal", data.cas_peal, {"external": "expression"}, (12, 12 * 6, 2, 10)),
        ("small_multi_pie", data.multi_pie, {}, (4, 4 * 13, 1, 14)),
    ],
)
def test_splits_are_labelled_right_and_do_not_leak(name, protocol, options, counts, request):
    database = request.getfixturevalue(name)
    split = protocol(database, **options)
    parts = (split.gallery, split.probes, split.external.gallery, split.external.probes)
    assert tuple(len(faces.samples) for faces in parts) == counts
    gallery, probes, outside = (rows_of(database, parts[index]) for index in (0, 1, 3))
    for rows, faces in ((gallery, split.gallery), (probes, split.probes)):
        assert database.subjects[rows].tolist() == [split.names[label] for label in faces.labels]
    assert not set(gallery) & set(probes)
    assert not set(database.subjects[outside]) & set(split.names)
    assert split.files == tuple(database.files[probes])
    assert set(split.external.probes.labels) == set(split.external.gallery.labels)
    pairs = set(zip(split.external.variations, database.shots[outside], strict=True))
    assert len(pairs) == len(set(split.external.variations)) == len(set(database.shots[outside]))
    assert split.synthetic


def test_ar_folds_and_references(small_ar):
    split = data.ar_session(small_ar, fold=1)
    assert set(small_ar.subjects) - set(split.names) == {"m-002", "w-002"}
    assert shots_of(small_ar, split.gallery) == {"01"}
    assert split.variations[:12:3] == ("expression", "light", "sunglasses", "scarf")
    unoccluded = small_ar.images[26:52][np.r_[0:7, 13:20]]
    np.testing.assert_allclose(
        split.external.gallery.samples[0], unoccluded.mean(axis=0), atol=1e-3
    )


def test_even_numbered_subjects_are_strangers(small_ar):
    split = data.ar_session(small_ar, strangers=True)
    assert split.names == ("m-001", "m-003", "w-001", "w-003")
    assert len(split.files) == 8 * 25
    assert (split.probes.labels == -1).tolist() == [int(file[2:5]) % 2 == 0 for file in split.files]


def test_shifts_move_probes_and_masks_alike():
    database = data.render_ar(0, 10)
    still, moved = (data.ar_session(database, shift=shift) for shift in (0, 2))
    seen = set()
    for index in range(len(still.files)):
        image, mask = (np.pad(a[index], 2, "edge") for a in (still.probes.samples, still.masks))
        windows = {(i, j): np.s_[i : i + 165, j : j + 120] for i in range(5) for j in range(5)}
        (offset,) = (
            o for o, w in windows.items() if (image[w] == moved.probes.samples[index]).all()
        )
        np.testing.assert_array_equal(mask[windows[offset]], moved.masks[index])
        seen.add(offset)
    assert {i for i, _ in seen} == {j for _, j in seen} == set(range(5))


def test_disguises(small_ar):
    split = data.ar_disguise(small_ar, disguise="scarf", size=None)
    split = split._replace(
        gallery=split.gallery._replace(samples=split.gallery.samples.astype("u1"))
    )
    assert shots_of(small_ar, split.gallery) == {"01", "02", "03", "04", "14", "15", "16", "17"}
    assert {file[6:8] for file in split.files} == {"11", "12", "13", "24", "25", "26"}
    split = data.ar_disguise(small_ar, disguise="sunglasses")
    assert split.masks.shape == split.probes.samples.shape == (60, 112, 92)
    assert split.masks[:, 45, 23].all()
    assert not split.masks[:, 70:].any()


@pytest.mark.parametrize("level", [0, 10, 60, 90, 100])
def test_a_block_covers_its_share_and_nothing_else(level, small_yaleb):
    clean = data.yaleb_occlusion(small_yaleb, subset=3, level=0)
    split = data.yaleb_occlusion(small_yaleb, subset=3, level=level, occluder=np.full((9, 9), 7))
    assert split.gallery.samples.shape == (4 * 19, 96, 84)
    np.testing.assert_allclose(100 * split.masks.mean(axis=(1, 2)), level, atol=1)
    np.testing.assert_allclose(split.probes.samples, np.where(split.masks, 7, clean.probes.samples))
    assert (len(np.unique(split.masks, axis=0)) > 5) == (0 < level < 100)


def test_the_choice_of_cas_peal_external_faces_keeps_the_probes(small_cas_peal):
    one, other = (
        data.cas_peal(small_cas_peal, external=kind) for kind in ("accessory", "expression")
    )
    assert one.files == other.files
    assert all(shot.endswith("A0") for shot in shots_of(small_cas_peal, other.external.probes))


def test_faces_from_another_database_take_the_targets_crop(small_ar, small_yaleb, small_multi_pie):
    marked = np.zeros_like(small_yaleb.images)
    marked[:, 10:13, 7:10] = 255  # Yale B's left eye, at 48×42.
    external = data.external_from(small_yaleb._replace(images=marked), small_ar, subjects=3)
    assert external.probes.samples.shape == (3 * 20, 55, 40)
    eye = [np.average(grid, weights=external.gallery.samples[0]) for grid in np.mgrid[:55, :40]]
    np.testing.assert_allclose(eye, (20.4, 9.5), atol=0.5)
    for subset, shots in (("ar8", np.r_[0:4, 13:17]), ("ar14", np.r_[0:7, 13:20])):
        external = data.external_from(small_ar, small_multi_pie, subset=subset)
        expected = small_ar.images.reshape(10, 26, 55, 40)[:, shots]
        np.testing.assert_allclose(external.probes.samples, np.concatenate(expected), atol=1e-3)
    with pytest.raises(ValueError, match="enrolled subjects"):
        data.external_from(small_ar, small_ar)


def test_a_tighter_crop_lends_nothing_to_what_it_lacks(small_ar, small_yaleb):
    external = data.external_from(small_yaleb, small_ar, subjects=2)
    forehead, face = external.probes.samples[:, :7], external.probes.samples[:, 14:48, 5:35]
    assert not forehead.any()
    assert face.any(axis=0).all()


def test_a_sample_of_probes_is_even_and_consistent(small_ar):
    whole = data.ar_session(small_ar)
    split = data.sample_probes(whole, 32, 1)
    assert np.unique(split.variations, return_counts=True)[1].tolist() == [8] * 4
    assert np.bincount(split.probes.labels).tolist() == [4] * 8
    rows = rows_of(small_ar, split.probes)
    assert split.files == tuple(small_ar.files[rows])
    np.testing.assert_array_equal(split.masks, small_ar.masks[rows])
    assert (
        data.sample_probes(whole, 32, 1).files
        == split.files
        != data.sample_probes(whole, 32, 2).files
    )
    assert data.sample_probes(whole, None) is whole


def test_peoples_means_are_their_references():
    images = np.arange(3.0)[:, None, None] * np.ones((2, 2))
    external = data.external_from_people(images, ["b", "a", "b"])
    assert external.probes.labels.tolist() == [1, 0, 1]
    assert external.gallery.samples[:, 0, 0].tolist() == [1, 1]
    with pytest.raises(ValueError, match="no variation"):
        data.external_from_people(images, ["a", "b", "c"])


def test_wrong_options_are_named(small_ar, small_yaleb):
    for message, call in {
        "`fold`": lambda: data.ar_session(small_ar, fold=5),
        "`session`": lambda: data.ar_session(small_ar, session=3),
        "`disguise`": lambda: data.ar_disguise(small_ar, disguise="hat"),
        "`subset`": lambda: data.yaleb_occlusion(small_yaleb, subset=2, level=10),
        "`level`": lambda: data.yaleb_occlusion(small_yaleb, subset=3, level=101),
        "needs the AR database": lambda: data.ar_session(small_yaleb),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_a_further_database_needs_only_its_declaration(tmp_path, monkeypatch):
    target = data.render_ar(0, 2, size=(44, 32))
    mine = target._replace(name="Mine")
    layout = common.Layout("Mine", r"mine_\d", "mine_1.png")

    def two_pixels_right(size):
        x1, y1, x2, y2 = crop_eyes(size)
        return x1 + 2, y1, x2 + 2, y2

    source = common.Source(layout, lambda *_: mine, two_pixels_right, lambda shots: shots[:3])
    monkeypatch.setattr(crossing, "SOURCES", [*crossing.SOURCES, source])
    (tmp_path / "mine_1.png").touch()
    faces = data.external_from(data.read_database(tmp_path), target).probes.samples
    expected = mine.images[np.isin(mine.shots, ["01", "02", "03"])]
    np.testing.assert_allclose(faces[:, 2:-2, 2:-4], expected[:, 2:-2, 4:-2], atol=0.5)
