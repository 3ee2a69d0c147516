"""A database in memory, and the steps that all readers and protocols share."""

import logging
import re
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from radl_jax import host
from radl_jax.data import folders
from radl_jax.data.alignment import Eyes, align, crop_eyes
from radl_jax.data.images import PathLike, as_bytes, read_image, resize_images
from radl_jax.data.splits import Split, numbered, subject_means
from radl_jax.faces import External, Faces, Size

SYNTHETIC_NOTE = "SYNTHETIC.txt"
_LOG = logging.getLogger(__name__)


class Database(NamedTuple):
    """Aligned faces with their subjects.

    Attributes:
        name: Such as "AR" or "Extended Yale B".
        images: `(count, height, width)` from 0 to 255; or a user's vectors `(count, features)`.
        subjects: Each image's subject, as text.
        shots: Each image's conditions, as text, in the database's own code.
        files: Each image's path within the database's folder.
        masks: True where an image is occluded; known for rendered faces only.
        synthetic: Whether the faces are rendered.
    """

    name: str
    images: np.ndarray
    subjects: np.ndarray
    shots: np.ndarray
    files: np.ndarray
    masks: np.ndarray | None = None
    synthetic: bool = False


class Layout(NamedTuple):
    """How a database names its images: a pattern for the name less its extension, and a sample."""

    name: str
    pattern: str
    example: str

    def match(self, path: Path) -> re.Match[str] | None:
        """The fields of the file's name, if it is one of the database's images."""
        fields = re.fullmatch(self.pattern, path.stem, re.IGNORECASE)
        return fields if folders.named_like_image(path) else None

    def find(self, folder: PathLike) -> list[tuple[Path, re.Match[str]]]:
        """The database's images at any depth under a folder, with the fields of their names."""
        files = list(folders.walk(Path(folder)))
        found = [(path, fields) for path in files if (fields := self.match(path))]
        if not found:
            raise ValueError(
                f"{folder} is not the {self.name} database: expected images named like "
                f"{self.example}, {folders.summary(files)}"
            )
        return found


class Source(NamedTuple):
    """What a database declares, so that it can be found in a folder and lend its faces to another.

    Attributes:
        layout: How it names its images.
        read: Maps a folder, and a table of eye positions or None, to the database.
        eyes: Maps a size to where the eyes lie in its crop.
        unoccluded: Maps the distinct shots of a copy to those that are worth learning from.
        subsets: Other choices of such shots, by name.
    """

    layout: Layout
    read: Callable[[PathLike, PathLike | None], Database]
    eyes: Callable[[Size], Eyes] = crop_eyes
    unoccluded: Callable[[np.ndarray], np.ndarray] = lambda shots: shots
    subsets: Mapping[str, Callable[[np.ndarray], np.ndarray]] = {}


Index = dict[tuple[str, str], Path]


def index_of(entries: Iterable[tuple[str, str, Path]]) -> Index:
    """The file of each subject and shot, in that order. Two files for one image are refused."""
    index: Index = {}
    for subject, shot, path in sorted(entries):
        if (other := index.setdefault((subject, shot), path)) != path:
            raise ValueError(f"{other} and {path} are the same image: name a folder with one copy")
    return index


def refuse_missing(source: PathLike, missing: Sequence[str], what: str = "images") -> None:
    """Stops if anything is missing, since figures on part of a protocol compare with nothing."""
    if missing:
        raise ValueError(_lacks(source, missing, what))


def _lacks(source: PathLike, missing: Sequence[str], what: str) -> str:
    more = f" and {len(missing) - 30} more" if len(missing) > 30 else ""
    return f"{source} lacks {len(missing)} of its {what}: {', '.join(missing[:30])}{more}"


def read_cropped(paths: Sequence[Path]) -> np.ndarray:
    """Images that were cropped alike, as uint8 at the size that most of a sample have."""
    size = statistics.mode(read_image(path).shape for path in paths[:: 1 + len(paths) // 9])
    if size[1] > size[0]:
        raise ValueError(
            f"{paths[0]} and its like are {size[1]} wide and {size[0]} high: "
            "expected the cropped version of the database"
        )
    images = np.empty((len(paths), *size), np.uint8)
    for out, path in zip(images, paths, strict=True):
        out[:] = as_bytes(read_image(path, size))
    return images


def read_aligned(
    source: PathLike, index: Index, eyes: Mapping[str, Eyes], size: Size
) -> np.ndarray:
    """Uncropped images as uint8, aligned by the eyes that `source` gave for their bare names."""
    paths = list(index.values())
    refuse_missing(source, [path.name for path in paths if path.stem not in eyes], "eye positions")

    def read(path: Path) -> np.ndarray:
        image = read_image(path)
        try:
            return as_bytes(align(image, eyes[path.stem], size))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error

    # Pillow and SciPy release the interpreter's lock, which pays on images as large as these.
    with ThreadPoolExecutor(host.cores()) as pool:
        return np.stack(list(pool.map(read, paths)))


def assemble(name: str, folder: PathLike, index: Index, images: np.ndarray) -> Database:
    """The database of the images that were read from an index."""
    subjects, shots = np.array(list(index)).T
    files = np.array([path.relative_to(folder).as_posix() for path in index.values()])
    synthetic = any(
        (parent / SYNTHETIC_NOTE).exists() for parent in index[subjects[0], shots[0]].parents
    )
    return Database(name, images, subjects, shots, files, synthetic=synthetic)


def warn_if_partial(database: Database, full: int) -> Database:
    """Says so if a real database has fewer subjects than the papers used."""
    count = len(set(database.subjects))
    if count < full and not database.synthetic:
        _LOG.warning(
            "This copy of %s has %d of %d subjects, up to %s; the protocols shrink to fit.",
            *(database.name, count, full, database.subjects[-1]),
        )
    return database


def warn_of_gaps(
    source: PathLike, index: Index, subjects: np.ndarray, shots: Sequence[str]
) -> None:
    """Names the images whose absence keeps a subject out of a protocol that allows for that."""
    missing = [f"{who} {shot}" for who in subjects for shot in shots if (who, shot) not in index]
    if missing:
        _LOG.warning("%s. Those subjects are left out.", _lacks(source, missing, "images"))


def subjects_with(database: Database, shots: Sequence[str] | np.ndarray) -> np.ndarray:
    """The subjects who have all these shots."""
    subjects, counts = np.unique(
        database.subjects[np.isin(database.shots, shots)], return_counts=True
    )
    return subjects[counts == len(shots)]


def require(database: Database, name: str, subjects: int = 2) -> np.ndarray:
    """The database's subjects, if it is the one that a protocol is for and has enough of them."""
    if database.name != name:
        raise ValueError(f"this protocol needs the {name} database, got {database.name}")
    present = np.unique(database.subjects)
    if len(present) < subjects:
        raise ValueError(f"this protocol needs {subjects} subjects of {name}, got {len(present)}")
    return present


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Refuses an option that is not among its choices."""
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {', '.join(map(str, choices))}, got {value!r}")


def split_of(
    database: Database,
    gallery: np.ndarray,
    probes: np.ndarray,
    variations: np.ndarray,
    external: External | None = None,
) -> Split:
    """The split in which two boolean selections of a database are the gallery and the probes."""
    names = np.unique(database.subjects[gallery])
    enrolled = np.isin(database.subjects, names)
    labels = np.where(enrolled, np.searchsorted(names, database.subjects), -1).astype(np.int32)
    return Split(
        gallery=Faces(database.images[gallery], labels[gallery]),
        names=tuple(names.tolist()),
        external=external,
        probes=Faces(database.images[probes], labels[probes]),
        files=tuple(database.files[probes].tolist()),
        variations=tuple(variations[probes].tolist()),
        masks=None if database.masks is None else database.masks[probes],
        synthetic=database.synthetic,
    )


def external_of(database: Database, references: np.ndarray, probes: np.ndarray) -> External:
    """The external faces in which two boolean selections of a database are D_e and Y_e."""
    labels = np.searchsorted(np.unique(database.subjects[references]), database.subjects)
    gallery, varied = (
        Faces(database.images[chosen], labels[chosen].astype(np.int32))
        for chosen in (references, probes)
    )
    return External(gallery, varied, numbered(database.shots[probes]))


def averaged(external: External) -> External:
    """The external faces with one reference a subject, the mean of those that it had."""
    return external._replace(gallery=subject_means(*map(np.asarray, external.gallery)))


def resized(split: Split, size: Size | None, *, cubic: bool = False) -> Split:
    """A split without external faces at another size."""
    gallery, probes = (
        faces._replace(samples=resize_images(np.asarray(faces.samples), size, cubic=cubic))
        for faces in (split.gallery, split.probes)
    )
    masks = None if split.masks is None else resize_images(split.masks, size) > 0.5
    return split._replace(gallery=gallery, probes=probes, masks=masks)
