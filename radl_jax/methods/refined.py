"""`radl` and `unified` with their atoms trained further on the external subjects.

Run them as `--methods=radl_jax.methods.refined:radl`.
"""

import dataclasses
from typing import Any

import jax
import numpy as np
from jax import Array

from radl_jax.derivatives import NoDerivativeError
from radl_jax.faces import External, Faces
from radl_jax.methods import Settings, find
from radl_jax.methods.interface import Learned, Method
from radl_jax.radl.refine import refine

_NO_ATOMS = "this method learns no atoms to refine"


def refined(method: Method, **options: Any) -> Method:
    """The method, with the atoms that it learns trained to name the external faces.

    Args:
        method: One that learns "atoms", and whose class residuals have a derivative in them.
        **options: What its `classify` is also given during training, such as `hold_weights`.
    """
    first = method.learn
    if first is None:
        raise ValueError(_NO_ATOMS)

    def learn(external: External, gallery: Faces, settings: Settings) -> Learned:
        learned = first(external, gallery, settings)
        if "atoms" not in learned:
            raise ValueError(_NO_ATOMS)
        among = settings.replace(num_classes=int(np.max(external.gallery.labels)) + 1)

        def costs(atoms: Array, probe: Array) -> Array:
            model = method.enrol(external.gallery, learned | {"atoms": atoms}, among)
            return method.classify(model, probe, among, **options).class_residuals

        key = jax.random.key(settings.seed)
        try:
            found = refine(learned["atoms"], costs, *external.probes, key=key)
        except NoDerivativeError as error:
            reason = f"{error.name} has no derivative"
            raise ValueError(f"this method cannot be refined: {reason}") from error
        return learned | {"atoms": found.atoms}

    return dataclasses.replace(method, learn=learn)


radl = refined(find("radl"), hold_weights=True)  # as accurate, and faster: see docs/training.md
unified = refined(find("unified"))
