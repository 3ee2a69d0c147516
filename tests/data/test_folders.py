import pytest
from PIL import Image

from radl_jax import data


def plant(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2)).save(folder / name, "GIF")


def test_images_are_listed_among_clutter(tmp_path):
    root = tmp_path / "probes"
    plant(root, "b/2.JPG", "a/x/subject01.happy", ".hidden.png", "__MACOSX/a.png", "a/1.pgm.bad")
    plant(tmp_path, "outside.png")
    (root / "notes.txt").write_text("BMW drivers")
    (root / "README").write_text("P1 is the first person")
    (root / "broken.png").write_text("")
    (root / "b/loop").symlink_to(root)
    (root / "b/up").symlink_to(tmp_path)
    (root / "c").symlink_to(root / "a")
    found = [path.relative_to(root).as_posix() for path in data.list_images(root)]
    assert found == ["a/x/subject01.happy", "b/2.JPG", "broken.png", "c/x/subject01.happy"]
    assert data.list_images(root / "b/2.JPG") == [root / "b/2.JPG"]


def test_people_are_named_by_folder_or_by_file(tmp_path):
    plant(tmp_path, "Jose\u0301/2020/a.png", "J. Doe.PNG", "J. Roe", "=1+1/b.png", "李.bmp")
    names = [name for name, _ in data.list_people(tmp_path)]
    assert names == ["=1+1", "J. Doe", "J. Roe", "Jos\u00e9", "李"]
    assert data.list_people(tmp_path / "李.bmp") == [("李", tmp_path / "李.bmp")]


def test_folders_without_images_are_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("none yet")
    with pytest.raises(ValueError, match=r"holds no images: found 1 file, such as notes\.txt"):
        data.list_people(tmp_path)
    with pytest.raises(FileNotFoundError):
        data.list_images(tmp_path / "absent")
    plant(tmp_path, "one/1.png")
    (tmp_path / "two").mkdir()
    with pytest.raises(ValueError, match="two is empty"):
        data.list_people(tmp_path)


def test_a_person_with_files_but_no_image_is_refused_by_name(tmp_path):
    plant(tmp_path, "ann/1.png", "bob.png", ".thumbnails/.a.png")
    (tmp_path / "bob").mkdir()
    (tmp_path / "bob/Thumbs.db").write_text("x")
    Image.new("L", (2, 2)).save(tmp_path / "bob/1.tga")
    with pytest.raises(ValueError, match=r"bob holds no image .*found 2 files"):
        data.list_people(tmp_path)
    plant(tmp_path, "bob/2020/1.png")
    assert [name for name, _ in data.list_people(tmp_path)] == ["ann", "bob", "bob"]
