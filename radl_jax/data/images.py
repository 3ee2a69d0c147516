"""The one image reader, and resizing on the host."""

import os
import re
import sys
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from radl_jax.faces import Size, check_size

PathLike = str | os.PathLike[str]

MAX_PIXELS = 120_000_000
FORMATS = ("PPM", "PNG", "JPEG", "BMP", "TIFF", "GIF", "WEBP")
_TOO_LARGE = f"is over the limit of {MAX_PIXELS // 10**6} megapixels"
_ODD_DEPTH = "its 16-bit channels are in a rare layout, so save it as a grey or RGB PNG"
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def read_image(path: PathLike, size: Size | None = None) -> np.ndarray:
    """An image file as upright grey values from 0 to 255, float32 `(height, width)`.

    The content, not the name, tells the format. Colour becomes luma, transparent parts become
    black, and deeper images are scaled by `grey_levels`.

    Raises:
        ValueError: The file is not a whole image of at most `MAX_PIXELS`.
        OSError: It cannot be opened.
    """
    with Path(path).open("rb") as stream:
        try:
            image = _decode(stream)
        except ValueError as error:
            raise ValueError(f"{path} {error}") from error
    return resize_images(image[None], size)[0]


def _decode(stream: BinaryIO) -> np.ndarray:
    try:
        # Pillow warns of odd metadata, which does not matter, and of sizes below our limit.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")
            image = Image.open(stream, formats=FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            values = _deep_luma(image, stream) if _has_deep_channels(image) else _luma(image)
    except NotImplementedError as error:
        raise ValueError(f"is not supported: {error}") from None
    except Image.DecompressionBombError:
        raise ValueError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        stream.seek(0)
        raise ValueError(why_unreadable(stream.read(64), "an image")) from None
    except Exception as error:  # Pillow's decoders raise many kinds on damaged input.
        raise ValueError(f"is truncated or damaged ({error})") from error
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError("has pixels that are NaN or infinite")
    return grey_levels(values)


def _has_deep_channels(image: ImageFile.ImageFile) -> bool:
    """Whether the file has several channels of 16 bits, of which Pillow keeps the high bytes."""
    layouts = str([tile[3] for tile in image.tile])
    bits = getattr(image, "tag_v2", {}).get(ExifTags.Base.BitsPerSample, ())
    deep = 16 in bits or re.search(r";16B|, 65535\)", layouts)  # TIFF; PNG or PPM
    return bool(deep) and len(image.getbands()) > 1


def _deep_luma(image: ImageFile.ImageFile, stream: BinaryIO) -> np.ndarray:
    """Luma in 16 bits. The low bytes come from decoding again in the opposite byte order."""
    low = Image.open(stream, formats=FORMATS)
    planar = getattr(image, "tag_v2", {}).get(ExifTags.Base.PlanarConfiguration) == 2
    for index, tile in enumerate(low.tile):
        layout, *rest = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        if planar or not re.fullmatch(r"RGB[AX]?;16[BLN]", str(layout)):
            raise NotImplementedError(_ODD_DEPTH)
        layout = str(layout)[:-1] + _OTHER_BYTE[str(layout)[-1]]
        low.tile[index] = tile._replace(args=(layout, *rest) if rest else layout)
    for half in (image, low):
        ImageOps.exif_transpose(half, in_place=True)

    def channel(name: str) -> np.ndarray:
        return np.asarray(image.getchannel(name), np.uint32) << 8 | np.asarray(low.getchannel(name))

    luma = (299 * channel("R") + 587 * channel("G") + 114 * channel("B") + 500) // 1000
    return (luma * channel("A") // 65535 if image.mode == "RGBA" else luma).astype(np.uint16)


def _luma(image: Image.Image) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "F" or image.mode.startswith("I"):
        return np.asarray(image)
    if image.has_transparency_data:
        image = image.convert("RGBA").convert("LA").convert("La").getchannel(0)
    return np.asarray(image if image.mode == "L" else image.convert("L"))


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
    """A stack of images as float32 at `size`, by antialiased bilinear or `cubic` interpolation."""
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


def as_bytes(images: np.ndarray) -> np.ndarray:
    """Grey values rounded to uint8."""
    return np.rint(images).clip(0, 255).astype(np.uint8)
