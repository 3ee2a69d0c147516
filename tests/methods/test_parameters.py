import dataclasses
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radl_jax import data, features, methods, radl, residuals
from radl_jax.faces import Faces
from radl_jax.methods import Method, Parameter, Prediction, Settings


@pytest.mark.parametrize(
    ("parameter", "good", "plain", "bad"),
    [
        (Parameter(1.0, above=0), "2", 2.0, [0, "nan", "inf", "two", True, [1.0]]),
        (Parameter(3, low=1, high=5), np.int64(5), 5, [0, 6, 2.5, "2.5", True]),
        (Parameter(True), "False", False, ["maybe", 2]),
        (Parameter("a", choices=("a", "b")), "b", "b", ["c", 1]),
        (Parameter((8, 8)), "12X9", (12, 9), [12, "12", "3x9", (8, 8, 8)]),
    ],
)
def test_a_parameter_reads_values_and_text_by_its_rule(parameter, good, plain, bad):
    assert (value := parameter.checked("p", good)) == plain and type(value) is type(plain)
    for value in bad:
        with pytest.raises(ValueError, match=f"`p` must be {parameter.rule}"):
            parameter.checked("p", value)


def test_settings_are_a_value():
    settings = Settings(lam=0.1, c=2.0, mode="fast")
    assert dataclasses.replace(settings, c=3.0) == Settings(mode="fast", c=3.0, lam=0.1)
    assert pickle.loads(pickle.dumps(settings)) == settings
    assert jax.tree.leaves(settings) == [2.0, 0.1]
    with pytest.raises(AttributeError, match="no setting `d`"):
        _ = settings.d


def test_a_sweep_over_a_number_of_ones_own_is_traced_once():
    traces = []

    def classify(gallery, probe, settings):
        traces.append(settings)
        return Prediction(jnp.sum(jnp.abs(gallery.samples - probe) ** settings.power, axis=1))

    method, gallery = Method(classify=classify).having(power=2.0), Faces(np.eye(3), np.arange(3))
    for power in (1, 2.0, "3"):
        trained = methods.train(method, gallery, None, methods.settle(method, power=power))
        costs = trained.predict(np.array([[2.0, 0, 0]])).class_residuals
        assert costs[0].tolist() == pytest.approx([1, *[1 + 2 ** float(power)] * 2])
    assert len(traces) == 1


def tukey(e, delta, c):
    return jnp.maximum(1 - e**2 / (c**2 * delta), 0) ** 2


def test_radl_with_a_residual_function_is_algorithm_1_with_it():
    rng = np.random.default_rng(0)
    gallery, probe = rng.normal(size=(4, 30)), rng.normal(size=30)
    method = methods.radl_with(weight=tukey, c=Parameter(2.0, above=0))
    trained = methods.train(method, Faces(gallery, np.arange(4)), None, methods.settle(method, c=3))
    residual = residuals.Residual(weight=tukey, c=3.0)
    expected = radl.classify(probe, gallery, np.arange(4), num_classes=4, residual=residual)
    found = trained.predict(probe[None]).class_residuals[0]
    np.testing.assert_allclose(found, expected.class_residuals, rtol=1e-3)
    with pytest.raises(ValueError, match="parameter `c`"):
        methods.radl_with(c=2.0)


def histogram(image, bins=16, size=None):
    return jnp.histogram(image, bins, (0, 255))[0].astype(float)


def test_features_without_a_layout_give_no_map(monkeypatch):
    gallery = data.render_people(3, size=(44, 32)).gallery
    monkeypatch.setitem(features.BY_NAME, "gabor_histogram", histogram)
    for method in (
        methods.radl_with(features=histogram, bins=16),
        methods.radl_with(features="gabor_histogram"),
    ):
        found = methods.train(method, gallery).predict(gallery.samples)
        assert found.label.tolist() == [0, 1, 2] and found.occlusion is None


def shaped(e, delta, c, outline, hard, squarings):
    weights = {"tukey": tukey}[outline](e, delta, c[0])
    for _ in range(squarings):
        weights = weights**2
    return weights > 0 if hard else weights


def test_a_residual_function_takes_text_bools_counts_and_arrays():
    rng = np.random.default_rng(0)
    gallery, probe = rng.normal(size=(4, 30)), rng.normal(size=30)
    given = residuals.Residual(weight=shaped, c=jnp.array([3.0, 1.0]), squarings=2)
    method = methods.radl_with(given, outline="tukey", hard=True)
    settings = methods.settle(method, hard="false", squarings="0")
    trained = methods.train(method, Faces(gallery, np.arange(4)), None, settings)
    residual = residuals.Residual(weight=tukey, c=3.0)
    expected = radl.classify(probe, gallery, np.arange(4), num_classes=4, residual=residual)
    found = trained.predict(probe[None]).class_residuals[0]
    np.testing.assert_allclose(found, expected.class_residuals, rtol=1e-3)


def test_features_and_a_residual_function_may_share_a_parameter():
    method = methods.radl_with(weight=tukey, features=lambda image, c: image**c, c=2.0)
    found = methods.describe(method, np.full((1, 4, 4), 3.0), method.defaults.replace(size=(4, 4)))
    np.testing.assert_allclose(found, 9, rtol=1e-5)


@pytest.mark.parametrize(
    ("declare", "cause"),
    [
        (lambda: methods.radl_with(weight=tukey), "missing a required argument: 'c'"),
        (lambda: methods.radl_with(weight=tukey, c=2.0, d=1.0), "unexpected keyword argument 'd'"),
        (lambda: methods.radl_with(rho=lambda e, delta, eta: e, eta=2.0), "other names.*'eta'"),
        (lambda: methods.radl_with(features=lambda image, bins: image), r"\(image\).*'bins'"),
        (lambda: methods.radl_with(tau=80), "`tau` must be a number above 0 and at most 1"),
        (lambda: methods.find("mec").having(sigma=-1), "`sigma` must be a number above 0"),
        (lambda: methods.find("crc").having(p=Parameter(3, choices=(1, 2))), "one of 1, 2"),
        (lambda: Settings(only=True), "`only` is a method"),
        (lambda: features.find("gabbor"), "`features` must be one of pixel, gabor"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(declare, cause):
    with pytest.raises(ValueError, match=cause):
        declare()
