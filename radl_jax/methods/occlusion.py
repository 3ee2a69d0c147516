"""MEC, and MEC without its support step, as methods."""

import timeit

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

import radl_jax.mec
from radl_jax import features, sharding
from radl_jax.faces import Faces
from radl_jax.methods.interface import Learned, Method, Prediction, Settings, reading

Model = tuple[radl_jax.mec.Gallery, Array]


def resized(image: Array, settings: Settings) -> Array:
    """The image itself, at the size that the settings ask for."""
    return features.resize(image, settings.size)


def faster_cut() -> str:
    """The name of the graph cut that is faster on this device, timed on blocks under noise."""
    rng = np.random.default_rng(0)
    block = np.pad(np.ones((60, 60)), ((18, 18), (12, 12)))
    noise = np.kron(rng.uniform(size=(256, 32, 28)), np.ones((3, 3)))
    costs = radl_jax.mec.occlusion_costs(jnp.asarray(0.4 * noise + 0.25 * block), 0.3)

    def seconds(cut: radl_jax.mec.Cut) -> float:
        batch = jax.jit(jax.vmap(cut, (0, None)))
        return min(
            timeit.repeat(lambda: jax.block_until_ready(batch(costs, 2.0)), repeat=2, number=1)
        )

    times = sharding.from_first_host([seconds(cut) for cut in radl_jax.mec.CUTS.values()])
    return list(radl_jax.mec.CUTS)[np.argmin(times)]


@reading()
def _enrol(gallery: Faces, learned: Learned, settings: Settings) -> Model:
    return radl_jax.mec.prepare(gallery.samples), jnp.asarray(gallery.labels)


def _classify(model: Model, image: Array, settings: Settings) -> Prediction:
    cut = radl_jax.mec.CUTS[settings.cut or "maxflow"]
    found = radl_jax.mec.classify(image, *model, num_classes=settings.num_classes, cut=cut)
    return Prediction(found.class_residuals, converged=found.converged, occlusion=found.support)


def _no_cut(costs: Array, coupling: ArrayLike) -> Array:
    return jnp.zeros(costs.shape, bool)


def _classify_whole(model: Model, image: Array, settings: Settings) -> Prediction:
    found = radl_jax.mec.classify(
        image, *model, num_classes=settings.num_classes, cut=_no_cut, max_rounds=1
    )
    return Prediction(found.class_residuals, converged=found.converged)


mec = Method(describe=resized, enrol=_enrol, classify=_classify, defaults=Settings(cut="maxflow"))
mec_no_support = Method(describe=resized, enrol=_enrol, classify=_classify_whole)
