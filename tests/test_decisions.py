import jax.numpy as jnp
import numpy as np
import pytest

from radl_jax.decisions import class_energies, label_of


@pytest.mark.parametrize("counts", [[2] * 8, [5, 1, 2, 0, 2, 2, 2, 2], [13, 1, 1, 0, 0, 0, 0, 1]])
def test_energies_for_classes_of_any_size_and_order(counts):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(8), counts))
    atoms, x = rng.normal(size=(len(labels), 11)), rng.normal(size=len(labels))
    y, w = rng.normal(size=11), rng.uniform(size=11)
    expected = [np.sum(w * (y - x * (labels == c) @ atoms) ** 2) for c in range(8)]
    found = class_energies(*map(jnp.asarray, (y, w, x, atoms, labels)), 8)
    np.testing.assert_allclose(found, np.where(counts, expected, np.inf), rtol=1e-5)


def test_a_label_out_of_range_gives_no_energies():
    ones = jnp.ones(2)
    assert np.isnan(class_energies(ones, ones, ones, jnp.eye(2), jnp.array([1, 2]), 2)).all()


def test_no_label_without_a_finite_residual():
    rows = np.array([[3, 1, np.inf], [3, np.nan, 1], [np.inf] * 3])
    assert [int(label_of(row)) for row in rows] == [1, -1, -1]
