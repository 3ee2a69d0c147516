"""Learning from one database to recognise the faces of another."""

import math
from pathlib import Path

import numpy as np

from radl_jax.data import folders
from radl_jax.data.alignment import Eyes, warp
from radl_jax.data.databases import ar, cas_peal, common, multi_pie, yaleb
from radl_jax.data.databases.common import Database
from radl_jax.data.images import PathLike
from radl_jax.faces import External

SOURCES = [ar.SOURCE, yaleb.SOURCE, cas_peal.SOURCE, multi_pie.SOURCE]

_FADE = 0.08  # the share of an image's width over which its edge fades: a sharp one is a feature


def read_database(path: PathLike, eyes: PathLike | None = None) -> Database:
    """Whichever of the `SOURCES` the names in a folder show. `eyes` is for one like Multi-PIE.

    >>> yaleb = data.render_yaleb(subjects=3, size=(16, 14))
    >>> read_database(data.write_database(yaleb, "yaleb")).name
    'Extended Yale B'
    """
    if Path(path).is_file():
        return ar.read_ar(path)
    readers = {source.layout: source.read for source in SOURCES}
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
    return readers[present[0]](path, eyes)


def _source(database: Database) -> common.Source:
    """What the database declares. One that is not in `SOURCES` has the defaults."""
    plain = common.Source(common.Layout(database.name, "", ""), lambda *_: database)
    return next((source for source in SOURCES if source.layout.name == database.name), plain)


def _eyes(database: Database) -> Eyes:
    return _source(database).eyes(database.images.shape[1:])


def _recropped(image: np.ndarray, eyes: Eyes, target: Database) -> np.ndarray:
    """The image in the target's crop. Beyond its own it fades to black, and so do its atoms.

    A repeated edge would make streaks that change with the light, which atoms would then learn.
    """
    margin = math.ceil(_FADE * image.shape[1])
    faded = np.pad(image.astype(np.float32), margin, mode="linear_ramp")
    x1, y1, x2, y2 = np.add(eyes, 2 * margin)
    framed = np.pad(faded, margin)  # `warp` smooths the edge before it repeats it
    return warp(framed, (x1, y1, x2, y2), _eyes(target), target.images.shape[1:])


def _unoccluded_shots(database: Database, subset: str | None) -> np.ndarray:
    source = _source(database)
    common.check_choice("subset", subset, (None, *source.subsets))
    return (source.subsets[subset] if subset else source.unoccluded)(np.unique(database.shots))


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
    expressions, or a subset of AR. D_e is each subject's mean. Where the target's crop is wider,
    an image fades to black.

    Args:
        database: The source of the faces.
        target: The database whose faces will be recognised.
        subset: For AR, "ar8" (expressions) or "ar14" (expressions and lights; the default).
        subjects: How many subjects to draw, at most.
        seed: The seed of the draw.

    Examples:
        >>> yaleb = data.render_yaleb(subjects=3, size=(16, 14))
        >>> ar = data.render_ar(subjects=10, size=(16, 12))
        >>> external_from(yaleb, ar).probes.samples.shape[1:]
        (16, 12)
    """
    if database.name == target.name:
        raise ValueError(
            f"external faces from {target.name} itself could include enrolled subjects"
        )
    shots = _unoccluded_shots(database, subset)
    complete = common.subjects_with(database, shots)
    drawn = np.random.default_rng(seed).permutation(complete)[:subjects]
    if not len(drawn) or len(shots) < 2:
        raise ValueError(
            f"this copy of {database.name} has no subject with varied, unoccluded images"
        )
    chosen = np.isin(database.subjects, drawn) & np.isin(database.shots, shots)
    external = common.external_of(database, chosen, chosen)
    images = [_recropped(image, _eyes(database), target) for image in database.images[chosen]]
    faces = external.probes._replace(samples=np.stack(images))
    return common.averaged(external._replace(gallery=faces, probes=faces))
