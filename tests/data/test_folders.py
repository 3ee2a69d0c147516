import re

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


def tree(folder, pattern, people=("ann", "bob", "cy"), shots=("1", "2")):
    """Plants each person's shots, and returns whom each file shows."""
    whose = {pattern.format(who, shot): who for who in people for shot in shots}
    plant(folder, *whose)
    return whose


def read(found, folder):
    return {file.relative_to(folder).as_posix(): name for name, file in found}


def advice(error):
    """The values that a refusal offers."""
    assert "\n" not in str(error.value)
    values = re.findall("`names_from=(.*?)`", str(error.value))
    return [int(value) if value.isdigit() else value for value in values]


NUMBERS = ("1", "2", "3")


@pytest.mark.parametrize(
    ("pattern", "options"),
    [
        ("{1}/{0}/1.png", {"shots": ("train", "val", "Test set")}),
        ("{1}/{0}/1.png", {"shots": ("train", "val"), "people": NUMBERS}),
        ("{1}/{0}/1.png", {"shots": ("train",), "people": ("ann",)}),
        ("{1}/{0}/1.png", {"shots": ("Session 1", "session_2")}),
        ("{1}/{0}/1.png", {"shots": ("2020-01-03", "2021-05-06")}),
        ("{1}/{0}/1.png", {"shots": ("lab", "home")}),
        ("{1}/{0}/1.png", {"shots": ("lab", "home"), "people": ("s1", "s2")}),
        ("{1}/{0}/1.png", {"shots": ("lab", "home"), "people": tuple(map(str, range(20)))}),
        ("{1}/{0}/1.png", {}),
        ("{1}/{0}/1.png", {"people": NUMBERS}),
        ("att/{0}/{1}.png", {}),
        ("att/{1}/{0}/1.png", {"shots": ("train", "val")}),
        ("{1}/{0}.png", {"shots": ("train", "val")}),
        ("{1}/{0}.png", {}),
        ("{1}/{0}.png", {"shots": ("2021", "2022"), "people": ("s1", "s2")}),
        ("{1}/{0}_1.png", {"shots": ("lab", "home")}),
        ("{1}/{0}.png", {"shots": ("known",)}),
        ("train/{0}_{1}.png", {}),
        ("lab/{0}_{1}.png", {}),
        ("{0}_{1}.jpg", {}),
        ("{0}_{1}.jpg", {"people": ("ann",)}),
        ("{0}{1}.jpg", {}),
        ("{0}_{1}.pgm", {"people": ("s1", "s2", "s10")}),
        ("{0}_{1}.pgm", {"people": ("a", "b")}),
        ("{0}_{1}.pgm", {"people": NUMBERS}),
        ("{0}{1}.jpg", {"people": NUMBERS, "shots": "ab"}),
        ("{0}.{1}.jpg", {"people": ("User.1", "User.2")}),
        ("{0}-0{1}.pgm", {"people": ("m-001", "m-002", "w-001")}),
        ("{0}.{1}", {"people": ("subject01", "subject02"), "shots": ("happy", "sad")}),
        ("{0}_{1}.png", {"shots": ("happy", "sad")}),
        ("{0}{1}.jpg", {"people": ("Ann", "Bob Lee", "person 3"), "shots": ("", " (2)")}),
        ("{0}{1}.jpg", {"people": ("Ann", "李"), "shots": ("", " - Copy", " copy 2")}),
        ("{0}_000{1}.jpg", {"people": ("Al_Roe", "Al_Doe", "Jo_Roe")}),
        ("{0}_2020-01-0{1}.jpg", {}),
        ("{0}_P00A+00{1}E+00.pgm", {"people": ("yaleB01", "yaleB02")}),
        ("{0}_01_01_051_0{1}.png", {"people": ("001", "002")}),
        ("{0}_IEU+00_A{1}.tif", {"people": ("FO_000270", "FO_000271", "MY_000272")}),
        ("{1}_{0}.png", {}),
        ("{0}{1}.png", {"shots": ("", "_glasses")}),
    ],
)
def test_a_doubtful_layout_is_refused_with_the_reading_that_settles_it(tmp_path, pattern, options):
    whose = tree(tmp_path, pattern, **options)
    with pytest.raises(ValueError, match="unclear") as error:
        data.list_people(tmp_path)
    offered, literal = advice(error)
    assert read(data.list_people(tmp_path, names_from=offered), tmp_path) == whose
    found = read(data.list_people(tmp_path, names_from=literal), tmp_path)
    assert found == {file: re.sub(r"/.*|\.(png|jpg|pgm|tif)$", "", file) for file in whose}


@pytest.mark.parametrize(
    "people",
    [
        ("ann", "bob", "Ann"),
        ("001", "002", "2020", "2021"),
        ("person 1", "person 2", "person 10"),
        ("s1", "s2"),
        ("subject_01", "subject_02"),
        ("yaleB01", "yaleB02"),
        ("m-001", "m-002", "w-001"),
        ("m-001-01", "m-002-01", "w-001-01"),
        ("ann_1", "bob_1"),
        ("001_ann", "002_bob"),
        ("Ann Lee", "Ann Roe", "Bob Lee", "Cy Doe", "Di Roe"),
        ("john.lee", "john.roe", "J. Doe"),
        ("Val", "Dev", "ann", "bob"),
    ],
)
@pytest.mark.parametrize("pattern", ["{0}.png", "{0}/{1}.png", "{0}/session {1}/1.png"])
def test_plain_layouts_need_no_option(tmp_path, pattern, people):
    whose = tree(tmp_path, pattern, people)
    assert read(data.list_people(tmp_path), tmp_path) == whose


@pytest.mark.parametrize(
    "shots", [("train", "val"), ("1", "2", "3", "4"), ("2019", "2020"), ("glasses", "no glasses")]
)
def test_sessions_below_people_need_no_option(tmp_path, shots):
    whose = tree(tmp_path, "{0}/{1}/1.png", shots=shots)
    assert read(data.list_people(tmp_path), tmp_path) == whose
    assert read(data.list_people(tmp_path, names_from=-2), tmp_path) == whose


@pytest.mark.parametrize(
    ("pattern", "options"),
    [
        ("{0}/{0}_{1}.png", {}),
        ("{0}/{1}.png", {"shots": ("front", "side", "smile", "IMG_0001", "DSC0002", "a", "b")}),
        ("{0}/{1}.png", {"shots": ("beach", "party")}),
        ("{0}/{1}.png", {"shots": ("beach_1", "beach_2", "party"), "people": ("ann",)}),
        ("{0}/{1}.png", {"shots": ("wink", "sleepy", "awake"), "people": ("s1", "s2")}),
    ],
)
def test_the_names_of_a_persons_files_need_no_option(tmp_path, pattern, options):
    whose = tree(tmp_path, pattern, **options)
    assert read(data.list_people(tmp_path), tmp_path) == whose


def test_groups_of_people_are_not_people(tmp_path):
    plant(tmp_path, "men/bob/1.png", "men/cy/1.png", "women/ann/1.png", "women/Bob /2.png")
    with pytest.raises(ValueError, match="`names_from=2` for bob, cy, Bob"):
        data.list_people(tmp_path)
    assert [name for name, _ in data.list_people(tmp_path, names_from=2)] == [
        *("bob", "cy", "bob", "ann")
    ]
    (tmp_path / "men/di").mkdir()
    with pytest.raises(ValueError, match="di is empty"):
        data.list_people(tmp_path, names_from=2)
    with pytest.raises(ValueError, match=r"1\.png gets no name from `names_from=3`"):
        data.list_people(tmp_path, names_from=3)
    with pytest.raises(ValueError, match="`names_from` must be"):
        data.list_people(tmp_path, names_from="files")


def test_newcomers_are_read_beside_those_who_are_known(tmp_path):
    plant(tmp_path, "ANN_2.png", "007.png")
    with pytest.raises(ValueError, match="`names_from=file`"):
        data.list_people(tmp_path, known=["Ann"])
    found = data.list_people(tmp_path, names_from="file", known=["Ann", "7"])
    assert [name for name, _ in found] == ["7", "Ann"]


@pytest.mark.parametrize("stems", [("1", "2"), ("IMG_0001", "IMG_0002"), ("front", "smile")])
def test_a_newcomers_own_folder_is_not_several_people(tmp_path, stems):
    plant(tmp_path, *(f"{stem}.png" for stem in stems))
    with pytest.raises(ValueError, match="give the folder above"):
        data.list_people(tmp_path, known=["ann", "bob"])
    found = data.list_people(tmp_path, names_from="stem", known=["ann", "bob"])
    assert tuple(name for name, _ in found) == stems


@pytest.mark.parametrize(
    ("enrolled", "truths"),
    [
        (["Ann", "Bob"], {"ann/1.png": "Ann", "day 1/ BOB /x/1.png": "Bob", "cy/1.png": None}),
        (["Ann", "ann"], {"ann/1.png": "ann", "Ann /1.png": "Ann", "ANN/1.png": None}),
        (["Jose\u0301", "Strauß"], {"JOS\u00c9/1.png": "Jose\u0301", "STRAUSS/1.png": "Strauß"}),
        (["0", "7", "010"], {"00/1.png": "0", "007/1.png": "7", "10.0/1.png": "010"}),
        (["Ann Lee", "s1"], {"ann_lee/1.png": "Ann Lee", "S01/1.png": "s1", "s10/1.png": None}),
        (["1", "2.5", "x"], {"-1/a.png": None, "2.05/a.png": None, "x/a.png": "x"}),
        (["1", "2", "Ann"], {"2/1/a.png": "1", "1/2/a.png": "2", "1/ann/a.png": "Ann"}),
        (["1", "Ann"], {"1/cy/a.png": None, "1/ann/a.png": "Ann"}),
        (["1", "Ann"], {"ann/1/a.png": "Ann", "cy/1/a.png": None, "day 2/1/a.png": "1"}),
        (["001", "002"], {"001/02/a.png": "001", "002/01/a.png": "002"}),
        ([str(n) for n in range(20)], {f"1/{n}/a.png": str(n) for n in range(20)}),
        (["1", "2"], {"1/beach/a.png": "1", "1/work/a.png": "1", "2/beach/a.png": "2"}),
        (["ann"], {"ann.png": None, "ann_1.png": None}),
    ],
)
def test_truths(tmp_path, enrolled, truths):
    plant(tmp_path, *truths)
    assert read(data.list_truths(tmp_path, enrolled), tmp_path) == truths


@pytest.mark.parametrize(
    ("enrolled", "people", "shots"),
    [
        (NUMBERS, NUMBERS, ("1", "2")),
        (NUMBERS, ("001", "002"), ("1",)),
        (NUMBERS, ("cy", "di"), ("1", "2")),
        (("ann", "Val"), ("ann",), ("val",)),
    ],
)
def test_a_doubtful_truth_is_refused(tmp_path, enrolled, people, shots):
    whose = tree(tmp_path, "{1}/{0}/a.png", people, shots)
    with pytest.raises(ValueError, match="unclear") as error:
        data.list_truths(tmp_path, enrolled)
    assert set(advice(error)) == {1, 2}
    truths = {
        f: who.lstrip("0") if who.lstrip("0") in enrolled else None for f, who in whose.items()
    }
    assert read(data.list_truths(tmp_path, enrolled, names_from=2), tmp_path) == truths


def test_the_folder_itself_and_file_names_may_give_the_truth(tmp_path):
    plant(tmp_path, "ann/x/1.png", "1/cy/1.png", "1/2.png", "2/bob_3.png")
    enrolled = ["Ann", "bob", "1", "2"]

    def truths(path, **options):
        return [name for name, _ in data.list_truths(tmp_path / path, enrolled, **options)]

    assert truths("ann") == ["Ann"] and truths("1/2.png") == ["1"] and truths("1") == [None, None]
    assert truths("2", also_from="file") == truths("2", names_from="{name}_*") == ["bob"]
