import time

import jax
import numpy as np
import pytest

from radl_jax import methods
from radl_jax.apps.evaluation.descriptions import Descriptions
from radl_jax.apps.reporting.timing import Stopwatch
from radl_jax.faces import fingerprints
from tests.evaluation import toys


@pytest.mark.parametrize(
    ("budget", "described"), [(10**6, [6, 4, 4]), (2 * 48, [6, 6, 4]), (0, [6, 8, 4])]
)
def test_an_image_is_described_once_if_there_is_room_and_then_forgotten(
    monkeypatch, budget, described
):
    counts = []

    def describe(method, images, settings):
        counts.append(len(images))
        time.sleep(0.01 * len(images))
        return images.reshape(len(images), -1)

    monkeypatch.setattr(methods, "describe", describe)
    images = np.random.default_rng(0).random((10, 4, 3), np.float32)
    cache, settings = Descriptions(budget), toys.nearest.defaults
    for part in (images[:6], images[2:]):
        cache.expect(toys.nearest, settings, fingerprints(part))
    for part in (images[:6], images[2:], images[2:6]):
        watch = Stopwatch()
        got = cache.of(toys.nearest, part, settings, watch=watch)
        np.testing.assert_array_equal(got, part.reshape(len(part), -1))
        assert watch.running >= 0.0099 * len(part)  # a row pays for the features that it reuses
    assert counts == described


def test_compiling_is_timed_apart():
    @jax.jit
    def slow_to_trace(x):
        time.sleep(0.2)
        return x + 1

    watch, began = Stopwatch(), time.perf_counter()
    with watch.timing():
        jax.jit(lambda x: slow_to_trace(x))(1.0)
        time.sleep(0.05)
    assert watch.compiling >= 0.2
    assert watch.running >= 0.045
    assert watch.compiling + watch.running <= time.perf_counter() - began
