"""Whether two photographs show one person."""

from typing import Any, NamedTuple

import numpy as np

from radl_jax.hybrid import evidence
from radl_jax.recogniser import calibration, likeness, photographs
from radl_jax.recogniser.photographs import Box, Found


class Verdict(NamedTuple):
    """The answer for two photographs.

    Attributes:
        same: Whether the score reaches the threshold.
        score: Higher is surer. Two strangers reach s about once in exp(s) pairs.
        threshold: The score that the false-accept rate asks for.
        boxes: The faces that were compared, each as x, y, width and height.
    """

    same: bool
    score: float
    threshold: float
    boxes: tuple[Box, Box]


def _embedded(faces: list[Found]) -> np.ndarray:
    """Of each face together with its mirror image."""
    both = likeness.embeddings([face.crop[:, ::way] for face in faces for way in (1, -1)])
    return likeness.unit(both[::2] + both[1::2])


def verify(a: Any, b: Any, *, far: float = calibration.FAR) -> Verdict:
    """Do two uncropped photographs show one person?

    The clearly dominant face of each is taken. Where there is none, the likest pair of the foremost
    faces is, and its score is lowered for having been chosen.

    Args:
        a: An image file, or an RGB array `(height, width, 3)`.
        b: The other.
        far: The false-accept rate: the share of pairs of two people that may be called one.

    Raises:
        ValueError: A photograph cannot be read, or shows no face.

    Examples:
        >>> verify("passport.jpg", "selfie.jpg").same  # doctest: +SKIP
        True
        >>> verify("passport.jpg", "selfie.jpg", far=5)
        Traceback (most recent call last):
        ValueError: `far` must be a share above 0 and below 1, such as 0.01, got 5
    """
    threshold = calibration.KNOWN.threshold(calibration.checked_rate(far))
    first, second = photographs.foremost_in(a=a, b=b)
    vectors = _embedded(first + second)
    cosines = vectors[: len(first)] @ vectors[len(first) :].T
    row, column = np.unravel_index(cosines.argmax(), cosines.shape)
    z = evidence.standard(cosines.max(), evidence.CHANCE)
    score = float(evidence.surprise(z, cosines.size))
    return Verdict(score >= threshold, score, threshold, (first[row].box, second[column].box))
