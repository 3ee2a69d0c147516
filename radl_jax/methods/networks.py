"""`sface` and `hybrid`, the methods that use a pretrained network."""

import inspect

import jax
import jax.numpy as jnp
from jax import Array

import radl_jax.hybrid
from radl_jax.faces import External, Faces
from radl_jax.features import crops
from radl_jax.features import sface as network
from radl_jax.hybrid import evidence
from radl_jax.hybrid.recognition import Model
from radl_jax.methods.interface import Learned, Method, Prediction, reading
from radl_jax.methods.settings import Parameter, Settings
from radl_jax.methods.unified import unified
from radl_jax.unified import Variation


def _batch_size(subjects: int) -> int:
    """Few faces keep their maps in the cache, and more of them share a pass over a crowd."""
    return 4 if subjects <= 1024 else 8


@reading("network", "frame", "size")
def _embed(image: Array, settings: Settings) -> Array:
    return network.features(image, **settings.numbers("network", "frame", "size"))


@reading()
def _templates(gallery: Faces, learned: Learned, settings: Settings) -> evidence.Templates:
    return evidence.templates(jax.ops.segment_sum(*gallery, settings.num_classes))


@reading()
def _by_cosine(gallery: evidence.Templates, embedding: Array, settings: Settings) -> Prediction:
    cosines, chance = evidence.cosines(embedding, gallery)
    present = jnp.isfinite(chance)
    costs = jnp.where(present, 1 - cosines, jnp.inf)
    z = evidence.standard(cosines, chance)[jnp.argmin(costs)]
    return Prediction(costs, evidence.surprise(z, present.sum()))


sface = Method(
    describe=_embed,
    enrol=_templates,
    classify=_by_cosine,
    network=True,
    known_null=True,
    steady_score=True,
)


def _learn(external: External, gallery: Faces, settings: Settings) -> Learned:
    assert unified.learn
    faces = external.probes._replace(samples=jax.lax.map(crops.grey, external.probes.samples))
    return unified.learn(external._replace(probes=faces), gallery, settings)


@reading("network", "frame", "copies", "seed")
def _enrol(gallery: Faces, learned: Learned, settings: Settings) -> Model:
    return radl_jax.hybrid.enrol(
        settings.network,
        *gallery,
        Variation(**learned) if learned else None,
        **settings.numbers("num_classes", "frame", "copies", "seed"),
    )


@reading("looks")
def _classify(model: Model, image: Array, settings: Settings) -> Prediction:
    found = radl_jax.hybrid.classify(image, model, looks=settings.looks)
    return Prediction(-found.scores, found.confidence, occlusion=found.occlusion)


_COPIES = inspect.signature(radl_jax.hybrid.enrol).parameters["copies"].default
_LOOKS = inspect.signature(radl_jax.hybrid.classify).parameters["looks"].default

hybrid = Method(
    describe=unified.describe,  # The network runs later, since a probe in doubt needs it again.
    learn=_learn,
    enrol=_enrol,
    classify=_classify,
    network=True,
    keeps_crops=True,
    known_null=True,
    learns_from_gallery=False,
    steady_score=True,
    batch_size=_batch_size,
).having(
    atoms=unified.defaults.atoms,
    copies=Parameter(
        _COPIES, "The covered copies of gallery faces to learn from", low=8, high=4096
    ),
    looks=Parameter(_LOOKS, "How often a face in doubt is aligned anew", low=1, high=16),
)
