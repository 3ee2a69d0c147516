"""Knowing a probe that is one of the gallery's own images."""

from collections.abc import Iterable

import numpy as np

from radl_jax.data.images import as_bytes
from radl_jax.faces import fingerprints
from radl_jax.recogniser import intake


def marks(samples: Iterable[np.ndarray]) -> set[bytes]:
    """Fingerprints; an image's is of whole grey levels, which a copy in a lossless format keeps."""
    return {fingerprints((as_bytes(x) if x.ndim == 2 else x)[None])[0] for x in samples}


def as_enrolled(face: np.ndarray, image: np.ndarray) -> list[np.ndarray]:
    """All that a gallery may hold of a crop: its sound image, or what `read_people` makes."""
    if intake.working_size(face.shape) in (face.shape, image.shape):
        return [image]
    return [image, intake.resized(intake.resized(face), image.shape)]
