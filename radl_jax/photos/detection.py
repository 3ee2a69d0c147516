"""Finding faces with YuNet (Wu, Peng and Yu 2023), through OpenCV.

YuNet finds faces of about 10 to 300 pixels, and places its five points best on an upright one of
about 60. So a photograph is searched at several scales, and each find is looked at again at that
size, plain and mirrored.
"""

import collections
import functools
import itertools
import math
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from radl_jax.features import crops
from radl_jax.photos import alignment, files

_FINEST, _FINEST_SIDE = 0.64, 160  # the first scale searched, and its least longer side
_COARSER, _WHOLE = 4, 200  # scales shrink by this, until a face that fills the image is this small
_TILE, _OVERLAP = 1024, 192  # a face beyond the overlap is found at the next scale
_LOOK, _LOOK_STEP = 128, 4 / 3  # a look's side, and the network's pixels in one of its own
_MIRRORED = [1, 0, 2, 4, 3]
_NEAR = 24  # pixels of a look, within which a find is the face looked at
_SAME = 0.4  # the share of the smaller box in the larger, from which on two finds are one face

# YuNet's scores. Clean faces reach 0.9, and those that are half covered mostly 0.7.
_HINT, _FAINT_HINT, _FACE, _SETTLED, _SAME_SCORE = 0.3, 0.1, 0.65, 0.9, 0.01
_MOST_LOOKS, _TURNED = 3, 0.038  # a turn in radians that calls for another look
_TILT_SEEN = 0.42  # the share of a face's tilt that its five points show

# A detector serves one thread at a time, and is then kept for the next, by folder and kind.
_idle: dict[tuple[str | None, bool], list[Any]] = collections.defaultdict(list)
_taking = threading.Lock()


class Face(NamedTuple):
    """A face in a photograph.

    Attributes:
        box: Its x, y, width and height in pixels, which may reach beyond the photograph.
        points: The eyes, the nose's tip and the mouth's corners, image-left first, as x + iy.
        score: The detector's confidence, up to 1.
    """

    box: np.ndarray
    points: np.ndarray
    score: float


@functools.cache
def _network(folder: str | None) -> np.ndarray:
    return np.frombuffer(files.read(files.YUNET, folder), np.uint8)


def prepare() -> None:
    """Reads the detector, or says in a ValueError what is missing."""
    files.extra("cv2")
    _network(files.folder())


def _detector(looking: bool) -> Any:
    """A new one. That for looks keeps its size, and reports overlapping finds too."""
    cv2, overlaps = files.extra("cv2"), (1.0, 12) if looking else (0.3, 5000)
    network, log = _network(files.folder()), cv2.utils.logging
    level = log.setLogLevel(log.LOG_LEVEL_ERROR)  # OpenCV 5 warns of a device that nobody chose.
    made = cv2.FaceDetectorYN.create("onnx", network, b"", (_LOOK, _LOOK), _FAINT_HINT, *overlaps)
    log.setLogLevel(level)
    return made


def _finds(image: np.ndarray, looking: bool = False) -> list[Face]:
    cv2 = files.extra("cv2")
    with _taking:
        idle = _idle[files.folder(), looking]
        detector = idle.pop() if idle else _detector(looking)
    detector.setInputSize(image.shape[1::-1])
    _, rows = detector.detect(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    idle.append(detector)
    rows = [] if rows is None else rows[np.isfinite(rows).all(axis=1)].astype(float)
    return [Face(row[:4], row[4:14:2] + 1j * row[5:14:2], row[14]) for row in rows]


def _placed(face: Face, step: complex, origin: complex) -> Face:
    """The face under z → step·z + origin. Its box stays upright."""
    x, y, *size = face.box
    middle, size = (
        step * complex(x + size[0] / 2, y + size[1] / 2) + origin,
        np.abs(step) * np.array(size),
    )
    box = np.array([middle.real - size[0] / 2, middle.imag - size[1] / 2, *size])
    return Face(box, step * face.points + origin, face.score)


def _mirrored(face: Face) -> Face:
    x, y, width, height = face.box
    box = np.array([_LOOK - x - width, y, width, height])
    return Face(box, _LOOK - 1 - face.points[_MIRRORED].conj(), face.score)


def _searched(photo: np.ndarray, scale: float) -> Iterator[Face]:
    """The finds at this scale and at the coarser ones."""
    cv2 = files.extra("cv2")
    if min(photo.shape[:2]) * scale < 10:
        return
    image = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    starts = (range(0, max(1, side - _OVERLAP), _TILE - _OVERLAP) for side in image.shape[:2])
    finds = [
        _placed(face, 1, complex(left, top))
        for top, left in itertools.product(*starts)
        for face in _finds(image[top : top + _TILE, left : left + _TILE])
    ]
    if min(image.shape[:2]) > _WHOLE:
        finds += _searched(image, 1 / _COARSER)
    yield from (_placed(face, 1 / scale, (1 / scale - 1) * (0.5 + 0.5j)) for face in finds)


def _mean(finds: list[Face]) -> Face:
    """Mostly of the surest finds."""
    boxes, points, scores = map(np.array, zip(*finds, strict=True))
    shares = scores**4 / np.sum(scores**4)
    return Face(shares @ boxes, shares @ points, scores.max())


def _looked_at(photo: np.ndarray, face: Face) -> Face:
    """The mean of the finds around the face, in an upright picture and its mirror image.

    A sure find that is upright already stands for the first of these.
    """
    step, _ = alignment.similarity(face.points)
    step, middle = step * _LOOK_STEP, (_LOOK - 1) / 2 + 0.54j * _LOOK
    origin = face.points.mean() - step * middle
    image = alignment.warp(photo, step, origin, _LOOK)
    sure = face.score > _SETTLED and abs(np.angle(step)) < 2 * _TURNED
    plain = [_placed(face, 1 / step, -origin / step)] if sure else _finds(image, True)
    views = plain, map(_mirrored, _finds(image[:, ::-1], True))
    near = [[x for x in finds if abs(x.points.mean() - middle) < _NEAR] for finds in views]
    if not any(near):
        return face._replace(score=0.0)
    return _placed(_mean([_mean(finds) for finds in near if finds]), step, origin)


def _refined(photo: np.ndarray, hint: Face) -> Face:
    """After a look, and after more if that leaves doubt or finds the face tilted."""
    face = hint
    for look in range(_MOST_LOOKS):
        seen = _looked_at(photo, hint)
        if look and seen.score < face.score - _SAME_SCORE:
            break
        face, middle = seen, seen.points.mean()
        turn = np.angle(alignment.similarity(seen.points)[0] / alignment.similarity(hint.points)[0])
        if face.score > _SETTLED and abs(turn) > _TURNED:
            further = np.exp(1j * turn * (1 / _TILT_SEEN - 1))
            hint = _placed(face, further, middle - further * middle)._replace(score=0.0)
        elif _HINT < face.score < _SETTLED and not look:
            hint = face
        else:
            break
    return face


def _distinct(faces: list[Face]) -> list[Face]:
    """The surest find of each face."""
    kept: list[Face] = []
    boxes = np.empty((0, 4))
    for face in sorted(faces, key=lambda each: -each.score):
        ends = np.minimum(boxes[:, :2] + boxes[:, 2:], face.box[:2] + face.box[2:])
        shared = (ends - np.maximum(boxes[:, :2], face.box[:2])).clip(0).prod(axis=1)
        if not np.any(shared > _SAME * np.minimum(boxes[:, 2:].prod(axis=1), face.box[2:].prod())):
            kept, boxes = [*kept, face], np.vstack([boxes, face.box])
    return kept


def find_faces(photo: np.ndarray) -> list[Face]:
    """The faces of about 20 pixels or more in an RGB photograph, uint8, from left to right.

    Where no face is sure, it is searched again at other scales, for one that is much covered.
    """
    scale = max(_FINEST, _FINEST_SIDE / max(photo.shape[:2]))
    hints = _distinct([face for face in _searched(photo, scale) if face.score > _HINT])
    sure = [face for hint in hints if (face := _refined(photo, hint)).score > _FACE]
    if not sure:
        whole = min(scale, _WHOLE / math.sqrt(math.prod(photo.shape[:2])))
        hints = [face for share in (0.5, 0.75, 1.5) for face in _searched(photo, share * whole)]
        hints = sorted(hints, key=lambda face: -face.score)[:3]
        sure = [face for hint in hints if (face := _refined(photo, hint)).score > _FACE]
    return sorted(_distinct(sure), key=lambda face: face.box[0])


def find_frame(images: np.ndarray) -> crops.Frame:
    """Where the network's frame lies over grey faces that are cropped alike.

    It is found on their mean, and is `crops.USUAL_FRAME` if that shows no face.
    """
    mean = np.mean(images, axis=0, dtype=float)
    padding = np.array(mean.shape) // 2
    grey = np.pad(255 * (mean - mean.min()) / (np.ptp(mean) or 1), padding[:, None], "edge")
    faces = find_faces(np.repeat(grey.astype(np.uint8)[..., None], 3, axis=-1))
    if not faces:
        return crops.USUAL_FRAME
    points = max(faces, key=lambda face: face.score).points
    step = abs(alignment.similarity(points)[0])
    corner = points.mean() - step * (crops.POINTS.mean() + 0.5 + 0.5j) + 0.5 + 0.5j
    top, left = (np.array([corner.imag, corner.real]) - padding) / mean.shape
    height, width = step * crops.SIDE / np.array(mean.shape)
    return (
        round(float(top), 2),
        round(float(left), 2),
        round(float(height), 2),
        round(float(width), 2),
    )
