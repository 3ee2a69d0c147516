"""The cases for `unified` through each of its interfaces, and on noisy probes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from radl_jax import data, unified
from radl_jax.apps.benchmark import recognisers
from radl_jax.apps.benchmark.case import Case, vmapped
from radl_jax.apps.benchmark.inputs import Inputs


def _label(image: Any, model: unified.Model) -> Any:
    return unified.classify(image, model, clean=True).label  # as the peer, which seeks no noise


def cases(inputs: Inputs) -> Iterator[Case]:
    yaleb, ar = (data.sample_probes(x, inputs.few, inputs.seed) for x in (inputs.yaleb, inputs.ar))
    case = recognisers.case_of(inputs, "unified", "Yale B", yaleb)
    yield case
    model = unified.enrol(*yaleb.gallery, num_classes=len(yaleb.names), clean=True)
    probes = np.asarray(yaleb.probes.samples, np.float32)
    yield case._replace(name="unified, one vmap", ours=vmapped(_label, (probes,), model))
    yield recognisers.case_of(inputs, "unified", "AR", ar)
    noisy = data.corrupt(ar, "pixels", level=30, seed=inputs.seed)
    yield recognisers.case_of(
        inputs, "unified", "AR, 30% of the pixels replaced", noisy, alone=True
    )
