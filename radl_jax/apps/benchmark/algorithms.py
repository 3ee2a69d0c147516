"""The cases for the papers' three algorithms, on faces that are already described."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from radl_jax import mec, methods, radl, sharding
from radl_jax.apps.benchmark.case import Case, batched, in_turn, labels_against, singly, vmapped
from radl_jax.apps.benchmark.inputs import Inputs
from radl_jax.apps.benchmark.peers import learning
from radl_jax.apps.benchmark.peers.recognisers import Peer, peer_of
from radl_jax.apps.benchmark.workers import CORES
from radl_jax.faces import Faces

_SINGLES = 8


def _other_ways(
    inputs: Inputs, case: Case, peer: Peer, label: Callable[..., Any], probes: Any, model: Any
) -> Iterator[Case]:
    """The case under one `vmap`, and for a single probe."""
    yield case._replace(name=f"{case.name}, one vmap", ours=vmapped(label, (probes,), model))
    singles = probes[:_SINGLES]
    yield case._replace(
        name=f"{case.name}, one probe a call",
        items=len(singles),
        ours=singly(label, singles, model),
        peers=in_turn(inputs.workers, peer.libraries, peer.classify, singles, *peer.model),
        peer_count=None,
    )


def _vectors(trained: methods.Trained, faces: Faces) -> np.ndarray:
    return trained.describe(faces.samples).reshape(len(faces.samples), -1)


def _radl_label(labels: Any) -> Callable[..., Any]:
    return lambda y, dictionary: radl.classify(y, dictionary, labels, num_classes=len(labels)).label


def algorithm_1(inputs: Inputs) -> Iterator[Case]:
    for kind in ("gabor_sqrt", "pixel"):
        trained = inputs.trained("radl", kind)
        (dictionary, labels), probes = trained.enrolled, _vectors(trained, inputs.ar.probes)
        label, peer = _radl_label(labels), peer_of("radl", trained.enrolled, trained.settings)
        case = Case(
            "Algorithm 1",
            "AR, {}, {} × {}".format(kind, *dictionary.atoms.shape),
            len(probes),
            batched(label, probes, dictionary),
            40 * dictionary.atoms.size,
            labels_against(inputs.ar.probes.labels),
            {peer.libraries: inputs.workers.ready(peer.classify, (probes,), *peer.model)},
            on_cpu=inputs.on_cpu("radl", kind),
        )
        yield case
        if kind == "gabor_sqrt":
            yield from _other_ways(inputs, case, peer, label, probes, dictionary)


def algorithm_2(inputs: Inputs) -> Iterator[Case]:
    assert inputs.ar.external
    src = inputs.trained("src")
    (gallery, owners), (probes, subjects) = (
        (_vectors(src, faces), faces.labels) for faces in inputs.ar.external[:2]
    )
    initial = radl.esrc_dictionary(probes, subjects, atoms=26, key=jax.random.key(inputs.seed))
    atoms, own = np.vstack([gallery, initial]), np.equal.outer(subjects, owners)
    scratch, mesh = inputs.workers.folder / "learning.npy", sharding.all_devices()

    def compare(ours: np.ndarray, theirs: np.ndarray) -> str:
        enrolled, signals = (_vectors(src, x) for x in (inputs.ar.gallery, inputs.ar.probes))
        label = _radl_label(inputs.ar.gallery.labels)
        found = (batched(label, signals, radl.prepare(enrolled, a))() for a in (ours, theirs))
        mine, other = (np.mean(labels == inputs.ar.probes.labels) for labels in found)
        return f"{mine:.1%} right with our dictionary, {other:.1%} with the peer's"

    yield Case(
        "Algorithm 2",
        f"AR, gabor_sqrt, {len(probes)} faces, {len(atoms)} atoms",
        1,
        lambda: radl.learn(probes, subjects, gallery, owners, initial, mesh=mesh).auxiliary,
        160 * len(probes) * atoms.size,
        compare,
        {"SPAMS": lambda: learning.learn(inputs.workers.spread, scratch, probes, own, atoms)},
    )


def mec_algorithm(inputs: Inputs) -> Iterator[Case]:
    trained = inputs.trained("mec")
    probes, truth = trained.describe(inputs.yaleb.probes.samples), inputs.yaleb.probes.labels
    (gallery, labels), classes = trained.enrolled, trained.settings.num_classes
    peer, few = peer_of("mec", trained.enrolled, trained.settings), probes[: 64 * CORES]

    def label(image: Any, gallery: Any, cut: mec.Cut = mec.maxflow_cut) -> Any:
        return mec.classify(image, gallery, labels, num_classes=classes, cut=cut).label

    case = Case(
        "MEC",
        "Yale B, {} × {}".format(*gallery.dictionary.atoms.shape),
        len(probes),
        batched(label, probes, gallery),
        20 * gallery.dictionary.atoms.size,
        labels_against(truth),
        {peer.libraries: inputs.workers.ready(peer.classify, (few,), *peer.model)},
        len(few),
        inputs.on_cpu("mec"),
    )
    yield case
    yield from _other_ways(inputs, case, peer, label, probes, gallery)
    if inputs.accelerated:
        on_device = batched(functools.partial(label, cut=mec.device_cut), probes, gallery)
        yield case._replace(name="MEC, device cut", ours=on_device)
