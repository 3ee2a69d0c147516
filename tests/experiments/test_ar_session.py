import functools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from experiments import ar_session
from radl_jax import batching, data
from radl_jax.apps import flags as apps_flags
from radl_jax.apps.reporting import charts
from tests.evaluation import toys

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def quick_charts(monkeypatch):
    monkeypatch.setattr(charts, "render", toys.undrawn)


@pytest.fixture(scope="module")
def ar(tmp_path_factory):
    return data.write_database(data.render_ar(0, 10, size=toys.SIZE), tmp_path_factory.mktemp("ar"))


@pytest.fixture
def run(ar, tmp_path):
    toys.lessons.clear()
    return functools.partial(
        toys.run, ar_session, tmp_path / "out", data_dir=ar, methods=toys.named("learner")
    )


def untimed(rows):
    return [{name: value for name, value in row.items() if "seconds" not in name} for row in rows]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_documented_method_runs_in_a_process_of_its_own(ar, tmp_path):
    page = (ROOT / "docs" / "own-method.md").read_text("utf-8")
    (tmp_path / "nearest.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    flags = [f"--data_dir={ar}", "--methods=nearest:method", "--features=pixel"]
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "JAX_COMPILATION_CACHE_DIR": ""}
    done = subprocess.run(
        [sys.executable, "-m", "experiments.ar_session", *flags],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)} | cache,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    (results,) = tmp_path.glob("results/ar_session-*/results.json")
    rows = json.loads(results.read_text())["rows"]
    assert [(row["method"], row["probes"]) for row in rows] == [
        ("nearest:method", 96),
        ("nearest:method", 104),
    ]
    assert rows[0]["by_variation"]["expression"] > 50  # chance is 12.5
    assert f"{rows[0]['accuracy']:.2f}" in done.stdout
    assert any((tmp_path / "cache" / "radl_jax").iterdir())


def test_radl_gives_the_rows_of_the_contract_and_a_full_report(run, tmp_path):
    results = run(methods="radl", features="pixel", atoms=4, sessions=1)
    (row,) = results["rows"]
    axes = {"method": "radl", "features": "pixel", "atoms": 4, "fold": 4, "session": 1}
    assert row.items() >= (axes | {"size": "38x28", "probes": 96, "unconverged": 0}).items()
    assert 50 < row["accuracy"] <= row["interval"][1]
    assert row["seconds"] > 0
    assert results["flags"]["atoms"] == [4]
    assert results["versions"]["jax"] and results["device"]["platform"]
    page = toys.report(tmp_path / "out")
    assert (page.count('alt="atom"'), page.count('alt="map"')) == (4, 5)
    assert results["figures"][-1] == "Learning the auxiliary dictionary: its objective"


@pytest.fixture
def lowered():
    """The names of the programs that JAX lowers, in any thread."""
    names = []

    def listen(event, seconds, fun_name=None, **_):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


def test_other_numbers_and_counts_of_probes_compile_nothing(run, tmp_path, monkeypatch, lowered):
    run = functools.partial(run, "--overwrite", features="pixel", atoms=4, sessions=1)
    run(methods="radl", max_probes=2)
    lowered.clear()
    monkeypatch.setattr(batching, "chunk_size", lambda: 8)  # of 9 probes, one would be left over
    run(methods="radl", lam="0.001,0.01", tau="0.6,1", eta=2, max_probes=9)
    assert len({line["score"] for line in toys.predictions(tmp_path / "out")}) == 4 * 9
    run(methods="radl_no_dl", max_probes=5)
    assert lowered == []
    assert run(methods=toys.named("nearest"), sizes="7x5")["compile_seconds"] > 0
    assert lowered


def test_five_folds_have_a_mean(run, capsys):
    results = run(folds="0,1,2,3,4", sessions=2)
    (mean,) = results["means"]
    assert mean["fold"] == "mean"
    assert mean["accuracy"] == pytest.approx(np.mean([row["accuracy"] for row in results["rows"]]))
    assert re.search(rf"mean +{mean['accuracy']:.2f}", capsys.readouterr().out)


def test_strangers_pool_the_sessions_and_get_a_curve(run, tmp_path):
    results = run("--strangers", folds="2,4")
    for row in results["rows"]:
        assert (row["session"], row["probes"], row["stranger_probes"]) == ("both", 100, 100)
        lines = [p for p in toys.predictions(tmp_path / "out") if p["fold"] == str(row["fold"])]
        passed = [p for p in lines if np.float32(p["score"]) > row["threshold"]]
        assert sum(p["enrolled"] == "False" for p in passed) == 1
        assert sum(p["correct"] == "True" for p in passed) == pytest.approx(row["accepted"])
    accepted = [row["accepted"] for row in results["rows"]]
    assert results["means"][0]["accepted"] == pytest.approx(np.mean(accepted))
    assert "Turning strangers away" in toys.report(tmp_path / "out")


def test_the_seed_settles_shifts_and_samples(run):
    flags = {"shift": "0,30", "max_probes": 60, "sessions": 1}
    first, same, other = (run("--overwrite", seed=seed, **flags)["rows"] for seed in (1, 1, 2))
    assert untimed(first) == untimed(same)
    assert [row["by_variation"] for row in first] != [row["by_variation"] for row in other]
    assert first[1]["accuracy"] < first[0]["accuracy"]
    assert first[0]["probes"] == 60


def test_a_dictionary_from_another_database_is_called_a_stand_in(run, tmp_path):
    yaleb = data.write_database(data.render_yaleb(1, 2, size=toys.SIZE), tmp_path / "yaleb")
    results = run(external_dir=yaleb, sessions=1)
    assert results["rows"][0]["external"] == "Extended Yale B"
    assert any("stand-in" in note for note in results["notes"])


def test_too_many_atoms_are_refused_before_any_work(run):
    with pytest.raises(ValueError, match=r"--atoms: .* 53 from 52 external faces"):
        run(atoms="1,53")
    assert not toys.lessons


def test_resume_goes_on_from_the_finished_rows(run, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(toys, "failing_atoms", {2})
        run(atoms="1,2")
    partial = json.loads((tmp_path / "out" / "results.json").read_text())
    assert ([row["atoms"] for row in partial["rows"]], partial["complete"]) == ([1, 1], False)
    with (tmp_path / "out" / "progress.jsonl").open("a") as journal:
        journal.write('{"task": "cut sho')
    resumed = run("--resume", atoms="1,2")
    assert [settings.atoms for settings in toys.lessons] == [1, 2]
    assert [row for row in resumed["rows"] if row["atoms"] == 1] == partial["rows"]
    assert run("--resume", atoms="1,2")["rows"] == resumed["rows"]
    predicted = toys.predictions(tmp_path / "out")
    assert untimed(run("--overwrite", atoms="1,2")["rows"]) == untimed(resumed["rows"])
    assert toys.predictions(tmp_path / "out") == predicted


@pytest.mark.parametrize("first", ["device", None])
def test_resume_keeps_the_cut_that_was_first_chosen(run, monkeypatch, first):
    flags = {"methods": toys.named("cutting"), "atoms": "1,2", "sessions": 1}
    monkeypatch.setattr(
        apps_flags, "automatic_cut", iter([first, "maxflow" if first else "device"]).__next__
    )
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(toys, "failing_atoms", {2})
        run("--resume", **flags)
    assert run("--resume", **flags)["complete"]
    kept = first or "maxflow"
    assert [(settings.atoms, settings.cut) for settings in toys.lessons] == [(1, kept), (2, kept)]


def test_results_are_kept_from_other_flags_other_data_and_accidents(run, tmp_path):
    run()
    before = contents(tmp_path / "out")
    other = data.write_database(data.render_ar(1, 10, size=toys.SIZE), tmp_path / "other")
    with pytest.raises(ValueError, match="--resume or --overwrite"):
        run()
    with pytest.raises(ValueError, match="other flags: --seed was 0 and is now 1"):
        run("--resume", seed=1)
    with pytest.raises(ValueError, match="other data"):
        run("--resume", data_dir=other)
    assert contents(tmp_path / "out") == before
    (tmp_path / "out" / "progress.jsonl").write_text("[]\n")
    with pytest.raises(ValueError, match="damaged"):
        run("--resume")


def test_an_interrupted_overwrite_leaves_the_earlier_results_whole(run, tmp_path, monkeypatch):
    run()
    (tmp_path / "out" / "notes.txt").write_text("mine")
    before = contents(tmp_path / "out")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(toys, "failing_atoms", {2})
        run("--overwrite", atoms="1,2")
    assert contents(tmp_path / "out") | {"progress.jsonl": 0} == before | {"progress.jsonl": 0}
    assert len(run("--resume", atoms="1,2")["rows"]) == 4
    assert (tmp_path / "out" / "notes.txt").read_text() == "mine"


def test_real_ar_stands_beside_the_paper(run, real_faces):
    both = "gabor,gabor_sqrt"
    results = run(
        data_dir=real_faces / "AR", methods="rsc", features=both, sessions=1, max_probes=120
    )
    row, rooted = results["rows"]
    assert rooted["published"] is None
    assert (row["published"], results["synthetic"]) == (92.08, False)
    assert row["accuracy"] > 85
