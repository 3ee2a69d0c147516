"""SFace's weights, from its ONNX file."""

import functools

import jax
import numpy as np

from radl_jax.features.sface import Layer, Weights
from radl_jax.photos import files

_BLOCKS = range(2, 15)
_EPSILON, _HEAD_EPSILON = 1e-3, 2e-5  # of the batch normalisations


def arrays(content: bytes) -> dict[str, np.ndarray]:
    """An ONNX file's arrays by name, with the block-quantised ones as floats."""
    onnx = files.extra("onnx")
    stored = onnx.load_model_from_string(content).graph.initializer
    found = {each.name: onnx.numpy_helper.to_array(each) for each in stored}
    for name in [n.removesuffix("_quantized") for n in found if n.endswith("_quantized")]:
        levels, scales, zeros = (
            found[f"{name}_{n}"] for n in ("quantized", "scales", "zero_point")
        )
        blocks = levels.reshape(*scales.shape, -1).astype(np.float32) - zeros[..., None]
        found[name] = (blocks * scales[..., None]).reshape(levels.shape)
    return found


def _folded(found: dict[str, np.ndarray]) -> Weights:
    def normalisation(name: str, epsilon: float) -> tuple[np.ndarray, np.ndarray]:
        """A batch normalisation as x·gain + bias."""
        gain = found[f"{name}_gamma"] / np.sqrt(found[f"{name}_moving_var"].astype(float) + epsilon)
        return gain, found[f"{name}_beta"] - gain * found[f"{name}_moving_mean"]

    def layer(name: str) -> Layer:
        gain, bias = normalisation(f"{name}_batchnorm", _EPSILON)
        kernel = found[f"{name}_conv2d_weight"].T * gain
        return Layer(kernel, bias, found[f"{name}_relu_gamma"].ravel())

    first = layer("conv_1")
    by_place = first.kernel.reshape(3, 9, -1).swapaxes(0, 1).reshape(first.kernel.shape)
    (before, shift), (after, offset) = (normalisation(n, _HEAD_EPSILON) for n in ("bn1", "fc1"))
    head = found["pre_fc1_weight"].reshape(len(after), len(before), 7, 7).transpose(2, 3, 1, 0)
    return Weights(
        first=first._replace(kernel=by_place),
        blocks=tuple((layer(f"conv_{n}_dw"), layer(f"conv_{n}")) for n in _BLOCKS),
        head=head * np.outer(before, after),
        offset=offset + after * (found["pre_fc1_bias"] + shift @ head.sum((0, 1), dtype=float)),
    )


@functools.cache
def _weights(folder: str | None) -> Weights:
    folded = _folded(arrays(files.read(files.SFACE, folder)))
    with jax.ensure_compile_time_eval():  # The first call may come from under `jit`.
        return jax.device_put(jax.tree.map(lambda x: np.asarray(x, np.float32, order="C"), folded))


def sface_weights() -> Weights:
    """The weights for `radl_jax.features.sface.embed`, which are downloaded on first use."""
    return _weights(files.folder())
