"""`unified`, the recommended recogniser, as a method."""

import inspect

from jax import Array

from radl_jax.faces import External, Faces
from radl_jax.features import resize
from radl_jax.methods.interface import Learned, Method, Prediction, reading
from radl_jax.methods.settings import Parameter, Settings
from radl_jax.unified import Model, Variation, classify, cues, enrol, learn
from radl_jax.unified.denoising import denoise

# A disguise shrinks anyone's lead, so the lead is divided by the visible share. Below this
# share the divisor grows again, since what is mostly hidden may be no face at all.
_DISGUISED = 0.65

_DEFAULTS = {
    name: keyword.default
    for function in (learn, enrol, classify)
    for name, keyword in inspect.signature(function).parameters.items()
}
_ENROLLING = {
    "ridge": Parameter(_DEFAULTS["ridge"], "The penalty on the code", above=0),
    "damping": Parameter(_DEFAULTS["damping"], "What whitening adds to each variance", above=0),
}
_CLASSIFYING = {
    "reach": Parameter(_DEFAULTS["reach"], "The largest shift that is undone", low=0, high=16),
    "shape_weight": Parameter(_DEFAULTS["shape_weight"], "The weight of the shape cue", low=0),
    "texture_weight": Parameter(
        _DEFAULTS["texture_weight"], "The weight of the texture cue", low=0
    ),
    "robust": Parameter(_DEFAULTS["robust"], "False adds up the evidence of all cells"),
}


@reading("size")
def _describe(image: Array, settings: Settings) -> Array:
    # The image is a sixth of the size of its cues, which matters when all probes are held at once.
    return cues.shrink(resize(denoise(image), settings.size), clean=True)


def _learn(external: External, gallery: Faces, settings: Settings) -> Learned:
    return learn(*external.probes, atoms=settings.atoms, clean=True)._asdict()


@reading(*_ENROLLING)
def _enrol(gallery: Faces, learned: Learned, settings: Settings) -> Model:
    variation = Variation(**learned) if learned else None
    return enrol(
        *gallery,
        variation,
        num_classes=settings.num_classes,
        clean=True,
        **settings.numbers(*_ENROLLING),
    )


@reading(*_CLASSIFYING)
def _classify(model: Model, image: Array, settings: Settings) -> Prediction:
    found = classify(image, model, clean=True, **settings.numbers(*_CLASSIFYING))
    visible = _DISGUISED + abs(1 - found.occlusion.mean() - _DISGUISED)
    score = found.confidence / (visible if settings.num_classes > 1 else 1)  # alone, it is no lead
    return Prediction(-found.scores, score, occlusion=found.occlusion)


unified = Method(
    describe=_describe,
    learn=_learn,
    enrol=_enrol,
    classify=_classify,
    learns_from_gallery=False,
    steady_score=True,
    # Few probes keep their cues in the cache, and more of them share a pass over a crowd.
    batch_size=lambda subjects: 16 if subjects <= 256 else 32,
).having(atoms=_DEFAULTS["atoms"], **_ENROLLING, **_CLASSIFYING)
