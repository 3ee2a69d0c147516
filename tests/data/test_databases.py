import shutil

import numpy as np
import pytest
from PIL import Image

from radl_jax import data


def assert_same_faces(read, rendered, tolerance=0):
    assert (read.name, read.synthetic) == (rendered.name, True)
    np.testing.assert_array_equal([read.subjects, read.shots], [rendered.subjects, rendered.shots])
    difference = np.abs(read.images - rendered.images.astype(float))
    assert difference.mean(axis=(1, 2)).max() <= tolerance


def test_ar_is_read_in_its_variants(small_ar, tmp_path):
    folder = data.write_database(small_ar, tmp_path)
    (folder / "men/more").mkdir(parents=True)
    Image.open(folder / "m-002-05.pgm").convert("RGB").save(folder / "men/more/M-002-5.BMP")
    (folder / "._m-001-01.pgm").write_text("a resource fork")
    with pytest.raises(ValueError, match="are the same image"):
        data.read_ar(folder)
    (folder / "m-002-05.pgm").unlink()
    assert_same_faces(data.read_database(folder), small_ar)
    for name in ("m-001-03.pgm", "w-005-26.pgm"):
        (folder / name).unlink()
    with pytest.raises(ValueError, match=r"lacks 2 of its images: m-001-03, w-005-26$"):
        data.read_ar(folder)


def test_yaleb_is_read_among_its_clutter(small_yaleb, tmp_path, caplog):
    folder = data.write_database(small_yaleb, tmp_path)
    for name in ("yaleB01_P00_Ambient.pgm", "yaleB01_P00A+000E+00.pgm.bad", "WS_FTP.LOG"):
        (folder / "yaleB01" / name).write_text("clutter")
    assert_same_faces(data.read_database(folder), small_yaleb)
    (folder / "SYNTHETIC.txt").unlink()
    assert not data.read_yaleb(folder).synthetic
    assert "4 of 38 subjects" in caplog.text
    (folder / small_yaleb.files[64]).unlink()
    with pytest.raises(ValueError, match=r"images: yaleB02_P00A\+000E\+00$"):
        data.read_yaleb(folder)


def test_cas_peal_is_aligned_by_its_eye_files(small_cas_peal, tmp_path, caplog):
    folder = data.write_database(small_cas_peal, tmp_path)
    normal = min(folder.glob("FRONTAL/Normal/*.tif"))
    (folder / "FRONTAL/Aging").mkdir()
    (folder / "FRONTAL/Aging" / normal.name.replace("T0", "T1")).write_text("never read")
    assert_same_faces(data.read_cas_peal(folder, size=(60, 48)), small_cas_peal, tolerance=8)
    normal.unlink()
    assert "000001" not in data.cas_peal(data.read_database(folder)).names
    assert "000001 EN_A0" in caplog.text
    for text, message in [("name 1 2 3", "line 1"), ("", "lacks 13 of its eye positions")]:
        normal.with_name("FaceFP_2.txt").write_text(text)
        with pytest.raises(ValueError, match=message):
            data.read_cas_peal(folder)


def test_multi_pie_is_read_nested_or_flat(small_multi_pie, tmp_path):
    nested = data.write_database(small_multi_pie, tmp_path / "nested")
    assert_same_faces(data.read_multi_pie(nested, size=(55, 40)), small_multi_pie, tolerance=7)
    flat = tmp_path / "flat"
    flat.mkdir()
    for path in nested.rglob("*.png"):
        shutil.copy(path, flat)
    for other in ("001_02_01_051_07", "001_01_02_051_07", "001_01_01_140_07"):
        (flat / f"{other}.png").write_text("another session, recording or camera")
    with pytest.raises(ValueError, match="needs a CSV of eye positions"):
        data.read_multi_pie(flat)
    expected = data.read_database(nested).images
    np.testing.assert_array_equal(data.read_database(flat, nested / "eyes.csv").images, expected)
    lines = (nested / "eyes.csv").read_text().splitlines()
    (flat / "eyes.csv").write_text("\n".join(line for line in lines if "_07.png" in line))
    np.testing.assert_array_equal(data.read_multi_pie(flat).images[7::20], expected[7::20])


@pytest.mark.parametrize(
    "read",
    [data.read_ar, data.read_yaleb, data.read_cas_peal, data.read_multi_pie, data.read_database],
)
def test_a_wrong_folder_says_what_was_expected_and_found(read, tmp_path):
    (tmp_path / "holiday.jpg").touch()
    with pytest.raises(ValueError, match=r"expected images named like .* such as holiday\.jpg"):
        read(tmp_path)
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "absent")


def test_one_odd_size_is_resized_but_uncropped_images_are_refused(small_ar, tmp_path):
    folder = data.write_database(small_ar, tmp_path / "odd")
    Image.new("L", (4, 5)).save(folder / small_ar.files[0])
    np.testing.assert_array_equal(data.read_ar(folder).images[1:], small_ar.images[1:])
    wide = data.write_database(small_ar._replace(images=small_ar.images.mT), tmp_path / "wide")
    with pytest.raises(ValueError, match="expected the cropped version"):
        data.read_ar(wide)


def test_writing_never_overwrites(small_ar, tmp_path):
    (tmp_path / "m-001-01.pgm").write_text("precious")
    with pytest.raises(ValueError, match="not empty"):
        data.write_database(small_ar, tmp_path)
    assert (tmp_path / "m-001-01.pgm").read_text() == "precious"


def test_real_ar_has_the_papers_counts(real_faces):
    database = data.read_ar(real_faces / "AR")
    assert database.images.shape == (2600, 165, 120)
    first, second = (data.ar_session(database, session=session) for session in (1, 2))
    assert [len(first.names), len(first.files), len(second.files)] == [80, 960, 1040]
    assert first.names[39:41] == ("m-040", "w-001")
    assert [len(faces.labels) for faces in first.external[:2]] == [20, 520]
    scarves = data.ar_disguise(database, disguise="scarf")
    assert (scarves.gallery.samples.shape, len(scarves.files)) == ((800, 112, 92), 600)

    packed = data.read_ar(real_faces / "mat/AR_42_30.mat")
    difference = np.abs(packed.images - data.resize_images(database.images, (42, 30)))
    assert np.quantile(difference.mean(axis=(1, 2)), 0.99) < 5
    with pytest.raises(ValueError, match="cannot serve as AR"):
        data.read_ar(real_faces / "mat/AR_Face_img_60x43.mat")


def test_real_yaleb_has_the_papers_counts(real_faces):
    database = data.read_yaleb(real_faces / "CroppedYale")
    assert database.images.shape == (2414, 192, 168)
    assert np.bincount(data.databases.yaleb.subsets(database)).tolist() == [
        0,
        263,
        456,
        455,
        526,
        714,
    ]
    split = data.yaleb_lighting(database)
    assert [len(split.names), len(split.files)] == [32, 1934]
    assert [len(faces.labels) for faces in split.external[:2]] == [18, 6 * 29]
    assert data.read_image(real_faces / "mandrill.tif").std() > 30
