from experiments import ar_disguise
from radl_jax import data
from tests.evaluation import toys


def test_fig_5_has_a_row_for_each_size_and_disguise(tmp_path):
    ar = data.write_database(data.render_ar(0, 4, size=toys.SIZE), tmp_path / "ar")
    flags = {"data_dir": ar, "methods": toys.named("nearest"), "sizes": "14x11,28x23"}
    rows = toys.run(ar_disguise, tmp_path, **flags)["rows"]
    assert [(row["size"], row["disguise"], row["probes"]) for row in rows] == [
        (size, disguise, 24) for size in ("14x11", "28x23") for disguise in ("sunglasses", "scarf")
    ]
    assert {row["features"] for row in rows} == {"pixel"}
    assert "Fig. 5" in toys.report(tmp_path)
