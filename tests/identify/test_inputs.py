"""Images and array files in every form, sound and bad, and whom they show."""

import shutil
import struct
from pathlib import Path

import numpy as np
import scipy.io
from PIL import Image

from radl_jax import recogniser
from tests.identify.running import BOTH, NAMES, QUICK, main, refusal, run, save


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
