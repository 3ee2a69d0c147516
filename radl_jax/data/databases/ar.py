"""The cropped AR database: 50 men and 50 women, 13 images of each in each of two sessions."""

import itertools
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from radl_jax.data import arrays
from radl_jax.data.corruption import shifted
from radl_jax.data.databases import common
from radl_jax.data.databases.common import Database
from radl_jax.data.images import PathLike, as_bytes, resize_images
from radl_jax.data.packing.variables import listing
from radl_jax.data.splits import Split
from radl_jax.faces import Size

LAYOUT = common.Layout("AR", r"([mw])-(\d{1,3})-(\d{1,2})", "m-001-01.pgm")
SIZE = (165, 120)
SHOTS = tuple(f"{number:02d}" for number in range(1, 27))
_SESSION = ("neutral", *np.repeat(["expression", "light", "sunglasses", "scarf"], 3))
_DISGUISES = ("sunglasses", "scarf")


def subject_names(per_sex: int) -> list[str]:
    """The first men and women."""
    return [f"{sex}-{number:03d}" for sex in "mw" for number in range(1, per_sex + 1)]


def file_name(subject: str, shot: str) -> str:
    """Where the database keeps an image."""
    return f"{subject}-{shot}.pgm"


def variations(shots: np.ndarray) -> np.ndarray:
    """What each shot shows."""
    return np.array(_SESSION)[(shots.astype(int) - 1) % 13]


def read_ar(path: PathLike) -> Database:
    """AR from a folder, however it is nested, or from a MATLAB or `.npz` file of all its images.

    >>> ar = data.render_ar(subjects=10, size=(16, 12))
    >>> read_ar(data.write_database(ar, "AR")).images.shape
    (260, 16, 12)
    """
    if Path(path).is_file():
        return _read_packed(Path(path))
    index = common.index_of(
        (f"{name[1].lower()}-{int(name[2]):03d}", f"{int(name[3]):02d}", file)
        for file, name in LAYOUT.find(path)
    )
    subjects = subject_names(max(int(subject[2:]) for subject, _ in index))
    expected = [(subject, shot) for subject in subjects for shot in SHOTS]
    common.refuse_missing(path, ["-".join(key) for key in expected if key not in index])
    index = {key: index[key] for key in expected}
    images = common.read_cropped(list(index.values()))
    return common.warn_if_partial(common.assemble(LAYOUT.name, path, index, images), 100)


def _read_packed(path: Path) -> Database:
    """AR from one labelled array, which has no file names to tell its images apart.

    The order is taken to be that of the names. The pixels can confirm where the disguises are,
    and must; they cannot confirm which session comes first, nor that the men do.
    """
    if not arrays.is_array_file(path):
        raise ValueError(
            f"{path} is not the AR database: expected a folder, or a MATLAB or NumPy file"
        )
    variables, _ = arrays.read_variables(path)
    unfit = ValueError(
        f"{path} cannot serve as AR: that takes one labelled array with all 26 images of every "
        f"man and as many women, and it holds {listing(variables)}"
    )
    try:
        images, labels = arrays.read_arrays(path)
    except ValueError as error:
        raise unfit from error
    rows = defaultdict(list)
    for row, label in enumerate(labels or ()):
        rows[label].append(row)
    if len(rows) % 2 or {len(found) for found in rows.values()} != {len(SHOTS)}:
        raise unfit
    if np.isnan(images).any():
        raise ValueError(f"{path} has pixels that are NaN or infinite")
    images = as_bytes(images[np.array(list(rows.values()))])
    if not _disguises_in_place(images.mean(axis=0)):
        raise ValueError(
            f"{path} cannot serve as AR: each subject's images 8-10 and 21-23 should show "
            "sunglasses, and 11-13 and 24-26 a scarf, but they do not"
        )
    subjects, shots = np.array(list(itertools.product(subject_names(len(rows) // 2), SHOTS))).T
    files = np.array([f"{subject}-{shot}" for subject, shot in zip(subjects, shots, strict=True)])
    database = Database(LAYOUT.name, np.concatenate(images), subjects, shots, files)
    return common.warn_if_partial(database, 100)


def _disguises_in_place(mean_shots: np.ndarray) -> bool:
    """Whether the six shots darkest at the eyes, and at the chin, are the disguised ones."""
    tenths = resize_images(mean_shots, (10, 4))[:, :, 1:3].mean(axis=2)
    eyes_over_chin = np.argsort(tenths[:, 3:5].sum(axis=1) / (tenths[:, 7:9].sum(axis=1) + 1))
    kinds = variations(np.array(SHOTS))[eyes_over_chin]
    return bool((kinds[:6] == "sunglasses").all() and (kinds[-6:] == "scarf").all())


def ar_session(
    database: Database,
    *,
    fold: int = 4,
    session: int | None = 1,
    strangers: bool = False,
    shift: int = 0,
    seed: int = 0,
) -> Split:
    """RADL's protocol: one neutral image a subject is enrolled, and its other images are probes.

    Args:
        database: AR.
        fold: Which fifth of each sex, 0 to 4, is external. D_e is each such subject's mean
            unoccluded image, and Y_e all their images.
        session: The probes' session, 1 or 2; None takes both.
        strangers: Enrol only the odd-numbered subjects, and take the probes of both sessions.
        shift: Move each probe by up to this many whole pixels on each axis, counted at 165×120.
        seed: The seed of the shifts.

    Examples:
        >>> split = ar_session(data.render_ar(subjects=10, size=(16, 12)))
        >>> len(split.gallery.labels), len(split.probes.labels), len(split.external.probes.labels)
        (8, 96, 52)
    """
    common.require(database, LAYOUT.name, 10)
    common.check_choice("fold", fold, range(5))
    common.check_choice("session", session, (1, 2, None))
    if shift < 0:
        raise ValueError(f"`shift` must not be negative, got {shift}")
    numbers = np.array([int(subject[2:]) for subject in database.subjects])
    shots, kinds = database.shots.astype(int), variations(database.shots)
    held_out = 5 * (numbers - 1) // numbers.max() == fold
    gallery, probes = ~held_out & (shots == 1), ~held_out & (shots > 1)
    if strangers:
        gallery &= numbers % 2 == 1
    elif session is not None:
        probes &= (shots > 13) == (session == 2)
    external = common.external_of(database, held_out & ~np.isin(kinds, _DISGUISES), held_out)
    split = common.split_of(database, gallery, probes, kinds, common.averaged(external))
    if not shift:
        return split
    offsets = np.random.default_rng(seed).integers(-shift, shift + 1, (len(shots), 2))[probes]
    offsets = np.rint(offsets * database.images.shape[1:] / SIZE).astype(int)
    return split._replace(
        probes=split.probes._replace(samples=shifted(database.images[probes], offsets)),
        masks=None if split.masks is None else shifted(split.masks, offsets),
    )


def ar_disguise(database: Database, *, disguise: str, size: Size | None = (112, 92)) -> Split:
    """MEC's protocol: eight evenly lit images a subject, against "sunglasses" or "scarf".

    >>> ar = data.render_ar(subjects=10, size=(16, 12))
    >>> ar_disguise(ar, disguise="scarf", size=None).probes.samples.shape
    (60, 16, 12)
    """
    common.require(database, LAYOUT.name)
    common.check_choice("disguise", disguise, _DISGUISES)
    kinds = variations(database.shots)
    gallery = np.isin(kinds, ("neutral", "expression"))
    return common.resized(common.split_of(database, gallery, kinds == disguise, kinds), size)


def _showing(*kinds: str) -> Callable[[np.ndarray], np.ndarray]:
    return lambda shots: shots[np.isin(variations(shots), kinds)]


_SUBSETS = {
    "ar8": _showing("neutral", "expression"),
    "ar14": _showing("neutral", "expression", "light"),
}
SOURCE = common.Source(
    LAYOUT, lambda path, eyes: read_ar(path), unoccluded=_SUBSETS["ar14"], subsets=_SUBSETS
)
