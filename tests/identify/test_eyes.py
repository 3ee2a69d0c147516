"""Alignment by a table of eye positions."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

from radl_jax import recogniser
from tests.identify.running import NAMES, QUICK, main, refusal, run, save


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


def test_an_empty_cell_costs_the_gallery_only_its_image(capsys):
    rows = [f'"gallery/{name}/1.png",8,17,24,{"" if name == "007" else 17}' for name in NAMES]
    Path("eyes.csv").write_text("\n".join(["file,x1,y1,x2,y2", *rows]), encoding="utf-8")
    main("--gallery=gallery", "--eyes=eyes.csv", "--save_model=m", "--method=nearest")
    assert set(recogniser.load("m").names) == set(NAMES) - {"007"}
    assert "That leaves no image of 007" in capsys.readouterr().err
