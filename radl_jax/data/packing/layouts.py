"""Which axes of an array hold the images, where the file does not say."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from radl_jax.data.packing import evidence
from radl_jax.faces import Size

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_EVIDENCE = 256, 2**21  # A guess is based on at most this many images, and pixels.
_SMOOTH = 0.72  # The roughness of a face is under this even at 14x11, and that of noise is 1.
_SMOOTH_ALONE = 0.4  # A matrix of flattened faces can pass for one image by the looser bound.
_CLEARLY = 0.8


class Layout(NamedTuple):
    """One way to read an array, or each array of a cell.

    Attributes:
        axes: A letter for each: `n` images, `h` height, `w` width, `c` colour, `p` all pixels.
        shape: Of an image; if flattened, the number of its lines and their length.
        roughness: Of the images so read.
        coloured: Whether the planes along `c` look like one picture.
    """

    axes: str
    shape: Size = (0, 0)
    roughness: float = 1
    coloured: bool = False


def arranged(array: np.ndarray, axes: str) -> np.ndarray:
    """A view with the axes of images first, the outermost leading, and colour last."""
    for spare in "nc":  # Axes of length 1 were dropped.
        axes = axes.replace(spare, "", max(len(axes) - array.ndim, 0))
    images = [axis for axis, letter in enumerate(axes) if letter == "n"]
    pixels = [axes.index(letter) for letter in "phwc" if letter in axes]
    view = array.transpose(*(images if axes.startswith("n") else images[::-1]), *pixels)
    return view if images else view[None]


def split_shape(array: np.ndarray, axes: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The `arranged` array's shape in two: that of its grid of images, and that of one image."""
    shape = arranged(array, axes).shape
    inner = min(len(axes.replace("n", "")), array.ndim)
    return shape[:-inner], shape[-inner:]


def grey(stack: np.ndarray) -> np.ndarray:
    """The luma of `(count, height, width, colours)`. Any other stack is grey already."""
    return stack[..., :3] @ _LUMA if stack.ndim == 4 else stack


def sample(arrays: Sequence[np.ndarray], axes: str) -> np.ndarray:
    """Some of the images that are as large as those of the largest array, reined in."""
    _, image = split_shape(max(arrays, key=np.size), axes)
    alike = [array for array in arrays if split_shape(array, axes)[1] == image]
    count = max(1, min(_EVIDENCE[0], _EVIDENCE[1] // math.prod(image)))
    alike = alike[:: math.ceil(len(alike) / count)]
    parts = []
    for array in alike:
        grid, _ = split_shape(array, axes)
        every = math.ceil(math.prod(grid) * len(alike) / count)
        chosen = np.unravel_index(np.arange(0, math.prod(grid), every), grid)
        parts.append(arranged(array, axes)[chosen])
    return evidence.reined_in(np.concatenate(parts))


def _all_axes(rank: int) -> Iterator[str]:
    for place in range(rank):
        yield "n" * place + "p" + "n" * (rank - place - 1)
    for image in ("hw", "hwc", "chw"):
        if (rest := rank - len(image)) >= 0:
            yield from dict.fromkeys(["n" * rest + image, image + "n" * rest])


def _suits(arrays: Sequence[np.ndarray], axes: str, shape: Size | None) -> bool:
    """Whether the lengths of the axes allow the layout. Unflattened cells may differ in size."""
    if any(array.ndim < ("p" in axes) + 2 * ("h" in axes) for array in arrays):
        return False
    images = {split_shape(array, axes)[1] for array in arrays}
    if "p" in axes:
        return len(images) == 1 and (shape is None or images == {(math.prod(shape),)})
    if any(image[2:] not in [(), (3,), (4,)] for image in images):
        return False
    sides = {image[:2] for image in images}
    return shape in sides if shape else all(evidence.face_shaped(h, w, 4) for h, w in sides)


def _flattened(rows: np.ndarray, axes: str, shape: Size | None, by_columns: bool) -> Layout | None:
    def folded(length: int) -> Layout:
        images = rows.reshape(len(rows), -1, length)
        return Layout(axes, (images.shape[1], length), evidence.roughness(images))

    if (length := evidence.line_length(rows)) and (shown := folded(length)).roughness < _SMOOTH:
        return shown
    if shape is None:
        return None
    usual, other = map(folded, shape if by_columns else shape[::-1])
    return other if other.roughness < _CLEARLY * usual.roughness else usual


def _stacked(images: np.ndarray, axes: str, count: int, stated: bool) -> Layout | None:
    height, width = images.shape[1:3]
    roughness = evidence.roughness(grey(images))
    coloured = images.ndim == 4 and evidence.shared_detail(images) > (0.85 if count > 1 else 0.92)
    if images.shape[3:] == (4,) and not coloured:
        return None
    smooth = roughness < (_SMOOTH_ALONE if axes == "hw" and count == 1 else _SMOOTH)
    plain = evidence.face_shaped(height, width) and 1 < count < height * width
    return Layout(axes, (height, width), roughness, coloured) if stated or smooth or plain else None


def find_layouts(
    arrays: Sequence[np.ndarray], shape: Size | None, by_columns: bool
) -> list[Layout]:
    """The layouts under which the arrays may be faces, of `shape` if it is given.

    Neighbouring pixels are more alike than neighbouring images, so much rougher ones are left out.
    """
    found: list[Layout] = []
    for axes in _all_axes(max(array.ndim for array in arrays)):
        if axes == "hw" and found and shape is None:  # Flattened images showed their lines.
            continue
        if _suits(arrays, axes, shape):
            images = sample(arrays, axes)
            count = sum(math.prod(split_shape(array, axes)[0]) for array in arrays)
            layout = (
                _flattened(images, axes, shape, by_columns)
                if "p" in axes
                else _stacked(images, axes, count, shape is not None)
            )
            found += [layout] if layout else []
    least = min((layout.roughness for layout in found), default=0)
    return [layout for layout in found if layout.roughness <= max(0.5, least / _CLEARLY)]


def sure_layout(layouts: Sequence[Layout]) -> Layout | None:
    """The smoothest layout, unless one with images of another shape comes close."""
    best = min(layouts, key=lambda layout: layout.roughness)
    close = [other for other in layouts if other.roughness * _CLEARLY <= best.roughness]
    if any(other.shape != best.shape for other in close):
        return None
    # Three planes are an image's colours, or three images.
    twins = [t for t in layouts if t.axes.replace("c", "n") == best.axes.replace("c", "n")]
    return max(twins, key=lambda twin: twin.coloured if "c" in twin.axes else 0.5)
