"""`unified` in NumPy, with all shifts of a probe in one matrix product."""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from radl_jax.apps.benchmark.peers.features import bells, fine_texture, gabor_profiles, resize
from radl_jax.unified.cues import shrunk_size

_REACH = 2
_SHIFTS = np.hypot(*np.indices((2 * _REACH + 1,) * 2) - _REACH).ravel()


class Model(NamedTuple):
    """Our model with the subjects last, the mean face whitened, and the textures' energies."""

    mean: ndarray
    whitening: ndarray
    shape: ndarray
    texture: ndarray
    energies: ndarray


def prepare(model: Any) -> Model:
    shape, texture = (np.moveaxis(x, 0, -1).copy() for x in (model.shape, model.texture))
    energies = np.mean(texture**2, axis=2) / 3
    return Model(model.mean @ model.whitening, model.whitening, shape, texture, energies)


def _shifted(field: ndarray) -> ndarray:
    """A view of the field at every shift, `(down, across, height, width, channels)`."""
    padded = np.pad(field, ((_REACH, _REACH), (_REACH, _REACH), (0, 0)), "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, field.shape)[:, :, 0]


def _best(candidates: ndarray, templates: ndarray, tolls: ndarray) -> ndarray:
    """The cells at the shift that matches some template best."""
    candidates = candidates.reshape(len(tolls), -1)
    matches = candidates @ templates.reshape(-1, templates.shape[-1])
    return candidates[np.argmax(matches.max(axis=1) - tolls)].reshape(templates.shape[:-1])


def _shape_evidence(image: ndarray, model: Model) -> ndarray:
    rows, columns, bands = model.mean.shape
    field = np.ascontiguousarray(gabor_profiles(resize(image, (4 * rows, 4 * columns))))
    cells = _shifted(field @ model.whitening)[:, :, ::2, ::2] - model.mean
    contrast = _shifted(np.einsum("ijb,ijb->ij", field, field)[..., None])[:, :, ::2, ::2, 0]
    cells *= (contrast / np.sqrt(bands * (np.einsum("...b,...b", cells, cells) + 1e-6)))[..., None]
    cells = _best(cells, model.shape, _SHIFTS / 2) * (rows * columns) ** 0.5
    return (cells[:, :, None] @ model.shape)[:, :, 0]


def _texture_evidence(image: ndarray, model: Model) -> ndarray:
    rows, columns, values, _ = model.texture.shape
    side = round((values / 2) ** 0.5)
    field = np.zeros((rows * side, columns * side, 2), image.dtype)
    field[: image.shape[0], : image.shape[1]] = fine_texture(image) * (2 / values**0.5)
    cells = (
        _shifted(field).reshape(2 * _REACH + 1, -1, rows, side, columns, 2 * side).swapaxes(3, 4)
    )
    cells = _best(cells, model.texture, 3 * (rows * columns) ** 0.5 * (_SHIFTS > 0))
    expected = model.energies * np.vecdot(cells, cells)[..., None]
    return (cells[:, :, None] @ model.texture)[:, :, 0] - expected


def _agreement(evidence: ndarray) -> ndarray:
    down, across = (bells(length, 2.0, 2) for length in evidence.shape[:2])
    z = across @ np.tensordot(down, evidence, 1) / 0.375
    return np.mean(np.maximum(1 + z, 0) ** 2, axis=(0, 1))


def _outside_worst_block(evidence: ndarray) -> ndarray:
    """Kadane's recurrence along the columns, for every run of rows at once."""
    tops, bottoms = np.triu_indices(len(evidence))
    rows = np.arange(len(evidence))
    runs = ((tops[:, None] <= rows) & (rows <= bottoms[:, None])).astype(evidence.dtype)
    ending_here, worst = np.zeros((2, len(runs), evidence.shape[2]), evidence.dtype)
    for column in evidence.swapaxes(0, 1):
        ending_here += runs @ column
        np.minimum(worst, ending_here, out=worst)
        np.minimum(ending_here, 0, out=ending_here)
    return evidence.sum(axis=(0, 1)) - worst.min(axis=0)


def scores(image: ndarray, model: Model) -> ndarray:
    """Each subject's score."""
    image = resize(image, shrunk_size(image.shape))
    shape = _agreement(_shape_evidence(image, model))
    return np.sqrt(shape**2 + 0.4 * _outside_worst_block(_texture_evidence(image, model)).clip(0))


def classify(images: ndarray, model: Model) -> list[int]:
    return [int(scores(image, model).argmax()) for image in images]
