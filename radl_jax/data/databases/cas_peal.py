"""CAS-PEAL-R1's frontal Normal, Accessory and Expression images."""

from pathlib import Path

import numpy as np

from radl_jax.data import folders
from radl_jax.data.alignment import Eyes
from radl_jax.data.databases import common
from radl_jax.data.databases.common import Database
from radl_jax.data.images import PathLike
from radl_jax.data.splits import Split
from radl_jax.faces import Size

SIZE = (120, 96)
EYE_FILE = "FaceFP_2.txt"
NORMAL = "EN_A0"
ACCESSORIES = tuple(f"EN_A{number}" for number in range(1, 7))
EXPRESSIONS = tuple(f"E{letter}_A0" for letter in "LFSCO")
_FOLDERS = {
    NORMAL: "Normal",
    **dict.fromkeys(ACCESSORIES, "Accessory"),
    **dict.fromkeys(EXPRESSIONS, "Expression"),
}


def file_name(subject: str, shot: str) -> str:
    """Where the database keeps an image."""
    return f"FRONTAL/{_FOLDERS[shot]}/FO_{subject}_IEU+00_PM+00_{shot}_D0_T0_BB_M0_R1_S0.tif"


LAYOUT = common.Layout(
    "CAS-PEAL", r"[A-Z]{2}_(\d{6})_I[^_]+_P[^_]+_(E[A-Z]_A\d)_.*", file_name("000270", "EN_A1")
)


def _read_eye_file(folder: Path) -> dict[str, Eyes]:
    path = next((p for p in folders.walk(folder) if p.name.lower() == EYE_FILE.lower()), None)
    if path is None:
        raise ValueError(f"{folder} lacks {EYE_FILE}, the positions of the eyes")
    table = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if fields := line.split():
            try:
                x1, y1, x2, y2 = map(float, fields[1:])
            except ValueError:
                raise ValueError(
                    f"{path}, line {number}: expected a name and x1 y1 x2 y2"
                ) from None
            table[fields[0]] = (x1, y1, x2, y2)
    return table


def read_cas_peal(path: PathLike, *, size: Size = SIZE) -> Database:
    """CAS-PEAL's Normal, Accessory and Expression folders, aligned by their own eye files.

    Where a subject was photographed twice in one shot, the first by name is kept.

    >>> folder = data.write_database(data.render_cas_peal(subjects=2, size=(32, 24)), "peal")
    >>> read_cas_peal(folder, size=(16, 12)).images.shape
    (24, 16, 12)
    """
    first: common.Index = {}
    for file, name in LAYOUT.find(path):
        if _FOLDERS.get(name[2].upper(), "").lower() == file.parent.name.lower():
            first.setdefault((name[1], name[2].upper()), file)
    if not {shot for _, shot in first} >= {NORMAL, *ACCESSORIES}:
        raise ValueError(
            f"{path} lacks CAS-PEAL's Normal folder, or an Accessory folder with A1 to A6"
        )
    index = dict(sorted(first.items()))
    eyes: dict[str, Eyes] = {}
    for folder in sorted({file.parent for file in index.values()}):
        eyes |= _read_eye_file(folder)
    database = common.assemble(
        LAYOUT.name, path, index, common.read_aligned(path, index, eyes, size)
    )
    worn = np.unique(database.subjects[np.isin(database.shots, ACCESSORIES)])
    common.warn_of_gaps(path, index, worn, (NORMAL, *ACCESSORIES))
    return database


def cas_peal(database: Database, *, external: str = "accessory", seed: int = 0) -> Split:
    """RADL's protocol: the normal image is enrolled, and those in glasses and hats are probes.

    Of the subjects who have all seven, 60 in 434 are drawn by `seed` and are not enrolled. As
    many subjects who are not enrolled give their normal image as D_e, and as Y_e their "accessory"
    or their "expression" images. That choice changes neither the gallery nor the probes.

    >>> cas_peal(data.render_cas_peal(subjects=8, size=(16, 12))).gallery.samples.shape
    (7, 16, 12)
    """
    common.require(database, LAYOUT.name)
    common.check_choice("external", external, ("accessory", "expression"))
    rng = np.random.default_rng(seed)
    complete = rng.permutation(common.subjects_with(database, (NORMAL, *ACCESSORIES)))
    count = max(1, round(len(complete) * 60 / 434))
    outsiders, enrolled = complete[:count], complete[count:]
    if not len(enrolled):
        raise ValueError(
            "this protocol needs 2 subjects with a normal image and all six accessories"
        )
    if external == "expression":
        others = np.setdiff1d(common.subjects_with(database, (NORMAL, *EXPRESSIONS)), enrolled)
        outsiders = rng.permutation(others)[:count]
        if not len(outsiders):
            raise ValueError("no subject outside the gallery has CAS-PEAL's five Expression images")
    inside, outside = (np.isin(database.subjects, group) for group in (enrolled, outsiders))
    normal, worn = database.shots == NORMAL, np.isin(database.shots, ACCESSORIES)
    varied = worn if external == "accessory" else np.isin(database.shots, EXPRESSIONS)
    variations = np.where(np.isin(database.shots, ACCESSORIES[:3]), "glasses", "hat")
    learned_from = common.external_of(database, outside & normal, outside & varied)
    return common.split_of(database, inside & normal, inside & worn, variations, learned_from)


SOURCE = common.Source(
    LAYOUT,
    lambda path, eyes: read_cas_peal(path),
    unoccluded=lambda shots: shots[~np.isin(shots, ACCESSORIES)],
)
