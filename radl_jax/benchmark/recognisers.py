"""The cases for every method from image to label, and for large galleries."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from radl_jax import batching, data, methods
from radl_jax.benchmark import peers
from radl_jax.benchmark.case import Case, labels_against
from radl_jax.benchmark.inputs import ON_YALEB, Inputs, train
from radl_jax.benchmark.workers import CORES


def _peer(name: str, model: Any, settings: methods.Settings) -> tuple[Any, ...] | None:
    """The peer's libraries, its function and that function's arguments after the probes."""
    lam, tau = settings.lam, settings.tau
    match name:
        case "src" | "esrc" | "adl":
            return "SPAMS", peers.src, model.dictionary.atoms, model.labels, lam
        case "radl" | "radl_no_dl" | "ksvd" | "rsc" | "welsch":
            weigh = peers.welsch if name == "welsch" else peers.logistic
            coding = model.dictionary.atoms, model.labels, lam, tau
            return "SPAMS", peers.radl, *coding, weigh, name == "rsc"
        case "cesr":
            return (
                "SciPy",
                peers.radl,
                model.dictionary.atoms,
                model.labels,
                None,
                0,
                peers.correntropy,
            )
        case "agl":
            return "NumPy", peers.nearest, *model[0], *model[1:]
        case "igo_pca":
            return "NumPy", peers.nearest, 0, *model[0], model[1]
    return None


def _case(
    inputs: Inputs, name: str, about: str, split: data.Split, **wishes: Any
) -> tuple[Case, methods.Settings, Any]:
    method = methods.find(name)
    settings, model = train(method, split, seed=inputs.seed, **wishes)
    images, truth = split.probes

    def recognise() -> np.ndarray:
        described = methods.describe(method, images, settings)
        return batching.concatenate(
            d.label for d in methods.predict(method, model, described, settings)
        )

    flops = 2 * max(leaf.size for leaf in jax.tree.leaves(model))
    return (
        Case(name, about, len(truth), recognise, flops, compare=labels_against(truth)),
        settings,
        model,
    )


def every_method(inputs: Inputs) -> Iterator[Case]:
    """Ours includes the features. A peer is given them, so it is timed on less work."""
    share = inputs.workers.share
    few = data.sample_probes(inputs.yaleb, batching.chunk_size() // 2, inputs.seed)
    runs = [(name, name in ON_YALEB) for name in methods.NAMES]
    for name, on_yaleb in [*runs, ("rsc", True), ("src_identity", True), ("unified", True)]:
        split, wishes = (few, {"features": "pixel"}) if on_yaleb else (inputs.ar, {})
        case, settings, model = _case(inputs, name, "Yale B" if on_yaleb else "AR", split, **wishes)
        if peer := _peer(name, model, settings):
            library, function, *arguments = peer
            slow = function is peers.radl
            count = min(case.items, (4 if on_yaleb else 128) * CORES) if slow else case.items
            probes = methods.describe(methods.find(name), split.probes.samples[:count], settings)
            shared = (share(x) if isinstance(x, jax.Array) else x for x in arguments)
            samples = (share(probes.reshape(count, -1)),)
            call = functools.partial(inputs.workers.spread, function, samples, *shared)
            case = case._replace(peer_name=library, peer=call, peer_count=count)
        yield case


def large_galleries(inputs: Inputs) -> Iterator[Case]:
    for people in (1_000, 10_000):
        probes = min(inputs.max_probes, batching.chunk_size() // 2)
        split = data.render_people(people, inputs.seed, probes=probes)
        for name in ("radl", "unified"):
            yield _case(inputs, name, f"{people:,} rendered people", split)[0]
