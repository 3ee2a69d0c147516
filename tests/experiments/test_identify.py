import csv
import json
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from PIL import Image

from experiments import common, identify
from radl_jax import data, recogniser
from radl_jax.apps.identify import report
from radl_jax.recogniser import inputs, storage

QUICK = "--method=tests.recogniser.stand_ins:nearest"
BOTH = ("--gallery=gallery", "--probes=probes")
NAMES = ("<b>x", "=1+1", "Zoë", "人", "a, b", "007")


@pytest.fixture(scope="module")
def crowd():
    return data.render_people(6, size=(44, 32), external=3)


def save(image, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)


@pytest.fixture(autouse=True)
def folders(crowd, tmp_path, monkeypatch):
    """A gallery, and as each person's probe the same face, a little darker."""
    monkeypatch.chdir(tmp_path)
    for name, image in zip(NAMES, crowd.gallery.samples, strict=True):
        save(image, f"gallery/{name}/1.png")
        save(image - image // 20, f"probes/{name}/2.png")


def main(*arguments):
    common.parse(identify.FLAGS, arguments)
    identify.main()


def run(*arguments):
    """The results of a run that must succeed, with the predictions by file."""
    main(*arguments, "--out_dir=out", "--overwrite")
    results = json.loads(Path("out/results.json").read_text(encoding="utf-8"))
    return results["rows"][0], {row["file"]: row for row in results["predictions"]}


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(*arguments):
    """The message of a run that must stop without touching any file."""
    before = snapshot()
    with pytest.raises((ValueError, OSError)) as stop:
        main(*arguments)
    assert snapshot() == before
    return str(stop.value)


@pytest.mark.parametrize("method", [(), ("--method=mec",)])
@pytest.mark.slow
def test_the_default_method_and_a_saved_model(crowd, capsys, method):
    for index, (image, label) in enumerate(zip(*crowd.external.probes, strict=True)):
        if not method or label == 0:  # Seven people spare mec the program that calibrates it.
            save(image, f"external/{label}/{index}.png")
    summary, first = run(*BOTH, "--external=external", "--save_model=m", *method)
    assert (summary["method"], summary["accuracy"]) == ("mec" if method else "unified", 100)
    assert "Accuracy: 100.00% (6 of the 6" in capsys.readouterr().out
    assert bool(recogniser.load("m").learned) == (not method)
    assert run("--model=m", "--probes=probes")[1] == first
    assert Path("out/report.html").read_text(encoding="utf-8").count("<img") == 3 * 6


def _sideways(image):
    turned, exif = image.transpose(Image.Transpose.ROTATE_90), Image.Exif()
    exif[0x0112] = 6
    turned.info["exif"] = exif.tobytes()
    return turned


FORMS = {
    "a.pgm": lambda image: image,
    "b.BMP": lambda image: image.convert("RGB"),
    "c.TIFF": lambda image: Image.fromarray(np.asarray(image).astype(np.uint16) * 257),
    "d.png": lambda image: image.convert("RGB").quantize(),
    "e.PNG": lambda image: image.convert("RGBA"),
    "f.JPG": _sideways,
    "g.gif": lambda image: image,
    "h.png": lambda image: image.resize((320, 440)),
    "i.png": lambda image: image.resize((27, 33)),
}


def test_every_form_of_a_face_gets_its_name(crowd):
    for index, (name, face) in enumerate(zip(NAMES, crowd.gallery.samples, strict=True)):
        for turn, (file, change) in enumerate(FORMS.items()):
            image = change(Image.fromarray(face))
            save(image, f"messy/day 1/{name}/{file}", exif=image.info.get("exif", b""))
            if turn == index + 2:
                save(image, f"flat/{name}{Path(file).suffix}", exif=image.info.get("exif", b""))
    for folder in ("messy", "flat"):
        Path(folder, "__MACOSX").mkdir()
        for clutter in (".DS_Store", "._a.png", "__MACOSX/a.png", "notes.txt", "Thumbs.db"):
            Path(folder, clutter).write_text("not an image")
    for gallery in ("gallery", "flat"):
        summary, rows = run(f"--gallery={gallery}", "--probes=messy", "--closed_set", QUICK)
        assert summary["probes"] == 6 * len(FORMS)
        assert all(row["label"] == row["truth"] is not None for row in rows.values())
        assert {row["status"] for row in rows.values()} == {"ok"}


def test_the_results_say_how_long_compiling_took():
    run(*BOTH, QUICK, "--size=13x9")  # a size that no other test has compiled
    assert json.loads(Path("out/results.json").read_text(encoding="utf-8"))["compile_seconds"] > 0


def test_names_are_inert_and_exact():
    _, rows = run(*BOTH, QUICK)
    assert {file: row["label"] for file, row in rows.items()} == {f"{n}/2.png": n for n in NAMES}
    header, *lines = csv.reader(Path("out/predictions.csv").read_text("utf-8-sig").splitlines())
    assert header[:3] == ["file", "label", "score"]
    assert {line[1] for line in lines} == set(NAMES) - {"=1+1"} | {"'=1+1"}
    assert not any(cell.startswith("=") for line in lines for cell in line)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<b>x" not in page and "&lt;b&gt;x" in page and "人" in page


def _spoil(folder):
    """Writes bad images, and returns a word of the reason that each must be given."""
    whole = Path("gallery/007/1.png").read_bytes()
    Path(folder, "cut.png").write_bytes(whole[: len(whole) // 2])
    Path(folder, "pointer.pgm").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path(folder, "empty.jpg").touch()
    Path(folder, "huge.pgm").write_text("P5 20000 20000 255 ")
    Path(folder, "huge.bmp").write_bytes(
        b"BM" + struct.pack("<4I2i2H", 0, 0, 54, 40, 12000, 12000, 1, 24) + bytes(24)
    )
    Path(folder, "gone.png").symlink_to("nowhere")
    save(np.full((300, 200), 77, np.uint8), f"{folder}/blank.png")
    save(np.eye(3, dtype=np.uint8), f"{folder}/dot.png")
    save(np.full((44, 32), np.nan, np.float32), f"{folder}/nan.tif")
    return {
        **{"cut.png": "truncated", "pointer.pgm": "Git LFS", "empty.jpg": "is empty"},
        **{"huge.pgm": "megapixels", "huge.bmp": "megapixels", "gone.png": "No such file"},
        **{"blank.png": "blank", "dot.png": "too small", "nan.tif": "NaN"},
    }


def test_bad_probes_get_a_reason_and_spoil_no_other(capsys):
    _, clean = run(*BOTH, QUICK)
    reasons = _spoil("probes")
    summary, rows = run(*BOTH, QUICK)
    for file, reason in reasons.items():
        row = rows.pop(file)
        assert (row["label"], row["status"]) == (None, "invalid") and reason in row["reason"]
    assert rows == clean and summary["invalid"] == 9
    assert "15 probes: 6 named, 6 unverified, 9 invalid." in capsys.readouterr().out


def test_a_bad_gallery_file_stops_the_run():
    Path("bad").mkdir()
    for file, reason in _spoil("bad").items():
        moved = Path("bad", file).rename(f"gallery/Zoë/{file}")
        message = refusal(*BOTH, QUICK, "--save_model=m")
        assert message.startswith(str(moved)) and reason in message
        moved.unlink()


def test_other_proportions_are_flagged(crowd, capsys):
    wide = Image.fromarray(crowd.gallery.samples[2]).resize((60, 40))
    save(wide, "probes/wide.png")
    save(wide, "gallery/Zoë/wide.png")
    row = run(*BOTH, QUICK)[1]["wide.png"]
    assert (row["label"], row["status"]) == ("Zoë", "stretched")
    assert "wide.png was stretched from 40x60 to 44x32" in capsys.readouterr().err


def test_one_image_under_two_names_is_warned_of(capsys):
    shutil.copy("gallery/007/1.png", "gallery/007/copy.png")
    main("--gallery=gallery", "--save_model=m", QUICK)
    assert "warning" not in capsys.readouterr().err
    shutil.copytree("gallery/Zoë", "later/twin")
    run("--model=m", "--gallery=later", "--probes=probes", QUICK)
    warning = "the same image for Zoë and twin"
    assert warning in capsys.readouterr().err
    assert warning in Path("out/report.html").read_text(encoding="utf-8")


def test_a_threshold_marks_strangers():
    shutil.rmtree("gallery/007")
    summary, rows = run(*BOTH, QUICK, "--threshold=0.5")
    assert (rows["007/2.png"]["label"], rows["007/2.png"]["status"]) == (None, "unknown")
    assert (summary["unknown"], summary["correct"], summary["with_truth"]) == (1, 5, 5)


def test_rank_one_accuracy_and_the_accepted_share_are_apart(capsys):
    Path("probes/007/2.png").rename("probes/Zoë/misfiled.png")
    _, rows = run(*BOTH, QUICK, "--closed_set")
    assert {row["status"] for row in rows.values()} == {"ok"}
    scores = sorted(row["score"] for row in rows.values())
    least = (scores[3] + scores[4]) / 2
    rightly = sum(row["score"] > least and row["label"] == row["truth"] for row in rows.values())
    summary, _ = run(*BOTH, QUICK, f"--threshold={least}")
    assert (summary["correct"], summary["accepted"], summary["accepted_correct"]) == (5, 2, rightly)
    assert (summary["threshold"], summary["far"], summary["unknown"]) == (least, None, 4)
    said = capsys.readouterr().out
    assert said.count("Accuracy: 83.33% (5 of the 6") == 2 and "Accepted: 33.33% (2 of 6" in said


def test_names_are_unverified_until_there_are_people_to_calibrate_on(crowd, capsys):
    summary, rows = run(*BOTH, QUICK)
    assert {row["status"] for row in rows.values()} == {"unverified"}
    assert (summary["accuracy"], summary["accepted"], summary["threshold"]) == (100, 0, None)
    for text in (capsys.readouterr().out, Path("out/report.html").read_text(encoding="utf-8")):
        assert "The names are unverified, and a stranger gets one too" in text
    np.savez("others.npz", images=crowd.external.probes.samples, y=crowd.external.probes.labels)
    save(np.random.default_rng(0).integers(0, 255, (44, 32), np.uint8), "probes/noise.png")
    summary, rows = run(*BOTH, QUICK, "--external=others.npz", "--save_model=m")
    assert rows.pop("noise.png")["status"] == "unknown"
    assert {row["status"] for row in rows.values()} == {"ok"}
    calibration = recogniser.load("m", method=QUICK.partition("=")[2]).calibration
    assert (summary["far"], summary["threshold"]) == (0.01, calibration.threshold(0.01))
    strict = run("--model=m", "--probes=probes", QUICK, "--far=1e-9")[0]
    assert strict["threshold"] == calibration.threshold(1e-9) > summary["threshold"]


def test_listing_and_removing(crowd, capsys):
    shutil.copy("probes/Zoë/2.png", "gallery/Zoë")
    main("--gallery=gallery", "--save_model=m", QUICK)

    def listed(model):
        capsys.readouterr()
        before = snapshot()
        main(f"--model={model}", "--list", QUICK)
        assert snapshot() == before
        return [line.strip() for line in capsys.readouterr().out.splitlines()[1:]]

    assert set(listed("m")) == {f"{n}: 1 image" for n in NAMES if n != "Zoë"} | {"Zoë: 2 images"}
    main("--model=m", "--remove=a, b", "--save_model=n", QUICK)
    assert "Removed a, b. m still holds them." in capsys.readouterr().out
    assert (len(listed("m")), len(listed("n"))) == (6, 5)
    change = "--model=m", "--save_model=m", "--overwrite", QUICK
    assert "nobody called 'eve'" in refusal("--remove=007,eve", *change)
    assert "nobody called" in refusal("--remove=\n", *change)
    main('--remove="a, b", ZOE\u0308,007,人', *change)
    assert listed("m") == ["<b>x: 1 image", "=1+1: 1 image"]
    assert crowd.gallery.samples[2].astype(np.float32).tobytes() not in Path("m").read_bytes()
    assert crowd.gallery.samples[1].astype(np.float32).tobytes() in Path("m").read_bytes()


def test_a_model_of_vectors_is_listed_but_takes_no_images(capsys):
    recogniser.save(recogniser.fit(np.eye(3), [4, 5, 5], method="nearest"), "m")
    main("--model=m", "--list")
    assert "5: 2 images" in capsys.readouterr().out
    assert "holds vectors" in refusal("--model=m", "--probes=probes")


def test_enrolling_into_a_saved_model(capsys):
    Path("later").mkdir()
    Path("gallery/007").rename("later/007")
    main("--gallery=gallery", "--save_model=m", QUICK)
    main("--model=m", "--gallery=later", "--save_model=m", "--overwrite", QUICK)
    main("--model=m", "--probes=probes/007/2.png", QUICK)
    assert "2.png: 007 (score" in capsys.readouterr().out
    assert len(list(Path("results").glob("identify-*/predictions.csv"))) == 1


def test_array_files(crowd):
    faces, labels = crowd.gallery.samples, np.arange(1.0, 7)
    columns = faces.mT.reshape(6, -1).T
    scipy.io.savemat("a.mat", {"A": columns, "B": columns[:, ::-1], "gnd": labels})
    probes = faces.astype(float)
    probes[2, 5, 5] = np.nan
    np.savez("b.npz", images=probes)
    assert "--images_variable" in refusal("--gallery=a.mat", "--probes=b.npz", QUICK)
    assert "needs a label" in refusal("--gallery=b.npz", "--probes=b.npz", QUICK)
    _, rows = run("--gallery=a.mat", "--probes=b.npz", "--images_variable=gallery:A", QUICK)
    assert [rows[f"b.npz#{n + 1}"]["label"] for n in range(6)] == ["1", "2", None, "4", "5", "6"]
    each = "--images_variable=gallery:A,probes:B"
    _, rows = run("--gallery=a.mat", "--probes=a.mat", each, "--image_shape=44x32", QUICK)
    assert [row["label"] + row["truth"] for row in rows.values()][:2] == ["61", "52"]


def test_a_bad_image_in_an_array_file_is_left_out(crowd, capsys):
    faces = crowd.gallery.samples.astype(float)
    faces[1], faces[4, 5, 5] = 0, np.nan
    np.savez("a.npz", images=faces, names=[*NAMES[:4], NAMES[0], NAMES[5]])
    external = np.concatenate([faces[1:2], crowd.external.probes.samples])
    np.savez("b.npz", images=external, labels=[0, *crowd.external.probes.labels])
    flags = "--gallery=a.npz", "--external=b.npz", "--probes=probes", "--save_model=m"
    summary, rows = run(*flags, QUICK.replace("nearest", "counting"))
    said = capsys.readouterr().err
    assert "image 2 of a.npz is blank" in said and "image 1 of b.npz is blank" in said
    assert "So were 1 more: a.npz#5. That leaves no image of =1+1." in said
    assert (summary["correct"], summary["with_truth"], rows["=1+1/2.png"]["truth"]) == (4, 4, None)
    np.savez("a.npz", images=0 * faces, names=NAMES)
    assert "no sound image" in refusal("--gallery=a.npz", "--probes=probes", QUICK)


def test_names_from_files_serve_the_probes_too(crowd):
    for who, face in enumerate(crowd.gallery.samples):
        for shot, folder in enumerate(("flat", "flat", "loose"), 1):
            save(face - shot * (face // 20), f"{folder}/s{who}_{shot}.png")
    flags = "--gallery=flat", "--probes=loose", QUICK
    assert "pass --names_from=gallery:file for s0, s1, s2, ..., or" in refusal(*flags)
    for value in ("file", "gallery:file", "{name}_*"):
        summary, rows = run(*flags, f"--names_from={value}")
        assert (summary["correct"], rows["s4_3.png"]["label"]) == (6, "s4")
    message = refusal(*flags, "--external=flat", "--names_from=gallery:file")
    assert "--names_from=gallery:file,external:file" in message


def test_labels_match_in_any_spelling(crowd):
    np.savez("a.npz", images=crowd.gallery.samples // 2, names=["<B>X ", "x", "ZOE\u0308", *"人y7"])
    _, rows = run("--gallery=gallery", "--probes=a.npz", QUICK)
    assert [row["truth"] for row in rows.values()] == ["<b>x", None, "Zoë", "人", None, "007"]


def test_gallery_images_count_towards_no_accuracy(crowd, capsys):
    save(Image.fromarray(crowd.gallery.samples[2]).resize((320, 440)), "gallery/Zoë/large.png")
    main("--gallery=gallery", "--save_model=m", QUICK)
    shutil.copy("gallery/Zoë/large.png", "probes/Zoë")
    save(Image.open("gallery/007/1.png").convert("RGB"), "probes/Zoë/misfiled.bmp")
    for source in ("--gallery=gallery", "--model=m"):
        summary, rows = run(source, "--probes=probes", QUICK)
        assert {f for f in rows if rows[f]["in_gallery"]} == {"Zoë/large.png", "Zoë/misfiled.bmp"}
        assert (summary["correct"], summary["with_truth"], summary["in_gallery"]) == (6, 6, 2)
        capsys.readouterr()
        assert run(source, "--probes=gallery", QUICK)[0]["accuracy"] is None
        assert "%" not in capsys.readouterr().out


def test_integer_names_stay_integers(crowd):
    method = QUICK.partition("=")[2]
    recogniser.save(recogniser.fit(crowd.gallery.samples[:3], [0, 1, 7], method=method), "m")
    for name, face in zip(("007", "12"), crowd.gallery.samples[2:], strict=False):
        save(face - face // 10, f"later/{name}/1.png")
    save(crowd.gallery.samples[0] - 1, "numbers/00/1.png")
    _, rows = run("--model=m", "--gallery=later", "--probes=numbers", "--save_model=m", QUICK)
    assert recogniser.load("m", method=method).names == (0, 1, 7, 12)
    assert rows["00/1.png"]["label"] == rows["00/1.png"]["truth"] == "0"
    main("--model=m", "--remove=0,7", "--save_model=n", QUICK)
    assert recogniser.load("n", method=method).names == (1, 12)


def test_each_face_of_a_photograph_gets_a_row(crowd, capsys):
    pair = np.hstack(crowd.gallery.samples[[5, 2]])
    for file in ("pair", "nobody"):
        save(pair, f"party/007/{file}.png")
    rows = ["pair.png,7.5,16.2,23.5,16.2", "nobody.png,7,16,,", "pair.png,39.5,16.2,55.5,16.2"]
    Path("eyes.csv").write_text("\n".join(["file,x1,y1,x2,y2", *rows]))
    run("--gallery=gallery", "--probes=party", "--eyes=eyes.csv", "--cropped=gallery", QUICK)
    table = csv.DictReader(Path("out/predictions.csv").read_text("utf-8-sig").splitlines())
    assert [(row["file"], row["face"], row["label"], row["truth"]) for row in table] == [
        ("007/nobody.png", "", "", "007"),
        ("007/pair.png", "1", "007", ""),
        ("007/pair.png", "2", "Zoë", ""),
    ]
    assert "pair.png, face 2: Zoë" in capsys.readouterr().out
    message = refusal("--gallery=party", "--eyes=eyes.csv", "--save_model=m", QUICK)
    assert message.startswith("party/007/pair.png has 2 rows")


def _photographs(crowd):
    """Each face in two larger pictures, at other places, and the table of their eyes."""
    lines = ["\ufeffFile;X1;Y1;X2;Y2", ";;;;"]
    for index, (name, face) in enumerate(zip(NAMES, crowd.gallery.samples, strict=True)):
        for folder, (x, y) in {"posed": (5 * index, 9), "snapped": (60 - 7 * index, 21)}.items():
            picture = Image.new("L", (100, 70), 40 * index)
            picture.paste(Image.fromarray(face - face // 20 * (folder != "posed")), (x, y))
            save(picture, f"{folder}/{name}/1.png")
            lines.append(f"{folder}\\{name}\\1.png;{x + 7},5;{y + 16},2;{x + 23},5;{y + 16},2")
    Path("eyes.csv").write_text("\r\n".join(lines), encoding="utf-8")


def test_eyes_align_photographs_and_the_model_remembers(crowd):
    _photographs(crowd)
    save(crowd.gallery.samples[0], "snapped/unlisted.png")
    eyes = ("--probes=snapped", "--eyes=eyes.csv", QUICK)
    summary, rows = run("--gallery=posed", *eyes, "--save_model=m")
    assert summary["accuracy"] == 100 and "no row" in rows["unlisted.png"]["reason"]
    assert run("--model=m", *eyes)[1] == rows
    assert "needs --eyes" in refusal("--model=m", "--probes=snapped", QUICK)
    assert run("--model=m", "--probes=probes", "--cropped=probes", QUICK)[0]["accuracy"] == 100


def test_photographs_without_eyes_are_warned_of(capsys):
    for who, scene in enumerate(np.random.default_rng(0).integers(0, 255, (8, 44, 32), np.uint8)):
        save(scene, f"scenes/{who}.png")
    main("--gallery=scenes", "--save_model=m", QUICK)
    run("--model=m", "--probes=probes", QUICK)
    assert capsys.readouterr().err.count("seem not to be aligned: pass --photos") == 2


def test_a_cropped_gallery_must_be_declared(crowd):
    _photographs(crowd)
    main("--gallery=gallery", "--save_model=m", QUICK)
    for source in ("--gallery=gallery", "--model=m"):
        flags = (source, "--probes=snapped", "--eyes=eyes.csv", QUICK)
        assert "pass --cropped=gallery" in refusal(*flags)
        assert run(*flags, "--cropped=gallery")[0]["accuracy"] == 100


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--probes=probes", "give --gallery"),
        ("--gallery=gallery", "give --probes"),
        ("+ --gallery=absent", "--gallery absent does not exist"),
        ("+ --probes=empty", "empty holds no images"),
        ("+ --gallery=empty", "empty holds no images"),
        ("+ --gallery=wrapped", "pass --names_from=gallery:2 for 007, "),
        ("+ --names_from=0", "--names_from"),
        ("+ --names_from=external:2", "--names_from is for folders of images"),
        ("+ --external=probes", "--external probes shows no variation"),
        ("+ --method=typo", "--method: unknown method 'typo'"),
        ("+ --method=esrc", "needs --external"),
        ("+ --method=mec --tau=0.5", "mec has no setting --tau"),
        ("+ --far=0", "--far"),
        ("+ --far=5", "--far"),
        ("+ --far=0.01 --closed_set", "only one of --far and --closed_set"),
        ("+ --threshold=0 --closed_set", "only one of --threshold and --closed_set"),
        ("+ --far=0.1 --threshold=0", "only one of --far and --threshold"),
        ("+ --remove=007 --save_model=new", "--remove needs --model and --save_model"),
        ("--model=file --remove=007", "--remove needs --model and --save_model"),
        ("--model=file --remove=007 --save_model=file", "pass --overwrite"),
        ("--list", "give --gallery, or a saved --model"),
        ("+ --threshold=nan", "--threshold"),
        ("+ --image_shape=44x32", "--image_shape is for MATLAB"),
        ("+ --images_variable=test:X", "--images_variable"),
        ("+ --eyes=file", "file needs the columns"),
        ("+ --model=file", "file is damaged, or not a saved model"),
        ("+ --model=file --lam=1", "--lam cannot change a saved --model"),
        ("+ --out_dir=file/out", "cannot write file/out"),
        ("+ --out_dir=held", "--out_dir held already holds report.html: pass --overwrite"),
        ("+ --save_model=file", "--save_model file exists"),
        ("+ --save_model=empty --overwrite", "it is a folder"),
        ("+ --save_model=new --out_dir=new", "is also an input or a result"),
        ("+ --probes=file --save_model=file --overwrite", "is also an input or a result"),
    ],
)
def test_a_bad_request_stops_before_any_image_is_read(flags, message, monkeypatch):
    for folder in ("empty", "held"):
        Path(folder).mkdir()
    for file in ("file", "held/report.html"):
        Path(file).write_text("earlier")
    shutil.copytree("gallery", "wrapped/inner")
    monkeypatch.setattr(data, "read_image", None)
    assert message in refusal(*flags.replace("+", " ".join((*BOTH, QUICK))).split())


def test_errors_name_flags_but_leave_the_users_names_alone():
    Path("gallery/007/my `size` 1.png").touch()
    assert refusal(*BOTH, QUICK) == "gallery/007/my `size` 1.png is empty"
    assert refusal("--gallery=`list`", "--list") == "--gallery `list` does not exist"
    Path("a `seed`").mkdir()
    Path("a `seed`/report.html").touch()
    message = "--out_dir a `seed` already holds report.html: pass --overwrite"
    assert refusal(*BOTH, "--out_dir=a `seed`") == message


def test_too_large_a_gallery_is_refused_unread(monkeypatch):
    monkeypatch.setattr(inputs, "MAX_FACES", 5)
    monkeypatch.setattr(data, "read_image", None)
    assert "--gallery gallery must hold 1 to 5 faces, but holds 6" in refusal(*BOTH, QUICK)


def test_an_interrupted_run_leaves_the_earlier_results(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    run(*BOTH, QUICK)
    before = snapshot()
    monkeypatch.setattr(report, "render", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(*BOTH, QUICK, "--threshold=2")
    assert snapshot() == before


def test_the_report_keeps_the_least_sure_of_many(crowd):
    noise = np.random.default_rng(0).integers(0, 40, (700, 44, 32), np.uint8)
    np.savez("many.npz", images=crowd.gallery.samples[np.arange(700) % 6] // 2 + noise)
    _, rows = run("--gallery=gallery", "--probes=many.npz", "--closed_set", QUICK)
    page = Path("out/report.html").read_text(encoding="utf-8")
    shown = {file for file in rows if f">{file}<" in page}
    assert len(rows) == 700 and "Named (700)" in page
    assert shown == set(sorted(rows, key=lambda file: rows[file]["score"])[:300])


def test_the_process_fails_with_one_line(monkeypatch):
    Path("gallery/007/1.png").write_text("")
    monkeypatch.setenv("PYTHONPATH", str(Path(identify.__file__).parents[1]))
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path.cwd()))
    command = [sys.executable, "-m", "experiments.identify", *BOTH]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "error: gallery/007/1.png is empty\n")


def test_the_orl_protocol(real_faces):
    for file in real_faces.glob("ORL/s*/*.pgm"):
        person = file.parent.name
        role = "external" if int(person[1:]) > 30 else "gallery" if file.stem == "1" else "probes"
        Path("orl", role, person).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, Path("orl", role, person))
    summary, _ = run(*(f"--{role}=orl/{role}" for role in ("gallery", "probes", "external")))
    assert summary["with_truth"] == 270 and summary["accuracy"] > 75


def test_no_run_changes_a_model_between_anothers_loading_and_saving(crowd, monkeypatch):
    main("--gallery=gallery", "--save_model=m", QUICK)
    for name, image in zip("xy", crowd.external.gallery.samples, strict=False):
        save(np.uint8(image), f"{name}/{name}/1.png")
    change, load = ("--model=m", "--save_model=m", "--overwrite", QUICK), storage.load

    def load_as_another_run_starts(*arguments, **options):
        monkeypatch.setattr(storage, "load", load)
        assert "m: another run is using it" in refusal("--gallery=y", *change)
        return load(*arguments, **options)

    monkeypatch.setattr(storage, "load", load_as_another_run_starts)
    main("--gallery=x", *change)
    main("--gallery=y", *change)
    assert set(load("m", method=QUICK.removeprefix("--method=")).names) == {*NAMES, "x", "y"}


def test_vectors_are_taken_as_they_are():
    vectors = 1e-3 * np.random.default_rng(0).normal(size=(10, 64))
    np.savez("gallery.npz", X=vectors, y=np.arange(10))
    np.savez("probes.npz", X=[*(1.1 * vectors), vectors[0]], y=[*range(10), 0])
    files = "--gallery=gallery.npz", "--probes=probes.npz"
    assert "--vectors" in refusal(*files)
    assert "needs pictures" in refusal(*files, "--vectors")
    summary, _ = run(*files, "--vectors", "--method=nearest", "--save_model=m")
    assert (summary["accuracy"], summary["accepted"], summary["in_gallery"]) == (100, 10, 1)
    np.testing.assert_array_equal(recogniser.load("m").gallery.samples, np.float32(vectors))
    assert run("--model=m", files[1])[0]["accepted"] == 10
    assert "vectors" in refusal("--model=m", "--probes=probes")


def test_an_empty_cell_costs_the_gallery_only_its_image(capsys):
    rows = [f'"gallery/{name}/1.png",8,17,24,{"" if name == "007" else 17}' for name in NAMES]
    Path("eyes.csv").write_text("\n".join(["file,x1,y1,x2,y2", *rows]), encoding="utf-8")
    main("--gallery=gallery", "--eyes=eyes.csv", "--save_model=m", "--method=nearest")
    assert set(recogniser.load("m").names) == set(NAMES) - {"007"}
    assert "That leaves no image of 007" in capsys.readouterr().err


def test_set_reaches_any_parameter_and_the_model_keeps_it():
    run(*BOTH, "--method=crc", "--set=lam=0.5", "--set=features=pixel", "--save_model=m")
    assert recogniser.load("m").settings.numbers("lam", "features") == {
        "lam": 0.5,
        "features": "pixel",
    }
    assert "no chosen method has a parameter 'c'" in refusal(*BOTH, "--set=c=1")
    assert "--set cannot change" in refusal("--model=m", "--probes=probes", "--set=lam=1")
