"""The papers' other comparisons, as methods. `radl_jax.baselines` holds their algorithms."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from radl_jax import baselines, features, mec, residuals
from radl_jax.arrays import floating
from radl_jax.decisions import cosine_distances
from radl_jax.faces import External, Faces
from radl_jax.methods import radl
from radl_jax.methods.interface import Learned, Method, Prediction, reading
from radl_jax.methods.mec import resized
from radl_jax.methods.radl import FEATURES, Coder, coded, coding_method, rows
from radl_jax.methods.settings import Settings
from radl_jax.solvers.dictionary import in_full


@reading()
def _enrol_in_full(gallery: Faces, learned: Learned, settings: Settings) -> Coder:
    dictionary, labels = radl.enrol(gallery, learned, settings)
    return Coder(in_full(dictionary), labels)


@reading("lam")
def _classify_with_errors(model: Coder, probe: Array, settings: Settings) -> Prediction:
    found = baselines.sparse_errors.classify(
        probe.ravel(), *model, num_classes=settings.num_classes, **settings.numbers("lam")
    )
    return coded(found, model.labels)


src_identity = coding_method(
    enrol=_enrol_in_full, classify=_classify_with_errors, defaults=radl.src.defaults
)

adl = dataclasses.replace(
    radl.esrc,
    learn=functools.partial(radl.learn_variations, residual=residuals.squared),
    defaults=radl.esrc.defaults.replace(eta=1.0, iterations=radl.ITERATIONS),
)


def _learn_svdl(external: External, gallery: Faces, settings: Settings) -> Learned:
    changes = baselines.svdl.differences(external)
    return {"atoms": baselines.svdl.learn(rows(gallery)[0], *changes, atoms=settings.atoms).atoms}


svdl = dataclasses.replace(
    radl.esrc,
    learn=_learn_svdl,
    enrol=_enrol_in_full,
    classify=_classify_with_errors,
    learns_from_gallery=True,
)


def _learn_ksvd(external: External, gallery: Faces, settings: Settings) -> Learned:
    """From the references D_e, as in RADL's Fig. 8; if they are too few, from Y_e as well."""
    signals, key = rows(external.gallery)[0], jax.random.key(settings.seed)
    if len(signals) <= settings.atoms:
        signals = jnp.concatenate([floating(signals), floating(rows(external.probes)[0])])
    return {"atoms": baselines.ksvd.learn(signals, atoms=settings.atoms, key=key)}


ksvd = dataclasses.replace(radl.radl_no_dl, learn=_learn_ksvd)

_Patches = tuple[baselines.pcrc.Gallery, Array]


def _enrol_pcrc(gallery: Faces, learned: Learned, settings: Settings) -> _Patches:
    images, labels = map(jnp.asarray, gallery)
    return baselines.pcrc.prepare(images, **settings.numbers("lam")), labels


def _classify_pcrc(model: _Patches, image: Array, settings: Settings) -> Prediction:
    return Prediction(baselines.pcrc.class_costs(image, *model, num_classes=settings.num_classes))


pcrc = Method(
    describe=resized,
    enrol=_enrol_pcrc,
    classify=_classify_pcrc,
    defaults=Settings(size=baselines.pcrc.SIZE, lam=1e-3),
)

_Projected = tuple[baselines.agl.Fisher, Array, Array]


def _learn_agl(external: External, gallery: Faces, settings: Settings) -> Learned:
    return baselines.agl.learn(*rows(external.probes), *rows(gallery))._asdict()


def _enrol_agl(gallery: Faces, learned: Learned, settings: Settings) -> _Projected:
    fisher, (vectors, labels) = baselines.agl.Fisher(**learned), rows(gallery)
    return fisher, baselines.agl.project(vectors, fisher), labels


def _classify_agl(model: _Projected, probe: Array, settings: Settings) -> Prediction:
    fisher, gallery, labels = model
    coordinates = baselines.agl.project(probe, fisher)
    return Prediction(cosine_distances(coordinates, gallery, labels, settings.num_classes))


agl = Method(
    learn=_learn_agl,
    enrol=_enrol_agl,
    classify=_classify_agl,
    defaults=Settings(features=FEATURES),
    needs_external=True,
)


@reading()
def _enrol_sparse(gallery: Faces, learned: Learned, settings: Settings) -> Coder:
    """An active set reads the atoms alone, so the least factorisation will do."""
    return radl.enrol(gallery, learned, settings, directions=1)


@reading()
def _classify_cesr(model: Coder, probe: Array, settings: Settings) -> Prediction:
    found = baselines.cesr.classify(probe.ravel(), *model, num_classes=settings.num_classes)
    return coded(found, model.labels, radl.distrust(found.weights, probe))


cesr = coding_method(
    enrol=_enrol_sparse, classify=_classify_cesr, defaults=Settings(features="pixel")
)

_Orientations = tuple[baselines.igo_pca.Subspace, Array]


def _enrol_igo_pca(gallery: Faces, learned: Learned, settings: Settings) -> _Orientations:
    vectors, labels = rows(gallery)
    return baselines.igo_pca.prepare(vectors), labels


def _classify_igo_pca(model: _Orientations, probe: Array, settings: Settings) -> Prediction:
    classes = settings.num_classes
    return Prediction(baselines.igo_pca.class_distances(probe, *model, num_classes=classes))


igo_pca = Method(
    describe=lambda image, settings: features.igo(image, size=settings.size),
    enrol=_enrol_igo_pca,
    classify=_classify_igo_pca,
)


def _classify_ssec(model: Coder, image: Array, settings: Settings) -> Prediction:
    cut = mec.CUTS[settings.cut]
    found = baselines.ssec.classify(image, *model, num_classes=settings.num_classes, cut=cut)
    return coded(found, model.labels, found.support)


ssec = Method(
    describe=resized, enrol=_enrol_sparse, classify=_classify_ssec, defaults=Settings(cut="maxflow")
)


def _linear(
    prepare: Callable[[Faces, Settings], Any], costs: Callable[..., Array], **defaults: Any
) -> Method:
    """A method that learns nothing, from what it makes of the gallery and its class costs."""

    @reading("lam")
    def enrol(gallery: Faces, learned: Learned, settings: Settings) -> tuple[Any, Array]:
        return prepare(gallery, settings), jnp.asarray(gallery.labels)

    @reading()
    def classify(model: tuple[Any, Array], probe: Array, settings: Settings) -> Prediction:
        return Prediction(costs(probe, *model, num_classes=settings.num_classes))

    return Method(enrol=enrol, classify=classify, defaults=Settings(**defaults))


nearest = _linear(
    lambda gallery, _: baselines.nearest.prepare(gallery.samples),
    baselines.nearest.class_residuals,
    features="pixel",
)
crc = _linear(
    lambda gallery, settings: baselines.regression.prepare_crc(gallery.samples, lam=settings.lam),
    lambda *given, **named: baselines.regression.classify_crc(*given, **named).class_residuals,
    features=FEATURES,
    lam=1e-3,
)
lrc = _linear(
    lambda gallery, _: baselines.regression.prepare_lrc(*gallery),
    lambda *given, **named: baselines.regression.classify_lrc(*given, **named).class_residuals,
    features=FEATURES,
)
