"""Finding faces, and choosing the one that a gallery photograph means."""

import weakref

import numpy as np
import pytest
from PIL import Image

from radl_jax import data, photos, recogniser
from radl_jax.recogniser import photographs


def scaled(photo, factor):
    size = tuple(round(factor * side) for side in photo.shape[1::-1])
    return np.asarray(Image.fromarray(photo).resize(size, Image.Resampling.LANCZOS))


def test_small_and_large_faces_of_one_picture_are_named_where_they_are(few, portraits):
    canvas = np.full((2000, 3000, 3), 120, np.uint8)
    places = [(20, 30, 0.35), (1280, 1270, 0.6), (1700, 100, 7), (2940, 1920, 0.4)]  # one at a seam
    for name, (x, y, factor) in zip(few.names, places, strict=True):
        face = scaled(portraits[name][1], factor)
        canvas[y : y + face.shape[0], x : x + face.shape[1]] = face
    (match,) = recogniser.predict(few, [canvas])
    assert match.label == few.names[2]
    faces = sorted([match, *match.others], key=lambda face: face.box)
    assert tuple(face.label for face in faces) == few.names
    for (x, y, width, height), (left, top, factor) in zip(
        (f.box for f in faces), places, strict=True
    ):
        middle = np.array([x + width / 2 - left, y + height / 2 - top]) / factor
        np.testing.assert_allclose(middle, [65, 93], atol=15)


def test_a_close_up_and_every_form_of_a_photograph_get_the_name(few, portraits, tmp_path):
    photo = portraits[few.names[1]][1]
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(photo)).save(tmp_path / "turned.jpg", exif=exif)
    Image.fromarray(photo).convert("CMYK").save(tmp_path / "print.jpg")
    Image.fromarray(photo).convert("P").save(tmp_path / "palette.png")
    Image.fromarray(photo).convert("RGBA").save(tmp_path / "alpha.png")
    Image.fromarray(photo[..., 1] * np.uint16(16)).save(tmp_path / "deep.png")
    forms = [photo, *sorted(tmp_path.iterdir()), photo / 255, photo[..., 0]]
    *matches, close = recogniser.predict(few, [*forms, scaled(photo[40:150, 22:110], 20)])
    assert {match.label for match in [*matches, close]} == {few.names[1]}
    np.testing.assert_allclose([m.box for m in matches], [matches[0].box] * len(forms), atol=6)


def test_what_shows_no_face_is_invalid_and_says_why(few, tmp_path):
    (tmp_path / "empty.jpg").touch()
    probes = {
        "no face": data.generated_texture(),
        "no face that": np.zeros((1, 1, 3), np.uint8),
        "shows no face": np.zeros((3, 4000), np.uint8),
        "not finite": np.full((50, 50, 3), np.nan),
        "(height, width, 3)": np.zeros((3, 50, 50)),
        "is empty": tmp_path / "empty.jpg",
        "cannot be opened": tmp_path / "absent.jpg",
    }
    for cause, match in zip(probes, recogniser.predict(few, probes.values()), strict=True):
        assert (match.status, match.label) == ("invalid", None) and cause in match.reason
    with pytest.raises(ValueError, match="a list of photographs"):
        recogniser.predict(few, "one.jpg")


def test_the_points_follow_a_tilted_face(portraits):
    """YuNet's own lag by half the tilt, which is 6 pixels here."""
    errors, middle = [], 99.5 + 99.5j
    for first, _ in list(portraits.values())[:5]:
        photo = np.pad(first, [(10, 10), (35, 35), (0, 0)], "edge")
        turned = np.asarray(Image.fromarray(photo).rotate(25, Image.Resampling.BICUBIC))
        (plain,), (found,) = photos.find_faces(photo), photos.find_faces(turned)
        expected = middle + (plain.points - middle) * np.exp(-1j * np.radians(25))
        errors.append(np.abs(found.points - expected).mean())
    assert np.median(errors) < 3.5


def test_a_gallery_photograph_with_several_faces(few, portraits):
    ann, bob, cy = (portraits[name] for name in list(portraits)[4:7])
    pair = np.hstack([bob[0], ann[0]])
    behind = np.hstack([np.pad(scaled(bob[0], 0.5), [(0, 90), (0, 0), (0, 0)]), ann[0]])

    def enrolled(model, *pictures):
        return recogniser.enrol(model, pictures, ["ann"] * len(pictures))

    def is_ann(model):
        found = recogniser.predict(model, [ann[0], bob[0]])
        return [match.label for match in found] == ["ann", None]

    with pytest.raises(ValueError, match=r"`images\[0\]` shows 2 faces, and none is clearly ann's"):
        enrolled(few, pair)
    assert is_ann(enrolled(few, behind))
    assert is_ann(enrolled(few, pair, ann[1]))
    assert is_ann(enrolled(few, pair, np.hstack([ann[1], cy[0]])))
    assert is_ann(enrolled(enrolled(few, ann[1]), pair))
    with pytest.raises(ValueError, match=r"none is clearly ann's.*either: `images\[1\]`"):
        enrolled(few, pair, np.hstack([ann[1], bob[1]]))
    with pytest.raises(ValueError, match=r"`images\[1\]` shows no face"):
        enrolled(few, ann[0], data.generated_texture())


def test_a_gallery_from_a_generator_is_not_held_whole(few, portraits):
    made = []

    def frames():
        for first, _ in portraits.values():
            made.append(weakref.ref(frame := first.copy()))
            yield frame

    found = photographs.labelled(photographs.named(("a", "b"), frames(), list(portraits)))
    assert len(found) == 40 and not any(each() is not None for each in made)
    with pytest.raises(ValueError, match="`names` has 2 entries, but there are fewer images"):
        recogniser.enrol(few, [portraits[few.names[0]][1]], ["ann", "bob"])


def test_verify_tells_one_person_from_two(albums):
    files = list(albums.values())[:12]
    assert all(recogniser.verify(own[0], own[1]).same for own in files[:6])
    others = [recogniser.verify(a[0], b[0]) for a, b in zip(files[:6], files[6:], strict=True)]
    assert not any(verdict.same for verdict in others)
    assert recogniser.verify(*files[0][:2], far=1e-6).threshold == pytest.approx(np.log(1e6))
    with pytest.raises(ValueError, match="`b` shows no face"):
        recogniser.verify(files[0][0], np.zeros((64, 64, 3), np.uint8))


def test_detectors_serve_call_after_call(portraits, monkeypatch):
    made, make = [], photos.detection._detector
    monkeypatch.setattr(photos.detection, "_detector", lambda x: made.append(x) or make(x))
    for pair in list(portraits.values())[:5]:
        recogniser.verify(*pair)
    assert len(made) <= 4  # one of each kind for each photograph of a pair
