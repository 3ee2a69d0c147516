"""Outside `jit` too, a second call compiles nothing."""

import jax
import numpy as np
import pytest

from radl_jax import baselines, features, mec, radl, residuals, unified

IMAGES = np.random.default_rng(0).uniform(0, 255, (4, 16, 12)).astype(np.float32)
IMAGE, ROWS, LABELS = IMAGES[0], IMAGES.reshape(4, -1), np.array([0, 0, 1, 1])
CALLS = {
    "pixels": lambda: features.pixels(IMAGE, size=(7, 5)),
    "vmap": lambda: jax.vmap(lambda image: features.igo(image, size=(7, 5)))(IMAGES),
    "weights": lambda: residuals.logistic.weights(ROWS[0], 0.8),
    "esrc": lambda: radl.esrc_dictionary(ROWS, LABELS, atoms=jax.numpy.int32(2)),
    "maxflow": lambda: mec.maxflow_cut(IMAGE - 128, 9.0),
    "device cut": lambda: mec.device_cut(IMAGE - 128, 9.0),
    "variation": lambda: unified.learn(IMAGES, LABELS),
    "unified": lambda: jax.vmap(unified.classify, (0, None))(
        np.tile(IMAGES, (9, 1, 1)), unified.enrol(IMAGES, LABELS, num_classes=2)
    ),
    "pcrc": lambda: baselines.pcrc.class_costs(
        IMAGE, baselines.pcrc.prepare(IMAGES), LABELS, num_classes=2
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_second_call_compiles_nothing(call, caplog):
    jax.clear_caches()
    with jax.log_compiles():
        call()
        assert "Compiling" in caplog.text
        caplog.clear()
        call()
    assert "Compiling" not in caplog.text
