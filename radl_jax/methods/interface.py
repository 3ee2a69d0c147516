"""What a recognition method is: up to four functions and their default settings."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
from jax import Array

from radl_jax import batching, features
from radl_jax.faces import External, Faces

Learned = dict[str, Array]
F = TypeVar("F", bound=Callable[..., Any])


def _static(default: Any = None) -> Any:
    return dataclasses.field(default=default, metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A method's settings, as a pytree whose numbers are traced, so that a sweep compiles once.

    A method reads the settings that its defaults give a value, and `size`, `seed` and
    `num_classes`. The others stay None.

    Attributes:
        features: A name in `radl_jax.features.BY_NAME`.
        size: The `(height, width)` at which images are described; None leaves it to the method.
        atoms: The size of the auxiliary dictionary.
        cut: The graph cut, "maxflow" or "device".
        seed: The seed of any random choice.
        num_classes: The number of enrolled subjects.
        lam: λ, the weight of the penalty on the code.
        tau: τ, the share of features that keeps a weight of at least ½.
        eta: η, the weight of the class term in dictionary learning.
    """

    features: str | None = _static()
    size: tuple[int, int] | None = _static()
    atoms: int | None = _static()
    cut: str | None = _static()
    seed: int = _static(0)
    num_classes: int = _static(0)
    lam: float | None = None
    tau: float | None = None
    eta: float | None = None

    def numbers(self, *names: str) -> dict[str, Any]:
        """Those of the named settings that have a value, as keyword arguments."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}


class Prediction(NamedTuple):
    """What a method says of one probe.

    Attributes:
        class_residuals: One cost for each enrolled subject. The smallest names the probe.
        score: The confidence in that name, higher is surer; None asks for the relative margin
            between the two smallest costs.
        converged: False if a solve was not certified.
        occlusion: A map `(rows, columns)` over the image, at any resolution: 0 where the method
            trusted the probe and 1 where it took it for occluded.
    """

    class_residuals: Array
    score: Array | None = None
    converged: Array | bool = True
    occlusion: Array | None = None


_READS: dict[Callable[..., Any], tuple[str, ...]] = {}


def reading(*names: str) -> Callable[[F], F]:
    """Declares that an `enrol` or a `classify` reads no settings but these and `num_classes`.

    Methods and rows that share the function, and differ only in other settings, then share one
    compiled program.
    """

    def declare(function: F) -> F:
        _READS[function] = ("num_classes", *names)
        return function

    return declare


def read_by(function: Callable[..., Any], settings: Settings) -> Settings:
    """The settings that the function declared by `reading`; all, if it declared none."""
    names = _READS.get(function, vars(settings))
    return Settings(**{name: getattr(settings, name) for name in names})


def feature_vector(image: Array, settings: Settings) -> Array:
    """The features that the settings name, or else the pixels."""
    return features.BY_NAME[settings.features or "pixel"](image, size=settings.size)


def feature_maps(image: Array, settings: Settings) -> Array:
    """`feature_vector` laid out over the image, as `(bands, rows, columns)`."""
    on_grid = (settings.features or "pixel").startswith("gabor")
    shape = features.GABOR_GRID if on_grid else settings.size or image.shape
    return feature_vector(image, settings).reshape(-1, *shape)


def keep_gallery(gallery: Faces, learned: Learned, settings: Settings) -> Faces:
    """The model of a method that prepares nothing."""
    return gallery


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method:
    """A recogniser that runs in every experiment and in `radl_jax.recogniser`.

    Attributes:
        describe: Maps one image to the array that the other three see in its place. Pure JAX.
            Of the settings it may read `features` and `size`.
        learn: Maps the described external faces and gallery to named arrays. Runs on the host.
            An auxiliary dictionary goes by the name "atoms". Without external faces it is not
            called, and `enrol` gets an empty dict.
        enrol: Maps the described gallery and what was learned to a pytree, the model. Pure JAX.
        classify: Maps the model and one described probe to a prediction. Pure JAX; the caller
            applies `jit` and `vmap`.
        defaults: The settings that the method reads, at their default values.
        needs_external: Whether the method is refused where there are no external faces.
        batch_size: Maps the number of subjects to the probes that a CPU classifies together.
    """

    describe: Callable[[Array, Settings], Array] = feature_vector
    learn: Callable[[External, Faces, Settings], Learned] | None = None
    enrol: Callable[[Faces, Learned, Settings], Any] = keep_gallery
    classify: Callable[[Any, Array, Settings], Prediction]
    defaults: Settings = dataclasses.field(default_factory=Settings)
    needs_external: bool = False
    batch_size: Callable[[int], int] = lambda subjects: batching.BATCH_SIZE
