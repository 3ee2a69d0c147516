"""SFace (Zhong et al., IEEE TIP 2021), a MobileNet, as a pure function of its weights and a crop.

`radl_jax.photos.sface_weights` reads the weights, with each batch normalisation folded into the
layer before it. Maps are `(rows, columns, channels)`.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from radl_jax.arrays import check_shape, dot, einsum, floating
from radl_jax.faces import Size
from radl_jax.features import crops, resampling

_STRIDES = (1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1)
_INNER = 10  # the blocks after which the map still tells where the face is, and what covers it


class Layer(NamedTuple):
    """A convolution, and the slope of its PReLU below zero."""

    kernel: Array | np.ndarray
    bias: Array | np.ndarray
    slope: Array | np.ndarray


class Weights(NamedTuple):
    """The whole network.

    Attributes:
        first: The first convolution, whose kernel is `(9·3, 32)`.
        blocks: Each block's depthwise kernel `(9, channels)` and pointwise one.
        head: The last layer `(7, 7, 1024, 128)`.
        offset: Its bias.
    """

    first: Layer
    blocks: tuple[tuple[Layer, Layer], ...]
    head: Array
    offset: Array


def _windows(x: Array, stride: int) -> list[Array]:
    """The map at each of the nine places of a 3×3 kernel."""
    padded, side = jnp.pad(x, ((1, 1), (1, 1), (0, 0))), len(x)
    return [
        jax.lax.slice(padded, (i, j, 0), (i + side, j + side, x.shape[2]), (stride, stride, 1))
        for i, j in np.ndindex(3, 3)
    ]


def _activated(x: Array, layer: Layer) -> Array:
    x += layer.bias[None, None]
    return jnp.where(x > 0, x, x * layer.slope[None, None])


def _pointwise(x: Array, layer: Layer) -> Array:
    return _activated(dot(x, layer.kernel), layer)


def _depthwise(x: Array, layer: Layer, stride: int) -> Array:
    """As nine products, which a CPU takes several times faster than a grouped convolution."""
    products = map(jnp.multiply, _windows(x, stride), layer.kernel[:, None, None])
    return _activated(functools.reduce(jnp.add, products), layer)


def _through(x: Array, weights: Weights, blocks: range) -> Array:
    for block in blocks:
        depthwise, pointwise = weights.blocks[block]
        x = _pointwise(_depthwise(x, depthwise, _STRIDES[block]), pointwise)
    return x


def inner(weights: Weights, face: ArrayLike) -> Array:
    """The map `(14, 14, 512)` that the first ten blocks make of a face, as `embed` takes it."""
    check_shape("face", face, height=crops.SIDE, width=crops.SIDE, colours=3)
    patches = jnp.concatenate(_windows((floating(face) - 127.5) / 128, 1), axis=-1)
    return _through(_pointwise(patches, weights.first), weights, range(_INNER))


def cells(weights: Weights, inner: Array) -> Array:
    """What each of 7×7 places adds to the embedding, `(7, 7, 128)`, from the `inner` map."""
    last = _through(inner, weights, range(_INNER, len(_STRIDES)))
    return einsum("ijc,ijcd->ijd", last, weights.head) + weights.offset[None, None] / 49


def embed(weights: Weights, face: ArrayLike) -> Array:
    """The embedding `(128,)`. Its direction tells who is shown, and its length how clearly.

    Args:
        weights: From `radl_jax.photos.sface_weights`.
        face: RGB from 0 to 255, `(112, 112, 3)`, aligned to `crops.POINTS`.
    """
    return cells(weights, inner(weights, face)).sum(axis=(0, 1))


def features(
    image: ArrayLike,
    *,
    network: Weights,
    size: Size | None = None,
    frame: crops.Frame | None = None,
) -> Array:
    """`embed` as a feature map: of a colour crop, or of a grey image at `size` under its frame."""
    image = resampling.resize(image, size) if jnp.ndim(image) == 2 else image
    return embed(network, crops.framed(image, frame))
