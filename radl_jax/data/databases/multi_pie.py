"""Multi-PIE's frontal, neutral images under 20 illuminations."""

from pathlib import Path

import numpy as np

from radl_jax.data.databases import common
from radl_jax.data.databases.common import Database
from radl_jax.data.eyes import only_face, read_eyes
from radl_jax.data.images import PathLike
from radl_jax.data.splits import Split
from radl_jax.faces import Size

SIZE = (110, 80)
EYE_FILE = "eyes.csv"
SHOTS = tuple(f"{number:02d}" for number in range(20))
_FRONTAL = "07"
# The paper does not say which 14 it took. These are symmetric, and span all the flashes' angles.
_FOURTEEN = tuple(SHOTS[number] for number in (0, 1, 3, 4, 6, 7, 8, 10, 11, 13, 14, 15, 17, 18))


def file_name(subject: str, shot: str) -> str:
    """Where the database keeps an image of the first session."""
    return f"session01/multiview/{subject}/01/05_1/{subject}_01_01_051_{shot}.png"


LAYOUT = common.Layout("Multi-PIE", r"(\d{3})_(\d\d)_01_051_([01]\d)", file_name("001", _FRONTAL))


def read_multi_pie(path: PathLike, eyes: PathLike | None = None, *, size: Size = SIZE) -> Database:
    """Each subject's first session before camera 05_1, nested or flat, aligned by the eyes.

    Args:
        path: The database's folder.
        eyes: A CSV for `read_eyes`; by default, `eyes.csv` in the folder. The 20 images of a
            recording are taken within a second, so one row for its image 07 serves them all.
        size: The aligned images' size.

    Examples:
        >>> folder = data.write_database(data.render_multi_pie(subjects=2, size=(32, 24)), "pie")
        >>> read_multi_pie(folder, size=(16, 12)).images.shape
        (40, 16, 12)
    """
    found = LAYOUT.find(path)
    first = dict(sorted(((name[1], name[2]) for _, name in found), reverse=True))
    index = common.index_of(
        (name[1], name[3], file) for file, name in found if name[2] == first[name[1]]
    )
    missing = [
        f"{subject}_{session}_01_051_{shot}"
        for subject, session in sorted(first.items())
        for shot in SHOTS
        if (subject, shot) not in index
    ]
    common.refuse_missing(path, missing)
    eyes = eyes or Path(path, EYE_FILE)
    if not Path(eyes).exists():
        raise ValueError(
            f"Multi-PIE is not cropped, and needs a CSV of eye positions: {eyes} is absent"
        )
    rows = read_eyes(eyes).items()
    table = {Path(file).stem: row for file, faces in rows if (row := only_face(file, faces))}
    for (subject, _), file in index.items():
        if frontal := table.get(index[subject, _FRONTAL].stem):
            table.setdefault(file.stem, frontal)
    database = common.assemble(
        LAYOUT.name, path, index, common.read_aligned(eyes, index, table, size)
    )
    return common.warn_if_partial(database, 100)


def multi_pie(database: Database, *, seed: int = 0) -> Split:
    """RADL's protocol: the frontal flash is enrolled, and 13 other illuminations are probes.

    `seed` draws 100 subjects, of whom a fifth are external: Y_e is their 14 images, and D_e each
    one's mean.

    >>> multi_pie(data.render_multi_pie(subjects=5, size=(16, 12))).gallery.samples.shape
    (4, 16, 12)
    """
    present = common.require(database, LAYOUT.name, 3)
    subjects = np.random.default_rng(seed).permutation(present)[:100]
    outside, inside = (
        np.isin(database.subjects, group) & np.isin(database.shots, _FOURTEEN)
        for group in np.split(subjects, [max(1, len(subjects) // 5)])
    )
    frontal, variations = database.shots == _FRONTAL, np.full(len(inside), "light")
    external = common.averaged(common.external_of(database, outside, outside))
    return common.split_of(database, inside & frontal, inside & ~frontal, variations, external)


SOURCE = common.Source(LAYOUT, read_multi_pie)
