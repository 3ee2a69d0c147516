import pytest

from experiments import multi_pie
from radl_jax import data
from tests.evaluation import toys


def test_table_iv_from_uncropped_files(tmp_path):
    pie = data.write_database(data.render_multi_pie(0, 5, size=(55, 40)), tmp_path / "pie")
    ar = data.write_database(data.render_ar(1, 2, size=toys.SIZE), tmp_path / "ar")
    eyes = (pie / "eyes.csv").rename(tmp_path / "eyes.csv")
    flags = {"data_dir": pie, "eyes": eyes, "methods": toys.named("learner"), "features": "pixel"}
    flags["atoms"] = 4
    toys.lessons.clear()
    rows = toys.run(multi_pie, tmp_path / "all", external_dir=ar, **flags)["rows"]
    assert [row["external"] for row in rows] == ["ar8", "ar14", "multi_pie"]
    assert ({row["probes"] for row in rows}, len(toys.lessons)) == ({4 * 13}, 3)
    (row,) = toys.run(multi_pie, tmp_path / "own", **flags)["rows"]
    assert row["external"] == "multi_pie"
    with pytest.raises(ValueError, match="--external_dir"):
        toys.run(multi_pie, tmp_path / "none", external="ar8", **flags)
