"""Filling in what an occluder hides, from the gallery images of the nearest person."""

from typing import Any

import numpy as np
from scipy import ndimage

from radl_jax.features import crops
from radl_jax.recogniser import intake, photographs
from radl_jax.recogniser.model import Model
from radl_jax.recogniser.prediction import Match, predict_samples

_ROUNDS = 4
_MISFIT = 2.5  # a region is hidden if its error is this many times the usual one on the face
_RIDGE = 1e-3
_SURELY_VISIBLE = 1 / 3  # of the pixels that the map leaves: the first fit is made to these


def _relightings(images: np.ndarray) -> np.ndarray:
    """The images, their mean under a gain that varies down and across, and a constant."""
    down, across = np.indices(images.shape[1:]) / np.reshape(images.shape[1:], (2, 1, 1)) - 0.5
    mean = images.mean(axis=0)
    return np.stack([*images, mean * down, mean * across, np.full_like(mean, mean.std())])


def _likeness(first: np.ndarray, second: np.ndarray, reach: float) -> np.ndarray:
    """The local correlation of two images' detail, which light hardly changes."""
    a, b = (image - ndimage.gaussian_filter(image, 2 * reach) for image in (first, second))
    ab, aa, bb = (ndimage.gaussian_filter(product, 4 * reach) for product in (a * b, a * a, b * b))
    return ab / np.maximum(np.sqrt(aa * bb), np.finfo(float).tiny)


def _fitted(image: np.ndarray, atoms: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """The mix of the atoms that is nearest to the image where that is visible, by a ridge code."""
    gram = atoms[:, visible] @ atoms[:, visible].T
    ridge = _RIDGE * np.trace(gram) / len(gram) * np.eye(len(gram))
    return np.tensordot(np.linalg.solve(gram + ridge, atoms[:, visible] @ image[visible]), atoms, 1)


def _compared(model: Model, image: Any) -> tuple[np.ndarray, np.ndarray, Match]:
    """The probe in grey, the nearest person's images likewise, and the answer."""
    if len(model.shape) == 1:
        raise ValueError("a model of vectors has no pictures to reconstruct from")
    if model.photos:
        (faces,) = photographs.foremost_in(image=image)
        image = faces[0].crop
    elif np.ndim(image) != 2:
        raise ValueError(f"`image` must be one grey image, got shape {np.shape(image)}")
    (probe,) = intake.working_samples("image", [image], model.shape)
    (match,) = predict_samples(model, [probe], least=-np.inf, maps=True)
    if match.label is None:
        raise ValueError(f"`image` cannot be reconstructed: {match.reason}")
    samples, labels = map(np.asarray, model.gallery)
    own = samples[labels == model.names.index(match.label)]
    return np.asarray(crops.grey(probe)), np.array([crops.grey(x) for x in own], float), match


def reconstruct(model: Model, image: Any) -> np.ndarray:
    """The face without its occluder, as float32 grey levels at `model.shape`.

    Of a photograph it is the most prominent face, from brow to chin, at 96×64.

    The nearest person's images are fitted to what the method's occlusion map leaves visible, and
    they replace that map and every other region that they fit badly. So a stranger is completed
    with someone else's features: it is no evidence of who is shown.

    >>> faces = data.render_people(2, size=(44, 32))
    >>> model = recogniser.fit(faces.gallery.samples, faces.names, method="nearest")
    >>> reconstruct(model, faces.probes.samples[0]).shape
    (44, 32)
    """
    probe, own, match = _compared(model, image)
    atoms, reach = _relightings(own), max(probe.shape) / 48
    mapped = np.zeros(probe.shape, bool)
    if match.occlusion is not None:
        mapped = intake.resized(match.occlusion.astype(np.float32), probe.shape) > 0.5
        mapped &= not mapped.all()  # a map of everything tells nothing
    # Fitted to the whole face, a scarf would pass for a shadow.
    alike = _likeness(probe, own.mean(axis=0), reach)
    hidden = mapped | (alike < np.quantile(alike[~mapped], 1 - _SURELY_VISIBLE))
    for _ in range(_ROUNDS):
        fit = _fitted(probe, atoms, ~hidden)
        error = ndimage.gaussian_filter(np.abs(probe - fit), reach)
        hidden = mapped | (error > _MISFIT * np.median(error[~hidden]))
    cover = np.minimum(1, 3 * ndimage.gaussian_filter(hidden.astype(float), reach))
    low, high = min(0, probe.min()), max(own.max(), probe.max())
    return (probe + cover * (fit.clip(low, high) - probe)).astype(np.float32)
