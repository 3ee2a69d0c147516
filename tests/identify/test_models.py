"""Saving a model, and changing its people."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from radl_jax import recogniser
from radl_jax.recogniser import storage
from tests.identify.running import BOTH, NAMES, QUICK, main, refusal, run, save, snapshot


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


def test_set_reaches_any_parameter_and_the_model_keeps_it():
    run(*BOTH, "--method=crc", "--set=lam=0.5", "--set=features=pixel", "--save_model=m")
    assert recogniser.load("m").settings.numbers("lam", "features") == {
        "lam": 0.5,
        "features": "pixel",
    }
    assert "no chosen method has a parameter 'c'" in refusal(*BOTH, "--set=c=1")
    assert "--set cannot change" in refusal("--model=m", "--probes=probes", "--set=lam=1")
