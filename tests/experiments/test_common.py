import importlib
import sys

import pytest

from experiments import __main__, ar_session, common, identify
from radl_jax.apps import launching
from radl_jax.recogniser import inputs

_QUICK = "--methods=tests.evaluation.toys:nearest"
BINARIES = (
    "ar_session",
    "yaleb_lighting",
    "cas_peal",
    "multi_pie",
    "yaleb_occlusion",
    "ar_disguise",
    "evaluate",
)


@pytest.fixture
def launch(monkeypatch, tmp_path):
    """Runs a binary as its `__main__` does, but leaves JAX's settings alone."""
    monkeypatch.setattr(launching, "_speed_up_compiling", lambda: None)
    monkeypatch.chdir(tmp_path)

    def run(binary, *arguments):
        monkeypatch.setattr(sys, "argv", ["binary", *arguments])
        common.run(binary.main, binary.FLAGS)

    return run


@pytest.mark.parametrize("name", BINARIES)
def test_help_lists_every_flag(launch, capsys, name):
    binary = importlib.import_module(f"experiments.{name}")
    launch(binary, "--help")
    shown = capsys.readouterr().out.replace("[no]", "")
    assert all(f"--{flag}:" in shown for flag in binary.FLAGS if flag != "h")
    assert {"data_dir", "methods", "max_probes", "lam", "resume", "seed", "set"} <= set(
        binary.FLAGS
    )


@pytest.mark.parametrize("name", BINARIES)
@pytest.mark.parametrize("folder", ["absent", "."])
def test_a_wrong_data_dir_never_falls_back(launch, tmp_path, name, folder):
    binary = importlib.import_module(f"experiments.{name}")
    with pytest.raises(SystemExit, match=f"^error: .*{folder}"):
        launch(binary, f"--data_dir={folder}", _QUICK)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "flag",
    [
        *("--data_dir=", "--folds=5", "--folds=1,,2", "--sessions=3", "--atoms=-1", "--atoms=1.5"),
        *("--lam=nan", "--lam=inf", "--tau=0", "--tau=1.5", "--sizes=38", "--sizes=0x0"),
        *("--features=sift", "--max_probes=0", "--seed=-1", "--shift=-1", "--typo=1", "stray"),
        *("--resume", "--eyes=eyes.csv"),
    ],
)
def test_a_bad_flag_stops_with_one_line_that_names_it(launch, flag):
    with pytest.raises(SystemExit) as stop:
        launch(ar_session, _QUICK, flag)
    assert flag.strip("-").split("=")[0] in stop.value.code
    assert "\n" not in stop.value.code


def test_methods_and_output_are_checked_before_the_data(launch, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match="unknown method 'nope'"):
        launch(ar_session, "--data_dir=absent", "--methods=nope")
    with pytest.raises(SystemExit, match="cannot write file/out"):
        launch(ar_session, "--data_dir=absent", "--out_dir=file/out", _QUICK)


def test_lists_are_parsed_and_flags_start_afresh():
    common.parse(ar_session.FLAGS, ["--sizes=38x28, 14X11,38x28", "--lam=1e-3,0"])
    assert (ar_session.FLAGS.sizes, ar_session.FLAGS.lam) == (((38, 28), (14, 11)), (1e-3, 0))
    common.parse(ar_session.FLAGS, [])
    assert (ar_session.FLAGS.sizes, ar_session.FLAGS.folds) == (None, (4,))


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("tau", 0.005, 0), ("tau", 1, 1.01), ("atoms", 0, 2**31), ("lam", 0, -1), ("seed", 0, 2**31)],
)
def test_the_binaries_and_the_library_take_the_same_settings(name, good, bad):
    assert getattr(inputs.settled("radl", {name: good}), name) == good
    with pytest.raises(ValueError, match=name):
        inputs.settled("radl", {name: bad})
    for binary in (ar_session, identify):
        common.parse(binary.FLAGS, [f"--{name}={good}"])
        assert binary.FLAGS[name].value in (good, (good,))
        with pytest.raises(ValueError, match=name):
            common.parse(binary.FLAGS, [f"--{name}={bad}"])


def test_the_package_lists_its_binaries(capsys):
    __main__.main()
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines()[2:]]
    assert listed == sorted([*BINARIES, "benchmark", "identify"])
