"""Faces in MATLAB and NumPy files: which variables hold the images and their labels."""

import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from radl_jax.data.folders import person_name
from radl_jax.data.images import PathLike, why_unreadable
from radl_jax.data.unpacking import sample_axes, unpack
from radl_jax.faces import Size, check_size

MAX_ARRAY_BYTES = 4 * 2**30
Variables = dict[str, np.ndarray]

_LABEL_NAMES = r"gnd|label|class|name|subject|person|people|target|(^|[._])(y|ids?)($|_)"
_ROLES = {"gallery": "train|gallery", "probes": "test|probe|query"}


def is_array_file(path: PathLike) -> bool:
    """Whether the path is named like a file for `read_arrays`."""
    return Path(path).suffix.lower() in (".mat", ".npz") and not Path(path).is_dir()


def read_arrays(
    path: PathLike,
    *,
    image_shape: Size | None = None,
    images_variable: str | None = None,
    labels_variable: str | None = None,
    role: str | None = None,
) -> tuple[np.ndarray, list[str] | None]:
    """The upright images, from 0 to 255, in a MATLAB or `.npz` file, and their people's names.

    Images may be stacked or flattened, along the first axis or the last. What the file leaves
    ambiguous is refused, with a list of what it holds. Nothing is unpickled.

    Args:
        path: The file.
        image_shape: `(height, width)`, where the file and its pixels do not show it.
        images_variable: The images' variable; a struct's field is written `TrainSet.X`.
        labels_variable: The variable with a number or a name for each image.
        role: "gallery" or "probes", to pick from a file with a training and a test set.

    Returns:
        `(count, height, width)` images, and a name for each or None if there are no labels.
        Each image is scaled on its own, and pixels that are wild or not finite become NaN, so that
        one bad probe neither stops nor changes the others.
    """
    variables = read_variables(path)
    try:
        return faces_in(variables, path, image_shape, images_variable, labels_variable, role)
    except ValueError as error:
        raise ValueError(f"{path} {error}. It holds {listing(variables)}") from error


def read_variables(path: PathLike) -> Variables:
    """The file's arrays of numbers and text, without axes of length 1, by dotted name."""
    with Path(path).open("rb") as stream:
        head = stream.read(128)
        stream.seek(0)
        if head.startswith(b"MATLAB 7.3"):
            raise ValueError(f"{path} is a MATLAB 7.3 (HDF5) file: save it with the option -v7")
        try:
            contents = _load_matlab(stream) if _is_matlab(path) else _load_npz(stream)
        except MemoryError:
            raise ValueError(f"{path} is over the limit of {MAX_ARRAY_BYTES >> 30} GiB") from None
        except Exception as error:  # Both loaders raise many kinds on damaged input.
            if "allow_pickle" in str(error):
                raise ValueError(
                    f"{path} holds pickled objects, which are unsafe to load: save plain arrays"
                ) from error
            cause = why_unreadable(head, "a MATLAB or .npz file")
            raise ValueError(f"{path} {cause} ({error})") from error
    return dict(_flatten(contents))


def _is_matlab(path: PathLike) -> bool:
    return Path(path).suffix.lower() != ".npz"


def _load_matlab(stream: BinaryIO) -> dict[str, Any]:
    import scipy.io

    variables = scipy.io.whosmat(stream)
    widths = {"uint8": 1, "logical": 1, "uint16": 2, "single": 4}
    if (
        sum(math.prod(shape) * widths.get(kind, 8) for _, shape, kind in variables)
        > MAX_ARRAY_BYTES
    ):
        raise MemoryError
    return scipy.io.loadmat(stream, simplify_cells=True)


def _load_npz(stream: BinaryIO) -> dict[str, Any]:
    if sum(member.file_size for member in zipfile.ZipFile(stream).infolist()) > MAX_ARRAY_BYTES:
        raise MemoryError
    stream.seek(0)
    return dict(np.load(stream, allow_pickle=False))


def _flatten(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif not name.startswith("__") and not isinstance(value, list):
            array = np.asarray(value)
            if array.dtype == object and len({np.shape(cell) for cell in array.flat}) == 1:
                array = np.array(array.tolist())  # A cell array of names, or of equal images.
            if array.dtype.kind in "biufSU" and array.size:
                yield prefix + name, array.squeeze()


def listing(variables: Variables) -> str:
    """The variables and their shapes, for a message."""
    shapes = {name: "x".join(map(str, array.shape)) or "1" for name, array in variables.items()}
    return ", ".join(f"{name} ({shape})" for name, shape in shapes.items()) or "no arrays"


def faces_in(
    variables: Variables,
    path: PathLike,
    shape: Size | None = None,
    images_variable: str | None = None,
    labels_variable: str | None = None,
    role: str | None = None,
) -> tuple[np.ndarray, list[str] | None]:
    """`read_arrays` on a file's variables. An error's message continues the file's name."""
    if shape is not None:
        check_size(shape)
    name = _images_variable(variables, images_variable, role)
    shape = shape or _stated_shape(variables, variables[name])
    labels = _labels(variables, name, labels_variable, shape)
    images = unpack(
        variables[name],
        count=None if labels is None else len(labels),
        shape=shape,
        column_major=_is_matlab(path),
    )
    return images, None if labels is None else [_as_name(label) for label in labels.tolist()]


def _stated_shape(variables: Variables, images: np.ndarray) -> Size | None:
    """The file's own `height` and `width`, if they fit its flattened images."""
    sides = [variables.get(name) for name in ("height", "width")]
    numbers = [int(s) for s in sides if s is not None and not s.ndim and s.dtype.kind in "iu"]
    fits = len(numbers) == 2 and images.ndim <= 2 and math.prod(numbers) in images.shape
    return (numbers[0], numbers[1]) if fits else None


def _narrowed(names: list[str], *patterns: str | None) -> list[str]:
    """The names that fit each pattern in turn; a pattern that none fits is passed over."""
    for pattern in filter(None, patterns):
        names = [name for name in names if re.search(pattern, name, re.IGNORECASE)] or names
    return names


def _images_variable(variables: Variables, wish: str | None, role: str | None) -> str:
    numeric = {n: a for n, a in variables.items() if a.dtype.kind in "biuf" and a.size >= 16}
    if wish in numeric:
        return wish
    names = [name for name, array in numeric.items() if array.ndim > 1 and array.size >= 64]
    if wish is not None:
        names = [name for name in names if name.startswith(f"{wish}.")]
        if not names:
            raise ValueError(f"has no images called {wish!r}, the value of --images_variable")
    elif not names and numeric:
        names = [max(numeric, key=lambda name: numeric[name].size)]  # One flattened image.
    names = _narrowed(names, _ROLES.get(role or ""))
    if len(names) != 1:
        several = f"images in {' and '.join(names)}: choose one with --images_variable"
        raise ValueError(f"may have {several}" if names else "has no images")
    return names[0]


def _labels(
    variables: Variables, images: str, wish: str | None, shape: Size | None
) -> np.ndarray | None:
    """The vector that is as long as a possible axis of samples, and belongs with the images."""
    counts = sample_axes(variables[images], shape).values()
    vectors = {n: np.atleast_1d(a) for n, a in variables.items() if a.ndim < 2 and n != images}
    if wish is not None:
        if wish not in vectors:
            raise ValueError(f"has no vector called {wish!r}, the value of --labels_variable")
        names = meant = [wish]
    else:
        # The test set's labels never go with the training images, even if they are as many.
        others = [p for p in _ROLES.values() if not re.search(p, images, re.IGNORECASE)]
        foreign = others[0] if len(others) == 1 else "(?!)"
        own = [name for name in vectors if not re.search(foreign, name, re.IGNORECASE)]
        meant = [name for name in own if re.search(_LABEL_NAMES, name, re.IGNORECASE)]
        names = [n for n in own if n in meant or (len(vectors[n]) > 2 and _discrete(vectors[n]))]
    names = [name for name in names if len(vectors[name]) in counts]
    names = _narrowed(names, "^" + re.escape(images[: images.rfind(".") + 1]), _LABEL_NAMES)
    if len(names) > 1:
        raise ValueError(f"may have labels in {' and '.join(names)}: choose with --labels_variable")
    if not names and (misfits := [name for name in meant if wish or len(vectors[name]) > 1]):
        raise ValueError(f"has labels in {misfits[0]}, but not one for each image in {images}")
    if names and not _discrete(vectors[names[0]]):
        raise ValueError(f"has labels in {names[0]} that are neither whole numbers nor text")
    return vectors[names[0]] if names else None


def _discrete(vector: np.ndarray) -> bool:
    return vector.dtype.kind != "f" or bool(
        (np.isfinite(vector) & (vector == vector.round())).all()
    )


def _as_name(label: float | str | bytes) -> str:
    if isinstance(label, bytes):
        label = label.decode()
    # MATLAB pads the rows of a character matrix with spaces.
    return person_name(label.rstrip(" ")) if isinstance(label, str) else str(int(label))
