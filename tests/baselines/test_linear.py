import jax
import numpy as np
import pytest

from radl_jax.baselines import nearest, regression

pytestmark = pytest.mark.usefixtures("strict")
RNG = np.random.default_rng(0)
GALLERY, PROBE, LABELS = (
    RNG.normal(size=(7, 20)),
    RNG.normal(size=20),
    np.array([2, 0, 1] * 2 + [0]),
)
ATOMS, Y = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in (GALLERY, PROBE))
CLASSES = [label == LABELS for label in range(3)]


def costs(function, gallery, probe=PROBE):
    return jax.jit(function, static_argnames="num_classes")(probe, gallery, LABELS, num_classes=3)


def test_the_nearest_neighbour_bears_a_large_offset():
    distances = np.linalg.norm(GALLERY - PROBE, axis=1)
    found = costs(nearest.class_residuals, nearest.prepare(GALLERY + 1000), PROBE + 1000)
    assert found == pytest.approx([distances[own].min() for own in CLASSES], rel=1e-3)


def test_crc_is_the_ridge_codes_residual_over_its_length():
    x = np.linalg.solve(ATOMS @ ATOMS.T + 0.1 * np.eye(7), ATOMS @ Y)
    expected = [np.linalg.norm(Y - x[c] @ ATOMS[c]) / np.linalg.norm(x[c]) for c in CLASSES]
    found = costs(regression.classify_crc, regression.prepare_crc(GALLERY, lam=0.1))
    assert found.class_residuals == pytest.approx(expected, rel=1e-3)
    assert found.code == pytest.approx(x, rel=1e-3)
    assert (found.label, found.converged) == (np.argmin(expected), True)


def test_lrc_is_each_classs_least_squares_residual():
    expected = [np.sqrt(np.linalg.lstsq(ATOMS[c].T, Y)[1].item()) for c in CLASSES]
    found = costs(regression.classify_lrc, regression.prepare_lrc(GALLERY, LABELS))
    assert found.class_residuals == pytest.approx(expected, rel=1e-3)
    assert (found.label, found.converged) == (np.argmin(expected), True)
