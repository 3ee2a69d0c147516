"""RADL, and the methods that are RADL with a part left out or replaced."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import radl_jax.radl
from radl_jax import decisions, residuals, sharding
from radl_jax.arrays import dot, sqrt, unit
from radl_jax.faces import External, Faces
from radl_jax.features import resize
from radl_jax.methods.interface import Learned, Method, Prediction, feature_maps, reading
from radl_jax.methods.settings import Parameter, Settings
from radl_jax.residuals import Residual
from radl_jax.solvers import Dictionary

NOISE = 0.25  # about the largest share that a stranger's code gives one class
_LEAST_NOISE = 0.01  # of a unit probe: a closer fit than any two photographs give proves no more


class Coder(NamedTuple):
    """The prepared [D, A], and the labels of D."""

    dictionary: Dictionary
    labels: Array


def rows(faces: Faces) -> tuple[Any, Any]:
    """Described faces as one vector each, and their labels."""
    return faces.samples.reshape(len(faces.samples), -1), faces.labels


def _drawn(external: External, settings: Settings, per_subject: int | None = None) -> Array:
    key = jax.random.key(settings.seed)
    return radl_jax.radl.esrc_dictionary(
        *rows(external.probes), atoms=settings.atoms, key=key, per_subject=per_subject
    )


def draw_variations(external: External, gallery: Faces, settings: Settings) -> Learned:
    """ESRC's dictionary, drawn r faces of a subject at a time: the gallery's median a subject."""
    counts = np.unique(gallery.labels, return_counts=True)[1]
    return {"atoms": _drawn(external, settings, int(np.median(counts)))}


def learn_variations(
    external: External, gallery: Faces, settings: Settings, residual: Residual = residuals.logistic
) -> Learned:
    """Algorithm 2, from ESRC's atoms, drawn a whole subject at a time."""
    initial = _drawn(external, settings)
    numbers = settings.numbers("lam", "eta", "tau", "iterations")
    found = radl_jax.radl.learn(
        *rows(external.probes),
        *rows(external.gallery),
        initial,
        residual=residual,
        mesh=sharding.all_devices(),
        **numbers,
    )
    return {"atoms": found.auxiliary} | (
        {"objectives": found.objectives} if residual.has_rho else {}
    )


@reading()
def enrol(
    gallery: Faces, learned: Learned, settings: Settings, directions: int | None = None
) -> Coder:
    """Prepares the gallery, with the auxiliary dictionary if there is one."""
    vectors, labels = rows(gallery)
    return Coder(
        radl_jax.radl.prepare(vectors, learned.get("atoms"), directions=directions), labels
    )


def coded(
    found: Any, labels: Array, occlusion: Array | None = None, *, noise: Array | float = NOISE
) -> Prediction:
    """The prediction that a `code` and its `class_residuals` give.

    The score is log(1 + t), for the `lead` t of the largest class's share of the code in units of
    `noise`. A stranger's t has a longer tail than the Gumbel that calibration fits.
    """
    costs = found.class_residuals
    shares = jax.ops.segment_sum(found.code[: len(labels)], labels, len(costs))
    answer = jnp.where(decisions.coded_label(costs, found.code, labels) < 0, jnp.nan, costs)
    score = jnp.log1p(jnp.maximum(decisions.lead(-shares) / noise, 0))
    return Prediction(answer, score, found.converged, occlusion)


def distrust(weights: Array, probe: Array) -> Array | None:
    """1 - w averaged over the bands, as an occlusion map; None for features without a layout."""
    if probe.ndim < 2:
        return None
    return 1 - weights.reshape(-1, *probe.shape[-2:]).mean(axis=0)


@reading("lam", "tau", "max_rounds")
def classify(model: Coder, probe: Array, settings: Settings, **options: Any) -> Prediction:
    """Algorithm 1 under the settings, and under further options of `radl.classify`."""
    found = radl_jax.radl.classify(
        probe.ravel(),
        *model,
        num_classes=settings.num_classes,
        **settings.numbers("lam", "tau", "max_rounds") | options,
    )
    robust = options.get("residual") is not residuals.squared
    error = unit(probe.ravel()) - dot(found.code, model.dictionary.atoms)
    noise = sqrt(jnp.sum(found.weights * error**2)) + _LEAST_NOISE
    occlusion = distrust(found.weights, probe) if robust else None
    return coded(found, model.labels, occlusion, noise=noise)


@reading("lam", "tau", "max_rounds")
def _classify_from_mean_face(model: Coder, probe: Array, settings: Settings) -> Prediction:
    weights = radl_jax.radl.mean_face_weights(
        probe.ravel(), model.dictionary.atoms, **settings.numbers("tau")
    )
    return classify(model, probe, settings, initial_weights=weights)


@reading("lam")
def _classify_by_least_squares(model: Coder, probe: Array, settings: Settings) -> Prediction:
    return classify(model, probe, settings, residual=residuals.squared, max_rounds=1)


coding_method = functools.partial(
    Method, describe=feature_maps, enrol=enrol, learns_from_gallery=False
)

FEATURES = "gabor_sqrt"
ITERATIONS = Parameter(20, "How often Algorithm 2 alternates", low=0, traced=True)
_ROUNDS = Parameter(10, "The most solves of Algorithm 1", low=1, traced=True)

src = coding_method(
    classify=_classify_by_least_squares, defaults=Settings(features=FEATURES, lam=1e-3)
)
esrc = dataclasses.replace(src, learn=draw_variations, needs_external=True).having(atoms=26)
rsc = coding_method(
    classify=_classify_from_mean_face,
    defaults=Settings(features=FEATURES, lam=1e-3, tau=0.8, max_rounds=_ROUNDS),
)
radl_no_dl = dataclasses.replace(esrc, classify=classify).having(
    lam=1e-4, tau=0.8, max_rounds=_ROUNDS
)
radl = coding_method(
    learn=learn_variations,
    classify=classify,
    defaults=radl_no_dl.defaults.replace(eta=1.0, iterations=ITERATIONS),
)


def _named_by(*functions: Any) -> set[str]:
    return {name for f in functions if callable(f) for name in inspect.signature(f).parameters}


def _check_call(function: Any, arguments: list[str], names: Iterable[str]) -> None:
    """Refuses a user's function at once, if it could not be called with these."""
    try:
        inspect.signature(function).bind(*arguments, **dict.fromkeys(names))
    except TypeError as error:
        raise ValueError(
            f"your function must take ({', '.join(arguments)}) and the parameters that `radl_with` "
            f"is given, under other names than RADL's: {error}"
        ) from error


def radl_with(
    residual: Residual | None = None,
    *,
    rho: Callable[..., Array] | None = None,
    weight: Callable[..., Array] | None = None,
    features: Callable[..., Array] | str | None = None,
    **parameters: Any,
) -> Method:
    """RADL with your residual function, in Algorithms 1 and 2, or with your features, or both.

    Args:
        residual: A `residuals.Residual`. Its scalars become the method's parameters.
        rho: In its place, ρ as a function of the residuals e, their scale δ and your parameters.
        weight: Or w = ρ′(e)/e, likewise.
        features: Maps a grey image at `size`, and those of your parameters that it names, to an
            array. One of shape `(bands, rows, columns)` gets occlusion maps. Or a map's name.
        **parameters: Your own, each a plain value or a `Parameter`; or other defaults for RADL's.

    >>> def tukey(e, delta, c):
    ...     return jnp.maximum(1 - e**2 / (c**2 * delta), 0) ** 2
    >>> radl_with(weight=tukey, c=2.0).defaults.c
    2.0
    """
    if residual is not None and (not isinstance(residual, Residual) or rho or weight):
        raise ValueError("give a `Residual`, or else a function as `rho` or as `weight`")
    base = residual or (Residual(rho, weight) if rho or weight else residuals.logistic)
    (inner,), (*functions, scale) = base.tree_flatten()
    held = {name: value for name, value in inner.items() if not jnp.isscalar(value)}
    parameters = {name: inner[name] for name in inner.keys() - held.keys()} | parameters
    own = parameters.keys() - {*radl.defaults.parameters, "size"}
    of_features = own & _named_by(features)
    of_residual = sorted((own - of_features) | (own & _named_by(*functions)))
    if of_residual and base is residuals.logistic:
        raise ValueError(f"neither RADL nor a function of yours has a parameter `{of_residual[0]}`")
    for function in filter(None, functions):
        _check_call(function, ["e", "delta"], [*of_residual, *held])

    @functools.cache  # a new function would be compiled anew
    def bound(**static: Any) -> list[Any]:
        return [f and functools.partial(f, **static) for f in functions] if static else functions

    def residual_of(settings: Settings) -> Residual:
        values = settings.numbers(*of_residual)
        static = {n: values.pop(n) for n in list(values) if not settings.parameters[n].traced}
        rho, weight = bound(**static)
        return Residual(rho, weight, scale, **held | values)

    def learn(external: External, gallery: Faces, settings: Settings) -> Learned:
        return learn_variations(external, gallery, settings, residual_of(settings))

    @reading("lam", "tau", "max_rounds", *of_residual)
    def classify_with(model: Coder, probe: Array, settings: Settings, **more: Any) -> Prediction:
        return classify(model, probe, settings, residual=residual_of(settings), **more)

    method = dataclasses.replace(radl, learn=learn, classify=classify_with)
    if not callable(features):
        return method.having(features=features or FEATURES, **parameters)
    _check_call(features, ["image"], of_features)

    @reading("size", *of_features)
    def describe(image: Array, settings: Settings) -> Array:
        return features(resize(image, settings.size), **settings.numbers(*of_features))

    return dataclasses.replace(method, describe=describe).having(features=None, **parameters)


welsch = radl_with(residuals.welsch)
