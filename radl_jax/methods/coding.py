"""RADL, and the methods that are RADL with a part left out or replaced."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

import radl_jax.radl
from radl_jax import residuals, sharding
from radl_jax.arrays import divide, sqrt
from radl_jax.faces import External, Faces
from radl_jax.methods.interface import Learned, Method, Prediction, Settings, feature_maps, reading
from radl_jax.residuals import Residual
from radl_jax.solvers import Dictionary


class Model(NamedTuple):
    """The prepared [D, A], and the labels of D."""

    dictionary: Dictionary
    labels: Array


def rows(faces: Faces) -> tuple[Any, Any]:
    """Described faces as one vector each, and their labels."""
    return faces.samples.reshape(len(faces.samples), -1), faces.labels


def draw_variations(external: External, gallery: Faces, settings: Settings) -> Learned:
    """ESRC's dictionary."""
    key = jax.random.key(settings.seed)
    return {
        "atoms": radl_jax.radl.esrc_dictionary(
            *rows(external.probes), atoms=settings.atoms, key=key
        )
    }


def learn_variations(
    external: External, gallery: Faces, settings: Settings, residual: Residual = residuals.logistic
) -> Learned:
    """Algorithm 2, from ESRC's dictionary."""
    initial = draw_variations(external, gallery, settings)["atoms"]
    numbers = settings.numbers("lam", "eta", "tau")
    found = radl_jax.radl.learn(
        *rows(external.probes),
        *rows(external.gallery),
        initial,
        residual=residual,
        mesh=sharding.all_devices(),
        **numbers,
    )
    return {"atoms": found.auxiliary}


@reading()
def enrol(
    gallery: Faces, learned: Learned, settings: Settings, directions: int | None = None
) -> Model:
    """Prepares the gallery, with the auxiliary dictionary if there is one."""
    vectors, labels = rows(gallery)
    return Model(
        radl_jax.radl.prepare(vectors, learned.get("atoms"), directions=directions), labels
    )


@reading("lam", "tau")
def classify(model: Model, probe: Array, settings: Settings, **options: Any) -> Prediction:
    """Algorithm 1 under the settings, and under further options of `radl.classify`."""
    found = radl_jax.radl.classify(
        probe.ravel(),
        model.dictionary,
        model.labels,
        num_classes=settings.num_classes,
        **settings.numbers("lam", "tau"),
        **options,
    )
    shares = jax.ops.segment_sum(
        found.code[: len(model.labels)], model.labels, settings.num_classes
    )
    score = prominence(shares, found.label)
    robust = options.get("residual") is not residuals.squared
    occlusion = 1 - found.weights.reshape(probe.shape).mean(axis=0) if robust else None
    return Prediction(found.class_residuals, score, found.converged, occlusion)


def prominence(shares: Array, label: Array) -> Array:
    """The winner's share of the code against the root mean square of the others', in [-1, 1]."""
    others = sqrt(jnp.sum(shares.at[label].set(0) ** 2) / max(len(shares) - 1, 1))
    return divide(shares[label], jnp.abs(shares[label]) + 10 * others)


@reading("lam", "tau")
def _classify_from_mean_face(model: Model, probe: Array, settings: Settings) -> Prediction:
    weights = radl_jax.radl.mean_face_weights(
        probe.ravel(), model.dictionary.atoms, **settings.numbers("tau")
    )
    return classify(model, probe, settings, initial_weights=weights)


@reading("lam")
def _classify_by_least_squares(model: Model, probe: Array, settings: Settings) -> Prediction:
    return classify(model, probe, settings, residual=residuals.squared, max_rounds=1)


coding_method = functools.partial(Method, describe=feature_maps, enrol=enrol)

_FEATURES = "gabor_sqrt"
_RADL = Settings(features=_FEATURES, atoms=26, lam=1e-4, tau=0.8, eta=1.0)

src = coding_method(
    classify=_classify_by_least_squares, defaults=Settings(features=_FEATURES, lam=1e-3)
)
esrc = coding_method(
    learn=draw_variations,
    classify=_classify_by_least_squares,
    defaults=Settings(features=_FEATURES, atoms=26, lam=1e-3),
    needs_external=True,
)
rsc = coding_method(
    classify=_classify_from_mean_face,
    defaults=Settings(features=_FEATURES, lam=1e-3, tau=0.8),
)
radl_no_dl = coding_method(
    learn=draw_variations,
    classify=classify,
    defaults=Settings(features=_FEATURES, atoms=26, lam=1e-4, tau=0.8),
    needs_external=True,
)
radl = coding_method(learn=learn_variations, classify=classify, defaults=_RADL)
welsch = coding_method(
    learn=functools.partial(learn_variations, residual=residuals.welsch),
    classify=functools.partial(classify, residual=residuals.welsch),
    defaults=_RADL,
)
