"""MEC, and MEC without its support step, as methods."""

import timeit

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import radl_jax.mec
from radl_jax import features, sharding
from radl_jax.faces import Faces
from radl_jax.mec import unmasked
from radl_jax.methods.interface import Learned, Method, Prediction, reading
from radl_jax.methods.radl import NOISE, coded
from radl_jax.methods.settings import Parameter, Settings

_Enrolled = tuple[radl_jax.mec.Gallery, Array]
_Unmasked = tuple[unmasked.Gallery, Array]

_SUPPORT = {
    "threshold": Parameter(0.3, "τ, the structural error of an occluded pixel", above=0, high=1),
    "smoothness": Parameter(None, "λ_s; by default from the image's size", kind=float, low=0),
    "sigma": Parameter(0.75, "σ of the correntropy metric", above=0),
    "bias": Parameter(0.0, "λ_μ; a positive one favours occlusion"),
}


@reading("size")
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
def _enrol(gallery: Faces, learned: Learned, settings: Settings) -> _Enrolled:
    return radl_jax.mec.prepare(gallery.samples), jnp.asarray(gallery.labels)


@reading("cut", "max_rounds", *_SUPPORT)
def _classify(model: _Enrolled, image: Array, settings: Settings) -> Prediction:
    found = radl_jax.mec.classify(
        image,
        *model,
        num_classes=settings.num_classes,
        cut=radl_jax.mec.CUTS[settings.cut],
        **settings.numbers("max_rounds", *_SUPPORT),
    )
    # A coefficient's noise falls with the root of the pixels that it was fitted on.
    return coded(found, model[1], found.support, noise=NOISE / jnp.sqrt(jnp.mean(~found.support)))


@reading("cut", "max_rounds", *_SUPPORT)
def _rounds(model: _Enrolled, image: Array, settings: Settings) -> dict[str, Array]:
    """The paper's Fig. 3."""
    past = radl_jax.mec.history(
        image,
        model[0],
        rounds=settings.max_rounds,
        cut=radl_jax.mec.CUTS[settings.cut],
        **settings.numbers(*_SUPPORT),
    )
    return {
        "support": past.support,
        "reconstruction": past.reconstruction,
        "orientation": jax.vmap(features.orientation)(past.reconstruction),
        "structural error": past.structural_error,
    }


@reading()
def _enrol_whole(gallery: Faces, learned: Learned, settings: Settings) -> _Unmasked:
    return unmasked.prepare(jnp.asarray(gallery.samples)), jnp.asarray(gallery.labels)


@reading()
def _classify_whole(model: _Unmasked, image: Array, settings: Settings) -> Prediction:
    return coded(unmasked.classify(image, *model, num_classes=settings.num_classes), model[1])


mec = Method(
    describe=resized, enrol=_enrol, classify=_classify, rounds=_rounds, steady_score=True
).having(
    cut="maxflow", max_rounds=Parameter(5, "The most support steps", low=1, traced=True), **_SUPPORT
)
mec_no_support = Method(describe=resized, enrol=_enrol_whole, classify=_classify_whole)
