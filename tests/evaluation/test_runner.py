import dataclasses
import functools
import json
import re

import numpy as np
import pytest

from radl_jax import data
from radl_jax.apps import evaluation
from radl_jax.apps.evaluation import planning, plots, published, tables
from radl_jax.apps.reporting import charts
from radl_jax.methods import Settings
from tests.evaluation import toys


@pytest.fixture(autouse=True)
def quick_charts(monkeypatch):
    monkeypatch.setattr(charts, "render", toys.undrawn)


@pytest.fixture(scope="module")
def ar():
    return data.render_ar(0, 10, size=toys.SIZE)


def experiment_on(database, **changes):
    declared = {
        "title": "A test",
        "database": database,
        "conditions": {"session": [1, 2]},
        "split": functools.partial(data.ar_session, database),
        "usual": {"features": ["pixel"], "atoms": [3]},
    }
    return evaluation.Experiment(**(declared | changes))


def options_in(folder, *names, **changes):
    chosen = {name: getattr(toys, name) for name in names}
    return evaluation.Options(methods=chosen, folder=folder, **changes)


def test_rows_equal_a_direct_calculation(ar, tmp_path):
    rows = evaluation.run(experiment_on(ar), options_in(tmp_path, "nearest"))["rows"]
    for row in rows:
        split = data.ar_session(ar, session=row["session"])
        gaps = split.probes.samples[:, None].astype(float) - split.gallery.samples
        right = (gaps**2).sum((2, 3)).argmin(1) == split.probes.labels
        scarves = np.array(split.variations) == "scarf"
        lower = np.arange(33)[:, None] >= 16
        overlaps = [(m & lower).sum() / (m | lower).sum() for m in split.masks if m.any()]
        assert row["accuracy"] == pytest.approx(100 * right.mean())
        assert row["by_variation"]["scarf"] == pytest.approx(100 * right[scarves].mean())
        assert row["mask_iou"] == pytest.approx(np.mean(overlaps))
        assert (row["probes"], row["unconverged"]) == (len(right), 0)
        lines = [p for p in toys.predictions(tmp_path) if p["session"] == str(row["session"])]
        assert [(p["file"], p["correct"]) for p in lines] == list(
            zip(split.files, map(str, right), strict=True)
        )
    assert [row["session"] for row in rows] == [1, 2]


def test_an_ignored_axis_repeats_the_row_and_a_dictionary_is_learned_once(ar, tmp_path, capsys):
    toys.lessons.clear()
    options = options_in(tmp_path, "nearest", "learner", wishes={"atoms": [1, 2]})
    rows = evaluation.run(experiment_on(ar), options)["rows"]
    assert [settings.atoms for settings in toys.lessons] == [1, 2]
    assert len(rows) == 8
    assert "[6/6]" in capsys.readouterr().err
    assert rows[0] == rows[1] | {"atoms": 1}
    assert "atoms" not in rows[0]["settings"]
    assert [row["settings"]["atoms"] for row in rows[2:4]] == [1, 2]
    assert 'class="plot"' in toys.report(tmp_path)


def test_the_papers_conventions_reach_only_methods_that_take_features(ar, tmp_path):
    experiment = experiment_on(ar, conditions={}, pixel_size=(9, 8), tau={"robust": 0.6})
    sized = dataclasses.replace(toys.nearest, defaults=Settings(features="pixel", size=(5, 5)))
    robust = dataclasses.replace(toys.nearest, defaults=Settings(tau=0.8))
    chosen = {"learner": toys.learner, "own": toys.own_ways, "sized": sized, "robust": robust}

    def settled(**wishes):
        options = evaluation.Options(methods=chosen, folder=tmp_path, wishes=wishes)
        cells = planning.plan(experiment, options).cells
        return [tuple(map(row["settings"].get, ("size", "atoms", "tau"))) for row, _ in cells]

    assert settled() == [
        ("9x8", 3, None),
        ("33x24", 7, None),
        ("5x5", None, None),
        ("9x8", None, 0.6),
    ]
    assert settled(features=["gabor"])[0] == ("82x60", 3, None)
    assert settled(size=[(6, 6)], atoms=[1], tau=[0.5]) == [
        *[("6x6", 1, None)] * 2,
        ("6x6", None, None),
        ("6x6", None, 0.5),
    ]


def test_a_probe_without_an_answer_is_wrong_and_counted(ar, tmp_path):
    split = functools.partial(data.ar_session, ar, strangers=True)
    experiment = experiment_on(ar, conditions={}, split=split)
    (row,) = evaluation.run(experiment, options_in(tmp_path, "speechless"))["rows"]
    assert (row["accuracy"], row["accepted"], row["threshold"]) == (0, 0, None)
    assert row["unconverged"] == row["probes"] + row["stranger_probes"]
    assert {(p["label"], p["score"]) for p in toys.predictions(tmp_path)} == {("", "")}
    again = evaluation.run(experiment, options_in(tmp_path, "speechless", resume=True))
    assert again["rows"] == [row]


def test_costs_of_the_wrong_shape_are_refused(ar, tmp_path):
    with pytest.raises(ValueError, match=r"misshapen: `class_residuals` .* 8 subjects"):
        evaluation.run(experiment_on(ar), options_in(tmp_path, "misshapen"))


def test_names_stay_text_and_the_report_needs_no_other_file(ar, tmp_path):
    hostile = ar._replace(files=np.char.add("=<b>é", ar.files))
    evaluation.run(experiment_on(hostile), options_in(tmp_path, "learner"))
    page = toys.report(tmp_path)
    assert "<b>" not in page
    assert "=&lt;b&gt;é" in page
    assert set(re.findall(r'(?:src|href)="(.{10})', page)) == {"data:image"}
    assert page.count('alt="atom"') == 3
    assert toys.predictions(tmp_path)[0]["file"].startswith("'=<b>é")


@pytest.mark.parametrize("synthetic", [False, True])
def test_the_papers_figure_goes_beside_real_faces_at_default_settings(
    ar, tmp_path, capsys, synthetic
):
    experiment = experiment_on(
        ar._replace(synthetic=synthetic), conditions={}, published=lambda row: 12.34, source="Cited"
    )
    evaluation.run(experiment, options_in(tmp_path, "learner", wishes={"lam": [0.1, 0.2]}))
    saved = json.loads((tmp_path / "results.json").read_text())
    assert [row["published"] for row in saved["rows"]] == [None if synthetic else 12.34, None]
    for text in (capsys.readouterr().out, toys.report(tmp_path), json.dumps(saved)):
        assert (tables.SYNTHETIC in text) == synthetic
        assert ("Cited" in text) != synthetic
    assert {p["synthetic"] for p in toys.predictions(tmp_path)} == {str(synthetic)}


def test_published_figures_need_the_papers_protocol():
    settings = {"features": "gabor", "atoms": 26, "num_classes": 80}
    row = {"method": "radl", "external": "AR", "session": 2, "shift": 0, "settings": settings}
    assert published.table_ii(row) == 82.88
    assert published.table_ii(row | {"external": "Multi-PIE", "session": 1}) == 94.0
    for change in ({"shift": 4}, {"session": "both"}, {"external": "Extended Yale B"}):
        assert published.table_ii(row | change) is None
    for change in ({"features": "gabor_sqrt"}, {"atoms": 13}, {"num_classes": 40}):
        assert published.table_ii(row | {"settings": settings | change}) is None
    peal = {"external": "expression", "settings": settings | {"atoms": 6, "num_classes": 374}}
    assert published.table_iii(row | peal) == 93.63
    assert published.table_iv(row | {"external": "ar14"}) == 91.73
    rooted = {"external": "ar14", "settings": settings | {"features": "gabor_sqrt"}}
    assert published.table_iv(row | rooted) is None


def test_a_flag_that_a_method_ignores_is_noted(ar, tmp_path):
    wishes = {"features": ["pixel"], "lam": [0.5], "size": [(16, 12)]}
    options = options_in(tmp_path, "nearest", "learner", "own_ways", wishes=wishes)
    experiment = experiment_on(ar)
    assert tables.notes(experiment, options, planning.plan(experiment, options)) == [
        tables.SYNTHETIC,
        "nearest ignores --lam.",
        "own_ways ignores --features, --lam.",
    ]


def test_a_folder_serves_one_run_at_a_time_and_is_private(ar, tmp_path):
    folder, experiment = tmp_path / "out", experiment_on(ar)

    def split(**condition):
        with pytest.raises(OSError, match="another run is using it"):
            evaluation.run(experiment, options_in(folder, "nearest", resume=True))
        return data.ar_session(ar, **condition)

    evaluation.run(experiment_on(ar, split=functools.cache(split)), options_in(folder, "nearest"))
    modes = {path.name: path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())}
    assert modes == {"out": 0o700} | dict.fromkeys(evaluation.FILES, 0o600)
    with pytest.raises(OSError, match="it exists: pass `overwrite`"):
        evaluation.run(experiment, options_in(folder, "nearest"))


def test_a_method_with_its_own_atoms_is_a_level_line_and_a_line_of_the_table(ar, tmp_path):
    experiment = experiment_on(ar, usual={"features": ["pixel"], "atoms": [1, 10]})
    options = options_in(tmp_path, "nearest", "learner", "own_ways")
    results = evaluation.run(experiment, options)
    chart = plots._accuracy_along(
        experiment, planning.plan(experiment, options), "atoms", results["rows"]
    )
    lines = chart.panels["session 2"]
    assert lines["own_ways"].x is None
    assert lines["learner"].x.tolist() == list(chart.x.ticks) == [0, np.log(10)]
    assert lines["learner"].y.tolist() == [row["accuracy"] for row in results["rows"][-3:-1]]
    assert len(charts._figure(chart, None).axes) == 2
    table = (tmp_path / "table.tex").read_text().split("EER")[0]
    names = re.findall(r"^ (\S.*?) +&", table, re.M)
    assert names[1:] == [
        "nearest",
        "learner (atoms 1)",
        "learner (atoms 10)",
        r"own\_ways (atoms 7)",
    ]
