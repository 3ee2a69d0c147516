import io
import re
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from radl_jax import data, features

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def encoded(image, form, **options):
    stream = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        stream, form, **options
    )
    return stream.getvalue()


def converted(mode, form):
    return lambda grey: encoded(Image.fromarray(grey).convert(mode), form)


def widened(factor, form):
    return lambda grey: encoded(grey.astype(np.uint16) * factor, form)


def rotated(form):
    exif = Image.Exif()
    exif[0x0112] = 6  # The viewer must turn the picture clockwise.
    return lambda grey: encoded(np.rot90(grey).copy(), form, exif=exif)


def reversed_palette(grey):
    image = Image.fromarray(255 - grey)
    image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    return encoded(image, "PNG")


def ascii_pgm(grey):
    numbers = (*grey.shape[::-1], 255, *grey.flat)
    return f"P2\n# a comment\n{' '.join(map(str, numbers))}\n".encode()


FORMS = {
    **{form: converted("L", form) for form in ("PPM", "PNG", "BMP", "TIFF", "GIF")},
    **{f"{mode} PNG": converted(mode, "PNG") for mode in ("RGB", "RGBA", "LA")},
    **{f"16-bit {form}": widened(257, form) for form in ("PPM", "PNG", "TIFF")},
    **{f"rotated {form}": rotated(form) for form in ("PNG", "TIFF")},
    "shifted 16-bit": widened(256, "PNG"),
    "CMYK": converted("CMYK", "TIFF"),
    "palette": reversed_palette,
    "ASCII": ascii_pgm,
}


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("images") / "no extension"


@pytest.mark.parametrize("form", FORMS)
def test_every_lossless_form_gives_the_same_array(form, face, scratch):
    for grey in (face, face // 30):
        scratch.write_bytes(FORMS[form](grey))
        image = data.read_image(scratch)
        assert image.dtype == np.float32
        np.testing.assert_array_equal(image, grey)


@seeded
@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2)), st.sampled_from(sorted(FORMS)))
def test_any_image_survives_any_lossless_form(scratch, grey, form):
    scratch.write_bytes(FORMS[form](grey))
    np.testing.assert_array_equal(data.read_image(scratch), grey)


@pytest.mark.parametrize(
    ("white", "dtype"),
    [(1, "f4"), (255, "f4"), (255, "u2"), (1023, "u2"), (4095, "u2"), (65535, "u2")],
)
def test_deep_images_are_scaled_by_their_real_range(white, dtype, face, scratch):
    scratch.write_bytes(encoded((face * (white / 255) + 1e-6).astype(dtype), "TIFF"))
    np.testing.assert_allclose(data.read_image(scratch), face, atol=0.3)


def test_colour_becomes_luma_and_transparency_black(scratch):
    scratch.write_bytes(
        encoded(np.uint8([[[255, 0, 0, 255], [0, 255, 0, 255], [99, 99, 99, 0]]]), "PNG")
    )
    assert data.read_image(scratch).tolist() == [[76, 150, 0]]


def test_a_rotated_jpeg_comes_upright(face, scratch):
    scratch.write_bytes(rotated("JPEG")(face))
    assert np.abs(data.read_image(scratch) - face).mean() < 5


def png_header(side):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n\0\0\0\r"
        + chunk
        + struct.pack(">I", zlib.crc32(chunk))
        + b"\0\0\0\1IDAT"
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 19815\n", "LFS pointer"),
        (b"Notes on the sitting", "not an image"),
        (b"P5\n120 165\n255\n" + bytes(900), "truncated"),
        (encoded(np.float32([[1, np.nan]]), "TIFF"), "NaN"),
        (png_header(12_000), "120 megapixels"),
        (png_header(60_000), "120 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name_and_cause(content, cause, scratch):
    scratch.write_bytes(content)
    with pytest.raises(ValueError, match=f"^{re.escape(str(scratch))} .*{cause}.*$"):
        data.read_image(scratch)


@seeded
@given(st.sampled_from(sorted(FORMS.keys() - {"ASCII"})), st.floats(0, 0.999))
def test_a_cut_file_is_refused_or_still_whole(face, scratch, form, share):
    content = FORMS[form](face)
    scratch.write_bytes(content[: int(share * len(content))])
    try:
        np.testing.assert_array_equal(data.read_image(scratch), face)
    except ValueError as error:
        assert str(scratch) in str(error)


def test_a_50_megapixel_photograph_is_read(scratch):
    scratch.write_bytes(encoded(Image.new("L", (8200, 6100), 90), "JPEG"))
    np.testing.assert_allclose(data.read_image(scratch, (40, 30)), np.full((40, 30), 90), atol=1)


@pytest.mark.parametrize("size", [(14, 11), (55, 17), (96, 84)])
def test_resizing_matches_the_features(size, face):
    expected = features.resize(face.astype(np.float32), size)
    np.testing.assert_allclose(data.resize_images(face[None], size)[0], expected, atol=1e-3)


def test_resizing_names_a_wrong_argument(face):
    with pytest.raises(ValueError, match="`images`"):
        data.resize_images(face, (4, 4))
    with pytest.raises(ValueError, match="`size`"):
        data.resize_images(face[None], (0, 4))


def deep_png(pixels):
    """A PNG of 16-bit channels, which Pillow cannot write."""
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    lines = zlib.compress(b"".join(b"\0" + line.astype(">u2").tobytes() for line in pixels))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + lines, b"IEND")
    )


def deep_tiff(pixels, order="<", deflate=False, planes=1):
    """An RGB TIFF of 16-bit channels in one strip."""
    strip = pixels.astype(f"{order}u2").tobytes()
    strip = zlib.compress(strip) if deflate else strip
    tags = {256: pixels.shape[1], 257: len(pixels), 258: 16, 259: 8 if deflate else 1, 262: 2}
    tags |= {273: 122, 277: 3, 279: len(strip), 284: planes}
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    fields = (struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    return head + b"".join(fields) + bytes(4) + strip


DEEP_FORMS = {
    "PNG": deep_png,
    "RGBA PNG": lambda rgb: deep_png(np.dstack([rgb, np.full(rgb.shape[:2], 65535)])),
    "TIFF": deep_tiff,
    "big-endian TIFF": lambda rgb: deep_tiff(rgb, ">"),
    "deflated TIFF": lambda rgb: deep_tiff(rgb, ">", deflate=True),
}


@pytest.mark.parametrize("form", DEEP_FORMS)
@pytest.mark.parametrize("white", [1023, 65535])
def test_16_bit_colour_keeps_its_low_byte(form, white, scratch):
    rgb = np.random.default_rng(0).integers(white + 1, size=(12, 10, 3))
    scratch.write_bytes(DEEP_FORMS[form](rgb))
    luma = rgb @ [0.299, 0.587, 0.114]
    np.testing.assert_allclose(data.read_image(scratch) * (white / 255), luma, atol=0.52)


def test_other_layouts_of_16_bit_channels_are_refused(scratch):
    rgb = np.full((12, 10, 3), 1000)
    ppm = b"P6 10 12 65535 " + rgb.astype(">u2").tobytes()
    for content in (deep_png(rgb[..., :2]), deep_tiff(rgb, planes=2), ppm):
        scratch.write_bytes(content)
        with pytest.raises(ValueError, match="16-bit channels are in a rare layout"):
            data.read_image(scratch)
