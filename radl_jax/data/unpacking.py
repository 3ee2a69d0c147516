"""Recovering upright images from an array that does not say how they were packed."""

import math

import numpy as np

from radl_jax.data.images import grey_levels
from radl_jax.faces import Size

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_EVIDENCE = 256  # The number of images that a guess is based on.
_WILD = 1e5  # Beside a pixel this many times the usual, float32 loses the face.


def sample_axes(array: np.ndarray, shape: Size | None) -> dict[int | None, int]:
    """The number of images if they lie along the first axis, the last, or none: a single one."""
    if array.ndim == 1 or (shape is not None and array.shape == tuple(shape)):
        return {None: 1}
    return {0: array.shape[0], -1: array.shape[-1]}


def unpack(
    array: np.ndarray, *, count: int | None, shape: Size | None, column_major: bool
) -> np.ndarray:
    """The array as `(count, height, width)`, each image on a scale of 0 to 255.

    An error's message continues the file's name.
    """
    options = [
        array[None] if axis is None else np.moveaxis(array, axis, 0)
        for axis, length in sample_axes(array, shape).items()
        if count in (None, length)
    ]
    if options[0].ndim == 2:
        return _scaled(_folded(options, shape, column_major))
    stacks = [stack for stack in options if len(_image_shape(stack)) == 2]
    if shape is not None:
        stacks = [stack for stack in stacks if _image_shape(stack) == tuple(shape)]
    if not stacks:
        raise ValueError(
            "has no stack of grey or RGB images" + " of that --image_shape" * bool(shape)
        )
    stacks = [stack for stack in stacks if _face_shaped(*_image_shape(stack))] or stacks
    # Neighbouring pixels are more alike than neighbouring images.
    return _grey(_scaled(min(stacks, key=_roughness)))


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


def _image_shape(stack: np.ndarray) -> tuple[int, ...]:
    return _grey(stack[:0]).shape[1:]


def _grey(stack: np.ndarray) -> np.ndarray:
    if stack.ndim == 4 and stack.shape[-1] == 3:
        return stack @ _LUMA
    if stack.ndim == 4 and stack.shape[1] == 3:
        return np.moveaxis(stack, 1, -1) @ _LUMA
    return stack


def _face_shaped(height: int, width: int) -> bool:
    return min(height, width) >= 8 and height <= 2 * width and width <= 2 * height


def _sample(images: np.ndarray) -> np.ndarray:
    """Some of the images, with outlying values reined in so that they cannot sway a guess."""
    sample = np.nan_to_num(images[:: math.ceil(len(images) / _EVIDENCE)].astype(np.float64))
    lit = sample[sample != 0]
    low, high = np.quantile(lit, [0.2, 0.8], method="nearest") if lit.size else (0, 0)
    spread = high - low or abs(high)
    return sample.clip(low - spread, high + spread).astype(np.float32)


def _roughness(images: np.ndarray) -> float:
    sample = _grey(_sample(images))
    return float(sum(np.abs(np.diff(sample, axis=axis)).mean() for axis in (1, 2)))


def _line_length(rows: np.ndarray) -> int | None:
    """The length of the lines that were laid end to end, if the pixels show it clearly.

    Pixels that are one line apart were neighbours, so their difference has a sharp dip there.
    """
    rows, pixels = _sample(rows), rows.shape[1]

    def change(lag: int) -> float:
        return float(np.abs(rows[:, lag:] - rows[:, :-lag]).mean())

    lags = [lag for lag in range(8, pixels // 8 + 1) if pixels % lag == 0]
    dips = [lag for lag in lags if change(lag) < min(change(lag - 1), change(lag + 1))]
    best = min(dips, key=change, default=None)
    if best and change(best) < 0.8 * change(best // 2) and _face_shaped(best, pixels // best):
        return best
    return None


def _mirror_symmetry(face: np.ndarray) -> float:
    """The correlation of a face's detail with its mirror image, from -1 to 1."""
    from scipy.ndimage import gaussian_filter

    scale = math.sqrt(face.size) / 40
    detail = gaussian_filter(face, scale) - gaussian_filter(face, 2 * scale)
    return float(np.sum(detail * detail[:, ::-1]) / (np.sum(detail**2) + 1e-9))


def _folded(options: list[np.ndarray], shape: Size | None, column_major: bool) -> np.ndarray:
    """Flattened images, given each way round that the samples may lie, as upright ones."""
    if shape is not None:
        options = [rows for rows in options if rows.shape[1] == math.prod(shape)]
        if not options:
            raise ValueError(f"has no images of {shape[0]}x{shape[1]} pixels, the --image_shape")
    shown = [(rows, length) for rows in options if (length := _line_length(rows))]
    if len(shown) == 1:
        rows, length = shown[0]
    elif shape is not None and len(options) == 1:
        rows, length = options[0], shape[0 if column_major else 1]
    else:
        raise ValueError("does not show the shape of its images: give --image_shape, as in 42x30")
    by_rows = rows.reshape(len(rows), -1, length)
    images, other = (by_rows.mT, by_rows) if column_major else (by_rows, by_rows.mT)
    if shape is not None and images.shape[1:] != tuple(shape):
        images, other = other, images
    # Arrays pass between MATLAB and NumPy, so the format's own order gives way to clear evidence.
    upright, sideways = (_mirror_symmetry(_sample(way).mean(axis=0)) for way in (images, other))
    if sideways > max(0.6, upright + 0.3):
        images = other
    if shape is not None and images.shape[1:] != tuple(shape):
        found = "{} high and {} wide".format(*images.shape[1:])
        raise ValueError(f"has images {found}, but --image_shape is {shape[0]}x{shape[1]}")
    return images
