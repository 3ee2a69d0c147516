"""The report's pictures of faces: probes with their maps and matches, atoms, and MEC's rounds."""

import functools

import jax
import numpy as np

from radl_jax import data, features, methods
from radl_jax.evaluation import pages
from radl_jax.evaluation.metrics import Outcomes
from radl_jax.evaluation.planning import Row, Task

_EXAMPLES, _MISTAKES, _ATOMS = 5, 5, 32
_GABOR_GRID = (16, 12)


def _examples(split: data.Split, count: int, seed: int) -> list[int]:
    """Probes drawn from each variation in turn, without a look at any method's answer."""
    order = np.random.default_rng(seed).permutation(len(split.files))
    kinds = np.array(split.variations)[order]
    turn = np.zeros(len(order))
    for kind in set(split.variations):
        turn[kinds == kind] = np.arange(np.sum(kinds == kind))
    return sorted(order[np.argsort(turn, kind="stable")[:count]].tolist())


def _card(split: data.Split, run: Outcomes, maps: np.ndarray | None, index: int) -> Row:
    """One probe, alone and under its map, and the first gallery image of the subject named."""
    probe, name = split.probes.samples[index], str(run.label[index])
    enrolled = np.array(split.names)[split.gallery.labels]
    return {
        "file": split.files[index],
        "variation": split.variations[index],
        "label": name or "nobody",
        "correct": bool(run.correct[index]),
        "probe": pages.picture(probe),
        "map": None if maps is None else pages.picture(probe, occlusion=maps[index]),
        "match": pages.picture(split.gallery.samples[np.argmax(enrolled == name)])
        if name
        else None,
    }


def _atoms(learned: methods.Learned, settings: methods.Settings, split: data.Split) -> list[str]:
    """The first atoms, each averaged over its bands; none if their layout is not known."""
    if "atoms" not in learned:
        return []
    atoms = np.asarray(learned["atoms"])[:_ATOMS]
    grid = settings.size or split.gallery.samples.shape[1:]
    if settings.features in ("gabor", "gabor_sqrt"):
        grid = _GABOR_GRID
    if atoms.ndim > 2:
        grid = atoms.shape[-2:]
    elif atoms.shape[-1] % (grid[0] * grid[1]):
        return []
    return [pages.picture(pages.stretched(atom.reshape(-1, *grid).mean(0))) for atom in atoms]


def of_result(
    split: data.Split,
    run: Outcomes,
    maps: np.ndarray | None,
    learned: methods.Learned,
    settings: methods.Settings,
    task: Task,
) -> Row:
    """The examples, the surest mistakes and the atoms of a task that the report pictures."""
    if not task.shown:
        return {}
    card = functools.partial(_card, split, run, maps)
    surest = np.argsort(-run.score, kind="stable")
    return {
        "examples": [card(index) for index in _examples(split, _EXAMPLES, settings.seed)],
        "mistakes": [card(index) for index in surest[~run.correct[surest]][:_MISTAKES]],
        "atoms": _atoms(learned, settings, split),
    }


def mec_rounds(split: data.Split, seed: int) -> list[Row]:
    """MEC's Fig. 3 for two probes: what each round of Algorithm 1 ends with."""
    from radl_jax import mec

    @jax.jit
    def trace(image: jax.Array, images: jax.Array, labels: jax.Array) -> tuple[jax.Array, ...]:
        past = mec.history(image, images, labels, num_classes=len(split.names))
        angles = jax.vmap(features.orientation)(past.reconstruction)
        return past.support, past.reconstruction, angles, past.structural_error

    drawn = []
    for index in _examples(split, 2, seed):
        probe = split.probes.samples[index]
        supports, fits, angles, errors = jax.device_get(trace(probe, *split.gallery))
        strips = {
            "support": [pages.picture(probe, occlusion=support) for support in supports],
            "reconstruction": [pages.picture(pages.stretched(fit)) for fit in fits],
            "orientation": [pages.picture(127.5 * (1 + angle / np.pi)) for angle in angles],
            "structural error": [pages.picture(error) for error in pages.stretched(errors)],
        }
        drawn.append({"file": split.files[index], "probe": pages.picture(probe), "strips": strips})
    return drawn
