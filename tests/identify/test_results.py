"""What the outputs say."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from radl_jax import recogniser
from radl_jax.apps.identify import report
from tests.identify.running import BOTH, NAMES, QUICK, main, run, save, snapshot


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


def test_the_report_keeps_the_least_sure_of_many(crowd):
    noise = np.random.default_rng(0).integers(0, 40, (700, 44, 32), np.uint8)
    np.savez("many.npz", images=crowd.gallery.samples[np.arange(700) % 6] // 2 + noise)
    _, rows = run("--gallery=gallery", "--probes=many.npz", "--closed_set", QUICK)
    page = Path("out/report.html").read_text(encoding="utf-8")
    shown = {file for file in rows if f">{file}<" in page}
    assert len(rows) == 700 and "Named (700)" in page
    assert shown == set(sorted(rows, key=lambda file: rows[file]["score"])[:300])


def test_an_interrupted_run_leaves_the_earlier_results(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    run(*BOTH, QUICK)
    before = snapshot()
    monkeypatch.setattr(report, "render", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(*BOTH, QUICK, "--threshold=2")
    assert snapshot() == before


def test_the_orl_protocol(real_faces):
    for file in real_faces.glob("ORL/s*/*.pgm"):
        person = file.parent.name
        role = "external" if int(person[1:]) > 30 else "gallery" if file.stem == "1" else "probes"
        Path("orl", role, person).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, Path("orl", role, person))
    summary, _ = run(*(f"--{role}=orl/{role}" for role in ("gallery", "probes", "external")))
    assert summary["with_truth"] == 270 and summary["accuracy"] > 75
