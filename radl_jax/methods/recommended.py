"""`unified`, the recommended recogniser, as a method."""

from typing import Any

from jax import Array

import radl_jax.unified
from radl_jax.faces import External, Faces
from radl_jax.features import resize
from radl_jax.methods.interface import Learned, Method, Prediction, Settings
from radl_jax.unified import Model, Variation, cues


def _describe(image: Array, settings: Settings) -> Array:
    # The image is a sixth of the size of its cues, which matters when all probes are held at once.
    return cues.shrink(resize(image, settings.size))


def _learn(external: External, gallery: Faces, settings: Settings) -> Learned:
    return radl_jax.unified.learn(*external.probes, **settings.numbers("atoms"))._asdict()


def variant(enrolling: dict[str, Any], classifying: dict[str, Any]) -> Method:
    """`unified` with these options for `unified.enrol` and `unified.classify`."""

    def enrol(gallery: Faces, learned: Learned, settings: Settings) -> Model:
        variation = Variation(**learned) if learned else None
        return radl_jax.unified.enrol(
            *gallery, variation, num_classes=settings.num_classes, **enrolling
        )

    def classify(model: Model, image: Array, settings: Settings) -> Prediction:
        found = radl_jax.unified.classify(image, model, **classifying)
        return Prediction(-found.scores, found.confidence, occlusion=found.occlusion)

    return Method(
        describe=_describe,
        learn=_learn,
        enrol=enrol,
        classify=classify,
        defaults=Settings(atoms=96),
        # Few probes keep their cues in the cache, and more of them share a pass over a crowd.
        batch_size=lambda subjects: 16 if subjects <= 256 else 32,
    )


unified = variant({}, {})
