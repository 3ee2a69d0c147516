"""Learning from one database to recognise the faces of another."""

from pathlib import Path

import numpy as np

from radl_jax.data import folders
from radl_jax.data.alignment import Eyes, crop_eyes, warp
from radl_jax.data.databases import ar, cas_peal, common, multi_pie, yaleb
from radl_jax.data.databases.common import Database
from radl_jax.data.images import PathLike
from radl_jax.faces import External

_AR_SUBSETS = {"ar8": ("neutral", "expression"), "ar14": ("neutral", "expression", "light")}


def read_database(path: PathLike, eyes: PathLike | None = None) -> Database:
    """Whichever of the four databases the names in a folder show. `eyes` is for Multi-PIE."""
    if Path(path).is_file():
        return ar.read_ar(path)
    readers = {
        ar.LAYOUT: ar.read_ar,
        yaleb.LAYOUT: yaleb.read_yaleb,
        cas_peal.LAYOUT: cas_peal.read_cas_peal,
        multi_pie.LAYOUT: lambda path: multi_pie.read_multi_pie(path, eyes),
    }
    files = list(folders.walk(Path(path)))
    present = [layout for layout in readers if any(map(layout.match, files))]
    if len(present) > 1:
        names = " and ".join(layout.name for layout in present)
        raise ValueError(f"{path} holds {names}: name the folder of one")
    if not present:
        expected = ", ".join(f"{Path(layout.example).name} ({layout.name})" for layout in readers)
        raise ValueError(
            f"{path} is no known database: expected images named like {expected}; "
            f"{folders.summary(files)}"
        )
    return readers[present[0]](path)


def _eyes(database: Database) -> Eyes:
    return (yaleb.eyes if database.name == yaleb.LAYOUT.name else crop_eyes)(
        database.images.shape[1:]
    )


def _unoccluded_shots(database: Database, subset: str | None) -> np.ndarray:
    shots = np.unique(database.shots)
    if database.name == ar.LAYOUT.name:
        return shots[np.isin(ar.variations(shots), _AR_SUBSETS[subset or "ar14"])]
    if database.name == cas_peal.LAYOUT.name:
        return shots[~np.isin(shots, cas_peal.ACCESSORIES)]
    if database.name == yaleb.LAYOUT.name:
        # Multi-PIE has 20 lights, none from behind the head.
        angles = yaleb.off_axis(shots)
        in_front = shots[np.argsort(angles, kind="stable")][: np.sum(angles < 90)]
        return in_front[np.linspace(0, len(in_front) - 1, 20).astype(int)]
    return shots


def external_from(
    database: Database,
    target: Database,
    *,
    subset: str | None = None,
    subjects: int = 20,
    seed: int = 0,
) -> External:
    """Unoccluded faces of one database, in the crop and size of another, to learn from.

    Y_e is Multi-PIE's 20 lights, 20 of Extended Yale B's as a stand-in for them, CAS-PEAL's
    expressions, or a subset of AR. D_e is each subject's mean.

    Args:
        database: The source of the faces.
        target: The database whose faces will be recognised.
        subset: For AR, "ar8" (expressions) or "ar14" (expressions and lights; the default).
        subjects: How many subjects to draw, at most.
        seed: The seed of the draw.
    """
    if database.name == target.name:
        raise ValueError(
            f"external faces from {target.name} itself could include enrolled subjects"
        )
    common.check_choice("subset", subset, (None, *_AR_SUBSETS))
    if subset is not None:
        common.require(database, ar.LAYOUT.name, 1)
    shots = _unoccluded_shots(database, subset)
    drawn = np.random.default_rng(seed).permutation(common.subjects_with(database, shots))[
        :subjects
    ]
    if not len(drawn) or len(shots) < 2:
        raise ValueError(
            f"this copy of {database.name} has no subject with varied, unoccluded images"
        )
    chosen = np.isin(database.subjects, drawn) & np.isin(database.shots, shots)
    external = common.external_of(database, chosen, chosen)
    size = target.images.shape[1:]
    images = [
        warp(image, _eyes(database), _eyes(target), size) for image in database.images[chosen]
    ]
    faces = external.probes._replace(samples=np.stack(images))
    return common.averaged(external._replace(gallery=faces, probes=faces))
