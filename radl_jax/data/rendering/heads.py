"""Heads as depth and albedo maps.

Lengths are in eye distances, from the point between the eyes, with y downwards. A head is a dome
plus Gaussian blobs. Blobs are separable, so all those of an image sum in one matrix product.
Identity, expression and the drift between sittings all act on the same few controls of each part.
"""

from typing import NamedTuple

import numpy as np


def _arc(first: float, last: float, count: int, y: float, bend: float, *look: float) -> list:
    """Blobs along a parabola that drops by `bend` at its ends."""
    steps = np.linspace(-1, 1, count)
    return [(first + (last - first) * (t + 1) / 2, y + bend * t**2, *look) for t in steps]


# A part has the x of its middle, its strength, and blobs (x, y, width, height, depth, log albedo).
# The parts are those of one half of the face, and are mirrored.
_PARTS: dict[str, tuple[float, float, list]] = {
    "brow": (0.5, 1, _arc(0.24, 0.78, 6, -0.29, 0.07, 0.07, 0.04, 0.008, -0.62)),
    "socket": (0.5, 1, [(0.45, 0, 0.23, 0.15, -0.13, -0.2), (0.5, 0, 0.13, 0.08, 0.05, 0)]),
    "lid": (0.5, 1, _arc(0.35, 0.66, 5, -0.06, 0.06, 0.045, 0.018, 0, -0.75)),
    "eye": (0.5, 1, [(0.5, 0.01, 0.1, 0.035, 0, 0.85), (0.5, 0, 0.043, 0.043, 0, -2.9)]),
    "cheek": (
        0.55,
        1,
        [(0.55, 0.42, 0.22, 0.2, 0.06, 0.05), (0.5, 0.14, 0.13, 0.025, -0.01, -0.1)],
    ),
    "bridge": (0, 1, [(0.02, 0.1, 0.08, 0.2, 0.025, 0), (0.02, 0.4, 0.095, 0.17, 0.06, 0)]),
    "nose": (
        0,
        1,
        [
            (0.03, 0.6, 0.09, 0.09, 0.07, 0),
            (0.2, 0.65, 0.065, 0.06, 0.07, 0),
            (0.13, 0.72, 0.055, 0.028, -0.02, -1.2),
        ],
    ),
    "fold": (
        0.4,
        0.5,
        [(0.33 + 0.05 * i, 0.7 + 0.1 * i, 0.035, 0.07, -0.012, -0.15) for i in range(4)],
    ),
    "lips": (0, 1, [(0.1, 0.96, 0.15, 0.04, 0.03, -0.22), (0.08, 1.1, 0.14, 0.045, 0.03, -0.2)]),
    "mouth": (0, 1, _arc(0.04, 0.36, 5, 1.03, 0, 0.055, 0.018, -0.008, -0.6)),
    "teeth": (0, 0, _arc(0.05, 0.25, 3, 1.02, 0, 0.07, 0.028, 0, 1.0)),
    "gape": (0, 0, [(0.1, 1.17, 0.13, 0.11, -0.08, -1.7)]),
    "chin": (0, 1, [(0.08, 1.42, 0.17, 0.13, 0.06, 0), (0.06, 1.23, 0.12, 0.04, -0.015, -0.08)]),
    "beard": (
        0,
        0,
        [
            (0.17, 0.87, 0.15, 0.05, 0, -0.6),
            (0.15, 1.45, 0.3, 0.16, 0, -0.4),
            (0.7, 1.1, 0.16, 0.3, 0, -0.4),
        ],
    ),
}
_BLOBS = np.array([blob for _, _, blobs in _PARTS.values() for blob in blobs])
_PART = np.array([part for part, (_, _, blobs) in enumerate(_PARTS.values()) for _ in blobs])
_MIDDLE, _STRENGTH = np.array([part[:2] for part in _PARTS.values()])[_PART].T

# The controls of a part: drop, log width, log thickness, added strength, and curl.
_SPREAD = np.array([0.035, 0.12, 0.2, 0.25, 0.15])
_STILL = ("eye", "lid", "teeth", "gape")
_MARKS = 96

EXPRESSIONS: dict[str, dict[str, tuple[float, ...]]] = {
    "neutral": {},
    "smile": {
        "mouth": (0.02, 0.2, 0.5, 0, -0.6), "lips": (0.01, 0.25, 0, 0, -0.5),
        "teeth": (0, 0.1, 0, 1, -0.5), "fold": (-0.03, 0.2, 0, 1.4, 0),
        "cheek": (-0.06, 0, 0, 0.7, 0), "eye": (0, 0, -0.25, 0, 0),
    },
    "frown": {
        "brow": (0.08, 0.05, 0.1, 0.1, -0.4), "mouth": (0, -0.1, 0, 0.2, 0.6),
        "eye": (0, 0, -0.2, 0, 0), "lips": (0, -0.1, -0.3, 0, 0.4),
    },
    "scream": {
        "gape": (0.04, 0.1, 0.2, 1, 0), "teeth": (-0.03, 0, 0, 0.8, 0.3),
        "chin": (0.2, 0, 0, 0, 0), "fold": (0, 0.1, 0, 1.5, 0), "brow": (0.06, 0, 0, 0, -0.2),
        "eye": (0, 0, -0.6, -0.7, 0), "lid": (0.04, 0, 0.2, 0, -1), "nose": (-0.04, 0.1, 0, 0, 0),
    },
    "surprise": {
        "brow": (-0.1, 0, 0, 0, 0.3), "eye": (0, 0, 0.25, 0, 0), "lid": (-0.02, 0, 0, 0, 0),
        "gape": (-0.07, -0.3, -0.4, 0.8, 0), "chin": (0.08, 0, 0, 0, 0),
    },
    "blink": {"eye": (0, 0, 0, -1, 0), "lid": (0.08, 0, 0, 0, -3.5)},
}  # fmt: skip


class Heads(NamedTuple):
    """Random traits, one head a row, each of unit variance in a population."""

    controls: np.ndarray  # (count, parts, 5)
    marks: np.ndarray  # (count, marks, 2): the depth and albedo of blemishes
    outline: np.ndarray  # (count, 10): skull, jaw, skin and hair
    places: np.ndarray  # (count, marks, 3): the blemishes' positions and sizes, which never change

    def take(self, rows: np.ndarray | slice) -> "Heads":
        """Some of the heads."""
        return Heads(*(trait[rows] for trait in self))


def draw_heads(count: int, rng: np.random.Generator) -> Heads:
    """Distinct heads. The first ones do not depend on how many are drawn."""
    shapes = [(len(_PARTS), 5), (_MARKS, 2), (10,), (_MARKS, 3)]
    streams = zip(rng.spawn(len(shapes)), shapes, strict=True)
    return Heads(*(stream.standard_normal((count, *shape)) for stream, shape in streams))


def drifted(heads: Heads, amount: float, rng: np.random.Generator) -> Heads:
    """The same people at another moment: a share `amount`² of each trait's variance is new."""
    fresh = draw_heads(len(heads.outline), rng)
    kept = np.sqrt(1 - amount**2)
    mixed = Heads(*(kept * old + amount * new for old, new in zip(heads, fresh, strict=True)))
    return mixed._replace(places=heads.places)


def inside(distance: np.ndarray, sharpness: float = 30) -> np.ndarray:
    """A soft edge: 1 where `distance` is well above zero, and 0 where it is well below."""
    return (distance * np.float32(sharpness) + np.float32(0.5)).clip(0, 1)


def _blobs(heads: Heads, expression: str, rng: np.random.Generator) -> np.ndarray:
    """Every head's blobs, `(6, count, blobs)`."""
    pose = np.array([EXPRESSIONS[expression].get(part, (0,) * 5) for part in _PARTS])
    spread = _SPREAD * np.where(np.isin(list(_PARTS), _STILL), 0.3, 1)[:, None]
    controls = heads.controls * spread + pose * rng.uniform(0.7, 1.2, (len(heads.outline), 1, 1))
    controls[:, -1, 3] = (heads.controls[:, -1, 3] - 0.6).clip(0, 1)
    drop, wide, thick, added, curl = np.moveaxis(controls[:, _PART], -1, 0)
    x, y, width, height, depth, albedo = _BLOBS.T
    across, strength = (x - _MIDDLE) * np.exp(wide), (_STRENGTH + added).clip(0)
    y = (y + drop + curl * across**2) * (1 + 0.03 * heads.outline[:, :1])
    half = np.stack(
        [
            _MIDDLE + across,
            y,
            width * np.exp(wide),
            height * np.exp(thick),
            depth * strength,
            albedo * strength,
        ]
    )
    mark_x, mark_y, size = np.moveaxis(heads.places, -1, 0)
    size, (bump, stain) = 0.07 * np.exp(0.5 * size), np.moveaxis(heads.marks, -1, 0)
    marks = np.stack(
        [0.5 * mark_x, 0.4 + 0.65 * mark_y, size, size, 0.07 * size * bump, 0.08 * stain]
    )
    mirror = np.array([-1, 1, 1, 1, 1, 1])[:, None, None]
    return np.concatenate([half, half * mirror, marks], axis=2)


def _bells(positions: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Gaussians `(count, blobs, pixels)`, no narrower than a pixel can show."""
    blurred = np.hypot(widths, 0.4 * (positions[:, 1:2] - positions[:, :1]))
    squares = np.square((positions[:, None] - centres[..., None]) / blurred[..., None])
    # The floor keeps products clear of subnormal numbers, which are a hundred times slower.
    return np.exp(-0.5 * np.minimum(squares, 50)) * (widths / blurred)[..., None]


def surface(
    heads: Heads, expression: str, x: np.ndarray, y: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Depth and albedo `(count, H, W)` on the float32 grids x `(count, 1, W)`, y `(count, H, 1)`.

    Each head is turned a little, at random, which moves its features against its outline.
    """
    blob_x, blob_y, width, height, bump, stain = _blobs(heads, expression, rng).astype(np.float32)
    roll, yaw = 0.013 * rng.standard_normal((2, len(x), 1), np.float32)
    turned_x = blob_x - roll * blob_y + yaw * (1 - blob_x**2)
    columns = _bells(x[:, 0], turned_x, width)
    rows = _bells(y[..., 0], blob_y + roll * blob_x, height).transpose(0, 2, 1)
    relief, tone = ((rows * amount[:, None]) @ columns for amount in (bump, stain))

    traits = heads.outline.T[..., None, None].astype(np.float32)
    length, breadth, jaw, skin, shade, hairline, temples, parting, fringe, mane = traits
    half_width = (1.03 + 0.04 * breadth) * (1 - (0.09 + 0.025 * jaw) * y.clip(0, 1.7) ** 2)
    radius = np.square(x / half_width) + np.abs((y - 0.1) / (1.58 + 0.06 * length)) ** 3
    depth = 0.8 * np.sqrt(np.maximum(1 - radius, 0) + np.float32(0.02)) + relief
    face = inside(1 - radius, 14)
    neck = inside(0.68 - np.abs(x)) * inside(y - 0.5)
    albedo = 0.9 - 0.55 * neck
    albedo += face * (0.62 * np.exp(tone + 0.1 * skin) - albedo)

    strands = np.sin(23 * x + 9 * parting) + np.sin(41 * x + 7 * fringe)
    edge = -0.98 + 0.12 * hairline + (0.42 + 0.09 * temples) * x**4 + 0.1 * parting * x
    cap = inside(edge + 0.015 * fringe * strands - y, 9)
    sides = inside(radius - 0.93, 9) * inside(0.4 + 0.8 * mane - y, 4)
    hair = np.maximum(cap, sides)
    albedo += hair * (0.11 * np.exp(0.4 * shade) * (1 + 0.12 * strands) - albedo)
    return depth, albedo
