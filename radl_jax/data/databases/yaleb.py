"""The cropped Extended Yale B database: 38 subjects under 64 directions of light."""

import numpy as np

from radl_jax.data.alignment import Eyes, crop_eyes
from radl_jax.data.corruption import behind_blocks
from radl_jax.data.databases import common
from radl_jax.data.databases.common import Database
from radl_jax.data.images import PathLike
from radl_jax.data.splits import Split
from radl_jax.faces import Size

LAYOUT = common.Layout(
    "Extended Yale B", r"yaleB(\d\d)_P00(A[+-]\d{3}E[+-]\d\d)", "yaleB01/yaleB01_P00A+000E+00.pgm"
)

# The rig is symmetric: the elevations of the lights at each azimuth, left and right.
_ELEVATIONS = {
    **{0: (-35, -20, 0, 20, 45, 90), 5: (-10, 10), 10: (-20, 0), 15: (20,), 20: (-40, -10, 10)},
    **{25: (0,), 35: (-20, 15, 40, 65), 50: (-40, 0), 60: (-20, 20), 70: (-35, 0, 45)},
    **{85: (-20, 20), 95: (0,), 110: (-20, 15, 40, 65), 120: (0,), 130: (20,)},
}
SHOTS = tuple(
    sorted(
        f"A{azimuth:+04d}E{elevation:+03d}"
        for side, elevations in _ELEVATIONS.items()
        for azimuth in {side, -side}
        for elevation in elevations
    )
)
_LOST = ("A+050E-40", "A+095E+00", "A-050E-40", "A-110E+15")
_KNOWN_GAPS = {
    "yaleB11": _LOST,
    "yaleB12": (*_LOST, "A-110E-20"),
    "yaleB13": _LOST,
    "yaleB15": ("A-035E+40",),
    "yaleB16": ("A+095E+00", "A-010E+00"),
    "yaleB17": ("A-010E+00",),
    "yaleB18": ("A-010E+00",),
}
_ENROLLED_LIGHTS = ("A+000E+00", "A-085E+20", "A+085E+20")


def subject_names(count: int) -> list[str]:
    """The first subjects. There is no number 14."""
    return [f"yaleB{number + (number >= 14):02d}" for number in range(1, count + 1)]


def file_name(subject: str, shot: str) -> str:
    """Where the database keeps an image."""
    return f"{subject}/{subject}_P00{shot}.pgm"


def eyes(size: Size) -> Eyes:
    """The eyes in this database's crop, which is tighter than AR's."""
    return crop_eyes(size, apart=0.58, down=0.237)


def light_angles(shot: str) -> tuple[int, int]:
    """The azimuth and elevation of a shot's light, in degrees."""
    return int(shot[1:5]), int(shot[6:])


def off_axis(shots: np.ndarray) -> np.ndarray:
    """θ = acos(cos A · cos E), the degrees between each shot's light and the camera."""
    angles = np.radians([light_angles(shot) for shot in shots])
    return np.degrees(np.arccos(np.cos(angles).prod(axis=1)))


def subsets(database: Database) -> np.ndarray:
    """Each image's subset, from 1 for nearly frontal light to 5 for grazing light."""
    return 1 + np.searchsorted([12, 26, 52, 78], off_axis(database.shots))


def _variations(database: Database) -> np.ndarray:
    return np.array([f"subset {subset}" for subset in subsets(database)])


def read_yaleb(path: PathLike) -> Database:
    """Cropped Extended Yale B from a folder, without its ambient and damaged images.

    >>> yaleb = data.render_yaleb(subjects=3, size=(16, 14))
    >>> read_yaleb(data.write_database(yaleb, "yaleb")).images.shape
    (192, 16, 14)
    """
    index = common.index_of(
        (f"yaleB{name[1]}", name[2].upper(), file) for file, name in LAYOUT.find(path)
    )
    last = max(subject for subject, _ in index)
    missing = [
        f"{subject}_P00{shot}"
        for subject in subject_names(int(last[-2:]))
        for shot in SHOTS
        if subject <= last
        and (subject, shot) not in index
        and shot not in _KNOWN_GAPS.get(subject, ())
    ]
    common.refuse_missing(path, missing)
    images = common.read_cropped(list(index.values()))
    return common.warn_if_partial(common.assemble(LAYOUT.name, path, index, images), 38)


def yaleb_lighting(database: Database, *, seed: int = 0) -> Split:
    """RADL's protocol: three lights a subject are enrolled, and all others are probes.

    The last 6 subjects of 38 are external. D_e is their images under the same three lights, and
    Y_e 29 other images of each, drawn by `seed`.

    >>> yaleb_lighting(data.render_yaleb(subjects=3, size=(16, 14))).gallery.samples.shape
    (6, 16, 14)
    """
    subjects = common.require(database, LAYOUT.name, 3)
    outsiders = subjects[-max(1, round(len(subjects) * 6 / 38)) :]
    held_out = np.isin(database.subjects, outsiders)
    reference = np.isin(database.shots, _ENROLLED_LIGHTS)
    drawn, rng = np.zeros_like(held_out), np.random.default_rng(seed)
    for subject in outsiders:
        others = np.flatnonzero((database.subjects == subject) & ~reference)
        drawn[rng.permutation(others)[:29]] = True
    external = common.external_of(database, held_out & reference, drawn)
    return common.split_of(
        database, ~held_out & reference, ~held_out & ~reference, _variations(database), external
    )


def yaleb_occlusion(
    database: Database,
    *,
    subset: int,
    level: float,
    occluder: np.ndarray | None = None,
    seed: int = 0,
    size: Size | None = (96, 84),
) -> Split:
    """MEC's protocol: subsets 1 and 2 are enrolled, and a block hides part of each probe.

    Args:
        database: Extended Yale B.
        subset: The probes' subset, 3 to 5.
        level: The percentage of each probe that the block covers.
        occluder: The block's image; None takes `generated_texture(seed)`.
        seed: The seed of the blocks' places.
        size: The images' size; None keeps the database's.

    Examples:
        >>> yaleb = data.render_yaleb(subjects=3, size=(16, 14))
        >>> yaleb_occlusion(yaleb, subset=3, level=50, size=None).masks.shape
        (36, 16, 14)
    """
    clean = yaleb_subset(database, subset=subset, size=size)
    return behind_blocks(clean, level=level, occluder=occluder, seed=seed)


def yaleb_subset(database: Database, *, subset: int, size: Size | None = (96, 84)) -> Split:
    """`yaleb_occlusion` before any block, which a sweep over levels needs only once.

    >>> yaleb = data.render_yaleb(subjects=3, size=(16, 14))
    >>> yaleb_subset(yaleb, subset=5, size=None).probes.samples.shape
    (57, 16, 14)
    """
    common.require(database, LAYOUT.name)
    common.check_choice("subset", subset, (3, 4, 5))
    groups = subsets(database)
    split = common.split_of(database, groups <= 2, groups == subset, _variations(database))
    # Bilinear would blur the fine gradients, which are all that a thin strip of face has left.
    return common.resized(split._replace(masks=None), size, cubic=True)


def _twenty_lights(shots: np.ndarray) -> np.ndarray:
    """A stand-in for Multi-PIE's 20 lights, none of which is behind the head."""
    angles = off_axis(shots)
    in_front = shots[np.argsort(angles, kind="stable")][: np.sum(angles < 90)]
    return in_front[np.linspace(0, len(in_front) - 1, 20).astype(int)]


SOURCE = common.Source(LAYOUT, lambda path, _: read_yaleb(path), eyes, _twenty_lights)
