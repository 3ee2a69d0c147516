"""What a recognition method is: up to four functions, and the parameters that they read."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from jax import Array

from radl_jax import batching, features
from radl_jax.faces import External, Faces
from radl_jax.methods.settings import Settings

Learned = dict[str, Array]
F = TypeVar("F", bound=Callable[..., Any])


class Prediction(NamedTuple):
    """What a method says of one probe, or of each of a batch.

    Attributes:
        class_residuals: One cost for each enrolled subject. The smallest names the probe, and NaN
            says that the method has no answer.
        score: The confidence in that name, higher is surer; None asks for the logarithm of the
            ratio of the two smallest costs.
        converged: False if a solve was not certified.
        occlusion: A map `(rows, columns)` over the image, or a colour crop's `crops.window`, at any
            resolution: 0 where the method trusted the probe and 1 where it took it for occluded.
    """

    class_residuals: Any
    score: Any = None
    converged: Array | bool = True
    occlusion: Array | None = None

    @property
    def label(self) -> np.ndarray:
        """On the host, the subject with the smallest cost; -1 if that is not a finite number."""
        costs = np.asarray(self.class_residuals)
        return np.where(np.isfinite(costs.min(axis=-1)), costs.argmin(axis=-1), -1)


def reading(*names: str) -> Callable[[F], F]:
    """Declares that a method's function reads no settings but these and `num_classes`.

    Methods and rows that share the function, and differ only in other settings, then share one
    compiled program.

    >>> reading("lam")(lambda model, probe, settings: None).reads
    ('num_classes', 'lam')
    """

    def declare(function: F) -> F:
        function.reads = ("num_classes", *names)  # type: ignore[attr-defined]
        return function

    return declare


def read_by(function: Callable[..., Any], settings: Settings) -> Settings:
    """The settings that the function declared by `reading`; all, if it declared none."""
    return settings.only(*getattr(function, "reads", settings.parameters))


@reading("features", "size", "network", "frame")
def feature_vector(image: Array, settings: Settings) -> Array:
    """The features that the settings name, or else the pixels."""
    network = settings.numbers("network", "frame")
    return features.find(settings.features)(image, size=settings.size, **network)


@reading("features", "size", "network", "frame")
def feature_maps(image: Array, settings: Settings) -> Array:
    """`feature_vector` as `(bands, rows, columns)`, if the feature map declares a layout."""
    vector, layout = feature_vector(image, settings), features.find(settings.features).layout
    return vector.reshape(-1, *layout(settings.size or image.shape)) if layout else vector


def keep_gallery(gallery: Faces, learned: Learned, settings: Settings) -> Faces:
    """The model of a method that prepares nothing."""
    return gallery


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method:
    """A recogniser that runs in every experiment and in `radl_jax.recogniser`.

    Attributes:
        describe: Maps one image to the array that the other three see in its place. Pure JAX.
            A method that has its own takes pictures only; to the others, a vector is a description.
        learn: Maps the described external faces and gallery to named arrays. Runs on the host.
            An auxiliary dictionary goes by the name "atoms"; "objectives" are plotted, and go no
            further. Without external faces it is not called, and `enrol` gets an empty dict.
        enrol: Maps the described gallery and what was learned to a pytree, the model. Pure JAX.
        classify: Maps the model and one described probe to a prediction. Pure JAX; the caller
            applies `jit` and `vmap`.
        defaults: The method's parameters, with their default values and their rules.
        needs_external: Whether the method is refused where there are no external faces.
        learns_from_gallery: Whether `learn` looks at the gallery, and so must be run again
            without the people who leave it.
        network: Whether it takes a photograph's crop in colour. `describe` and `enrol` then
            find SFace's weights in `settings.network`, and for grey images `settings.frame`.
        keeps_crops: Whether a colour crop is its own description, in bytes, which spares a copy.
        known_null: Whether strangers' scores on colour crops have the standard Gumbel distribution,
            for a gallery of any size and with any images a person. Nothing is calibrated then.
        steady_score: Whether strangers score no higher against a larger gallery, so that a part of
            one will do to calibrate on.
        batch_size: Maps the number of subjects to the probes that a CPU classifies together.
        rounds: Maps the model, one described probe and the settings to named stacks of pictures,
            one for each round of an iterative method, which reports draw.

    >>> def classify(gallery, probe, settings):
    ...     return Prediction(jnp.sum(jnp.abs(gallery.samples - probe) ** settings.power, axis=1))
    >>> Method(classify=classify, defaults=Settings(power=2.0)).defaults
    Settings(power=2.0)
    """

    describe: Callable[[Array, Settings], Array] = feature_vector
    learn: Callable[[External, Faces, Settings], Learned] | None = None
    enrol: Callable[[Faces, Learned, Settings], Any] = keep_gallery
    classify: Callable[[Any, Array, Settings], Prediction]
    defaults: Settings = dataclasses.field(default_factory=Settings)
    needs_external: bool = False
    learns_from_gallery: bool = True
    network: bool = False
    keeps_crops: bool = False
    known_null: bool = False
    steady_score: bool = False
    batch_size: Callable[[int], int] = lambda subjects: batching.BATCH_SIZE
    rounds: Callable[[Any, Array, Settings], dict[str, Array]] | None = None

    def __post_init__(self) -> None:
        # A feature map may be named before it is added, or mean something to a `describe` alone.
        values, rules = self.defaults.values, self.defaults.parameters
        checked = {n: rules[n].checked(n, values[n]) for n in values if n != "features"}
        object.__setattr__(self, "defaults", self.defaults.replace(**checked))

    @property
    def takes_features(self) -> bool:
        """Whether it works on any feature map, and so on vectors too."""
        return self.describe in (feature_vector, feature_maps)

    def having(self, **defaults: Any) -> "Method":
        """The same method with other defaults, or with further parameters."""
        return dataclasses.replace(self, defaults=self.defaults.replace(**defaults))
