"""Which variable of an array file names the people, and which name goes with which sample."""

import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from radl_jax.data.folders import person_name
from radl_jax.data.packing.layouts import find_layouts
from radl_jax.data.packing.variables import UNREAD, Variable, Variables, leaves, size

Order = Literal["C", "F"]

ROLES = {"gallery": "train|gallery", "probes": "test|probe|query"}
_LABEL_NAMES = r"gnd|label|class|name|subject|person|people|identit|target|(^|[._])(y|ids?)($|_)"
# What else is recorded for each image, as in `session`, `pose_label` or `train_idx`.
_NO_PEOPLE = re.compile(
    "(y|labels?|train|test)?_?"
    "(sess(ion)?|shot|pose|view|cam(era)?|light(ing)?|illum(ination)?|expr(ession)?|emotion|gender|"
    "sex|age|glasses|occlu(sion|ded)|split|set|subset|fold|idx|ind(ex|ices)|order)s?"
    "_?(label|class|name|id|no|num)?s?",
    re.IGNORECASE,
)
_MOST_BYTES = 2**28  # A larger variable is not read just to see whether it holds labels.


class Grid(NamedTuple):
    """How the samples lie in their variable.

    Attributes:
        shape: Of the axes of samples, or of the cell.
        order: In which they are counted: "C", or "F" if the first axis runs fastest.
        counts: The number of samples at each place, which only in a cell can be other than 1.
        leading: Whether the samples come before the pixels, as rows do.
    """

    shape: tuple[int, ...]
    order: Order
    counts: np.ndarray
    leading: bool = True


def narrowed(names: list[str], *patterns: str | None) -> list[str]:
    """The names that fit each pattern in turn; a pattern that none fits is passed over."""
    for pattern in filter(None, patterns):
        names = [name for name in names if re.search(pattern, name, re.IGNORECASE)] or names
    return names


def named_like_labels(name: str) -> bool:
    """Whether the variable's own name, apart from its struct's, is one that labels go by."""
    return bool(re.search(_LABEL_NAMES, name.rpartition(".")[2], re.IGNORECASE))


def shows_lines(variable: Variable) -> bool:
    """Whether a vector or matrix is plainly flattened images."""
    if variable.kind != "numbers" or size(variable) < 64 or variable.nbytes > _MOST_BYTES:
        return False
    return any("p" in layout.axes for layout in find_layouts([variable.read()], None, False))


def label_table(name: str, variable: Variable) -> bool:
    """Whether a matrix or a cell holds labels: one-hot, or laid out as the images are."""
    named = named_like_labels(name)
    if variable.nbytes > _MOST_BYTES and not named:
        return False
    if variable.kind == "cells":
        return named and all(leaf.squeeze().ndim < 2 for leaf in leaves(variable.read()))
    if variable.kind != "numbers" or len(variable.shape) != 2:
        return named and variable.kind == "text"
    matrix = variable.read()
    return bool(_hot_axes(matrix)) or (named and _discrete(matrix) and not shows_lines(variable))


def _hot_axes(matrix: np.ndarray) -> list[int]:
    """The axes along which each line has one 1 among 0s, or among -1s."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or matrix.max() != 1:
        return []
    hot = matrix == 1
    if not (hot | (matrix == matrix.min())).all():
        return []
    return [axis for axis in (1, 0) if (hot.sum(axis=axis) == 1).all()]


def _discrete(array: np.ndarray) -> bool:
    return array.dtype.kind != "f" or bool((np.isfinite(array) & (array == array.round())).all())


def _for_each_sample(variable: Variable, grid: Grid, first: int) -> np.ndarray | None:
    """The variable as one label a sample, if it fits. One-hot classes count from `first`."""
    total, labels = grid.counts.sum(), np.atleast_1d(variable.read())
    if variable.kind == "cells":
        labels = np.concatenate([leaf.ravel() for leaf in leaves(labels)])
    if axes := [
        axis for axis in _hot_axes(labels) if labels.shape[1 - axis] in (total, *grid.shape)
    ]:
        labels = labels.argmax(axis=axes[0 if grid.leading else -1]) + first
    if labels.shape == (total,) and total != len(grid.counts):
        return labels
    on_grid = _on_grid(labels, grid)
    return None if on_grid is None else np.repeat(on_grid.ravel(grid.order), grid.counts)


def _on_grid(labels: np.ndarray, grid: Grid) -> np.ndarray | None:
    """Labels for each place, or for each step along one axis, as with shots by people."""
    if labels.shape == grid.shape:
        return labels
    if labels.shape == (math.prod(grid.shape),):
        orders: list[Order] = [grid.order, "C", "F"]
        ways = [labels.reshape(grid.shape, order=order) for order in orders]
        # They were counted in the order that gives each row, or each column, one person.
        even = [w for w in ways if any((w == w.take([0], a)).all() for a in range(w.ndim))]
        return (even or ways)[0]
    if labels.ndim == 1 and grid.shape.count(len(labels)) == 1:
        along = labels.reshape([n if n == len(labels) else 1 for n in grid.shape])
        return np.broadcast_to(along, grid.shape)
    return None


def _candidates(variables: Variables, samples: str, most: int) -> tuple[list[str], list[str]]:
    """The variables that may label up to `most` samples, and those that are named as if they do."""
    # The test set's labels never go with the training images, even if they are as many.
    others = [p for p in ROLES.values() if not re.search(p, samples, re.IGNORECASE)]
    foreign = others[0] if len(others) == 1 else "(?!)"
    possible, meant = [], []
    for name, variable in variables.items():
        if (
            name == samples
            or variable.kind in ("nested", "large")
            or re.search(foreign, name, re.IGNORECASE)
            or _NO_PEOPLE.fullmatch(name.rpartition(".")[2])
        ):
            continue
        named = bool(re.search(_LABEL_NAMES, name, re.IGNORECASE))
        if variable.kind == "foreign":
            usable = named or variable.shape == (most,)
        elif variable.kind == "cells" or len(variable.shape) > 1:
            usable = (named or most in variable.shape) and label_table(name, variable)
        elif named:
            usable = size(variable) <= most or not shows_lines(variable)
        else:
            usable = 2 < size(variable) <= most and _discrete(variable.read())
        possible += [name] * usable
        meant += [name] * (usable and named and (size(variable) > 1 or variable.kind == "foreign"))
    return possible, meant


def _of_another_set(variables: Variables, labels: str, samples: str) -> bool:
    """Whether the labels fit some other matrix, as a gallery's do beside unlabelled probes."""
    return any(
        len(other.shape) > 1 and set(variables[labels].shape) & set(other.shape)
        for name, other in variables.items()
        if name not in (labels, samples)
    )


def find_labels(
    variables: Variables, samples: str, wish: str | None, grids: Sequence[Grid], first: int
) -> list[list[str] | None]:
    """The samples' names under each of the ways that they may lie, or None where none fit.

    An error's message continues the file's name.
    """
    if wish is not None and wish not in variables:
        raise ValueError(f"has no vector called {wish!r}, the value of `labels_variable`")
    most = max(int(grid.counts.sum()) for grid in grids)
    names, meant = ([wish], [wish]) if wish else _candidates(variables, samples, most)
    readable = [name for name in names if variables[name].kind not in UNREAD]
    found = {n: [_for_each_sample(variables[n], grid, first) for grid in grids] for n in readable}
    fitting = [name for name in found if any(labels is not None for labels in found[name])]
    if not set(fitting) & set(meant):
        for name in set(names) - set(readable):
            variables[name].read()  # Gives the cause.
    fitting = narrowed(fitting, "^" + re.escape(samples[: samples.rfind(".") + 1]), _LABEL_NAMES)
    fitting = [name for name in fitting if named_like_labels(name)] or fitting
    fitting = narrowed(fitting, "^(?!.*(file|path))")
    if len(fitting) > 1:
        several = " and ".join(fitting)
        raise ValueError(f"may have labels in {several}: choose with `labels_variable`")
    if not fitting:
        misfits = [n for n in meant if wish or not _of_another_set(variables, n, samples)]
        if misfits:
            raise ValueError(f"has labels in {misfits[0]}, but not one for each image in {samples}")
        return [None] * len(grids)
    ways = found[fitting[0]]
    if not all(labels is None or _discrete(labels) for labels in ways):
        raise ValueError(f"has labels in {fitting[0]} that are neither whole numbers nor text")
    return [None if labels is None else list(map(_as_name, labels.tolist())) for labels in ways]


def _as_name(label: float | str | bytes) -> str:
    if isinstance(label, bytes):
        label = label.decode()
    # MATLAB pads the rows of a character matrix with spaces.
    return person_name(label.rstrip(" ")) if isinstance(label, str) else str(int(label))
