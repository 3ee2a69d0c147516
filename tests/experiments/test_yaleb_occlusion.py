import functools

import numpy as np
import pytest
from PIL import Image

from experiments import yaleb_occlusion
from radl_jax import data
from tests.evaluation import toys


@pytest.fixture(scope="module")
def yaleb(tmp_path_factory):
    rendered = data.render_yaleb(0, 3, size=(48, 42))
    return data.write_database(rendered, tmp_path_factory.mktemp("yaleb"))


@pytest.fixture
def run(yaleb, tmp_path):
    return functools.partial(toys.run, yaleb_occlusion, tmp_path, data_dir=yaleb, sizes="48x42")


def test_mec_finds_the_block_and_figs_3_and_4_are_drawn(run, tmp_path):
    clean, occluded = run(subsets=3, levels="0,40")["rows"]
    assert (clean["method"], clean["subset"], clean["level"]) == ("mec", 3, 0)
    assert clean["shape"] == "block"
    assert clean["mask_iou"] is None
    assert occluded["mask_iou"] > 0.5
    assert occluded["accuracy"] > 80
    page = toys.report(tmp_path)
    assert all(text in page for text in ("Fig. 4", "Fig. 3", 'alt="structural error"'))


def test_a_method_that_needs_external_faces_is_refused_before_any_work(run, tmp_path):
    with pytest.raises(ValueError, match="learner learns from external faces"):
        run(methods=toys.named("nearest", "learner"))
    assert not list(tmp_path.iterdir())


def test_the_occluder_is_part_of_the_data(run, tmp_path):
    block = tmp_path / "block.png"
    flags = {"methods": toys.named("nearest"), "occluder": block, "subsets": "4,5", "levels": 100}
    Image.fromarray(np.eye(8, dtype=np.uint8)).save(block)
    results = run(**flags)
    assert [row["mask_iou"] for row in results["rows"] + results["means"]] == [0.5] * 3
    Image.fromarray(200 * np.eye(8, dtype=np.uint8)).save(block)
    with pytest.raises(ValueError, match="other data"):
        run("--resume", **flags)


def test_each_shape_has_its_rows_and_its_mean(run):
    results = run(methods=toys.named("nearest"), subsets=3, shapes="bars,pixels", levels="20,90")
    cells = [(row["shape"], row["level"]) for row in results["rows"]]
    assert cells == [("bars", 20), ("bars", 90), ("pixels", 20), ("pixels", 90)]
    assert [row["shape"] for row in results["means"]] == ["bars", "pixels"]


def test_set_reaches_a_size_that_is_a_condition(yaleb, tmp_path):
    flags = {"data_dir": yaleb, "methods": toys.named("nearest"), "subsets": 3, "levels": 0}
    rows = toys.run(yaleb_occlusion, tmp_path, "--set=size=48x42,12x10", **flags)["rows"]
    assert [(row["size"], row["settings"]["size"]) for row in rows] == [
        ("48x42",) * 2,
        ("12x10",) * 2,
    ]
