"""What only an accelerator would reveal, checked on the lowered programs."""

import re

import jax
import numpy as np
import pytest

from radl_jax import methods, radl, weighted_lasso
from radl_jax.faces import External, Faces


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, np.float32)


@pytest.fixture(autouse=True)
def traced_as_on_an_accelerator(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    yield
    jax.clear_caches()


def check_lowering(function, *arguments):
    text = jax.export.export(jax.jit(function), platforms=("cuda", "tpu"))(*arguments).mlir_module()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)
    assert products
    assert [line for line in products if "HIGHEST" not in line] == []
    assert not re.search(r"custom_call @\w*callback", text)
    assert "f64>" not in text


@pytest.mark.parametrize("name", methods.NAMES)
def test_every_method_lowers_at_full_precision(name):
    method = methods.find(name)
    settings = methods.settle(method, cut="device", num_classes=3, atoms=2)

    def recognise(gallery, probes):
        describe = jax.vmap(lambda image: method.describe(image, settings))
        described = Faces(describe(gallery), np.arange(6) % 3)
        learned = {}
        if method.learn:
            learned = method.learn(
                External(described, described, np.arange(6) // 3), described, settings
            )
        model = method.enrol(described, learned, settings)
        return jax.vmap(lambda y: method.classify(model, y, settings)[0])(describe(probes))

    check_lowering(recognise, floats(6, 40, 32), floats(2, 40, 32))


def test_learning_lowers_at_full_precision():
    def learn(probes, gallery, initial):
        return radl.learn(probes, np.arange(6) % 3, gallery, np.arange(3), initial).auxiliary

    check_lowering(learn, floats(6, 20), floats(3, 20), floats(2, 20))


def test_the_derivative_over_a_large_dictionary_lowers_at_full_precision():
    gradient = jax.grad(lambda atoms, y: weighted_lasso(atoms, y, y**2, 1e-3).x.sum())
    check_lowering(gradient, floats(3000, 200), floats(200))
