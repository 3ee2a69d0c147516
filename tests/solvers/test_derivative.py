import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radl_jax import solvers, weighted_lasso
from radl_jax.solvers import lasso
from radl_jax.solvers.derivative import differentiable
from radl_jax.solvers.dictionary import feature_metric_of, metric_of
from tests import oracles
from tests.solvers.problems import TALL, problem, twist

pytestmark = pytest.mark.usefixtures("strict")


@pytest.mark.parametrize("nonnegative", [False, True])
def test_derivatives_match_finite_differences_of_the_exact_solver(float64, nonnegative):
    rng = np.random.default_rng(6)
    inputs = (*problem(6), np.full(TALL[0], 3e-3))
    moves = tuple(rng.normal(size=x.shape) * np.abs(x).mean() for x in inputs)

    def code(*inputs):
        return weighted_lasso(*inputs, nonnegative=nonnegative).x

    probe = rng.normal(size=TALL[0])
    gradients = jax.jit(jax.grad(lambda *a: probe @ code(*a), range(4)))(*inputs)
    total = 0
    for i, move in enumerate(moves):
        up, down = (
            oracles.lasso(*inputs[:i], inputs[i] + h * move, *inputs[i + 1 :], nonnegative)
            for h in (1e-6, -1e-6)
        )
        total += (up - down) / 2e-6
        assert np.sum(gradients[i] * move) == pytest.approx(probe @ (up - down) / 2e-6, rel=1e-4)
    np.testing.assert_allclose(jax.jvp(code, inputs, moves)[1], total, atol=1e-4)


def test_float32_gradients_batch_under_any_weights_and_stay_finite_on_degenerate_atoms():
    atoms, y, w = problem(7, (60, 70))
    degenerate = [twist(name, atoms, y, w, 0, None)[0] for name in ("duplicates", "zero atoms")]
    weights = [w, 10 ** (6 * w - 3), w, w]
    grad = jax.jit(jax.vmap(jax.grad(lambda a, w: weighted_lasso(a, y, w, 1e-3).x.sum(), (0, 1))))
    by_atoms, by_weights = map(
        np.asarray, grad(np.float32([atoms, atoms, *degenerate]), np.float32(weights))
    )
    assert np.isfinite(by_atoms).all() and np.isfinite(by_weights).all()
    for w, *found in zip(weights[:2], by_atoms, by_weights, strict=False):
        x = oracles.lasso(atoms, y, w, 1e-3)
        used, e, u = np.abs(x) > 1e-9, y - x @ atoms, 0 * x
        u[used] = np.linalg.solve(atoms[used] * w @ atoms[used].T, np.ones(used.sum()))
        expected = np.outer(u, w * e) - np.outer(x, w * (u @ atoms)), e * (u @ atoms)
        for ours, exact in zip(found, expected, strict=True):
            assert np.linalg.norm(ours - exact) < 5e-3 * np.linalg.norm(exact)


@pytest.mark.parametrize("metric", [feature_metric_of, lambda atoms: metric_of(atoms, 5)])
def test_any_metric_preconditions_the_derivative(metric):
    rng = np.random.default_rng(0)
    atoms, y, w = 2 + rng.normal(size=(60, 40)), rng.normal(size=40), rng.uniform(size=40)
    x = oracles.lasso(atoms, y, w, 0.5)
    x[np.abs(x) < 1e-9] = 0
    slopes, used = lasso.penalty(0.5, jnp.zeros(60)), atoms[x != 0]

    @jax.jit
    def slope(x, atoms, y, w):
        prepared = solvers.Dictionary(atoms, metric(atoms))
        return jax.jvp(lambda y: differentiable(x, slopes, prepared, y, w), (y,), (y,))[1]

    expected = np.linalg.solve(used * w @ used.T, used * w @ y)
    np.testing.assert_allclose(
        slope(x, atoms, y, w)[x != 0], expected, atol=1e-2 * abs(expected).max()
    )
