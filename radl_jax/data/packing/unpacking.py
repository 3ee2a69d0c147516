"""Upright grey images from arrays whose layout is known."""

import statistics
from collections.abc import Sequence

import numpy as np

from radl_jax.data.images import grey_levels, resize_images, same_proportions
from radl_jax.data.packing import evidence
from radl_jax.data.packing.layouts import Layout, arranged, grey, sample, split_shape
from radl_jax.faces import Size

_WILD = 1e5  # Beside a pixel this many times the usual, float32 loses the face.


def stacked(array: np.ndarray, axes: str) -> np.ndarray:
    """The array with its samples along one axis, the first."""
    return arranged(array, axes).reshape(-1, *split_shape(array, axes)[1])


def unpack(
    arrays: Sequence[np.ndarray], layout: Layout, shape: Size | None, by_columns: bool
) -> np.ndarray:
    """The images as `(count, height, width)`, each on a scale of 0 to 255.

    An empty array is one blank image. An error's message continues the file's name.
    """
    filled = [array for array in arrays if array.size]
    stacks = [stacked(array, layout.axes) for array in filled]
    if "p" in layout.axes:
        stacks = [stack.reshape(-1, *layout.shape) for stack in stacks]
        some = sample(filled, layout.axes).reshape(-1, *layout.shape)
        if _lines_are_columns(some, shape, by_columns):
            stacks = [stack.mT for stack in stacks]
    stacks = [grey(_scaled(stack)) for stack in stacks]
    if len(arrays) == 1:
        return stacks[0]
    size = shape or statistics.median_high((s[0].size, s.shape[1:]) for s in stacks)[1]
    resized = (_resized(stack, size) for stack in stacks)
    blank = np.zeros((1, *size), np.uint8)
    return np.concatenate([next(resized) if array.size else blank for array in arrays])


def _resized(stack: np.ndarray, size: Size) -> np.ndarray:
    _, height, width = stack.shape
    if not same_proportions((height, width), size):
        raise ValueError(
            f"has images of {height}x{width} among others of {size[0]}x{size[1]}: crop them alike"
        )
    return stack if (height, width) == size else resize_images(stack, size)


def _scaled(images: np.ndarray) -> np.ndarray:
    """`grey_levels` of each image on its own, so that none can change another.

    A wild pixel, such as a marker of missing data, counts as infinite.
    """
    if images.dtype == np.uint8:
        return np.ascontiguousarray(images)
    scaled = np.empty(images.shape, np.float32)
    for out, image in zip(scaled, images, strict=True):
        sizes = np.abs(image, dtype=np.float64)
        lit = sizes[sizes > 0]
        usual = np.quantile(lit, 0.9, method="lower") if lit.size else np.inf
        out[:] = grey_levels(np.where(sizes / _WILD > usual, np.nan, image))
    return scaled


def _lines_are_columns(by_rows: np.ndarray, shape: Size | None, by_columns: bool) -> bool:
    """Whether images that were folded row by row must be transposed.

    Arrays pass between MATLAB and NumPy, so the format's own order, `by_columns`, gives way to a
    stated shape and to clear evidence. Few faces are wider than high, so that takes evidence too.
    """
    usual = by_rows.mT if by_columns else by_rows
    if shape is not None and usual.shape[1:] != shape:
        usual, by_columns = usual.mT, not by_columns
    (count, height, width), upright = usual.shape, evidence.uprightness(usual)
    # A few faces, lit from the side, can seem to lie on theirs.
    turned = upright < (-0.4 if count > 32 or (shape is None and width > height) else -0.75)
    found = (width, height) if turned else (height, width)
    if shape is None:
        unsure = abs(upright) < 0.9 if found[1] > found[0] else upright < 0 and not turned
        if unsure or found[1] >= 1.5 * found[0]:  # As wide as three colours side by side.
            raise ValueError(
                f"does not show whether its images are {height}x{width}, or which way up: give "
                "`image_shape`, or save them unflattened"
            )
    elif found != shape:
        raise ValueError(
            f"has images {found[0]} high and {found[1]} wide, but `image_shape` is "
            f"{shape[0]}x{shape[1]}"
        )
    return by_columns != turned
