"""A user's labelled faces or vectors as a database, without those that would spoil a figure."""

import collections
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tqdm

from radl_jax import batching, data
from radl_jax.data.databases.common import SYNTHETIC_NOTE
from radl_jax.data.images import grey_levels
from radl_jax.data.names import tidy
from radl_jax.faces import fingerprints
from radl_jax.features import crops
from radl_jax.recogniser import inputs, intake, photographs
from radl_jax.recogniser.intake import Entry, some

OPTIONS = ("photos", "names_from", "vectors", "image_shape", "images_variable", "labels_variable")
"""Those that `read` takes."""


class Samples(NamedTuple):
    """The sound samples, with what a reader of the figures must know of the others."""

    database: data.Database
    notes: list[str]


def _packed(path: Path, **packing: Any) -> tuple[list[Entry], list[str]]:
    """The samples of an array file. Its training and test sets, if it has such, are pooled."""
    notes = []
    try:
        sets = [data.read_arrays(path, **packing)]
    except ValueError as doubt:
        try:
            sets = [data.read_arrays(path, role=role, **packing) for role in ("gallery", "probes")]
        except ValueError:
            raise doubt from None
        notes.append(f"The training and the test set of {path.name} were pooled, in that order.")
    if not all(names and all(names) for _, names in sets):
        raise ValueError(f"{path} needs a label for each sample: see `labels_variable`")
    pooled = (pair for samples, names in sets for pair in zip(names or (), samples, strict=True))
    return [
        Entry(f"{path.name}#{number}", f"sample {number} of {path}", tidy(name), sample)
        for number, (name, sample) in enumerate(pooled, 1)
    ], notes


def _filed(folder: Path, names_from: Any) -> list[Entry]:
    if not folder.is_dir():
        raise ValueError(f"{folder} is neither a folder of people nor a .mat, .npz or .npy file")
    people = data.list_people(folder, names_from=names_from)
    return [Entry(f.relative_to(folder).as_posix(), str(f), name, f) for name, f in people]


def _sifted(entries: Sequence[Entry]) -> tuple[list[Entry], list[str]]:
    """The entries that show somebody and repeat no other, and notes of the rest."""
    left: dict[str, list[str]] = collections.defaultdict(list)
    copies: dict[bytes, list[Entry]] = collections.defaultdict(list)
    for entry in entries:
        if cause := intake.defect(np.asarray(entry.pixels)):
            left[cause].append(entry.file)
        else:
            copies[fingerprints(np.asarray(entry.pixels)[None])[0]].append(entry)
    kept = []
    for first, *same in copies.values():
        if any(entry.person != first.person for entry in same):
            left["is filed under two people"] += [entry.file for entry in (first, *same)]
            continue
        kept.append(first)
        for entry in same:
            left["is a copy of another"].append(entry.file)
    return kept, [f"Left out, since each {why}: {some(files)}." for why, files in left.items()]


def _gathered(name: str, entries: Sequence[Entry], notes: Sequence[str] = ()) -> Samples:
    """The database of entries that hold their images or vectors."""
    kept, left = _sifted(entries)
    photos = any(entry.box for entry in entries)
    if not kept:
        raise ValueError(f"{name} has no sample to use. {' '.join([*notes, *left])}")
    samples, _, stretched = intake.read_people(kept, crops.SHAPE if photos else None)
    people, files = np.array([(str(entry.person), entry.file) for entry in kept]).T
    stack = batching.stacked(intake.resized(sample, sample.shape) for sample in samples)
    database = data.Database(name, stack, people, np.full(len(kept), "any"), files)
    return Samples(database, [*notes, *left, *stretched])


def _cut_out(entries: Iterable[Entry]) -> tuple[list[Entry], list[str]]:
    """The entries of photographs, each with its person's face, and a note of those without."""
    chosen = photographs.labelled(entries)
    held = [entry._replace(pixels=x.crop, box=x.box) for entry, faces, _ in chosen for x in faces]
    return held, photographs.left_out(chosen)


def read(path: Path, *, photos: bool = False, names_from: Any = None, **packing: Any) -> Samples:
    """The labelled samples of a folder of people or of an array file, read as `identify` reads.

    Args:
        path: The folder or the file.
        photos: Whether the images are uncropped photographs.
        names_from: As in `data.list_people`, for a folder.
        **packing: Options of `data.read_arrays`, for a file.
    """
    packed = data.is_array_file(path)
    for name, value in ({"names_from": names_from} if packed else packing).items():
        if value:
            raise ValueError(f"`{name}` is not for {'an array file' if packed else 'a folder'}")
    entries, notes = _packed(path, **packing) if packed else (_filed(path, names_from), [])
    inputs.check_count(str(path), len(entries))
    if photos and packing.get("vectors"):
        raise ValueError("give only one of `photos` and `vectors`")
    progress = tqdm.tqdm(entries, desc="reading", unit="face", leave=False, disable=None)
    if photos:
        held, left = _cut_out(progress)
        notes += left
    else:
        held = [
            entry._replace(pixels=intake.resized(intake.crop(entry, None))) for entry in progress
        ]
    database, notes = _gathered(path.resolve().name, held, notes)
    synthetic = any(
        (folder / SYNTHETIC_NOTE).exists() for folder in (path, *path.resolve().parents)
    )
    return Samples(database._replace(synthetic=synthetic), notes)


def from_arrays(samples: Iterable[Any], names: Iterable[inputs.Name]) -> Samples:
    """Images `(count, height, width)` or vectors `(count, features)`, each known by its index.

    >>> from_arrays(np.array([[1, 2], [0, 0], [3, 1]]), ["ann", "ann", "bob"]).database.files
    array(['0', '2'], dtype='<U3')
    """
    held = list(intake.working_samples("samples", samples))
    inputs.check_count("`samples`", len(held))
    if held[0].ndim == 2:  # as a file's are: occluders and the report's pictures run to 255
        held = list(grey_levels(np.stack(held)))
    people = map(inputs.name_key, inputs.checked_names("names", names, len(held)))
    entries = [
        Entry(str(index), f"`samples[{index}]`", str(person), sample)
        for index, (person, sample) in enumerate(zip(people, held, strict=True))
    ]
    return _gathered("Samples", entries)


def from_photographs(photos: Iterable[Any], names: Iterable[inputs.Name]) -> Samples:
    """Files or RGB arrays of uncropped photographs, each known by its index."""
    people = inputs.checked_names("names", names)
    inputs.check_count("`names`", len(people))
    named = photographs.named(("samples", "names"), photos, people)
    numbered = (entry._replace(file=str(index)) for index, entry in enumerate(named))
    return _gathered("Photographs", *_cut_out(numbered))


def rendered(seed: int) -> Samples:
    """Thirty rendered people in the seven unoccluded shots of each of two sessions."""
    faces = data.render_ar(seed, 30, size=(66, 48))
    bare = (faces.shots.astype(int) - 1) % 13 < 7
    images, people, files = faces.images[bare], faces.subjects[bare], faces.files[bare]
    shots = np.full(len(files), "any")
    return Samples(data.Database("Rendered faces", images, people, shots, files, None, True), [])
