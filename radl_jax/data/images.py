"""The one image reader, and resizing on the host."""

import math
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from radl_jax.faces import Size, check_size

PathLike = str | os.PathLike[str]

pillow_heif.register_heif_opener()

MAX_PIXELS = 120_000_000
FORMATS = ("PPM", "PNG", "JPEG", "BMP", "TIFF", "GIF", "WEBP", "AVIF", "HEIF")
_MAX_STRETCH = 1.4  # A square crop of an upright face passes, and a sideways one does not.
_TOO_LARGE = f"is over the limit of {MAX_PIXELS // 10**6} megapixels"
# For each EXIF orientation: whether to transpose, then the steps along the rows and the columns.
_UPRIGHT = {
    "2": (False, 1, -1),
    "3": (False, -1, -1),
    "4": (False, -1, 1),
    "5": (True, 1, 1),
    "6": (True, 1, -1),
    "7": (True, -1, -1),
    "8": (True, -1, 1),
}


def read_image(path: PathLike, size: Size | None = None) -> np.ndarray:
    r"""An image file as upright grey values from 0 to 255, float32 `(height, width)`.

    The content, not the name, tells the format. Colour becomes luma, transparent parts become
    black, and deeper images are scaled by `grey_levels`.

    Raises:
        ValueError: The file is not a whole image of at most `MAX_PIXELS`.
        OSError: It cannot be opened.

    Examples:
        >>> _ = Path("ann.pgm").write_bytes(b"P5 2 1 255 \x00\xff")
        >>> read_image("ann.pgm").tolist()
        [[0.0, 255.0]]
    """
    return resize_images(_read(path, _luma)[None], size)[0]


def read_photograph(path: PathLike) -> np.ndarray:
    r"""As `read_image`, but in colour: upright RGB, uint8 `(height, width, 3)`.

    >>> _ = Path("ann.ppm").write_bytes(b"P6 1 1 255 \x00\x80\xff")
    >>> read_photograph("ann.ppm").tolist()
    [[[0, 128, 255]]]
    """
    return as_photograph(_read(path, _colours))


def as_photograph(values: np.ndarray) -> np.ndarray:
    """A grey, RGB or RGBA array of any depth as uint8 RGB, scaled as by `grey_levels`."""
    values = values[..., None] if values.ndim == 2 else values
    if values.ndim != 3 or values.shape[2] not in (1, 3, 4) or not values.size:
        raise ValueError(f"must be a photograph (height, width, 3), got shape {values.shape}")
    if values.dtype.kind not in "iuf" or (
        values.dtype.kind == "f" and not np.isfinite(values).all()
    ):
        raise ValueError("has pixels that are not finite numbers")
    if math.prod(values.shape[:2]) > MAX_PIXELS:
        raise ValueError(_TOO_LARGE)
    values = values[..., :3] if values.dtype == np.uint8 else as_bytes(grey_levels(values[..., :3]))
    return np.ascontiguousarray(np.broadcast_to(values, (*values.shape[:2], 3)))


def _read(path: PathLike, convert: Callable[[Image.Image], np.ndarray]) -> np.ndarray:
    with Path(path).open("rb") as stream:
        try:
            return _decode(stream, convert)
        except ValueError as error:
            raise ValueError(f"{path} {error}") from error


def _decode(stream: BinaryIO, convert: Callable[[Image.Image], np.ndarray]) -> np.ndarray:
    head = stream.read(64)
    try:
        # Pillow warns of odd metadata, which does not matter, and of sizes below our limit.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")
            image = Image.open(stream, formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            values = _upright(convert(image), image)
    except Image.DecompressionBombError:
        raise ValueError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise ValueError(why_unreadable(head, "an image")) from None
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds on damaged input.
        raise ValueError(f"is truncated or damaged ({' '.join(str(error).split())})") from error
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError("has pixels that are NaN or infinite")
    tags = getattr(image, "tag_v2", {})
    if values.dtype == np.uint8:
        if _has_16_bits(head, tags.get(ExifTags.Base.BitsPerSample, ())):
            _check_deep_colour(values, planar=tags.get(ExifTags.Base.PlanarConfiguration) == 2)
    elif tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # Pillow inverts up to 8 bits.
        values = values.astype(np.float32)
        values = _real_range(values)[1] - values
    return grey_levels(values)


def _has_16_bits(head: bytes, tiff_bits: tuple[int, ...]) -> bool:
    if head.startswith(b"\x89PNG"):
        return head[24] == 16  # The bit depth, in the first chunk.
    return 16 in tiff_bits or (head.startswith((b"P3", b"P6")) and b"65535" in head.split())


def _check_deep_colour(luma: np.ndarray, planar: bool) -> None:
    """Pillow gives the high bytes, which 10 to 14 bits hardly reach, and misreads planes."""
    if planar or luma.max() < 64:
        cause = "has its 16-bit colour in planes" if planar else "uses little of its 16-bit colour"
        raise ValueError(f"{cause}: save it as grey, or with 8 bits a channel")


def _luma(image: Image.Image) -> np.ndarray:
    if image.mode == "F" or image.mode.startswith("I"):
        return np.asarray(image)
    if image.has_transparency_data:
        image = image.convert("RGBA").convert("LA").convert("La").getchannel(0)
    return np.asarray(image if image.mode == "L" else image.convert("L"))


def _colours(image: Image.Image) -> np.ndarray:
    if Image.getmodebase(image.mode) == "L":
        return _luma(image)
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA").convert("RGBa"))[..., :3]
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _upright(values: np.ndarray, image: Image.Image) -> np.ndarray:
    """The values turned by the EXIF orientation, which stands however sloppy the other tags are.

    `ImageOps.exif_transpose` writes them all again, and fails on any that has the wrong type.
    """
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # A block that is no EXIF at all; viewers show the pixels as they are.
        return values
    transposed, down, across = _UPRIGHT.get(str(orientation), (False, 1, 1))
    return (values.swapaxes(0, 1) if transposed else values)[::down, ::across]


def why_unreadable(head: bytes, expected: str) -> str:
    """The cause to give for a file that starts with `head` and is not what was `expected`."""
    if not head:
        return "is empty"
    if head.startswith(b"version https://git-lfs"):
        return f"is a Git LFS pointer, not {expected}: fetch it with `git lfs pull`"
    return f"is damaged, or not {expected} in a supported format"


def grey_levels(values: np.ndarray) -> np.ndarray:
    """Pixel values of any depth on a scale of 0 to 255.

    Files seldom state their real range: cameras put 10 to 14 bits in 16, and floats run to 1 or
    to 255. So 8-bit values that were widened are restored exactly, others are scaled by the
    smallest usual depth that holds them, and signed ones are stretched over the scale. A float's
    slight overshoot, as bicubic resizing leaves, is clipped. Values that are not finite become NaN.
    """
    if values.dtype == np.uint8:
        return values
    values = values.astype(np.result_type(values, np.float32))
    finite = np.isfinite(values)
    values[~finite] = 0
    black, white = _real_range(values)
    values[~finite] = np.nan
    values -= black
    values /= (white - black) / 255
    return values.clip(0, 255).astype(np.float32, copy=False)


def _real_range(values: np.ndarray) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    if low < -0.2 * max(high, 0):
        return low, max(high, 0)
    if high <= 1.2:
        return 0, 1
    if high <= 1.2 * 255 and (high <= 255 or (values % 1).any()):
        return 0, 255
    for widening in (257, 256):
        if high < 2**16 and not (values % widening).any():
            return 0, 255 * widening
    return 0, next((2**bits - 1 for bits in (10, 12, 14, 16) if high < 2**bits), high)


def resize_images(images: np.ndarray, size: Size | None, *, cubic: bool = False) -> np.ndarray:
    """A stack of images as float32 at `size`, by antialiased bilinear or `cubic` interpolation.

    >>> resize_images(np.ones((3, 8, 6)), (4, 3)).shape
    (3, 4, 3)
    """
    images = np.asarray(images)
    if images.ndim != 3:
        raise ValueError(f"`images` must be (count, height, width), got shape {images.shape}")
    if size is None or tuple(size) == images.shape[1:]:
        return images.astype(np.float32)
    check_size(size)
    kernel = Image.Resampling.BICUBIC if cubic else Image.Resampling.BILINEAR
    resized = np.empty((len(images), *size), np.float32)
    for out, image in zip(resized, images, strict=True):
        picture = Image.fromarray(np.asarray(image, np.float32))  # So that nothing is rounded.
        out[:] = np.asarray(picture.resize(size[::-1], kernel))
    return resized.clip(0, 255) if cubic else resized  # A cubic overshoots at edges.


def same_proportions(a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether images of these sizes may be cropped alike, so that one can be resized to the other.

    >>> same_proportions((100, 100), (165, 120)), same_proportions((120, 165), (165, 120))
    (True, False)
    """
    return 1 / _MAX_STRETCH <= a[0] * b[1] / (a[1] * b[0]) <= _MAX_STRETCH


def as_bytes(images: np.ndarray) -> np.ndarray:
    """Grey values rounded to uint8."""
    return np.rint(images).clip(0, 255).astype(np.uint8)
