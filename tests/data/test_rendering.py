import numpy as np

from radl_jax import data


def unit_rows(images):
    rows = images.reshape(len(images), -1).astype(float)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_the_seed_settles_the_faces():
    first, again, other = (data.render_people(3, seed).probes.samples for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert np.abs(first - other.astype(float)).mean() > 5


def test_people_are_distinct_but_disguise_defeats_the_nearest_neighbour():
    split = data.render_people(40, probes=480)
    nearest = (unit_rows(split.probes.samples) @ unit_rows(split.gallery.samples).T).argmax(axis=1)
    right, variations = nearest == split.probes.labels, np.array(split.variations)
    assert right[variations == "expression"].mean() > 0.7
    assert right[variations == "scarf"].mean() < 0.5


def test_masks_lie_on_the_disguises(small_ar):
    images, masks = (a.reshape(10, 2, 13, 55, 40) for a in (small_ar.images, small_ar.masks))
    assert not masks[:, :, :7].any()
    assert masks[:, :, 10:, -8:].all()
    for shot in (7, 10):
        change = np.abs(images[:, :, shot] - images[:, :, 0].astype(float))
        assert change[masks[:, :, shot]].mean() > 2.5 * change[~masks[:, :, shot]].mean()


def test_light_falls_from_its_side(small_yaleb):
    one, other = (small_yaleb.images[small_yaleb.shots == f"A{s}070E+00"] for s in "+-")
    assert one[..., 21:].mean() > 3 * one[..., :21].mean()
    assert other[..., :21].mean() > 3 * other[..., 21:].mean()


def test_a_crowd_has_the_sizes_asked_for():
    split = data.render_people(300, size=(22, 16), gallery_each=2, probes=12, external=0)
    assert split.gallery.samples.shape == (600, 22, 16)
    assert split.masks.shape == split.probes.samples.shape == (12, 22, 16)
    assert (len(set(split.names)), len(set(split.probes.labels)), split.external) == (300, 12, None)
