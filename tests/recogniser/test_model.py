import subprocess
import sys

import jax
import numpy as np
import pytest

from radl_jax import data, methods, recogniser
from radl_jax.recogniser import intake

NEAREST, COUNTING = (f"tests.recogniser.stand_ins:{name}" for name in ("nearest", "counting"))


def labels(model, images):
    return [match.label for match in recogniser.predict(model, images, closed_set=True)]


def test_a_model_is_a_pytree(model, crowd):
    moved = jax.device_put(model)
    assert all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(moved))
    assert labels(moved, crowd.probes.samples) == labels(model, crowd.probes.samples)


def test_enrolling_later_equals_enrolling_at_once_and_learns_nothing(model, crowd, monkeypatch):
    images, names = crowd.gallery.samples, crowd.names
    first = recogniser.fit(
        images[:4], names[:4], method="radl", external=crowd.external, iterations=1
    )
    monkeypatch.setattr(methods.pipeline, "learn", None)
    both = recogniser.enrol(first, images[4:], names[4:])
    assert (first.names, both.names) == (names[:4], names)
    probes = crowd.probes.samples
    assert recogniser.predict(both, probes) == recogniser.predict(model, probes)


def test_a_known_name_gains_an_image(crowd):
    images = crowd.gallery.samples
    model = recogniser.fit(images[:2], np.array([7, 3]), method=NEAREST)
    model = recogniser.enrol(model, images[2:4], [3, "new"])
    assert model.names == (7, 3, "new")
    assert labels(model, images[:4]) == [7, 3, 3, "new"]


@pytest.mark.parametrize(("faces", "wish", "atoms"), [(39, None, 26), (5, None, 5), (39, 30, 30)])
def test_the_default_atoms_are_at_most_the_external_faces(crowd, faces, wish, atoms):
    external = [part[:faces] for part in crowd.external.probes]
    model = recogniser.fit(*crowd.gallery, method=COUNTING, external=external, atoms=wish)
    assert model.settings.atoms == len(model.learned["atoms"]) == atoms


def test_large_images_are_held_at_the_working_size(crowd):
    large = data.resize_images(crowd.gallery.samples, (660, 480))
    model = recogniser.fit(iter(large), crowd.names, method=NEAREST)
    assert model.shape == (165, 120)
    for images in (large, model.gallery.samples):
        assert labels(model, images) == list(crowd.names)


def test_a_working_size_is_bounded_and_is_its_own():
    for size in np.random.default_rng(0).integers(8, [[300], [12_000]], (500, 2, 2)).reshape(-1, 2):
        held = intake.working_size(size.tolist())
        assert np.prod(held) <= 20_000 and intake.working_size(held) == held


def _spoiled(images, value):
    return np.concatenate([images[:2], np.full_like(images[2:], value, dtype=float)])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: {"images": x[0]}, "`names` has 6 entries, but there are 44"),
        (lambda x: {"images": np.stack([x] * 3, -1)}, "`images` must be grey"),
        (lambda x: {"images": x[:0], "names": []}, "`images` must hold 1 to"),
        (lambda x: {"images": [*x[:5], x[5].T]}, r"`images\[5\]` has shape \(32, 44\)"),
        (lambda x: {"images": ["a.png"] * 6}, r"`images\[0\]` must be a grey image"),
        (lambda x: {"images": _spoiled(x, np.nan)}, r"`images\[2\]` .* NaN"),
        (lambda x: {"images": _spoiled(x, 9)}, r"`images\[2\]` is blank"),
        (lambda x: {"names": "abcdef"}, "`names` must be a list"),
        (lambda x: {"names": ["a"]}, "`names` has 1 entries, but there are 6"),
        (lambda x: {"names": [0.5] * 6}, r"`names\[0\]` must be text"),
        (lambda x: {"external": x}, "`external` must be a pair"),
        (lambda x: {"external": (x[:, 1:], [0] * 6)}, r"`external\[0\]\[0\]` has shape"),
        (lambda x: {"external": (x, [0])}, r"`external\[1\]` has 1 entries"),
        (lambda x: {"external": (x, range(6))}, "no variation"),
        (lambda x: {"method": "esrc"}, "needs `external`"),
        (lambda x: {"method": "mec", "tau": 0.5}, "mec has no setting `tau`"),
        (lambda x: {"lambda": 1}, "no setting `lambda`"),
        (lambda x: {"lam": np.nan}, "`lam` must be"),
        (lambda x: {"tau": 0}, "`tau` must be"),
        (lambda x: {"size": 32}, "`size` must be"),
        (lambda x: {"features": "sift"}, "`features` must be"),
    ],
)
def test_fit_names_the_bad_argument(crowd, change, message):
    images = crowd.gallery.samples
    with pytest.raises(ValueError, match=message):
        recogniser.fit(
            **{"images": images, "names": crowd.names, "method": "radl"} | change(images)
        )


def test_enrol_names_the_bad_argument(model, crowd):
    with pytest.raises(ValueError, match=r"`images\[0\]` has shape \(43, 32\)"):
        recogniser.enrol(model, crowd.gallery.samples[:, 1:], crowd.names)


def test_the_api_imports_no_host_library():
    heavy = "{'PIL', 'matplotlib', 'absl', 'jinja2'} & set(sys.modules)"
    code = f"import sys, radl_jax.recogniser; assert not {heavy}"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("fraction", [0, 0.25])
def test_a_large_gallery_is_held_exactly_whether_or_not_it_fits_in_bytes(fraction):
    images = np.random.default_rng(0).integers(0, 255, (900, 165, 120)).astype(np.float32)
    images[-1, -1, -1] += fraction
    model = recogniser.fit(images, np.arange(900) % 3, method="nearest", size=(8, 8))
    assert model.gallery.samples.dtype == np.float32
    np.testing.assert_array_equal(model.gallery.samples, images)
    assert [match.label for match in recogniser.predict(model, images[5:8])] == [2, 0, 1]
