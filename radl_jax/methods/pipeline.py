"""Driving a method: settle its settings, describe, learn, enrol and predict."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from radl_jax import batching, sharding
from radl_jax.arrays import divide
from radl_jax.decisions import label_of
from radl_jax.faces import External, Faces
from radl_jax.methods.interface import Learned, Method, Settings, read_by

_ALWAYS_READ = ("size", "seed", "num_classes")
T = TypeVar("T")


class Decision(NamedTuple):
    """A `Prediction` with its label and its score filled in. The label is -1 if there is none."""

    label: Any
    class_residuals: Any
    score: Any
    converged: Any
    occlusion: Any


def settle(method: Method, **wishes: Any) -> Settings:
    """The method's defaults, overridden by those wishes that it reads and that are not None."""
    granted = {
        name: value
        for name, value in wishes.items()
        if value is not None
        and (name in _ALWAYS_READ or getattr(method.defaults, name) is not None)
    }
    return dataclasses.replace(method.defaults, **granted)


def describe(method: Method, images: np.ndarray | Array, settings: Settings) -> np.ndarray:
    """Describes a stack of images. The result depends on `method.describe` and `view` alone."""
    function, size = _on_floats(method.describe), batching.light_batch(images)
    return batching.concatenate(batching.batches(function, images, view(settings), batch_size=size))


def view(settings: Settings) -> Settings:
    """The settings on which a description may depend."""
    return Settings(features=settings.features, size=settings.size)


def learn(method: Method, external: External | None, gallery: Faces, settings: Settings) -> Learned:
    """What the method learns from described external faces; nothing if there are none."""
    if external is None and method.needs_external:
        raise ValueError("this method learns from external faces, and there are none")
    if external is None or method.learn is None or settings.atoms == 0:
        return {}
    learned = jax.device_get(method.learn(external, gallery, settings))
    if not all(np.isfinite(array).all() for array in learned.values()):
        raise ValueError("learning from the external faces gave numbers that are not finite")
    return learned


def enrol(method: Method, gallery: Faces, learned: Learned, settings: Settings) -> Any:
    """The method's model of a described gallery."""
    model = jax.jit(method.enrol)(gallery, learned, read_by(method.enrol, settings))
    return jax.block_until_ready(sharding.place(model, sharding.all_devices()))


def predict(
    method: Method, model: Any, probes: np.ndarray, settings: Settings
) -> Iterator[Decision]:
    """Classifies described probes, and yields the decisions a batch at a time."""
    settings = read_by(method.classify, settings)
    size = method.batch_size(settings.num_classes)
    return batching.batches(_deciding(method.classify), probes, model, settings, batch_size=size)


def chunks(items: Iterable[T]) -> Iterator[list[T]]:
    """The items, as many at a time as are classified together.

    A last item joins the chunk before it, since alone it would get a program of its own.
    """
    rest, size = iter(items), batching.chunk_size()
    held = list(itertools.islice(rest, 2))
    while len(held := held + list(itertools.islice(rest, size))) == size + 2:
        yield held[:size]
        held = held[size:]
    if held:
        yield held


@functools.cache
def _on_floats(describe: Callable[[Array, Settings], Array]) -> Callable[..., Array]:
    traced = jax.jit(describe)  # once, whether the images come as bytes or as floats
    return lambda image, settings: traced(image.astype(jnp.float32), settings)


@functools.cache
def _deciding(classify: Callable[..., Any]) -> Callable[..., Decision]:
    def decide(probe: Array, model: Any, settings: Settings) -> Decision:
        costs, score, converged, occlusion = classify(model, probe, settings)
        best = jnp.where(jnp.isfinite(probe).all(), label_of(costs), -1)
        if score is None:
            runner_up = jnp.min(costs.at[best].set(jnp.inf))
            margin = divide(runner_up - costs[best], jnp.abs(runner_up))
            score = jnp.where(jnp.isinf(runner_up), 1, margin)
        return Decision(best, costs, score, converged & (best >= 0), occlusion)

    return decide
