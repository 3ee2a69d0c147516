"""The cases for every method, with both sides going from image to label."""

from collections.abc import Iterator
from typing import Any

import jax

from radl_jax import data, methods
from radl_jax.apps.benchmark.case import Case, labels_against
from radl_jax.apps.benchmark.inputs import ON_YALEB, Inputs, train
from radl_jax.apps.benchmark.peers.recognisers import Peer, peer_of, recognise
from radl_jax.apps.benchmark.workers import CORES


def _affordable(peer: Peer) -> int:
    """The probes that a peer does in a few seconds. Exact solves cost the cube of their size."""
    return CORES * max(8, 300_000_000 // max(peer.unknowns, 1) ** 3)


def case_of(
    inputs: Inputs, name: str, about: str, split: data.Split, *, alone: bool = False, **wishes: Any
) -> Case:
    """A method on a split, against its peer or `alone`. The floor is one pass over the gallery."""
    trained, (images, truth) = train(name, split, seed=inputs.seed, **wishes), split.probes
    flops = 2 * max(leaf.size for leaf in jax.tree.leaves(trained.enrolled))
    case = Case(
        name,
        about,
        len(truth),
        lambda: trained.predict(images).label,
        flops,
        labels_against(truth),
    )
    if alone:
        return case
    peer = peer_of(name, trained.enrolled, trained.settings)
    few = images[: _affordable(peer)]
    work = inputs.workers.ready(recognise, (few,), peer, trained.settings.size)
    return case._replace(peers={peer.libraries: work}, peer_count=len(few))


def cases(inputs: Inputs) -> Iterator[Case]:
    """Each method on its paper's database, and on Yale B those that both papers compare with."""
    few = data.sample_probes(inputs.yaleb, inputs.few, inputs.seed)
    for name in methods.NAMES:
        if name not in ON_YALEB and not methods.find(name).network:
            yield case_of(inputs, name, "AR", inputs.ar)
    for name in (*ON_YALEB, "rsc", "src_identity", "unified"):
        yield case_of(inputs, name, "Yale B", few, features="pixel")
