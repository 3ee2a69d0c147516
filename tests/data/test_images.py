import io
import re
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageOps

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


def deep_tiff(pixels, order="<", deflate=False):
    """An RGB TIFF of 16-bit channels in one strip."""
    strip = pixels.astype(f"{order}u2").tobytes()
    strip = zlib.compress(strip) if deflate else strip
    tags = {256: pixels.shape[1], 257: len(pixels), 258: 16, 259: 8 if deflate else 1, 262: 2}
    tags |= {273: 122, 277: 3, 279: len(strip), 284: 1}
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    fields = (struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    return head + b"".join(fields) + bytes(4) + strip


DEEP_FORMS = {
    "PNG": deep_png,
    "RGBA PNG": lambda rgb: deep_png(np.dstack([rgb, np.full(rgb.shape[:2], 65535)])),
    "TIFF": deep_tiff,
    "big-endian TIFF": lambda rgb: deep_tiff(rgb, ">"),
    "deflated TIFF": lambda rgb: deep_tiff(rgb, ">", deflate=True),
    "PPM": lambda rgb: b"P6 10 12 65535 " + rgb.astype(">u2").tobytes(),
}


@pytest.mark.parametrize("form", DEEP_FORMS)
def test_16_bit_colour_is_read_unless_its_high_bytes_hold_too_little(form, scratch):
    rgb = np.random.default_rng(0).integers(256, size=(12, 10, 3))
    scratch.write_bytes(DEEP_FORMS[form](rgb * 257))
    np.testing.assert_allclose(data.read_image(scratch), rgb @ [0.299, 0.587, 0.114], atol=0.52)
    for bits in (10, 14):
        scratch.write_bytes(DEEP_FORMS[form](rgb << bits - 8))
        with pytest.raises(ValueError, match="little of its 16-bit colour"):
            data.read_image(scratch)


def test_planes_of_16_bits_are_never_misread(scratch):
    rgb = np.random.default_rng(0).integers(256, size=(12, 10, 3))
    scratch.write_bytes(planar_tiff(rgb * 257))
    with pytest.raises(ValueError, match="16-bit colour"):
        data.read_image(scratch)


def planar_tiff(rgb):
    """An RGB TIFF with a strip of 16 bits for each colour."""
    height, width, _ = rgb.shape
    tags = {256: width, 257: height, 258: 16, 259: 1, 262: 2, 273: 122, 277: 3, 279: 128, 284: 2}
    fields = (
        struct.pack("<HHII", tag, 3, 3 if tag in (273, 279) else 1, v) for tag, v in tags.items()
    )
    strip = 2 * height * width
    places = struct.pack("<6H", *(134 + n * strip for n in range(3)), *[strip] * 3)
    planes = np.moveaxis(rgb, 2, 0).astype("<u2").tobytes()
    return b"II*\0\x08\0\0\0\x09\0" + b"".join(fields) + bytes(4) + places + planes


@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize(
    ("white", "black", "dtype"),
    [(0, 255, "u1"), (0, 4095, "u2"), (0, 65535, "u2"), (61440, 65535, "u2"), (0, 1, "f4")],
)
def test_white_may_be_zero(white, black, dtype, compression, face, scratch):
    stored = (black - face * ((black - white) / 255) + 1e-6).astype(dtype)
    tag, wanted = (struct.pack("<HHIH", 262, 3, 1, photometric) for photometric in (1, 0))
    scratch.write_bytes(encoded(stored, "TIFF", compression=compression).replace(tag, wanted))
    np.testing.assert_allclose(data.read_image(scratch), face, atol=0.3)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("form", ["JPEG", "WEBP", "AVIF", "HEIF", "TIFF", "PNG"])
def test_every_orientation_comes_upright(form, orientation, face, scratch):
    picture = Image.fromarray(face).convert("RGB")
    picture.getexif()[0x0112] = orientation
    options = {} if form == "TIFF" else {"quality": 95}
    scratch.write_bytes(encoded(picture, form, exif=picture.getexif().tobytes(), **options))
    shown = np.asarray(ImageOps.exif_transpose(picture).convert("L"))
    assert np.abs(data.read_image(scratch) - shown).mean() < 2


TURNED = struct.pack("<HHII", 274, 3, 1, 6)


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "tags",
    [
        TURNED + struct.pack("<HHI4s", 296, 2, 2, b"2"),
        TURNED + struct.pack("<HHI4s", 282, 2, 3, b"72"),
        TURNED + struct.pack("<HHII", 34665, 4, 1, 99999),
        struct.pack("<HHII", 274, 4, 1, 6),
        struct.pack("<HHI4s", 274, 2, 2, b"6"),
        None,
    ],
    ids=["unit as text", "resolution as text", "lost block", "long", "text", "no EXIF"],
)
def test_sloppy_exif_does_not_spoil_a_photograph(form, tags, face, scratch):
    block = b"II*\0\x08\0\0\0" + struct.pack("<H", len(tags) // 12) + tags if tags else b"nonsense"
    stored = np.rot90(face) if tags else face
    scratch.write_bytes(encoded(stored, form, exif=b"Exif\0\0" + block + bytes(4), quality=95))
    assert np.abs(data.read_image(scratch) - face).mean() < 2
