"""Whether a gallery looks cropped to its faces.

In crops, different people's eyes, cheeks and jaws lie at the same places, out to the sides of the
frame. In photographs, the sides show unrelated backgrounds.
"""

import numpy as np

from radl_jax import data
from radl_jax.faces import Faces

_SIDE = 64
_FEWEST_PEOPLE, _MOST_PEOPLE, _MOST_IMAGES = 8, 200, 4
_LEAST_AGREEMENT = 0.022


def _orientations(images: np.ndarray) -> np.ndarray:
    """exp(2iθ) of the gradient's angle θ, which a change of light mostly keeps.

    Level and upright lines across the whole frame are taken out, since scenes share them too.
    """
    down, across = np.gradient(data.resize_images(images, (_SIDE, _SIDE)), axis=(1, 2))
    field = (across + 1j * down) ** 2
    field /= np.abs(field) + 1e-3
    for axis in (1, 2):
        field -= field.real.mean(axis, keepdims=True)
    return field


def agreement(faces: Faces) -> float:
    """The mean product of two people's orientations in the left and right quarters of the frame.

    It is about 0 for unrelated pictures, and at most 1. There must be two people or more.
    """
    images, labels = map(np.asarray, faces)
    people = [images[labels == label][:_MOST_IMAGES] for label in np.unique(labels)[:_MOST_PEOPLE]]
    fields = np.stack([_orientations(own).mean(axis=0) for own in people])
    sides = np.delete(fields, np.s_[_SIDE // 4 : -_SIDE // 4], axis=2)
    sides -= sides.mean(axis=(1, 2), keepdims=True)
    products = np.abs(sides.sum(axis=0)) ** 2 - np.sum(np.abs(sides) ** 2, axis=0)
    return float(products.mean()) / (len(people) * (len(people) - 1))


def seems_unaligned(faces: Faces) -> bool:
    """Whether there are enough people to tell, and they agree as little as photographs do."""
    return len(np.unique(faces.labels)) >= _FEWEST_PEOPLE and agreement(faces) < _LEAST_AGREEMENT
