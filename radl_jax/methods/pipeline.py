"""Driving a method: settle its settings, `train` it, and predict with what was trained."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from radl_jax import batching, features, photos, sharding
from radl_jax.decisions import lead
from radl_jax.faces import External, Faces
from radl_jax.methods.interface import Learned, Method, Prediction, read_by
from radl_jax.methods.settings import COMMON, Parameter, Settings

_NO_COST = 1e-12
_TRACED = Parameter(0.0)
_NETWORK_BATCH = 4
T = TypeVar("T")
Describe = Callable[[Method, np.ndarray | Array, Settings], np.ndarray]


def parameters(method: Method) -> dict[str, Parameter]:
    """What a caller may set: the parameters that the method declares, `size` and `seed`.

    >>> sorted(parameters(methods.find("src")))
    ['features', 'lam', 'seed', 'size']
    """
    return {name: COMMON[name] for name in ("size", "seed")} | dict(method.defaults.parameters)


def settle(method: Method, /, *, num_classes: int = 0, **wishes: Any) -> Settings:
    """The method's defaults, overridden by those wishes that it declares and that are not None.

    >>> settle(methods.find("src"), lam=0.5, tau=0.5).numbers("lam", "tau")
    {'lam': 0.5}
    """
    rules = parameters(method)
    granted = {
        name: rules[name].checked(name, wish)
        for name, wish in wishes.items()
        if wish is not None and name in rules
    }
    return method.defaults.replace(**{"seed": 0} | granted, num_classes=num_classes)


def sized(method: Method, settings: Settings, shape: tuple[int, ...]) -> Settings:
    """The settings with a `size` for images of this shape: the feature map's, or else their own.

    >>> sized(src := methods.find("src"), src.defaults, (165, 120)).size
    (82, 60)
    """
    shape = features.crops.seen_size(shape)
    if settings.size or len(shape) != 2:
        return settings
    known = settings.features in features.BY_NAME
    return settings.replace(size=(known and features.find(settings.features).size) or shape)


def uses_network(method: Method, settings: Settings) -> bool:
    """Whether the method or its features need SFace.

    >>> uses_network(crc := methods.find("crc"), settle(crc, features="sface"))
    True
    """
    named = features.KNOWN.get(settings.features) if method.takes_features else None
    return method.network or getattr(named, "network", False)


def framed(method: Method, settings: Settings, gallery: np.ndarray | Array) -> Settings:
    """The settings with the network's `frame` over a gallery of grey images, where one is needed.

    >>> framed(crc := methods.find("crc"), crc.defaults, np.ones((1, 8, 8))) is crc.defaults
    True
    """
    if gallery.ndim != 3 or "frame" in settings.values or not uses_network(method, settings):
        return settings
    frame = photos.find_frame(np.asarray(gallery))
    return settings.replace(frame=dataclasses.replace(_TRACED, default=frame))


def _equipped(function: Callable[..., Any], settings: Settings) -> Settings:
    """The settings with the network, unless the function has declared that it needs none."""
    if "network" not in getattr(function, "reads", ["network"]):
        return settings
    return settings.replace(network=dataclasses.replace(_TRACED, default=photos.sface_weights()))


def view(method: Method, settings: Settings) -> Settings:
    """The settings on which a description may depend.

    >>> view(src := methods.find("src"), src.defaults)
    Settings(features='gabor_sqrt')
    """
    own = settings.parameters.keys() - COMMON.keys()
    read = getattr(method.describe, "reads", ("features", "size", *own))
    return settings.only(*set(read) - {"num_classes"})


def check_vectors(method: Method, wishes: Mapping[str, Any]) -> None:
    """Refuses a method, or a wish for its settings, that makes sense for pictures only.

    >>> check_vectors(methods.find("crc"), {"lam": 0.1, "size": None})
    """
    if not method.takes_features:
        raise ValueError(
            "`method` is set to one that needs pictures, and these are vectors (count, features): "
            "for those, choose one such as nearest, crc or radl"
        )
    for name in ("features", "size"):
        if wishes.get(name) is not None:
            raise ValueError(f"`{name}` describes pictures, and vectors are taken as they are")


def describe(method: Method, samples: np.ndarray | Array, settings: Settings) -> np.ndarray:
    """Describes grey images or colour crops. Vectors `(count, features)` stay as they are.

    >>> describe(nearest := methods.find("nearest"), np.ones((2, 8, 6)), nearest.defaults).shape
    (2, 48)
    """
    if samples.ndim == 2:
        check_vectors(method, {})
        return np.asarray(samples, np.float32)
    if samples.ndim == 4 and method.keeps_crops:
        return np.asarray(samples, np.uint8)
    network, size = uses_network(method, settings), batching.light_batch(samples)
    function, settings = _on_floats(method.describe, network), view(method, settings)
    if network:
        settings, size = _equipped(method.describe, settings), min(size, _NETWORK_BATCH)
    found = batching.batches(function, samples, settings, batch_size=size)
    return batching.stacked(itertools.chain.from_iterable(found), len(samples))


def learn(method: Method, external: External | None, gallery: Faces, settings: Settings) -> Learned:
    """What the method learns from described external faces; nothing if there are none.

    >>> learn(radl := methods.find("radl"), None, Faces(np.eye(3), np.arange(3)), radl.defaults)
    {}
    """
    if external is None and method.needs_external:
        raise ValueError("this method learns from external faces, and there are none")
    if external is None or method.learn is None or settings.atoms == 0:
        return {}
    learned = jax.device_get(method.learn(external, gallery, settings))
    if not all(np.isfinite(array).all() for array in learned.values()):
        raise ValueError("learning from the external faces gave numbers that are not finite")
    return learned


def enrol(method: Method, gallery: Faces, learned: Learned, settings: Settings) -> Any:
    """The method's model of a described gallery.

    >>> src, gallery = methods.find("src"), Faces(np.eye(3), np.arange(3))
    >>> enrol(src, gallery, {}, settle(src, num_classes=3)).dictionary.atoms.shape
    (3, 3)
    """
    settings = read_by(method.enrol, settings)
    settings = _equipped(method.enrol, settings) if method.network else settings
    # The objectives are for plots, and each count of them would compile `enrol` anew.
    learned = {name: array for name, array in learned.items() if name != "objectives"}
    model = jax.jit(method.enrol)(gallery, learned, settings)
    return jax.block_until_ready(sharding.place(model, sharding.all_devices()))


def predict(
    method: Method, model: Any, probes: np.ndarray, settings: Settings, batch_size: int = 0
) -> Iterator[Prediction]:
    """Classifies described probes, and yields the predictions, with scores, a batch at a time.

    >>> method, settings, _, model = train(methods.find("nearest"), Faces(np.eye(3), np.arange(3)))
    >>> [batch.label for batch in predict(method, model, np.eye(3), settings)]
    [array([0, 1, 2])]
    """
    size = batch_size or method.batch_size(settings.num_classes)
    settings = read_by(method.classify, settings)
    return batching.batches(_scoring(method.classify), probes, model, settings, batch_size=size)


class Trained(NamedTuple):
    """A method with its settings, what it learned, and what it made of a gallery."""

    method: Method
    settings: Settings
    learned: Learned
    enrolled: Any

    def describe(self, samples: np.ndarray | Array) -> np.ndarray:
        """The samples as the method sees them."""
        return describe(self.method, samples, self.settings)

    def classify(self, described: np.ndarray, batch_size: int = 0) -> Prediction:
        """The predictions for described probes, as one stack."""
        batches = predict(self.method, self.enrolled, described, self.settings, batch_size)
        return batching.concatenate(batches)

    def predict(self, samples: np.ndarray | Array, batch_size: int = 0) -> Prediction:
        """The predictions for images or vectors, as one stack."""
        return self.classify(self.describe(samples), batch_size)


def train(
    method: Method,
    gallery: Faces,
    external: External | None = None,
    settings: Settings | None = None,
    *,
    learned: Learned | None = None,
    describe: Describe = describe,
) -> Trained:
    """Describes the faces, learns from the external ones, and enrols the gallery.

    Args:
        method: What to train.
        gallery: Images `(count, height, width)` or vectors `(count, features)`, with labels from 0.
        external: Faces of other people, if there are any.
        settings: From `settle`; by default the method's own. Without a `num_classes`, the labels
            give it.
        learned: What was learned before, in place of learning.
        describe: Stands in for `describe`, such as a cache.

    >>> gallery = Faces(np.eye(3), np.arange(3))
    >>> train(methods.find("nearest"), gallery).predict(np.eye(3)[::-1]).label
    array([2, 1, 0])
    """
    settings = sized(method, settings or method.defaults, gallery.samples.shape[1:])
    settings = framed(method, settings, gallery.samples)
    settings = settings.replace(num_classes=settings.num_classes or int(gallery.labels.max()) + 1)

    def described(faces: Faces) -> Faces:
        return faces._replace(samples=describe(method, faces.samples, settings))

    gallery = described(gallery)
    if learned is None:
        if external and method.learn:
            external = external._replace(
                gallery=described(external.gallery), probes=described(external.probes)
            )
        learned = learn(method, external, gallery, settings)
    gallery = jax.device_put(gallery)  # which frees the host's copy
    return Trained(method, settings, learned, enrol(method, gallery, learned, settings))


def chunks(items: Iterable[T]) -> Iterator[list[T]]:
    """The items, as many at a time as are classified together.

    A last item joins the chunk before it, since alone it would get a program of its own.

    >>> list(chunks(range(3)))
    [[0, 1, 2]]
    """
    rest, size = iter(items), batching.chunk_size()
    held = list(itertools.islice(rest, 2))
    while len(held := held + list(itertools.islice(rest, size))) == size + 2:
        yield held[:size]
        held = held[size:]
    if held:
        yield held


def margin(costs: Array) -> Array:
    """The default score: log(c₂/c₁) for the two smallest costs, or -log c₁ if there is no c₂.

    It has no ceiling, which a fitted threshold could pass. The logarithm is an inverse hyperbolic
    sine, so that a cost may be zero or negative.

    >>> round(float(jnp.exp(margin(jnp.array([4.0, 1.0, 8.0])))), 3)
    4.0
    """
    return lead(jnp.arcsinh(costs / _NO_COST), rivals=1)


@functools.cache
def _on_floats(describe: Callable[[Array, Settings], Array], colour: bool) -> Callable[..., Array]:
    traced = jax.jit(describe)  # once, whether the images come as bytes or as floats
    seen = jnp.asarray if colour else features.crops.grey
    return lambda image, settings: traced(seen(image.astype(jnp.float32)), settings)


@functools.cache
def _scoring(classify: Callable[..., Any]) -> Callable[..., Prediction]:
    def score(probe: Array, model: Any, settings: Settings) -> Prediction:
        costs, score, converged, occlusion = classify(model, probe, settings)
        if jnp.shape(costs) != (settings.num_classes,):
            raise ValueError(
                f"`class_residuals` must have one entry for each of the {settings.num_classes} "
                f"subjects, got shape {jnp.shape(costs)}"
            )
        if occlusion is not None and jnp.ndim(occlusion) != 2:
            raise ValueError(f"`occlusion` must be (rows, columns), got shape {occlusion.shape}")
        costs = jnp.where(jnp.isfinite(probe).all(), costs, jnp.nan)
        score = margin(costs) if score is None else score
        return Prediction(costs, score, converged & jnp.isfinite(costs.min()), occlusion)

    return score
