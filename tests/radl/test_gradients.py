"""Derivatives of Algorithm 1, against finite differences of the paper's transcription."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

from radl_jax import baselines, mec, radl, residuals, solvers
from radl_jax.derivatives import NoDerivativeError, with_derivative, with_secant
from radl_jax.radl.reweighting import Coding, _one_round
from radl_jax.solvers.problem import Slopes
from tests import oracles

pytestmark = pytest.mark.usefixtures("strict")
LABELS = np.arange(9) % 6
RNG = np.random.default_rng(0)
GALLERY = 3 + RNG.normal(size=(6, 150))[LABELS] + 0.3 * RNG.normal(size=(9, 150))
AUXILIARY = oracles.unit(RNG.normal(size=(4, 150)))
PROBES = GALLERY[1:5] + 10 * AUXILIARY + 0.3 * RNG.standard_t(2, size=(4, 150))
POINT = {
    "gallery": GALLERY,
    "auxiliary": AUXILIARY,
    "gain": np.ones(150),
    "start": RNG.uniform(0.5, 1, 150),
    "lam": 1e-3,
    "tau": 0.8,
    "steepness": 8.0,
    "power": 2.0,
}
MIX = RNG.normal(size=6 + 13 + 150)
classify = functools.partial(radl.classify, num_classes=6)


def ours(point, y):
    """All three outputs in one number. One parameter is a leaf, and the other is closed over."""

    def weight(e, delta, steepness):
        return jax.nn.sigmoid(steepness * (1 - (e**2 / delta + 1e-30) ** (point["power"] / 2)))

    found = classify(
        y * point["gain"],
        point["gallery"],
        LABELS,
        point["auxiliary"],
        lam=point["lam"],
        tau=point["tau"],
        initial_weights=point["start"],
        residual=residuals.Residual(weight=weight, steepness=point["steepness"]),
        weight_tol=0,
    )
    return MIX @ jnp.concatenate([found.class_residuals, found.code, found.weights / 100])


def paper(y, gallery, auxiliary, gain, start, lam, tau, steepness, power):
    def weigh(e, tau):
        delta = np.sort(e**2)[int(tau * len(e) + 0.5) - 1]
        return special.expit(steepness * (1 - (e**2 / delta) ** (power / 2)))

    costs, code, weights = oracles.radl_classify(
        y * gain, gallery, LABELS, auxiliary, lam, tau, start=start, weigh=weigh
    )
    return MIX @ np.concatenate([costs, code, weights / 100])


@pytest.fixture(scope="module")
def gradients():
    """For each probe, and then for a blank one."""
    with jax.enable_x64(True):
        each = jax.jit(jax.vmap(jax.grad(ours), (None, 0)))
        return jax.device_get(each(POINT, np.vstack([PROBES, 0 * PROBES[:1]])))


@pytest.mark.parametrize("name", POINT)
def test_the_gradient_passes_through_ten_rounds(gradients, name):
    move = POINT[name] * np.random.default_rng(1).normal(size=np.shape(POINT[name]))
    move, step = (1, 0.01) if name == "tau" else (move, 1e-7)
    for y, gradient in zip(PROBES, gradients[name], strict=False):
        up, down = (paper(y, **POINT | {name: POINT[name] + h * move}) for h in (step, -step))
        assert np.sum(gradient * move) == pytest.approx((up - down) / (2 * step), rel=1e-2)
    assert np.isfinite(gradients[name][-1]).all()


def test_forward_mode_with_a_smooth_scale_and_rounds_that_end_early(float64):
    def scale(e, tau):
        return tau * jnp.mean(e**2)

    @jax.jit
    def along(t):
        def at(t):
            residual = residuals.Residual(
                lambda e, d, c: d * jnp.log(c + e**2 / d), None, scale, c=t
            )
            y = PROBES[0] + t * PROBES[1]
            found = classify(y, GALLERY, LABELS, tau=t, residual=residual, weight_tol=0.05)
            return found.class_residuals, found.rounds

        return jax.jvp(at, (t,), (1.0,), has_aux=True)

    _, slopes, rounds = along(0.5)
    assert 2 < rounds < 10
    np.testing.assert_allclose(slopes, (along(0.5 + 1e-7)[0] - along(0.5 - 1e-7)[0]) / 2e-7, 1e-2)


def test_an_exact_fit_has_a_finite_gradient_in_float32():
    atoms = jnp.eye(6, 150)

    def weights(y):
        coding = Coding(solvers.prepare(atoms), y, Slopes(-y[:6], y[:6]), residuals.logistic, 0.8)
        return _one_round(coding, y[:6] / 2, jnp.ones(150))[1].sum()

    both = jax.jit(lambda y: (jax.grad(weights)(y), jax.jvp(weights, (y,), (y + 1,))[1]))
    assert all(np.isfinite(derivative).all() for derivative in both(atoms[1]))


def test_what_only_a_derivative_needs_is_compiled_away():
    def f(t):
        return with_secant(
            lambda t: with_derivative(t + 1, jnp.sin(t)), t, jnp.cos(jnp.ones(2) * t)
        )

    program = jax.jit(f).lower(1.0).compile().as_text()
    assert " add(" in program and not re.search(r" (sine|cosine|while)\(", program)


def learn(t=1.0, **options):
    return radl.learn(t * PROBES, LABELS[1:5], GALLERY, LABELS, AUXILIARY, **options).auxiliary


IMAGES = GALLERY.reshape(9, 15, 10)
REFUSED = [
    ("radl.learn", learn),
    ("radl.learn", lambda t: learn(residual=residuals.Residual(lambda e, delta: t * e**2))),
    ("max_rounds", lambda t: classify(t * PROBES[0], GALLERY, LABELS, max_rounds=np.inf).code),
    (
        "max_rounds",
        lambda t: jax.jit(lambda n: classify(PROBES[0], GALLERY, LABELS, lam=t, max_rounds=n).code)(
            3
        ),
    ),
    ("maxflow_cut", lambda t: mec.maxflow_cut(t * IMAGES[0], 1.0)),
    ("device_cut", lambda t: mec.device_cut(IMAGES[0], t).gap),
    (
        "mec.classify",
        lambda t: mec.classify(IMAGES[0], IMAGES, LABELS, num_classes=6, sigma=t).code,
    ),
    ("mec.history", lambda t: mec.history(t * IMAGES[0], IMAGES).reconstruction),
    (
        "sparse_errors",
        lambda t: (
            baselines.sparse_errors.classify(
                t * PROBES[0], radl.prepare(GALLERY), LABELS, num_classes=6
            ).code
        ),
    ),
]


@pytest.mark.parametrize(("name", "function"), REFUSED)
def test_what_has_no_derivative_says_so(name, function):
    with pytest.raises(NoDerivativeError, match=f"{name}.* has no derivative"):
        jax.eval_shape(jax.grad(lambda t: function(t).astype(float).sum()), 0.5)


def test_the_gradient_on_real_faces(real_ar, float64):
    gallery, external, probes = real_ar
    auxiliary = np.asarray(radl.esrc_dictionary(*external, atoms=26), float)
    sample, labels = probes.samples[::200].astype(float), probes.labels[::200]

    def cost(y, label):
        return radl.classify(y, *gallery, auxiliary, num_classes=80).class_residuals[label]

    found = jax.jit(jax.vmap(jax.grad(cost)))(sample, labels)
    for y, label, gradient in zip(sample, labels, np.asarray(found), strict=True):
        move = 1e-8 * np.linalg.norm(y) * oracles.unit(gradient)
        up, down = (oracles.radl_classify(y + m, *gallery, auxiliary)[0] for m in (move, -move))
        assert gradient @ move == pytest.approx((up - down)[label] / 2, rel=1e-2)
