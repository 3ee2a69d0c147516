"""The faces behind --gallery, --probes and --external, listed before any is read."""

import functools
import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import tqdm

from radl_jax import data
from radl_jax.apps.identify.request import ROLES, Request
from radl_jax.data import names as spelling
from radl_jax.data.alignment import Eyes
from radl_jax.data.eyes import only_face
from radl_jax.faces import Size
from radl_jax.recogniser import inputs
from radl_jax.recogniser.intake import Entry

_ALIGNED_SIZE = (165, 120)


def progress(entries: list[Entry], role: str) -> Iterable[Entry]:
    """The entries, with a bar on a terminal."""
    return tqdm.tqdm(entries, desc=role, unit="face", leave=False, disable=None)


def listed(request: Request, known: Collection[str], aligned: bool) -> dict[str, list[Entry]]:
    """The entries of each role. If the model is `aligned`, all but --cropped ones need eyes.

    People are spelled as in `known`, the names of a saved model.
    """
    roles: dict[str, list[Entry]] = {}
    for role in filter(request.paths.__contains__, ROLES):
        enrolled = {*known, *(str(entry.person) for entry in roles.get("gallery", []))}
        roles[role] = _entries(request, role, () if role == "external" else enrolled)
        if role != "probes":
            inputs.check_count(f"--{role} {request.paths[role]}", len(roles[role]))
    people = [entry.person for entry in roles.get("external", [])]
    if people and len(set(people)) == len(people):
        raise ValueError(
            f"--external {request.paths['external']} shows no variation: it needs a folder or a "
            "label for each person, with several images"
        )
    if aligned:
        roles |= _with_eyes(request, {r: roles[r] for r in roles if r not in request.cropped})
    return roles


def _entries(request: Request, role: str, enrolled: Collection[str]) -> list[Entry]:
    path, wishes = request.paths[role], request.names_from or {}
    if data.is_array_file(path):
        return _array_entries(request, role, enrolled)
    if request.vectors:
        raise ValueError(f"--{role} {path} must be an array file: the gallery holds vectors")
    try:
        found = (
            data.list_truths(
                path, enrolled, names_from=wishes.get(role), also_from=wishes.get("gallery")
            )
            if role == "probes"
            else data.list_people(path, names_from=wishes.get(role), known=enrolled)
        )
    except ValueError as error:
        raise ValueError(_for_role(str(error), request, role)) from error
    root = path if path.is_dir() else path.parent
    return [Entry(file.relative_to(root).as_posix(), str(file), name, file) for name, file in found]


def _for_role(message: str, request: Request, role: str) -> str:
    """Advice on `names_from` for this role alone, beside what was given for the others."""

    def whole(advice: re.Match[str]) -> str:
        wishes = {**(request.names_from or {}), role: advice[0]}
        return ",".join(f"{r}:{wish}" for r, wish in wishes.items() if r in request.paths)

    return re.sub("(?<=`names_from=).*?(?=`)", whole, message)


def _array_entries(request: Request, role: str, enrolled: Collection[str]) -> list[Entry]:
    path = request.paths[role]
    options: dict[str, Any] = {name: values.get(role) for name, values in request.packing.items()}
    images, labels = data.read_arrays(path, role=role, vectors=request.vectors, **options)
    if role != "probes" and not (labels and all(labels)):
        raise ValueError(f"--{role} {path} needs a label for each image: see --labels_variable")
    find = spelling.finder(enrolled)
    names = [find(n) or (None if role == "probes" else spelling.tidy(n)) for n in labels or []]
    return [
        Entry(
            f"{path.name}#{n + 1}", f"image {n + 1} of {path}", names[n] if names else None, image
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
    table = data.read_eyes(request.eyes)
    found = dict(zip(files, data.match_faces(table, files), strict=True))
    # An image whose row has an empty cell is one in which the detector found no face.
    rows = data.match_faces(dict.fromkeys(table, (0, 0, 0, 0)), files)
    faceless = {file for file, row in zip(files, rows, strict=True) if row and not found[file]}
    for role, entries in roles.items():
        if not any(found[entry.where] for entry in entries):
            raise ValueError(
                f"--eyes {request.eyes} has no row for any image of --{role}, such as "
                f"{entries[0].where}; {advice(role)}"
            )
    return {
        role: [
            face._replace(spare=entry.where in faceless)
            for entry in entries
            for face in _faces(role, entry, found[entry.where])
        ]
        for role, entries in roles.items()
    }


def _aligned(eyes: Eyes | None, image: np.ndarray, size: Size | None) -> np.ndarray:
    if eyes is None:
        raise ValueError("has no row with both eyes in the table of --eyes")
    try:
        return data.align(image, eyes, size or _ALIGNED_SIZE)
    except ValueError as error:
        raise ValueError(f"cannot be aligned: {error}") from error


def _faces(role: str, entry: Entry, faces: list[Eyes]) -> list[Entry]:
    """An entry for each face of a probe. Its folder cannot tell which of several it names."""
    if role != "probes" or len(faces) < 2:
        return [entry._replace(step=functools.partial(_aligned, only_face(entry.where, faces)))]
    return [
        entry._replace(person=None, step=functools.partial(_aligned, eyes), face=number)
        for number, eyes in enumerate(faces, 1)
    ]
