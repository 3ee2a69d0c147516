"""The containers in which labelled faces travel from the readers to the methods."""

import hashlib
from typing import NamedTuple

import numpy as np
from jax import Array

Size = tuple[int, int]
"""An image's `(height, width)`."""


def check_size(size: Size) -> None:
    """Refuses anything but a positive `(height, width)`."""
    if np.shape(size) != (2,) or min(size) < 1:
        raise ValueError(f"`size` must be a positive (height, width), got {size}")


class Faces(NamedTuple):
    """Labelled faces, one a row.

    Attributes:
        samples: Grey images `(count, height, width)` on a scale of 0 to 255, the colour crops of
            photographs, or features.
        labels: Each face's subject, counted from 0.
    """

    samples: np.ndarray | Array
    labels: np.ndarray | Array


class External(NamedTuple):
    """Faces of subjects who are not enrolled, from which a method learns how faces vary.

    Attributes:
        gallery: RADL's D_e: one or a few reference faces of every subject.
        probes: RADL's Y_e: the same subjects under variation.
        variations: For each probe, a number shared by the probes that were taken under the same
            light, expression and disguise; None where that is not known.
    """

    gallery: Faces
    probes: Faces
    variations: np.ndarray | None = None


def fingerprints(images: np.ndarray | Array) -> list[bytes]:
    """A digest of each image, by which it is known again in another stack."""
    form = f"{images.dtype}{images.shape[1:]}".encode()
    return [hashlib.sha256(form + image.tobytes()).digest()[:16] for image in np.asarray(images)]
