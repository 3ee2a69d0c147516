"""What only an accelerator would reveal, checked on the lowered programs."""

import itertools
import re

import jax
import numpy as np
import pytest
from jax.extend import source_info_util
from jax.extend.core import jaxprs_in_params

from radl_jax import hybrid, methods, radl, weighted_lasso
from radl_jax.arrays import dot
from radl_jax.faces import External, Faces
from radl_jax.features import crops, sface


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, np.float32)


@pytest.fixture(autouse=True)
def traced_as_on_an_accelerator(monkeypatch, float64):
    """With float64 allowed, since none could show otherwise. All inputs are float32."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    yield
    jax.clear_caches()


def in_float64(jaxpr):
    """Where a value of that type is made. Python's own numbers are weak, and widen nothing."""
    for equation in jaxpr.eqns:
        for inner in jaxprs_in_params(equation.params):
            yield from in_float64(inner)
        for value in (result.aval for result in equation.outvars):
            if (
                str(getattr(value, "dtype", "")) in ("float64", "complex128")
                and not value.weak_type
            ):
                yield source_info_util.summarize(equation.source_info)


def check_lowering(function, *arguments):
    program = jax.jit(function)
    wide = sorted(set(in_float64(program.trace(*arguments).jaxpr)))
    assert not wide, f"float64 at {wide}"
    text = jax.export.export(program, platforms=("cuda", "tpu"))(*arguments).mlir_module()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)
    assert products
    assert [line for line in products if "HIGHEST" not in line] == []
    assert not re.search(r"custom_call @\w*callback", text)


def test_a_float64_array_or_a_rough_product_is_noticed():
    with pytest.raises(AssertionError, match="float64"):
        check_lowering(lambda x: dot(x, x) * np.arange(2.0), floats(2, 2))
    with pytest.raises(AssertionError, match="dot_general"):
        check_lowering(lambda x: x @ x, floats(2, 2))


@pytest.mark.parametrize("name", [n for n in methods.NAMES if not methods.find(n).network])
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


def sface_shapes():
    def layer(inputs, outputs):
        return sface.Layer(floats(inputs, outputs), floats(outputs), floats(outputs))

    widths = [32, 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024]
    blocks = tuple((layer(9, a), layer(a, b)) for a, b in itertools.pairwise(widths))
    return sface.Weights(layer(27, 32), blocks, floats(7, 7, 1024, 128), floats(128))


@pytest.mark.parametrize("shape", [(40, 32), crops.SHAPE], ids=["grey", "colour"])
def test_hybrid_lowers_at_full_precision(shape):
    def recognise(weights, images):
        model = hybrid.enrol(weights, images, np.arange(3), num_classes=3, copies=8)
        return jax.vmap(lambda image: hybrid.classify(image, model).scores)(images)

    check_lowering(recognise, sface_shapes(), floats(3, *shape))


def test_the_networks_gradient_lowers_at_full_precision():
    gradient = jax.vmap(jax.grad(lambda w, x: sface.embed(w, x).sum(), (0, 1)), (None, 0))
    check_lowering(gradient, sface_shapes(), floats(2, 112, 112, 3))


def test_learning_lowers_at_full_precision():
    def learn(probes, gallery, initial):
        return radl.learn(probes, np.arange(6) % 3, gallery, np.arange(3), initial).auxiliary

    check_lowering(learn, floats(6, 20), floats(3, 20), floats(2, 20))


def test_the_derivative_over_a_large_dictionary_lowers_at_full_precision():
    gradient = jax.grad(lambda atoms, y: weighted_lasso(atoms, y, y**2, 1e-3).x.sum())
    check_lowering(gradient, floats(3000, 200), floats(200))
