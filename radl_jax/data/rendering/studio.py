"""Photographing heads: accessories, lights, shadows and the camera."""

from typing import NamedTuple

import numpy as np

from radl_jax.data.alignment import Eyes
from radl_jax.data.images import as_bytes
from radl_jax.data.rendering.heads import Heads, drifted, inside, surface
from radl_jax.faces import Size

_PIXELS_A_BATCH = 160_000  # Small enough to stay in the processor's cache.


class Shot(NamedTuple):
    """The conditions of a photograph.

    Attributes:
        lights: The azimuth and elevation, in degrees, and the power of each lamp.
        ambient: The power of the light from all around.
        expression: A name in `heads.EXPRESSIONS`.
        accessory: "glasses", "sunglasses", "scarf", "hat" or nothing.
        unsteadiness: How far the crop and the face itself stray between photographs.
    """

    lights: tuple[tuple[float, float, float], ...] = ((0, 15, 0.7),)
    ambient: float = 0.35
    expression: str = "neutral"
    accessory: str = ""
    unsteadiness: float = 1.0


def photograph(
    heads: Heads, shot: Shot, size: Size, eyes: Eyes, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A uint8 image of each head, with its eyes near `eyes`, and the mask of its accessory."""
    count = len(heads.outline)
    images, masks = np.empty((count, *size), np.uint8), np.zeros((count, *size), bool)
    pixel = 1 / (eyes[2] - eyes[0])
    columns = (np.arange(size[1], dtype=np.float32) - eyes[0]) * pixel - 0.5
    rows = (np.arange(size[0], dtype=np.float32)[:, None] - eyes[1]) * pixel
    # Windows onto one run of sensor noise cost far less than fresh numbers for every pixel.
    noise = np.lib.stride_tricks.sliding_window_view(
        0.8 * rng.standard_normal(2 * images[0].size, np.float32), images[0].size
    )
    step = max(1, _PIXELS_A_BATCH // images[0].size)
    for start in range(0, count, step):
        batch = slice(start, start + step)
        sitters = drifted(heads.take(batch), 0.2 * shot.unsteadiness, rng)
        luck = rng.standard_normal((8, len(sitters.outline), 1, 1), np.float32)
        right, down, zoom = 0.009 * shot.unsteadiness * luck[:3]
        x, y = columns * (1 + zoom) + right, rows * (1 + zoom) + down
        depth, albedo = surface(sitters, shot.expression, x, y, rng)
        light = _illumination(depth, shot, pixel)
        if shot.accessory:
            cover, colour = _ACCESSORIES[shot.accessory](x, y, *luck[3:7])
            albedo += cover * (colour - albedo)
            # An accessory is lit as a cylinder, so that the face's relief does not show through.
            cylinder = np.broadcast_to(-0.4 * columns**2, (1, *size))
            light += cover * (_illumination(cylinder, shot, pixel) - light)
            masks[batch] = cover > 0.5
        exposure = 255 * np.exp(0.05 * luck[7])
        grain = noise[rng.integers(len(noise), size=len(x))].reshape(depth.shape)
        images[batch] = as_bytes(exposure * albedo * light + grain)
    return images, masks


def _illumination(depth: np.ndarray, shot: Shot, pixel: float) -> np.ndarray:
    """Lambert's law, with attached and cast shadows."""
    slope_y, slope_x = np.gradient(depth, pixel, axis=(1, 2))
    facing = 1 / np.sqrt(1 + slope_x**2 + slope_y**2)
    total = shot.ambient * (0.4 + 0.6 * facing)
    for azimuth, elevation, power in shot.lights:
        across, up = np.radians([azimuth, elevation])
        towards = (np.sin(across) * np.cos(up), -np.sin(up), np.cos(across) * np.cos(up))
        x, y, z = map(float, towards)
        lit = np.maximum(z - x * slope_x - y * slope_y, 0) * facing
        total += power * (lit if z > 0.7 else lit * _unshadowed(depth, x, y, z, pixel))
    return total


def _unshadowed(depth: np.ndarray, x: float, y: float, z: float, pixel: float) -> np.ndarray:
    """Walks from every pixel towards the lamp, and sees whether the surface rises above the ray."""
    height, width = depth.shape[1:]
    flat = float(np.hypot(x, y))
    horizon = depth.copy()
    for distance in (0.04, 0.08, 0.13, 0.19, 0.26, 0.36, 0.5):
        down, right = (round(distance * part / flat / pixel) for part in (y, x))
        here, there = (
            np.s_[:, max(0, -i) : height - max(0, i), max(0, -j) : width - max(0, j)]
            for i, j in ((down, right), (-down, -right))
        )
        ray = float(np.hypot(down, right)) * pixel * z / flat
        np.maximum(horizon[here], depth[there] - ray, out=horizon[here])
    return inside(depth - horizon + 0.02, 25)


Painted = tuple[np.ndarray, np.ndarray]  # How much of each pixel is covered, and in what albedo.


def _lenses(x: np.ndarray, y: np.ndarray, drop: np.ndarray, size: np.ndarray) -> Painted:
    """The radius within either lens, 1 at the rim, and the cover of the bridge and the arms."""
    y = y - 0.07 - 0.03 * drop
    radius = np.abs((np.abs(x) - 0.51) / 0.42) ** 3 + np.abs(y / (0.32 + 0.02 * size)) ** 3
    return radius, inside(0.03 - np.abs(y + 0.16)) * inside(radius - 1, 4)


def _glasses(x: np.ndarray, y: np.ndarray, *style: np.ndarray) -> Painted:
    radius, bar = _lenses(x, y, *style[:2])
    return np.maximum(inside(0.2 - np.abs(radius - 0.9), 4), bar), 0.1 * np.exp(0.5 * style[2])


def _sunglasses(x: np.ndarray, y: np.ndarray, *style: np.ndarray) -> Painted:
    radius, bar = _lenses(x, y, *style[:2])
    glint = inside(0.08 - np.abs(np.abs(x) - 0.4 - 0.08 * style[2]))
    glint = glint * inside(0.06 - np.abs(y - 0.05 * style[3]))
    return np.maximum(inside(1 - radius, 4), bar), 0.06 + 0.8 * glint


def _scarf(x: np.ndarray, y: np.ndarray, *style: np.ndarray) -> Painted:
    drop, tilt, phase, shade = style
    below = y - (0.74 + 0.06 * drop + 0.07 * tilt * x - 0.1 * x**2)
    tartan = np.tanh(3 * np.sin(7 * x + 3 * phase)) + np.sin(11 * below + 3 * shade)
    return inside(below), (0.2 + 0.06 * tartan) * np.exp(0.2 * shade)


def _hat(x: np.ndarray, y: np.ndarray, *style: np.ndarray) -> Painted:
    drop, tilt, phase, shade = style
    above = -0.34 + 0.07 * drop + 0.04 * tilt * x + 0.15 * x**2 - y
    weave = 1 + 0.2 * np.sin(30 * x + phase) - 0.5 * inside(0.15 - above)
    return inside(above), 0.3 * np.exp(0.6 * shade) * weave


_ACCESSORIES = {"glasses": _glasses, "sunglasses": _sunglasses, "scarf": _scarf, "hat": _hat}
