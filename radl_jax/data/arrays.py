"""Faces in MATLAB and NumPy files: which variable holds them, and how."""

import math
import re
from pathlib import Path

import numpy as np

from radl_jax.data.images import PathLike
from radl_jax.data.packing import layouts, unpacking
from radl_jax.data.packing.formats import catalogue
from radl_jax.data.packing.labels import (
    ROLES,
    Grid,
    find_labels,
    label_table,
    named_like_labels,
    narrowed,
    shows_lines,
)
from radl_jax.data.packing.layouts import Layout
from radl_jax.data.packing.variables import (
    UNREAD,
    Variable,
    Variables,
    leaves,
    listing,
    opened,
    size,
)
from radl_jax.faces import Size, check_size

MAX_ARRAY_BYTES = 4 * 2**30

_IMAGE_NAMES = r"^(?!.*(mean|avg|eigen)).*(fea|im(age|g)|face|pi[cx]|train|(^|[._])(dat|x($|_)))"
_NO_PROBE = r"mean|av(g|erage)|^mu$|label|gnd|class|idx|ind(ex|ices)"
_NO_SHAPE = (
    "does not show the shape of its images: give `image_shape`, as in 42x30, or `vectors` if it "
    "holds embeddings"
)


def is_array_file(path: PathLike) -> bool:
    """Whether the path is named like a file for `read_arrays`.

    >>> is_array_file("faces.MAT"), is_array_file("faces.png")
    (True, False)
    """
    return Path(path).suffix.lower() in (".mat", ".npz", ".npy") and not Path(path).is_dir()


def read_arrays(
    path: PathLike,
    *,
    image_shape: Size | None = None,
    images_variable: str | None = None,
    labels_variable: str | None = None,
    role: str | None = None,
    vectors: bool = False,
) -> tuple[np.ndarray, list[str] | None]:
    """The upright images, from 0 to 255, in a MATLAB or NumPy file, and their people's names.

    Images may be stacked or flattened, along one axis or several, or lie in cells and structs.
    What the file leaves ambiguous is refused, with a list of what it holds. Nothing is unpickled.

    Args:
        path: The file.
        image_shape: `(height, width)`, where the file and its pixels do not show it.
        images_variable: The images' variable; a struct's field is written `TrainSet.X`.
        labels_variable: The variable with a number, a name or a one-hot code for each image, or
            the path of a `.npy` file of them.
        role: "gallery" or "probes", to pick from a file with a training and a test set.
        vectors: Whether the samples are embeddings, to return as they are, `(count, features)`.

    Returns:
        `(count, height, width)` images, and a name for each or None if there are no labels.
        Each image is scaled on its own, and pixels that are wild or not finite become NaN, so that
        one bad probe neither stops nor changes the others.

    Examples:
        >>> np.savez("set.npz", X=np.eye(2, 5), y=[7, 9])
        >>> vectors, names = read_arrays("set.npz", vectors=True)
        >>> vectors.shape, list(names)
        ((2, 5), ['7', '9'])
    """
    if image_shape is not None:
        check_size(image_shape)
        image_shape = image_shape[0], image_shape[1]
        if vectors:
            raise ValueError("`image_shape` is for images, so it does not go with `vectors`")
    variables, matlab = read_variables(path, images_variable, labels_variable)
    if labels_variable and labels_variable.lower().endswith(".npy"):
        for apart in read_variables(labels_variable)[0].values():
            variables[labels_variable] = apart
    try:
        name = _samples_variable(variables, images_variable, labels_variable, role, vectors)
        if vectors:
            return _vectors(variables, name, labels_variable, matlab)
        return _images(variables, name, labels_variable, matlab, image_shape)
    except ValueError as error:
        raise ValueError(f"{path} {error}. It holds {listing(variables)}") from error


def read_variables(path: PathLike, *wishes: str | None) -> tuple[Variables, bool]:
    """The file's variables, and whether it is MATLAB's. The first wish, if any, is the images'."""
    try:
        top, matlab = catalogue(Path(path))
        wanted = {name for name in top for wish in wishes if wishes[0] and _related(name, wish)}
        return opened(top, wanted, MAX_ARRAY_BYTES), matlab
    except ValueError as error:
        raise ValueError(f"{path} {error}") from error


def _related(name: str, other: str | None) -> bool:
    """Whether two names are the same, or one is a field of the other."""
    return other is not None and all(
        a == b for a, b in zip(name.split("."), other.split("."), strict=False)
    )


def _may_be_samples(variable: Variable, least: int) -> bool:
    if variable.kind == "cells":
        return max(map(np.size, leaves(variable.read()))) >= least
    plain = variable.kind in ("numbers", "large") and len(variable.shape) > 1
    return (plain and size(variable) >= least) or variable.kind == "nested"


def _lone_probe(name: str, variables: Variables) -> bool:
    """Whether a vector is one probe, beside the matrix of a gallery."""
    vector = variables[name]
    if vector.kind != "numbers" or len(vector.shape) != 1 or re.search(_NO_PROBE, name, re.I):
        return False
    if shows_lines(vector):
        return True
    if not any(size(vector) in other.shape for other in variables.values() if other.shape[1:]):
        return False
    if name == "y":  # Labels, or the probe of y = Ax.
        return bool((vector.read() % 1).any())
    called = re.search(ROLES["probes"], name, re.I) and not named_like_labels(name)
    return bool(called) and len(np.unique(vector.read())) > 16


def _candidates(variables: Variables, role: str | None, least: int) -> list[str]:
    """The variables that may hold the samples for a role, of `least` values or more."""
    names = [name for name, variable in variables.items() if _may_be_samples(variable, least)]
    if len(names) > 1:
        names = [n for n in names if not label_table(n, variables[n])] or names
    lacking = role == "probes" and not any(re.search(ROLES[role], name, re.I) for name in names)
    if lacking and (lone := [name for name in variables if _lone_probe(name, variables)]):
        names = lone + [name for name in names if not re.search(ROLES["gallery"], name, re.I)]
    names = narrowed(names, ROLES.get(role or ""))
    # What is too large to read is passed over, if only the other is named like images.
    called = [name for name in names if re.search(_IMAGE_NAMES, name, re.I)]
    return (
        called
        if called and called == [n for n in names if variables[n].kind not in UNREAD]
        else names
    )


def _samples_variable(
    variables: Variables, wish: str | None, labels: str | None, role: str | None, vectors: bool
) -> str:
    if wish in variables and variables[wish].kind != "text":
        return wish
    within = {n: v for n, v in variables.items() if n != labels and (not wish or _related(n, wish))}
    least = 2 if vectors else 64
    names = _candidates(within, role, least)
    if len(names) > 1:
        raise ValueError(f"may have images in {' and '.join(names)}: choose with `images_variable`")
    # One flattened image, or else an object that says why it cannot be read.
    rest = [n for n, v in within.items() if v.kind == "numbers" and size(v) >= least]
    rest += [name for name, variable in within.items() if variable.kind in UNREAD]
    if not names + rest:
        called = f" called {wish!r}, the value of `images_variable`" if wish else ""
        raise ValueError(f"has no images{called}")
    return max(names or rest, key=lambda name: size(within[name]))


def _arrays(variable: Variable) -> list[np.ndarray]:
    arrays = [leaf.squeeze() for leaf in leaves(variable.read())]
    if any(array.dtype.kind not in "biuf" for array in arrays):
        raise ValueError("has samples that are not real numbers")
    return arrays


def _grid(variable: Variable, axes: str) -> Grid:
    def shape(array: np.ndarray) -> tuple[int, ...]:
        return layouts.split_shape(array.squeeze(), axes)[0] if array.size else (1,)

    value, leading = variable.read(), axes.startswith("n")
    if variable.kind == "cells":
        counts = [sum(math.prod(shape(a)) for a in leaves(cell)) for cell in value.ravel("F")]
        return Grid(value.shape, "F", np.array(counts))
    lengths = shape(value) if leading else shape(value)[::-1]
    return Grid(lengths, "C" if leading else "F", np.ones(math.prod(lengths), int), leading)


def _labelled(
    variables: Variables, name: str, wish: str | None, matlab: bool, found: list[Layout]
) -> dict[Layout, list[str] | None]:
    """The layouts that the labels allow, with the names under each."""
    grids = [_grid(variables[name], layout.axes) for layout in found]
    names = find_labels(variables, name, wish, grids, first=int(matlab))
    ways = dict(zip(found, names, strict=True))
    return {layout: names for layout, names in ways.items() if len(names or ()) > 1} or ways


def _images(
    variables: Variables, name: str, labels: str | None, matlab: bool, shape: Size | None
) -> tuple[np.ndarray, list[str] | None]:
    arrays = _arrays(variables[name])
    filled = [array for array in arrays if array.size]
    shape = shape or _stated_shape(variables, filled[0])
    if not (found := layouts.find_layouts(filled, shape, matlab)):
        unfit = shape and f"has no images of {shape[0]}x{shape[1]} pixels, the `image_shape`"
        raise ValueError(unfit or _NO_SHAPE)
    ways = _labelled(variables, name, labels, matlab, found)
    if not (layout := layouts.sure_layout(list(ways))):
        raise ValueError(_NO_SHAPE)
    return unpacking.unpack(arrays, layout, shape, matlab), ways[layout]


def _stated_shape(variables: Variables, images: np.ndarray) -> Size | None:
    """The file's own `height` and `width`, if they fit its flattened images."""
    sides = [variables.get(name) for name in ("height", "width")]
    numbers = [s.read() for s in sides if s and s.kind == "numbers" and not s.shape]
    if len(numbers) == 2 and min(numbers) > 1 and not np.any(np.mod(numbers, 1)):
        height, width = map(int, numbers)
        return (height, width) if height * width in images.shape else None
    return None


def _vectors(
    variables: Variables, name: str, labels: str | None, matlab: bool
) -> tuple[np.ndarray, list[str] | None]:
    """Samples are rows, unless their labels or the file's other set say that they are columns."""
    arrays = _arrays(variables[name])
    options = [
        Layout(axes)
        for axes in (["np", "pn"] if max(map(np.ndim, arrays)) == 2 else ["p"])
        if all(array.size and array.ndim in (1, 2) for array in arrays)
        and len({layouts.split_shape(array, axes)[1] for array in arrays}) == 1
    ]
    if not options:
        raise ValueError(f"has no matrix of `vectors` in {name}")
    if _shares_rows(variables, name):
        options.reverse()
    layout, names = next(iter(_labelled(variables, name, labels, matlab, options).items()))
    rows = np.concatenate([unpacking.stacked(array, layout.axes) for array in arrays])
    return rows.astype(np.result_type(rows, np.float32)), names


def _shares_rows(variables: Variables, name: str) -> bool:
    """Whether the training and the test set have as many rows, but not as many columns."""
    own = variables[name].shape
    roles = [p for p in ROLES.values() if not re.search(p, name, re.I)]
    return len(own) == 2 and any(
        other.shape[0] == own[0] and other.shape[1] != own[1]
        for n, other in variables.items()
        if len(other.shape) == 2 and len(roles) == 1 and re.search(roles[0], n, re.I)
    )
