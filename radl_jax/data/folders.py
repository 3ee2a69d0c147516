"""Finding the images in a user's folders."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from radl_jax.data.images import FORMATS, PathLike

# Photographs in a format that cannot be read are listed too, so that none is skipped in silence.
_IMAGE_SUFFIX = re.compile(
    r"\.(p[bgpn]m|png|jpe?g|jpe|jfif|bmp|tiff?|gif|webp|hei[cf]|avif|jp2|jxl|dng|cr[23]|nef|arw)"
)
_CLUTTER = ("__macosx", "@eadir", "$recycle.bin")


def _hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name.lower() in _CLUTTER


def walk(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The files under a folder that are not hidden, by name. Links are followed, but not loops."""
    real = folder.resolve()
    if any(ancestor.is_relative_to(real) for ancestor in ancestors):
        return
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        if _hidden(path):
            continue
        if path.is_dir():
            yield from walk(path, ancestors | {real})
        elif path.is_file() or not path.exists():  # A dead link is reported; a pipe would hang.
            yield path


def named_like_image(path: Path) -> bool:
    """Whether the extension, in any letter case, is an image format's."""
    return bool(_IMAGE_SUFFIX.fullmatch(path.suffix.lower()))


def _starts_like_image(path: Path) -> bool:
    if not path.is_file() or path.suffix.lower() in (".bad", ".bak"):
        return False
    try:
        Image.open(path, formats=FORMATS).close()
    except Image.DecompressionBombError:
        return True
    except (UnidentifiedImageError, OSError, ValueError):
        return False
    return True


def list_images(path: PathLike) -> list[Path]:
    """The images anywhere under a folder, sorted, or else the one file that `path` names.

    Hidden files and notes are left out. A file that is named like an image stays even if it is
    broken, so that reading it gives the cause; so does a real image without such a name.

    >>> Path("a.png").touch()
    >>> [path.name for path in list_images(".")]
    ['a.png']
    """
    path = Path(path)
    if path.is_file():
        return [path]
    files = list(walk(path))
    images = [file for file in files if named_like_image(file) or _starts_like_image(file)]
    if not images:
        raise ValueError(f"{path} holds no images: {summary(files)}")
    return images


def summary(files: list[Path]) -> str:
    """What was found, for a message that says what was expected."""
    if not files:
        return "found no files"
    return f"found {len(files)} file{'s' * (len(files) > 1)}, such as {files[len(files) // 2].name}"


def person_name(text: str) -> str:
    """A name in composed Unicode form, since macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", text)


def check_pictured(folder: Path, images: list[Path], level: int) -> None:
    """Refuses a folder at this level, where each is a person's, that holds none of the images."""
    pictured = {path.relative_to(folder).parts[:level] for path in images}
    for path in sorted(folder.glob("*/" * level)):
        parts = path.relative_to(folder).parts
        if path.is_dir() and not any(map(_hidden, map(Path, parts))) and parts not in pictured:
            files = list(walk(path))
            cause = f"holds no image in a supported format ({summary(files)})"
            raise ValueError(
                f"{path} {cause if files else 'is empty'}: add that person's images, or remove "
                "the folder"
            )
