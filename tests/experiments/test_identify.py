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
from radl_jax.recogniser import inputs, storage
from radl_jax.recogniser.job import report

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
def test_the_default_method_and_a_saved_model(crowd, capsys, method):
    for index, (image, label) in enumerate(zip(*crowd.external.probes, strict=True)):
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
        summary, rows = run(f"--gallery={gallery}", "--probes=messy", QUICK)
        assert summary["correct"] == summary["probes"] == 6 * len(FORMS)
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
    assert "15 probes: 6 named, 9 invalid." in capsys.readouterr().out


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
    assert "images_variable" in refusal("--gallery=a.mat", "--probes=b.npz", QUICK)
    assert "needs a label" in refusal("--gallery=b.npz", "--probes=b.npz", QUICK)
    _, rows = run("--gallery=a.mat", "--probes=b.npz", "--images_variable=gallery:A", QUICK)
    assert [rows[f"b.npz#{n + 1}"]["label"] for n in range(6)] == ["1", "2", None, "4", "5", "6"]
    each = "--images_variable=gallery:A,probes:B"
    _, rows = run("--gallery=a.mat", "--probes=a.mat", each, "--image_shape=44x32", QUICK)
    assert [row["label"] + row["truth"] for row in rows.values()][:2] == ["61", "52"]


def _photographs(crowd):
    """Each face in two larger pictures, at other places, and the table of their eyes."""
    lines = ["\ufeffFile;X1;Y1;X2;Y2", ";;;;"]
    for index, (name, face) in enumerate(zip(NAMES, crowd.gallery.samples, strict=True)):
        for folder, (x, y) in {"posed": (5 * index, 9), "snapped": (60 - 7 * index, 21)}.items():
            picture = Image.new("L", (100, 70), 40 * index)
            picture.paste(Image.fromarray(face), (x, y))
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
        ("+ --gallery=wrapped", "pass --gallery=wrapped/inner"),
        ("+ --external=probes", "--external probes shows no variation"),
        ("+ --method=typo", "--method: unknown method 'typo'"),
        ("+ --method=esrc", "needs --external"),
        ("+ --method=mec --tau=0.5", "mec has no setting `tau`"),
        ("+ --threshold=nan", "--threshold"),
        ("+ --image_shape=44x32", "--image_shape is for MATLAB"),
        ("+ --images_variable=test:X", "--images_variable"),
        ("+ --eyes=file", "file needs the columns"),
        ("+ --model=file", "file is damaged, or not a saved model"),
        ("+ --model=file --lam=1", "--lam cannot change a saved --model"),
        ("+ --out_dir=file/out", "cannot write file/out"),
        ("+ --out_dir=held", "held already holds report.html"),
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
    _, rows = run("--gallery=gallery", "--probes=many.npz", QUICK)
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
    assert summary["named"] == summary["with_truth"] == 270 and summary["accuracy"] > 75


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
