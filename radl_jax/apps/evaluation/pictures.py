"""The report's pictures of faces: probes with their maps and matches, atoms, and rounds."""

import functools

import jax
import numpy as np
from jax.typing import ArrayLike

from radl_jax import data, methods
from radl_jax.apps.evaluation.journal import Result
from radl_jax.apps.reporting import pages
from radl_jax.features import crops
from radl_jax.methods.interface import feature_maps, read_by
from radl_jax.output import Row

_EXAMPLES, _MISTAKES, _ATOMS = 5, 4, 32


def _examples(split: data.Split, count: int, seed: int) -> list[int]:
    """Probes drawn from each variation in turn, without a look at any method's answer."""
    order = np.random.default_rng(seed).permutation(len(split.files))
    kinds = np.array(split.variations)[order]
    turn = np.zeros(len(order))
    for kind in set(split.variations):
        turn[kinds == kind] = np.arange(np.sum(kinds == kind))
    return sorted(order[np.argsort(turn, kind="stable")[:count]].tolist())


def _card(split: data.Split, result: Result, maps: np.ndarray | None, index: int) -> Row:
    """One probe, alone and under its map, with a gallery image of its subject and of the one named.

    A stranger is `correct` if they are turned away at 1% FAR.
    """
    run, probe = result.outcomes, split.probes.samples[index]
    enrolled = np.array(split.names)[split.gallery.labels]

    def picture(name: str) -> str | None:
        own = np.flatnonzero(enrolled == name)
        return pages.picture(split.gallery.samples[own[0]]) if len(own) and pictured else None

    pictured, stranger = probe.ndim > 1, not run.enrolled[index]
    threshold = result.measures.get("threshold")
    accepted = run.score[index] > (-np.inf if threshold is None else threshold)
    return {
        "file": split.files[index],
        "variation": split.variations[index],
        "subject": str(run.subject[index]),
        "stranger": stranger,
        "label": str(run.label[index]) or "nobody",
        "correct": bool(not accepted if stranger else run.correct[index]),
        "probe": pages.picture(probe) if pictured else None,
        "map": pages.picture(probe, occlusion=maps[index])
        if pictured and maps is not None
        else None,
        "match": picture(run.label[index]),
        "truth": picture(run.subject[index]),
    }


def of_probes(split: data.Split, result: Result, maps: np.ndarray | None, seed: int) -> Row:
    """The examples; and the mistakes, and the strangers, that got the highest scores."""
    card, run = functools.partial(_card, split, result, maps), result.outcomes
    surest = np.argsort(-run.score, kind="stable")
    groups = {"mistakes": run.enrolled & ~run.correct, "strangers": ~run.enrolled}
    return {"examples": [card(index) for index in _examples(split, _EXAMPLES, seed)]} | {
        name: [card(index) for index in surest[among[surest]][:_MISTAKES]]
        for name, among in groups.items()
    }


def of_atoms(trained: methods.Trained, sample: ArrayLike) -> list[str]:
    """The first atoms, averaged over their bands, if they are laid out as `sample` is described."""
    method, settings, learned, _ = trained
    if "atoms" not in learned or np.ndim(sample) == 1 or methods.uses_network(method, settings):
        return []
    describe = feature_maps if method.takes_features else method.describe
    layout = jax.eval_shape(describe, crops.grey(sample), methods.view(method, settings))
    return [
        pages.picture(pages.stretched(atom.reshape(-1, *layout.shape[-2:]).mean(axis=0)))
        for atom in np.asarray(learned["atoms"])[:_ATOMS]
        if layout.ndim >= 2 and atom.size == layout.size
    ]


def of_rounds(trained: methods.Trained, split: data.Split, seed: int) -> list[Row]:
    """For two probes, what each round of the method ends with. A mask is laid over the probe."""
    method, settings, _, enrolled = trained
    if method.rounds is None or split.probes.samples.ndim == 2:
        return []
    # No setting is traced here, since the number of rounds is the length of a stack.
    function, read = method.rounds, read_by(method.rounds, settings)
    rounds = jax.jit(lambda model, probe: function(model, probe, read))
    drawn, rows = [], _examples(split, 2, seed)
    for row, probe in zip(rows, trained.describe(split.probes.samples[rows]), strict=True):
        image, strips = split.probes.samples[row], {}
        for name, stack in jax.device_get(rounds(enrolled, probe)).items():
            strips[name] = [
                pages.picture(image, occlusion=each) if stack.dtype == bool else pages.picture(each)
                for each in (stack if stack.dtype == bool else pages.stretched(stack))
            ]
        drawn.append({"file": split.files[row], "probe": pages.picture(image), "strips": strips})
    return drawn
