import jax
import jax.numpy as jnp
import numpy as np
import pytest

import radl_jax
from radl_jax import residuals
from tests import oracles

ALL = ["logistic", "squared", "welsch", "huber", "cauchy"]


def test_rho_and_weight_are_the_printed_equations():
    e, mu, delta = np.array([-3, -0.5, 0, 1e-4, 0.3, 0.7, 2]), 16.0, 0.5
    inner = np.exp(-mu * e**2 + mu * delta)
    expected = -(np.log(1 + inner) - np.log(1 + np.exp(mu * delta))) / (2 * mu)
    np.testing.assert_allclose(radl_jax.rho(e, mu, delta), expected, rtol=1e-5)
    np.testing.assert_allclose(
        radl_jax.weight(e, mu, delta), inner / (1 + inner), rtol=1e-4, atol=1e-30
    )


def test_nothing_overflows():
    assert radl_jax.weight(np.uint8(16), 1.0, 4.0) < 1e-30
    e = jnp.array([0.0, 1.0, 1e15])
    np.testing.assert_allclose(radl_jax.rho(e, 1e3, 1e3), [0, 0.5, 500], rtol=1e-4)
    np.testing.assert_array_equal(radl_jax.weight(e, 1e3, 1e3), [1, 1, 0])


@pytest.mark.parametrize("name", ALL)
def test_the_weight_is_the_derivative_over_e(name):
    residual, e = getattr(residuals, name), jnp.linspace(-2, 2, 41)
    slope = jax.vmap(jax.grad(residual.rho), (0, None))(e, 0.6)
    np.testing.assert_allclose(slope, residual.weight(e, 0.6) * e, atol=1e-5)
    assert residual.rho(jnp.zeros(()), 0.6) == 0


@pytest.mark.parametrize("tau", [0.001, 0.25, 0.6, 0.8, 1.0])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_delta_is_exactly_the_order_statistic(float64, dtype, tau):
    e = (np.random.default_rng(0).normal(size=101) * 10.0 ** np.linspace(-8, 8, 101)).astype(dtype)
    delta = residuals.quantile_scale(jnp.asarray(e), tau)
    assert delta.dtype == dtype
    assert delta == np.sort(e * e)[max(int(tau * 101 + 0.5), 1) - 1]


def test_a_share_tau_keeps_half_its_weight():
    e = np.random.default_rng(1).normal(size=200)
    w = residuals.logistic.weights(e, 0.7)
    np.testing.assert_allclose(w, oracles.weights(e, 0.7), atol=1e-5)
    assert np.sum(w >= 0.4999) == 140


@pytest.mark.parametrize("name", ALL)
def test_a_perfect_fit_has_full_weights(name):
    w = getattr(residuals, name).weights(jnp.zeros(20).at[0].set(1e6), 0.8)
    assert np.isfinite(w).all()
    assert (w[1:] > 0.999).all()


@pytest.mark.parametrize("name", ALL)
def test_rho_alone_gives_the_weight_even_at_zero(name):
    known, e = getattr(residuals, name), jnp.linspace(-2e-3, 2e-3, 41).at[20].set(0)
    derived = residuals.Residual(known.rho)
    np.testing.assert_allclose(derived.weight(e, 6e-7), known.weight(e, 6e-7), atol=1e-5)


def tukey(e, delta, c):
    return jnp.maximum(1 - e**2 / (c**2 * delta), 0) ** 2


def test_parameters_are_traced_leaves():
    traces = []

    @jax.jit
    def weight(residual):
        traces.append(residual)
        return residual.weight(1.0, 1.0)

    assert [weight(residuals.Residual(weight=tukey, c=c)) for c in (1.0, 2.0)] == [0, 9 / 16]
    assert len(traces) == 1
    assert jax.grad(weight)(residuals.Residual(weight=tukey, c=2.0)).parameters == {"c": 3 / 8}


def test_a_missing_function_is_named():
    with pytest.raises(ValueError, match="`rho` or `weight`"):
        residuals.Residual(c=2.0)
    with pytest.raises(ValueError, match="`scale` must be a function"):
        residuals.Residual(weight=tukey, scale=2.0)
    with pytest.raises(ValueError, match="no `rho`"):
        residuals.Residual(weight=tukey, c=2.0).rho(1.0, 1.0)


@pytest.mark.parametrize(("count", "tau"), [(500, 0.8), (500, 1.0), (5, 0.6)])
def test_delta_moves_with_its_residual_and_climbs_with_tau(count, tau):
    e = np.sqrt(np.random.default_rng(0).permutation(count) + 1.0)  # δ = τ·count, in stairs
    in_e, in_tau = jax.grad(residuals.quantile_scale, (0, 1))(e, tau)
    np.testing.assert_allclose(in_e, 2 * e * np.isclose(e**2, tau * count), rtol=1e-5)
    assert in_tau == pytest.approx(count, rel=1e-4)
