"""Requests that stop a run before any work, and how it says so."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from experiments import identify
from radl_jax import data
from radl_jax.recogniser import inputs
from tests.identify.running import BOTH, QUICK, refusal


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


def test_the_process_fails_with_one_line(monkeypatch):
    Path("gallery/007/1.png").write_text("")
    monkeypatch.setenv("PYTHONPATH", str(Path(identify.__file__).parents[1]))
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path.cwd()))
    command = [sys.executable, "-m", "experiments.identify", *BOTH]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "error: gallery/007/1.png is empty\n")
