"""The report's pictures of faces: probes with their maps and matches, atoms, and MEC's rounds."""

import functools

import jax
import numpy as np

from radl_jax import data, features, mec, methods
from radl_jax.evaluation import pages
from radl_jax.evaluation.metrics import Outcomes
from radl_jax.methods.interface import feature_maps, feature_vector
from radl_jax.output import Row

_EXAMPLES, _MISTAKES, _ATOMS = 5, 5, 32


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


def of_probes(split: data.Split, run: Outcomes, maps: np.ndarray | None, seed: int) -> Row:
    """The examples, and the mistakes that were made with the highest scores."""
    card = functools.partial(_card, split, run, maps)
    surest = np.argsort(-run.score, kind="stable")
    return {
        "examples": [card(index) for index in _examples(split, _EXAMPLES, seed)],
        "mistakes": [card(index) for index in surest[~run.correct[surest]][:_MISTAKES]],
    }


def of_atoms(
    method: methods.Method, settings: methods.Settings, learned: methods.Learned, image: np.ndarray
) -> list[str]:
    """The first atoms, averaged over their bands, if they are laid out as `image` is described."""
    if "atoms" not in learned:
        return []
    describe = feature_maps if method.describe is feature_vector else method.describe
    layout = jax.eval_shape(describe, image.astype(np.float32), methods.view(settings))
    return [
        pages.picture(pages.stretched(atom.reshape(-1, *layout.shape[-2:]).mean(axis=0)))
        for atom in np.asarray(learned["atoms"])[:_ATOMS]
        if layout.ndim >= 2 and atom.size == layout.size
    ]


@jax.jit
def _rounds(image: jax.Array, gallery: mec.Gallery) -> tuple[jax.Array, ...]:
    past = mec.history(image, gallery)
    angles = jax.vmap(features.orientation)(past.reconstruction)
    return past.support, past.reconstruction, angles, past.structural_error


def mec_rounds(split: data.Split, seed: int) -> list[Row]:
    """MEC's Fig. 3 for two probes: what each round of Algorithm 1 ends with."""
    drawn, gallery = [], mec.prepare(split.gallery.samples)
    for index in _examples(split, 2, seed):
        probe = split.probes.samples[index]
        supports, fits, angles, errors = jax.device_get(_rounds(probe, gallery))
        strips = {
            "support": [pages.picture(probe, occlusion=support) for support in supports],
            "reconstruction": [pages.picture(pages.stretched(fit)) for fit in fits],
            "orientation": [pages.picture(127.5 * (1 + angle / np.pi)) for angle in angles],
            "structural error": [pages.picture(error) for error in pages.stretched(errors)],
        }
        drawn.append({"file": split.files[index], "probe": pages.picture(probe), "strips": strips})
    return drawn
