"""Cutting a face out of a photograph by its five points.

Points are complex numbers x + iy, in pixels from the centre of the top left one, so that a
similarity transform is z → step·z + origin.
"""

import numpy as np

from radl_jax.features import crops
from radl_jax.photos.files import extra

_ALIASING = 1.3  # the step from which on a photograph is shrunk before it is sampled


def similarity(points: np.ndarray) -> tuple[complex, complex]:
    """The step and origin that take the network's `crops.POINTS` nearest to these five."""
    template = crops.POINTS - crops.POINTS.mean()
    step = np.vdot(template, points) / np.vdot(template, template)
    return step, points.mean() - step * crops.POINTS.mean()


def warp(photo: np.ndarray, step: complex, origin: complex, side: int) -> np.ndarray:
    """The square picture that shows at z what the photograph has at step·z + origin."""
    cv2 = extra("cv2")
    if abs(step) > _ALIASING:
        middle, reach = origin + step * side * (0.5 + 0.5j), 0.75 * abs(step) * side
        left, top = (
            int(np.clip(x - reach, 0, length - 1))
            for x, length in zip((middle.real, middle.imag), photo.shape[1::-1], strict=True)
        )
        photo = photo[top : top + int(2 * reach), left : left + int(2 * reach)]
        scale = max(1 / abs(step), 1 / min(photo.shape[:2]))
        photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        half = 0.5 + 0.5j
        step, origin = step * scale, (origin - complex(left, top) + half) * scale - half
    matrix = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(photo, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def crop(photo: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The face with these points as the methods take it, uint8 of `crops.SHAPE`.

    `radl_jax.features.crops.central` of it is what SFace takes.
    """
    step, origin = similarity(points)
    return warp(photo, step, origin - step * crops.MARGIN * (1 + 1j), crops.SHAPE[0])
