from experiments import cas_peal
from radl_jax import data
from tests.evaluation import toys


def test_table_iii_from_uncropped_files(tmp_path):
    peal = data.write_database(data.render_cas_peal(0, 8, size=(60, 48)), tmp_path / "peal")
    toys.lessons.clear()
    chosen = toys.named("nearest", "learner")
    rows = toys.run(cas_peal, tmp_path, data_dir=peal, methods=chosen, features="pixel", atoms=5)[
        "rows"
    ]
    assert [row["external"] for row in rows] == ["accessory"] * 2 + ["expression"] * 2
    assert {(row["size"], row["atoms"], row["probes"]) for row in rows} == {("35x28", 5, 42)}
    assert rows[0] == rows[2] | {"external": "accessory"}  # it learns nothing, so it ran once
    assert len(toys.lessons) == 2
    assert rows[0]["by_variation"]["glasses"] > 40  # chance is 14
