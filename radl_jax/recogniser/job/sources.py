"""The faces behind --gallery, --probes and --external: listed at once, and read one at a time."""

import os
import statistics
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from radl_jax import data
from radl_jax.data.alignment import Eyes
from radl_jax.data.folders import person_name
from radl_jax.faces import Size
from radl_jax.recogniser import inputs
from radl_jax.recogniser.job.request import Request

_ALIGNED_SIZE = (165, 120)
_MAX_STRETCH = 1.4  # A square crop of an upright face passes, and a sideways one does not.


class Entry(NamedTuple):
    """One face that has not been read yet.

    Attributes:
        file: Its name in the outputs.
        where: Its name in a message.
        people: Whom it shows; for a probe, the folders that may tell, the likeliest first.
        pixels: Its file, or its image if it is part of an array.
        aligning: Whether it is to be cropped by its eyes.
        eyes: Their positions, if the table has them.
    """

    file: str
    where: str
    people: tuple[str, ...]
    pixels: Path | np.ndarray
    aligning: bool = False
    eyes: Eyes | None = None

    def person(self, names: Collection[str]) -> str | None:
        """The enrolled person whom the face is filed under, if any."""
        return next((name for name in self.people if name in names), None)


def listed(request: Request, aligned: bool) -> dict[str, list[Entry]]:
    """The entries of each role. If the model is `aligned`, all but --cropped ones need eyes."""
    roles = {role: _entries(request, role, path) for role, path in request.paths.items()}
    for role in roles.keys() - {"probes"}:
        inputs.check_count(f"--{role} {request.paths[role]}", len(roles[role]))
    people = [entry.people for entry in roles.get("external", [])]
    if people and len(set(people)) == len(people):
        raise ValueError(
            f"--external {request.paths['external']} shows no variation: it needs a folder or a "
            "label for each person, with several images"
        )
    if aligned:
        roles |= _with_eyes(request, {r: roles[r] for r in roles if r not in request.cropped})
    return roles


def _entries(request: Request, role: str, path: Path) -> list[Entry]:
    if data.is_array_file(path):
        return _array_entries(request, role, path)
    if role != "probes":
        found = data.list_people(path)
        if not request.model:
            _check_depth(role, path, [file.relative_to(path).parts for _, file in found])
        return [Entry(file.name, str(file), (name,), file) for name, file in found]
    root = path if path.is_dir() else path.parent
    own_name = Path(os.path.abspath(root)).name  # noqa: PTH100 (a link keeps its own name)
    entries = []
    for file in data.list_images(path):
        relative = file.relative_to(root)
        people = tuple(map(person_name, (*relative.parts[:-1], own_name)))
        entries.append(Entry(relative.as_posix(), str(file), people, file))
    return entries


def _check_depth(role: str, path: Path, places: list[tuple[str, ...]]) -> None:
    """Refuses people's folders inside one more, as unpacking leaves them: all would be one."""
    inner = {place[1] for place in places if len(place) > 2}
    if len(inner) > 1 and len({place[0] for place in places}) == 1:
        raise ValueError(
            f"--{role} {path} would be one person, called {places[0][0]}: if the folders in that "
            f"one are people, pass --{role}={path / places[0][0]}"
        )


def _array_entries(request: Request, role: str, path: Path) -> list[Entry]:
    options: dict[str, Any] = {name: values.get(role) for name, values in request.packing.items()}
    images, names = data.read_arrays(path, role=role, **options)
    if role != "probes" and not (names and all(names)):
        raise ValueError(f"--{role} {path} needs a label for each image: see --labels_variable")
    return [
        Entry(
            f"{path.name}#{n + 1}", f"image {n + 1} of {path}", (names[n],) if names else (), image
        )
        for n, image in enumerate(images)
    ]


def _with_eyes(request: Request, roles: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
    def advice(role: str) -> str:
        return f"if its faces are cropped like AR's already, pass --cropped={role}"

    for role in roles:
        if not request.eyes:
            raise ValueError(
                f"--model {request.model} was aligned by the eyes, so --{role} needs --eyes; "
                + advice(role)
            )
        if data.is_array_file(request.paths[role]):
            raise ValueError(f"--eyes cannot align {request.paths[role]}; {advice(role)}")
    if not request.eyes:
        return roles
    files = [entry.where for entries in roles.values() for entry in entries]
    found = dict(zip(files, data.match_eyes(data.read_eyes(request.eyes), files), strict=True))
    for role, entries in roles.items():
        if not any(found[entry.where] for entry in entries):
            raise ValueError(
                f"--eyes {request.eyes} has no row for any image of --{role}, such as "
                f"{entries[0].where}; {advice(role)}"
            )
    return {
        role: [entry._replace(aligning=True, eyes=found[entry.where]) for entry in entries]
        for role, entries in roles.items()
    }


def read(entry: Entry, size: Size | None) -> tuple[np.ndarray, Size]:
    """The face at `size`, or else at its own working size, and the size of its crop as it came.

    Raises:
        ValueError: Nobody could be recognised in it. The message starts with `entry.where`.
    """
    try:
        image = data.read_image(entry.pixels) if isinstance(entry.pixels, Path) else entry.pixels
    except OSError as error:
        raise ValueError(f"{entry.where} cannot be opened: {error.strerror}") from error
    if entry.aligning:
        if entry.eyes is None:
            raise ValueError(f"{entry.where} has no row in the table of --eyes")
        try:
            image = data.align(image, entry.eyes, size or _ALIGNED_SIZE)
        except ValueError as error:
            raise ValueError(f"{entry.where} cannot be aligned: {error}") from error
    height, width = image.shape
    if min(height, width) < inputs.MIN_SIDE:
        raise ValueError(f"{entry.where} is too small for a face: {height}x{width} pixels")
    image = inputs.resized(image, size)
    if cause := inputs.defect(image):
        raise ValueError(f"{entry.where} {cause}")
    return image, (height, width)


def stretch(own: Size, size: Size) -> str | None:
    """What to say of an image whose proportions suggest that it is not cropped like the gallery."""
    if 1 / _MAX_STRETCH <= own[0] * size[1] / (own[1] * size[0]) <= _MAX_STRETCH:
        return None
    return "was stretched from {}x{} to {}x{}: is it cropped like the gallery?".format(*own, *size)


class People(NamedTuple):
    """Labelled faces at one size, with a warning if some had other proportions."""

    images: list[np.ndarray]
    names: list[str]
    notes: list[str]


def read_people(entries: Iterable[Entry], size: Size | None) -> People:
    """The faces at `size`, or else at their median one, which an odd thumbnail cannot set."""
    held = [(entry, *read(entry, size)) for entry in entries]
    _, height, width = statistics.median_high((image.size, *image.shape) for _, image, _ in held)
    size = height, width
    odd = [f"{entry.where} {cause}" for entry, _, own in held if (cause := stretch(own, size))]
    return People(
        [i if i.shape == size else data.resize_images(i[None], size)[0] for _, i, _ in held],
        [entry.people[0] for entry, _, _ in held],
        [first + f" So were {len(odd) - 1} more." * (len(odd) > 1) for first in odd[:1]],
    )
