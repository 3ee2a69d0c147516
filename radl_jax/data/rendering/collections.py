"""Rendered stand-ins for the four databases, and crowds of any size."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from radl_jax.data.alignment import Eyes, crop_eyes
from radl_jax.data.databases import ar, cas_peal, multi_pie, yaleb
from radl_jax.data.databases.common import Database
from radl_jax.data.rendering.heads import draw_heads, drifted
from radl_jax.data.rendering.studio import Shot, photograph
from radl_jax.data.splits import Split, external_from_people
from radl_jax.faces import Faces, Size

_SESSION_DRIFT = 0.55
_FRONT, _LEFT, _RIGHT = (0, 15, 0.55), (-65, 10, 0.8), (65, 10, 0.8)
_AR_SESSION = (
    *(Shot(expression=name) for name in ("neutral", "smile", "frown", "scream")),
    *(Shot((_FRONT, *lamps)) for lamps in ([_RIGHT], [_LEFT], [_LEFT, _RIGHT])),
    *(
        shot._replace(accessory=accessory)
        for accessory in ("sunglasses", "scarf")
        for shot in (Shot(), Shot((_FRONT, _RIGHT)), Shot((_FRONT, _LEFT)))
    ),
)


def _generator(seed: int, name: str) -> np.random.Generator:
    """Each collection has its own stream, so that no two share a person."""
    return np.random.default_rng([seed, *name.encode()])


def _render(
    name: str,
    subjects: Sequence[str],
    sessions: Sequence[Mapping[str, Shot]],
    file_name: Callable[[str, str], str],
    size: Size,
    eyes: Eyes,
    seed: int,
) -> Database:
    """Every subject in every shot. People drift from one session to the next."""
    if not subjects:
        raise ValueError(f"`subjects` is too small to render {name}")
    rng = _generator(seed, name)
    heads = draw_heads(len(subjects), rng)
    codes = sorted(code for session in sessions for code in session)
    images = np.empty((len(subjects), len(codes), *size), np.uint8)
    occluding = any(shot.accessory for shot in sessions[0].values())
    masks = np.zeros(images.shape, bool)
    for session in sessions:
        for code, shot in session.items():
            column = codes.index(code)
            images[:, column], masks[:, column] = photograph(heads, shot, size, eyes, rng)
        heads = drifted(heads, _SESSION_DRIFT, rng)
    return Database(
        name,
        images.reshape(-1, *size),
        subjects=np.repeat(subjects, len(codes)),
        shots=np.tile(codes, len(subjects)),
        files=np.array([file_name(subject, code) for subject in subjects for code in codes]),
        masks=masks.reshape(-1, *size) if occluding else None,
        synthetic=True,
    )


def render_ar(seed: int = 0, subjects: int = 100, *, size: Size = ar.SIZE) -> Database:
    """Rendered faces in AR's 26 shots, with true masks. Half of the subjects have men's names.

    >>> render_ar(subjects=10, size=(16, 12)).images.shape
    (260, 16, 12)
    """
    sessions = [dict(zip(ar.SHOTS[first:], _AR_SESSION, strict=False)) for first in (0, 13)]
    names = ar.subject_names(subjects // 2)
    return _render(ar.LAYOUT.name, names, sessions, ar.file_name, size, crop_eyes(size), seed)


def render_yaleb(seed: int = 0, subjects: int = 38, *, size: Size = (96, 84)) -> Database:
    """Rendered faces under Extended Yale B's 64 lights, in its crop at half its resolution.

    >>> render_yaleb(subjects=3, size=(16, 14)).images.shape
    (192, 16, 14)
    """
    shots = {
        code: Shot(((*yaleb.light_angles(code), 1.1),), ambient=0.14, unsteadiness=0.4)
        for code in yaleb.SHOTS
    }
    names = yaleb.subject_names(subjects)
    return _render(yaleb.LAYOUT.name, names, [shots], yaleb.file_name, size, yaleb.eyes(size), seed)


def render_cas_peal(seed: int = 0, subjects: int = 434, *, size: Size = cas_peal.SIZE) -> Database:
    """Rendered faces in CAS-PEAL's normal shot, six accessories and five expressions.

    >>> render_cas_peal(subjects=8, size=(16, 12)).images.shape
    (96, 16, 12)
    """
    worn = ("glasses", "glasses", "sunglasses", "hat", "hat", "hat")
    moods = ("smile", "frown", "surprise", "blink", "scream")
    codes = (cas_peal.NORMAL, *cas_peal.ACCESSORIES, *cas_peal.EXPRESSIONS)
    shots = (Shot(), *(Shot(accessory=a) for a in worn), *(Shot(expression=e) for e in moods))
    session = {
        code: shot._replace(unsteadiness=1.5) for code, shot in zip(codes, shots, strict=True)
    }
    names = [f"{number + 1:06d}" for number in range(subjects)]
    return _render(
        cas_peal.LAYOUT.name, names, [session], cas_peal.file_name, size, crop_eyes(size), seed
    )


def render_multi_pie(
    seed: int = 0, subjects: int = 100, *, size: Size = multi_pie.SIZE
) -> Database:
    """Rendered faces under Multi-PIE's 18 flashes, and twice without a flash.

    >>> render_multi_pie(subjects=5, size=(16, 12)).images.shape
    (100, 16, 12)
    """
    level = [(azimuth, 0, 0.9) for azimuth in range(-90, 91, 15)]
    raised = [(azimuth, 35, 0.9) for azimuth in range(-60, 61, 30)]
    lights = [(), *((flash,) for flash in level + raised), ()]
    shots = {code: Shot(lamps, 0.2) for code, lamps in zip(multi_pie.SHOTS, lights, strict=True)}
    names = [f"{number + 1:03d}" for number in range(subjects)]
    return _render(
        multi_pie.LAYOUT.name, names, [shots], multi_pie.file_name, size, crop_eyes(size), seed
    )


def render_people(
    count: int,
    seed: int = 0,
    *,
    size: Size = (66, 48),
    gallery_each: int = 1,
    probes: int | None = None,
    external: int = 8,
) -> Split:
    """A gallery of distinct rendered people, and probes in the 12 other shots of an AR session.

    Args:
        count: The number of enrolled people.
        seed: The same seed gives the same faces.
        size: The images' `(height, width)`.
        gallery_each: The unoccluded gallery images of each person; the first is neutral.
        probes: The number of probes in all, spread over people and shots; by default, 2 a person.
        external: The number of other people, in 13 shots each, to learn from; may be 0.

    Examples:
        >>> render_people(2, size=(16, 12)).names
        ('person 1', 'person 2')
    """
    probes = 2 * count if probes is None else probes
    if min(count, gallery_each, probes, external + 1) < 1:
        raise ValueError(
            "`count`, `gallery_each` and `probes` must be positive, `external` at least 0"
        )
    rng = _generator(seed, "people")
    heads = draw_heads(count + external, rng)

    def take(people: np.ndarray, shots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        images = np.empty((len(people), *size), np.uint8)
        masks = np.empty(images.shape, bool)
        for shot in np.unique(shots):
            rows = shots == shot
            sitters = heads.take(people[rows])
            images[rows], masks[rows] = photograph(
                sitters, _AR_SESSION[shot], size, crop_eyes(size), rng
            )
        return images, masks

    labels, turns = np.divmod(np.arange(count * gallery_each, dtype=np.int32), gallery_each)
    gallery = Faces(take(labels, turns % 7)[0], labels)
    outsiders = None
    if external:
        people, shots = np.divmod(np.arange(13 * external), 13)
        outsiders = external_from_people(take(count + people, shots)[0], people)
        outsiders = outsiders._replace(variations=shots)
    labels = (np.arange(probes) * count // probes).astype(np.int32)
    shots = 1 + 5 * np.arange(probes) % 12  # The stride mixes the kinds within a few probes.
    images, masks = take(labels, shots)
    names = tuple(f"person {number + 1:0{len(str(count))}d}" for number in range(count))
    files = tuple(f"{names[label]}/{index}.png" for index, label in enumerate(labels))
    variations = tuple(ar.variations(shots + 1).tolist())
    return Split(gallery, names, outsiders, Faces(images, labels), files, variations, masks, True)
