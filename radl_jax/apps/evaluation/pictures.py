"""The report's pictures of faces: probes with their maps and matches, atoms, and rounds."""

import functools

import jax
import numpy as np
from jax.typing import ArrayLike

from radl_jax import data, methods
from radl_jax.apps.evaluation.metrics import Outcomes
from radl_jax.apps.reporting import pages
from radl_jax.methods.interface import feature_maps, read_by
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


def of_atoms(trained: methods.Trained, sample: ArrayLike) -> list[str]:
    """The first atoms, averaged over their bands, if they are laid out as `sample` is described."""
    method, settings, learned, _ = trained
    if "atoms" not in learned or np.ndim(sample) != 2:
        return []
    describe = feature_maps if method.takes_features else method.describe
    layout = jax.eval_shape(
        describe, np.asarray(sample, np.float32), methods.view(method, settings)
    )
    return [
        pages.picture(pages.stretched(atom.reshape(-1, *layout.shape[-2:]).mean(axis=0)))
        for atom in np.asarray(learned["atoms"])[:_ATOMS]
        if layout.ndim >= 2 and atom.size == layout.size
    ]


def of_rounds(trained: methods.Trained, split: data.Split, seed: int) -> list[Row]:
    """For two probes, what each round of the method ends with. A mask is laid over the probe."""
    method, settings, _, enrolled = trained
    if method.rounds is None:
        return []
    drawn, rows = [], _examples(split, 2, seed)
    for row, probe in zip(rows, trained.describe(split.probes.samples[rows]), strict=True):
        image, strips = split.probes.samples[row], {}
        stacks = jax.jit(method.rounds)(enrolled, probe, read_by(method.rounds, settings))
        for name, stack in jax.device_get(stacks).items():
            strips[name] = [
                pages.picture(image, occlusion=each) if stack.dtype == bool else pages.picture(each)
                for each in (stack if stack.dtype == bool else pages.stretched(stack))
            ]
        drawn.append({"file": split.files[row], "probe": pages.picture(image), "strips": strips})
    return drawn
