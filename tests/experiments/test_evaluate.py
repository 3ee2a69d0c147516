import collections
import csv
import functools
import re
import shlex
import shutil
import statistics
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
import scipy.io
import scipy.stats
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier

from experiments import common, evaluate
from radl_jax import data, methods
from radl_jax.apps import evaluation
from radl_jax.apps.evaluation import planning, samples
from tests.evaluation import toys

PAGE = Path(__file__).parents[2] / "docs" / "paper.md"


def _classify(gallery, probe, settings):
    costs = toys.nearest.classify(gallery, probe, settings).class_residuals
    return methods.Prediction(jnp.roll(costs, settings.split) + settings.threshold)


# Its parameters are named like a field of a row and like a condition.
colliding = methods.Method(classify=_classify, defaults=methods.Settings(threshold=0.0, split=0))


@pytest.fixture(scope="module")
def faces():
    rendered = data.render_ar(0, 8, size=toys.SIZE)
    first = rendered.shots <= "06"
    return rendered.images[first], rendered.subjects[first]


@pytest.fixture
def people(faces, tmp_path):
    for index, (image, name) in enumerate(zip(*faces, strict=True)):
        (tmp_path / "people" / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "people" / name / f"{index:02d}.png")
    return tmp_path / "people"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(people, out):
    usual = {"data_dir": people, "methods": toys.named("nearest"), "splits": 2}
    return functools.partial(toys.run, evaluate, out, **usual)


def roles(out, row):
    """The lines of splits.csv for a row, by role."""
    found = {}
    with (out / "splits.csv").open(encoding="utf-8-sig", newline="") as file:
        for line in csv.DictReader(file):
            if all(line[axis] == str(row[axis]) for axis in ("gallery_images", "split")):
                found.setdefault(line["role"], []).append((line["file"], line["subject"]))
    return found


def check_against_scikit_learn(out, results, sample):
    """A plain loop over the listed splits gives the rows, their costs, and the means."""
    scores = {}
    with np.load(out / "costs.npz") as costs:
        for index, row in enumerate(results["rows"]):
            listed = roles(out, row)
            (known, names), (probes, truths) = (
                ([np.ravel(sample(file)) for file, _ in listed[role]], [n for _, n in listed[role]])
                for role in ("gallery", "probe")
            )
            model = KNeighborsClassifier(1).fit(np.array(known, float), names)
            assert row["accuracy"] == pytest.approx(100 * model.score(probes, truths))
            named = costs[f"people_{index}"][costs[f"costs_{index}"].argmin(1)]
            assert named.tolist() == model.predict(probes).tolist()
            assert costs[f"files_{index}"].tolist() == [file for file, _ in listed["probe"]]
            scores.setdefault(row["gallery_images"], []).append(row["accuracy"])
    for mean in results["means"]:
        assert mean["accuracy"] == pytest.approx(statistics.mean(scores[mean["gallery_images"]]))
        assert mean["sd"] == pytest.approx(statistics.stdev(scores[mean["gallery_images"]]))


def test_a_folder_agrees_with_scikit_learn_and_with_the_python_call(run, people, faces, out):
    results = run(methods="nearest", gallery_images="1,3", splits=3)
    check_against_scikit_learn(out, results, lambda file: data.read_image(people / file))
    assert [row["probes"] for row in results["rows"]] == [40] * 3 + [24] * 3
    assert len({str(roles(out, row)["gallery"]) for row in results["rows"]}) == 6
    assert set(roles(out, results["rows"][0])["gallery"]) < set(
        roles(out, results["rows"][3])["gallery"]
    )
    asked = {"gallery_images": [1, 3], "splits": 3, "out_dir": out, "overwrite": True}
    called = evaluation.evaluate(*faces, methods={"mine": methods.find("nearest")}, **asked)
    assert [row["roc"] for row in called["rows"]] == [row["roc"] for row in results["rows"]]
    assert called["means"][0]["method"] == "mine"


def test_vectors_keep_their_signs_and_refuse_what_needs_pictures(run, tmp_path, out):
    names = np.repeat(np.arange(6), 5)
    rng = np.random.default_rng(0)
    vectors = (rng.normal(size=(6, 9))[names] + rng.normal(size=(30, 9))).astype(np.float32)
    np.savez(tmp_path / "e.npz", embeddings=vectors, labels=names)
    run = functools.partial(run, "--vectors", "--overwrite", data_dir=tmp_path / "e.npz")
    results = run(methods="nearest")
    check_against_scikit_learn(out, results, lambda file: vectors[int(file[6:]) - 1])
    assert (results["rows"][0]["features"], results["rows"][0]["size"]) == (None, None)
    for flag in ({"methods": "mec"}, {"features": "gabor"}, {"corruption": "block:10"}):
        with pytest.raises(ValueError, match=f"--{next(iter(flag))}.* pictures, and"):
            run(**flag)


def test_a_files_training_and_test_sets_are_pooled(faces, tmp_path, out):
    images, names = faces[0].transpose(1, 2, 0), np.unique(faces[1], return_inverse=True)[1]
    sets = {"Train": slice(0, None, 2), "Test": slice(1, None, 2)}
    packed = {f"{n}Set": {"X": images[..., rows], "y": names[rows]} for n, rows in sets.items()}
    scipy.io.savemat(tmp_path / "two.mat", packed)
    results = evaluation.evaluate(tmp_path / "two.mat", methods=toys.nearest, splits=1, out_dir=out)
    assert (results["rows"][0]["probes"], results["means"][0]["sd"]) == (40, None)
    assert "pooled" in " ".join(results["notes"])


def test_roles_are_apart_and_strangers_are_shown_as_such(run, out):
    toys.lessons.clear()
    flags = {"external_people": 2, "stranger_people": 3, "corruption": "none,pixels:100"}
    results = run(methods=toys.named("learner"), **flags)
    for row in results["rows"]:
        who = {role: {name for _, name in lines} for role, lines in roles(out, row).items()}
        assert who["gallery"] == who["probe"]
        assert len(who["gallery"] | who["stranger"] | who["external"]) == 8
        assert (row["probes"], row["stranger_probes"]) == (15, 18)
    assert len(toys.lessons) == 2  # once a split, whatever the corruption
    clean, noise = results["means"]
    assert clean["accuracy"] > noise["accuracy"] and noise["mask_iou"] == pytest.approx(17 / 33)
    page = toys.report(out)
    assert "only 18 strangers" in page
    assert "is a stranger, turned away at 1% FAR" in page
    assert re.search(r"(\S-\d+)/\d+.png is \1, taken for", page)
    assert "DIR (\\%) at 1\\% FAR" in (out / "table.tex").read_text()
    fields = {*clean, *results["rows"][0], *toys.predictions(out)[0]} - {*methods.COMMON}
    assert fields - {"gallery_images", "corruption", "split"} == planning.FIELDS


def test_blanks_copies_and_people_with_few_images_are_left_out_and_named(run, people, out):
    Image.new("L", (24, 33), 7).save(people / "m-001" / "blank.png")
    shutil.copy(people / "m-001" / "00.png", people / "m-001" / "copy.png")
    shutil.copy(people / "m-002" / "06.png", people / "m-003" / "astray.png")
    for file in sorted((people / "w-004").iterdir())[2:]:
        file.unlink()
    results = run(gallery_images="1,2")
    notes = " ".join(results["notes"])
    left = ("m-001/blank.png", "m-001/copy.png", "m-002/06.png", "m-003/astray.png")
    assert all(file in notes and file not in (out / "splits.csv").read_text() for file in left)
    assert re.findall(r"With (\d) in the gallery.*?: (\S+)\.", notes) == [("2", "w-004")]
    assert [row["probes"] for row in results["rows"]] == [43 - 8] * 2 + [41 - 14] * 2


def test_a_parameter_named_like_a_field_is_swept_compared_and_resumed(run, out):
    swept = ("--set=threshold=0.5", "--set=split=0,1")
    flags = {"methods": f"{__name__}:colliding,{toys.named('nearest')}", "stranger_people": 1}
    results = run(*swept, **flags)
    row = results["rows"][1]
    assert (row["settings.split"], row["settings"]["split"], row["split"]) == (1, 1, 0)
    assert row["settings.threshold"] == 0.5 != row["threshold"]
    assert "Accuracy by split" in results["figures"]
    rolled = next(test for test in results["comparisons"] if "split 1" in test["method"])
    assert rolled["best"] == f"{__name__}:colliding (settings.split 0)"
    gains = collections.Counter()
    for line in toys.predictions(out):
        if "colliding" in line["method"] and line["correct"] == "True":
            gains[line["subject"]] += 1 if line["settings.split"] == "1" else -1
    assert rolled["p_value"] == pytest.approx(scipy.stats.wilcoxon([*gains.values()]).pvalue)
    accuracies = (out / "table.tex").read_text().split(r"\end{tabular}")[0].splitlines()
    assert [r"\textbf" in line for line in accuracies if "test" in line] == [True, False, True]
    before = {name: (out / name).read_bytes() for name in ("costs.npz", "table.tex")}
    journal = out / "progress.jsonl"
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:3]))
    run("--resume", *swept, **flags)
    assert before == {name: (out / name).read_bytes() for name in before}
    with pytest.raises(ValueError, match="other flags: --set was"):
        run("--resume", "--set=split=0,2", **flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set=c=1", "no chosen method has a parameter 'c': there are features, seed, size"),
        ("--set=size", "expected NAME=VALUE"),
        ("--set=size=9x9 --sizes=8x8", "set the same thing"),
        ("--set=threshold=2 --methods=mec", "--set: threshold must be a number above 0"),
        ("--gallery_images=6", "--gallery_images=6 needs two people with more images"),
        ("--stranger_people=7", "besides the --external_people and --stranger_people"),
        ("--methods=esrc", "esrc learns from external faces: pass --external_people"),
        ("--corruption=block", "with a percentage"),
        ("--corruption=block:101", "at most 100"),
        ("--vectors", "--vectors is not for a folder"),
        ("--data_dir=absent", "absent is neither a folder"),
    ],
)
def test_what_makes_no_sense_is_refused_before_any_work(people, out, flags, message):
    usual = [f"--data_dir={people}", f"--out_dir={out}", "--methods=nearest"]
    with pytest.raises(ValueError, match=message):
        common.parse(evaluate.FLAGS, [*usual, *flags.split()])
        evaluate.main()
    assert not out.exists()


@pytest.mark.parametrize(
    "wrong", [{"splits": 0}, {"gallery_images": []}, {"lam": -1}, {"corruption": "fog:1"}]
)
def test_python_errors_name_arguments(faces, out, wrong):
    with pytest.raises(ValueError, match=f"^`{next(iter(wrong))}` "):
        evaluation.evaluate(*faces, methods="crc", out_dir=out, **wrong)


def test_without_data_the_faces_are_rendered_and_said_to_be(out):
    results = toys.run(evaluate, out, methods=toys.named("nearest"), splits=1, max_probes=20)
    assert results["synthetic"] and "SYNTHETIC" in (out / "table.tex").read_text()


def test_the_documented_residual_function_reaches_a_table_and_a_curve(people, monkeypatch):
    page = PAGE.read_text("utf-8")
    code, command = (re.search(rf"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "sh"))
    assert len(code.splitlines()) < 20
    monkeypatch.chdir(people.parent)
    monkeypatch.syspath_prepend(people.parent)
    Path("tukey.py").write_text(code, "utf-8")
    _, _, binary, *flags = shlex.split(command.replace("\\\n", ""))
    assert binary == evaluate.__name__
    common.parse(evaluate.FLAGS, [*flags, "--splits=2", "--features=pixel"])
    evaluate.main()
    table = Path("paper/table.tex").read_text()
    means = [re.search(rf"tukey:method \(c {c}.0\) .*?(\d+\.\d+)", table)[1] for c in (1, 2, 4)]
    assert min(map(float, means)) > 50  # chance is 12.5
    assert r"\textbf" in table and Path("paper/figures.pdf").read_bytes().startswith(b"%PDF")
    assert "Accuracy by c " in toys.report(Path("paper"))
    with np.load("paper/costs.npz") as costs:
        assert not np.allclose(costs["costs_0"], costs["costs_2"])


@pytest.mark.parametrize("name", ["ORL", "mat/Yale_32x32.mat", "mat/warpPIE10P.mat"])
def test_real_faces_agree_with_scikit_learn(real_faces, out, name):
    path = real_faces / name
    results = evaluation.evaluate(path, methods="nearest", gallery_images=[1, 3], out_dir=out)
    images = None if path.is_dir() else data.read_arrays(path)[0]

    def sample(file):
        return (
            data.read_image(path / file) if images is None else images[int(file.split("#")[1]) - 1]
        )

    check_against_scikit_learn(out, results, sample)


def test_images_that_run_to_1_are_scaled_and_vectors_are_not(faces):
    images, names = faces
    found = samples.from_arrays(images / 255, names).database.images
    np.testing.assert_allclose(found, images, atol=1e-3)
    vectors = images.reshape(len(images), -1) / 255 - 0.5
    found = samples.from_arrays(vectors, names).database.images
    np.testing.assert_allclose(found, vectors, atol=1e-6)


def test_a_swept_method_is_pictured_under_every_corruption(run, out):
    run("--set=threshold=0,1,2", methods=f"{__name__}:colliding", corruption="none,block:30")
    page = (out / "report.html").read_text("utf-8")
    assert "<h3>gallery_images 1, corruption block:30, split 0</h3>" in page
    assert "colliding (threshold 1.0)" in (out / "table.tex").read_text("utf-8")


def test_one_split_is_not_printed_again_as_its_mean(run, capsys):
    (row,) = run(splits=1)["rows"]
    assert capsys.readouterr().out.count("{:.1f}-{:.1f}".format(*row["interval"])) == 1
