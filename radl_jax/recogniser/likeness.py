"""The vectors by which faces are compared with each other, whatever a model's method is."""

import numpy as np

from radl_jax import methods


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row at unit length."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _described(name: str, images: np.ndarray) -> np.ndarray:
    method = methods.find(name)
    return unit(methods.describe(method, images, method.defaults).reshape(len(images), -1))


def embeddings(crops: list[np.ndarray]) -> np.ndarray:
    """The network's, of photographs' crops."""
    return _described("sface", np.stack(crops))


def appearance(samples: np.ndarray) -> np.ndarray:
    """The Gabor features of images. Vectors stay as they are."""
    return samples if samples.ndim == 2 else _described("radl", samples)
