"""The way in for uncropped photographs: finding their faces, and which of them is meant."""

import collections
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from radl_jax import host, photos
from radl_jax.recogniser import inputs, intake, likeness
from radl_jax.recogniser.intake import Entry, People

Box = tuple[int, int, int, int]

_CENTRAL = 0.2  # σ of the weight of a face's place, as a share of the photograph's sides
_DOMINANT = 2.0  # times the next face's prominence
_SAME_PERSON = 0.38  # the cosine that about one pair of strangers in 1,000 reaches
_AT_ONCE, _BYTES_EACH = 32, 2**23
_MOST_THREADS = 4  # each may hold 120 megapixels
NO_FACE = "shows no face that the detector can find"


class Found(NamedTuple):
    """A face of a photograph.

    Attributes:
        crop: What the methods take.
        box: Its x, y, width and height, in pixels of the upright photograph and within it.
        prominence: Its area, less the further it is from the middle.
    """

    crop: np.ndarray
    box: Box
    prominence: float


class Searched(NamedTuple):
    """A photograph's faces from left to right; or none, and why, in words that follow its name."""

    entry: Entry
    faces: list[Found]
    reason: str = ""


def entries(argument: str, given: Any) -> Iterator[Entry]:
    """A caller's photographs, which are files or arrays."""
    lone = isinstance(given, np.ndarray) and (given.ndim == 2 or given.shape[2:] in [(3,), (4,)])
    if lone or isinstance(given, str | os.PathLike) or not isinstance(given, Iterable):
        raise ValueError(f"`{argument}` must be a list of photographs, even for one")
    return (_entry(f"`{argument}[{index}]`", each) for index, each in enumerate(given))


def named(arguments: tuple[str, str], given: Any, names: Sequence[inputs.Name]) -> Iterator[Entry]:
    """`entries` with their people. `arguments` are what the caller calls the two."""
    for entry, name in itertools.zip_longest(entries(arguments[0], given), names):
        if entry is None or name is None:
            more = "fewer" if entry is None else "more"
            raise ValueError(
                f"`{arguments[1]}` has {len(names)} entries, but there are {more} images"
            )
        yield entry._replace(person=str(inputs.name_key(name)))


def _entry(where: str, photograph: Any) -> Entry:
    """One file or array, which is called `where` unless it has a name of its own."""
    if isinstance(photograph, str | os.PathLike):
        return Entry(os.fspath(photograph), os.fspath(photograph), None, Path(photograph))
    if hasattr(photograph, "getexif"):  # As an array it would lose its mode and its orientation.
        raise ValueError(f"{where} is a Pillow image: give its file, or an upright RGB array")
    return Entry(where, where, None, np.asarray(photograph))


def _found(photo: np.ndarray, face: photos.Face) -> Found:
    size, (corner, extent) = np.array(photo.shape[1::-1]), face.box.reshape(2, 2)
    (x, y), (right, bottom) = np.rint([corner, corner + extent]).clip(0, size).astype(int).tolist()
    aside = np.sum(((corner + extent / 2) / size - 0.5) ** 2)
    prominence = (right - x) * (bottom - y) * np.exp(-aside / (2 * _CENTRAL**2))
    return Found(photos.crop(photo, face.points), (x, y, right - x, bottom - y), float(prominence))


def _search(entry: Entry) -> Searched:
    kept = entry._replace(pixels=np.empty(0))  # What is kept must not hold the photograph.
    try:
        photo = intake.photograph(entry)
    except ValueError as error:
        return Searched(kept, [], str(error).removeprefix(entry.where).strip())
    faces = [_found(photo, face) for face in photos.find_faces(photo)]
    return Searched(kept, faces, "" if faces else NO_FACE)


def _handful(entries: Iterator[Entry]) -> Iterator[Entry]:
    """The next few; fewer if they are large arrays."""
    room = _AT_ONCE * _BYTES_EACH
    while room > 0 and (entry := next(entries, None)):
        room -= max(_BYTES_EACH, getattr(entry.pixels, "nbytes", 0))
        yield entry


def search(given: Iterable[Entry]) -> Iterator[Searched]:
    """Each photograph's faces. Several are read and searched at once."""
    photos.detection.prepare()
    rest = iter(given)
    with ThreadPoolExecutor(min(host.cores(), _MOST_THREADS)) as pool:
        while some := list(_handful(rest)):
            # The reader's own filter is not safe among threads, unless this one encloses it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="PIL")
                searched = list(pool.map(_search, some))
            yield from searched


def foremost(faces: Sequence[Found]) -> list[Found]:
    """The most prominent face, and then those that it does not clearly dominate."""
    ranked = sorted(faces, key=lambda face: -face.prominence)
    return [face for face in ranked if _DOMINANT * face.prominence >= ranked[0].prominence]


def foremost_in(**arguments: Any) -> Iterator[list[Found]]:
    """The `foremost` faces of each of a caller's photographs. One without a face is refused."""
    given = (_entry(f"`{name}`", photograph) for name, photograph in arguments.items())
    for entry, faces, reason in search(given):
        if not faces:
            raise ValueError(f"{entry.where} {reason}")
        yield foremost(faces)


def _recurring(albums: list[list[list[np.ndarray]]]) -> Iterator[list[np.ndarray]]:
    """For each person's photographs, how many of the others show each face again."""
    crops = [crop for album in albums for faces in album for crop in faces]
    vectors = iter(likeness.embeddings(crops) if crops else ())
    for album in albums:
        own = np.stack([next(vectors) for faces in album for _ in faces])
        starts = np.cumsum([0, *map(len, album[:-1])])
        shown = np.logical_or.reduceat(own @ own.T > _SAME_PERSON, starts, axis=1)
        yield np.split(shown.sum(axis=1), starts[1:])


def _candidates(
    searched: list[Searched], known: Mapping[Any, Sequence[np.ndarray]]
) -> list[list[Found]]:
    """Each photograph's faces that recur most in its person's others, and are foremost of those."""
    faces = [each.faces for each in searched]
    rows: dict[Any, list[int]] = collections.defaultdict(list)
    for row, each in enumerate(searched):
        rows[each.entry.person] += [row] * bool(each.faces)
    albums = {
        person: [[f.crop for f in faces[row]] for row in own] + [[x] for x in known.get(person, ())]
        for person, own in rows.items()
        if any(len(faces[row]) > 1 for row in own)
    }
    albums = {person: album for person, album in albums.items() if len(album) > 1}
    for person, counts in zip(albums, _recurring(list(albums.values())), strict=True):
        for row, count in zip(rows[person], counts, strict=False):
            faces[row] = list(itertools.compress(faces[row], count == count.max()))
    return [foremost(each) for each in faces]


def labelled(
    given: Iterable[Entry], known: Mapping[Any, Sequence[np.ndarray]] | None = None
) -> list[Searched]:
    """Each photograph with its person's face alone, or with the reason why it has none.

    Of several faces that is the one that the person's other photographs, or their `known` crops,
    show too; or else the clearly dominant one.
    """
    searched, chosen = list(search(given)), []
    for each, faces in zip(searched, _candidates(searched, known or {}), strict=True):
        doubt = (
            f"shows {len(each.faces)} faces, and none is clearly {each.entry.person}'s: crop it, "
            "or add a photograph of that person alone"
        )
        chosen.append(
            each._replace(faces=faces) if len(faces) < 2 else Searched(each.entry, [], doubt)
        )
    return chosen


def read_people(
    given: Iterable[Entry],
    known: Mapping[Any, Sequence[np.ndarray]] | None = None,
    *,
    strict: bool = True,
) -> People:
    """The `labelled` faces. A photograph without one is refused.

    Unless that is `strict`, one that shows no face is left out if its person has another.
    """
    chosen = labelled(given, known)
    kept = [each for each in chosen if each.faces]
    shown = {each.entry.person for each in kept} | set(known or ())
    bad = [each for each in chosen if not each.faces]
    spare = [not strict and kept and x.reason == NO_FACE and x.entry.person in shown for x in bad]
    if refused := [each for each, left in zip(bad, spare, strict=True) if not left]:
        others = intake.some([each.entry.where for each in refused[1:]])
        raise ValueError(
            f"{refused[0].entry.where} {refused[0].reason}"
            + f". These cannot be used either: {others}" * bool(others)
        )
    return _people(chosen)


def spare_people(given: Iterable[Entry]) -> People:
    """The `labelled` faces, where any photograph may be left out."""
    chosen = labelled(given)
    if not any(each.faces for each in chosen):
        raise ValueError(f"{chosen[0].entry.where} {chosen[0].reason}, and no other is of use")
    return _people(chosen)


def left_out(chosen: Sequence[Searched]) -> list[str]:
    """A warning of the `labelled` photographs that have no face, if there are any."""
    bad = [each for each in chosen if not each.faces]
    others = intake.some([each.entry.file for each in bad[1:]])
    return [
        f"{first.entry.file} {first.reason}. It was left out"
        + f", as were {others}" * bool(others)
        + "."
        for first in bad[:1]
    ]


def _people(chosen: Sequence[Searched]) -> People:
    kept = [each for each in chosen if each.faces]
    crops = [each.faces[0].crop for each in kept]
    return People(crops, [str(each.entry.person) for each in kept], left_out(chosen))
