from experiments import yaleb_lighting
from radl_jax import data
from tests.evaluation import toys


def test_fig_5_sweeps_the_atoms_on_small_pixels(tmp_path):
    yaleb = data.write_database(data.render_yaleb(0, 10, size=toys.SIZE), tmp_path / "yaleb")
    chosen = toys.named("learner", "own_ways")
    rows = toys.run(yaleb_lighting, tmp_path, data_dir=yaleb, methods=chosen)["rows"]
    assert [(row["features"], row["size"], row["atoms"]) for row in rows] == [
        *(("pixel", "34x30", atoms) for atoms in (2, 4, 8, 16, 32)),
        (None, "33x24", 7),
    ]
    assert {row["probes"] for row in rows} == {8 * 61}
    assert "Fig. 5" in toys.report(tmp_path)
