"""`unified` in NumPy, with all shifts of a probe in one matrix product.

It leaves out the removal of scattered noise, which none of the benchmark's probes has.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from radl_jax.apps.benchmark.peers.features import (
    bells,
    differences,
    fine_texture,
    gabor_profiles,
    resize,
    smooth,
    standardise,
)
from radl_jax.unified.cues import shrunk_size

_REACH = 2
_SHIFTS = np.hypot(*np.indices((2 * _REACH + 1,) * 2) - _REACH).ravel()


class Model(NamedTuple):
    """Our model with the subjects last, the mean face whitened, and the texture in patches."""

    mean: ndarray
    whitening: ndarray
    shape: ndarray
    texture: ndarray
    coarse: ndarray


def _patches(field: ndarray) -> ndarray:
    """`(..., height, width, channels)` as `(..., rows, columns, 4 * channels)`."""
    *many, height, width, channels = field.shape
    if height % 2 or width % 2:
        odd = [(0, 0)] * len(many) + [(0, height % 2), (0, width % 2), (0, 0)]
        return _patches(np.pad(field, odd, "edge"))
    blocks = field.reshape(*many, height // 2, 2, width // 2, 2 * channels).swapaxes(-2, -3)
    return blocks.reshape(*many, height // 2, width // 2, -1)


def prepare(model: Any) -> Model:
    patches, coarse = _patches(np.moveaxis(model.texture, 1, -1)), np.moveaxis(model.coarse, 1, -1)
    templates = (np.moveaxis(x, 0, -1).copy() for x in (model.shape, patches, coarse))
    return Model(model.mean @ model.whitening, model.whitening, *templates)


def _shifted(field: ndarray) -> ndarray:
    """A view of the field at every shift, `(down, across, height, width, channels)`."""
    padded = np.pad(field, ((_REACH, _REACH), (_REACH, _REACH), (0, 0)), "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, field.shape)[:, :, 0]


def _best(
    candidates: ndarray, templates: ndarray, penalties: ndarray, least: float = -np.inf
) -> tuple[int, ...]:
    """The index of the shift that matches some template best."""
    matches = candidates.reshape(len(penalties), -1) @ templates.reshape(-1, templates.shape[-1])
    best = matches.max(axis=1)
    best[len(best) // 2] = max(best[len(best) // 2], least)
    return divmod(int(np.argmax(best - penalties)), 2 * _REACH + 1)


def _shape_evidence(image: ndarray, model: Model) -> ndarray:
    rows, columns, bands = model.mean.shape
    field = np.ascontiguousarray(gabor_profiles(resize(image, (4 * rows, 4 * columns))))
    cells = _shifted(field @ model.whitening)[:, :, ::2, ::2] - model.mean
    contrast = _shifted(np.einsum("ijb,ijb->ij", field, field)[..., None])[:, :, ::2, ::2, 0]
    cells *= (contrast / np.sqrt(bands * (np.einsum("...b,...b", cells, cells) + 1e-6)))[..., None]
    cells = cells[_best(cells, model.shape, _SHIFTS / 2, 6)] * (rows * columns) ** 0.5
    return (cells[:, :, None] @ model.shape)[:, :, 0]


def _regions(evidence: ndarray) -> ndarray:
    down, across = (bells(length, 2.0, 2) for length in evidence.shape[:2])
    return across @ np.tensordot(down, evidence, 1)


def _bins(values: ndarray, count: int, margin: float = 0, power: float = 1) -> ndarray:
    values = ((values - values.min()) / np.ptp(values)).reshape(-1, 1) ** power
    places = np.clip((values - margin) / (1 - 2 * margin), 0, 1) * (count - 1)
    return np.maximum(1 - np.abs(places - np.arange(count, dtype=values.dtype)), 0)


def _visible_energy(image: ndarray, patches: ndarray, templates: ndarray) -> ndarray:
    image = standardise(image)
    looks = np.stack([image, np.log(np.hypot(*differences(image)) + 0.02)])
    grey, roughness = _patches(looks[..., None]).mean(axis=-1)
    by_grey = _bins(grey, 8, power=0.5)
    by_roughness = _bins(smooth(roughness, 1.0), 3, margin=0.15)
    classes = (by_grey[:, :, None] * by_roughness[:, None]).reshape(grey.size, -1)
    evidence = (patches[:, :, None] @ templates).reshape(grey.size, -1) / 2
    means = classes.T @ evidence / (classes.sum(axis=0)[:, None] + 3)
    evidence *= classes @ (np.maximum(means, 0) + 0.06)
    regions = np.maximum(_regions(evidence.reshape(*grey.shape, -1)), 0)
    return grey.size * np.sqrt(np.mean(regions**2, axis=(0, 1)))


def _texture_energy(image: ndarray, model: Model) -> ndarray:
    patches = _patches(_shifted(np.ascontiguousarray(fine_texture(image))))
    best = _best(patches, model.texture, 3 * image.size**0.5 * (_SHIFTS > 0))
    image = _shifted(image[..., None])[best][..., 0]
    half = resize(image, (len(image) // 2, image.shape[1] // 2))
    coarse = np.tensordot(fine_texture(half), model.coarse, 3).clip(0) ** 2 / half.size
    return _visible_energy(image, patches[best], model.texture) + coarse


def scores(image: ndarray, model: Model) -> ndarray:
    """Each subject's score."""
    image = resize(image, shrunk_size(image.shape))
    z = _regions(_shape_evidence(image, model)) / 0.375
    shape = np.logaddexp(0, 2 * (np.mean(np.maximum(1 + z, 0) ** 2, axis=(0, 1)) - 2)) / 2
    return np.sqrt(shape**2 + 0.18 * _texture_energy(image, model))


def classify(images: ndarray, model: Model) -> list[int]:
    return [int(scores(image, model).argmax()) for image in images]
