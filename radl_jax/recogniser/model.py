"""The model of a gallery, and all that is made of it before a probe can be named."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from radl_jax import methods
from radl_jax.faces import External, Faces, fingerprints
from radl_jax.recogniser import balancing
from radl_jax.recogniser.balancing import Surplus
from radl_jax.recogniser.calibration import KNOWN, Calibration, Stranger, calibrate
from radl_jax.recogniser.inputs import Name


class Prepared(NamedTuple):
    """What the method made of the balanced gallery and, if that leaves a surplus, of the whole."""

    balanced: Any
    whole: Any = None
    surplus: Surplus | None = None


_STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model:
    """Enrolled people, as a pytree. It holds their faces, so it is biometric data.

    Attributes:
        method: The method, or its name as `radl_jax.methods.find` takes it.
        names: Each label's name.
        aligned: Whether the faces were cropped by `radl_jax.data.align`, as probes then must be.
        settings: The method's settings.
        gallery: The enrolled images at the working size, or vectors, or the colour crops of
            photographs, and their labels.
        external: The external faces, if there are any. They calibrate the model anew when its
            people change.
        external_names: The name of each of their labels, if they came with names.
        learned: What the method learned from external faces.
        calibration: How strangers score; None if there are too few people to tell.
        prepared: What the method made of all the above in order to classify. It is never saved.
    """

    method: str | methods.Method = dataclasses.field(metadata=_STATIC)
    names: tuple[Name, ...] = dataclasses.field(metadata=_STATIC)
    aligned: bool = dataclasses.field(metadata=_STATIC)
    settings: methods.Settings
    gallery: Faces
    external: External | None = None
    external_names: tuple[Name, ...] = dataclasses.field(default=(), metadata=_STATIC)
    learned: dict[str, Any]
    calibration: Calibration | None = None
    prepared: Any = None

    @property
    def shape(self) -> Any:
        """The working size, `(height, width)`; or `(features,)` for a model of vectors."""
        return self.gallery.samples.shape[1:]

    @property
    def photos(self) -> bool:
        """Whether it was made of uncropped photographs, and so takes those."""
        return len(self.shape) == 3

    @property
    def choices(self) -> methods.Settings:
        """The settings that a caller may set. The others are derived from the gallery."""
        return self.settings.only(*methods.parameters(methods.find(self.method)))

    def trained(self, enrolled: Any) -> methods.Trained:
        """The method with one of the galleries in `prepared`."""
        return methods.Trained(methods.find(self.method), self.settings, self.learned, enrolled)

    def __repr__(self) -> str:
        method = self.method if isinstance(self.method, str) else "a method of your own"
        return f"<Model of {len(self.names)} people for {method}>"


def prepare(model: Model, *, learn: bool = False, calibration: Calibration | None = None) -> Model:
    """The model with `prepared` made afresh. It is calibrated too, unless that is given."""
    method, gallery = methods.find(model.method), Faces(*map(np.asarray, model.gallery))
    settings = model.choices.replace(num_classes=len(model.names))
    learned = None if learn else model.learned
    whole = methods.train(method, gallery, model.external, settings, learned=learned)
    if gallery.samples.ndim == 3:  # it may have come `packed`, to leave room for enrolling
        gallery = gallery._replace(samples=gallery.samples.astype(np.float32, copy=False))
        model = dataclasses.replace(model, gallery=gallery)
    known = model.photos and method.known_null
    kept, surplus = (np.array([]), None) if known else balancing.balance(gallery)
    prepared = Prepared(whole.enrolled)
    if surplus:
        gallery = Faces(*(part[kept] for part in gallery))
        balanced = methods.train(method, gallery, None, whole.settings, learned=whole.learned)
        prepared = Prepared(balanced.enrolled, whole.enrolled, surplus)
    calibration = KNOWN if known else calibration or _calibrate(model, whole, gallery)
    return dataclasses.replace(
        model,
        settings=whole.settings,
        learned=whole.learned,
        calibration=calibration,
        prepared=prepared,
    )


def only(faces: Faces, stays: np.ndarray) -> Faces:
    """The faces of the labels that stay, numbered anew."""
    samples, labels = map(np.asarray, faces)
    rows = slice(None) if stays.all() else stays[labels]  # a slice makes no copy
    return Faces(samples[rows], (np.cumsum(stays) - 1)[labels[rows]].astype(np.int32))


def _calibrate(model: Model, trained: methods.Trained, balanced: Faces) -> Calibration | None:
    """On each person once: whoever is enrolled under two names is no stranger to themselves."""
    labels, marks = np.asarray(model.gallery.labels), fingerprints(model.gallery.samples)
    owners: dict[bytes, int] = {}
    stays = np.ones(len(model.names), bool)
    for row in np.argsort(labels, kind="stable"):
        stays[labels[row]] &= owners.setdefault(marks[row], labels[row]) == labels[row]
    names = list(itertools.compress(model.names, stays))
    trained = trained._replace(settings=trained.settings.replace(num_classes=len(names)))
    numbers = np.where(stays, np.cumsum(stays) - 1, -1)  # dropping the others would copy them all
    balanced = balanced._replace(labels=numbers[balanced.labels])
    return calibrate(trained, balanced, list(_strangers(model, names, set(marks))))


def _strangers(model: Model, names: list[Name], marks: set[bytes]) -> Iterator[Stranger]:
    """The external people, less those who have an enrolled image or an enrolled person's name.

    Two collections may number their people alike, so a name with a digit only marks a namesake.
    """
    if model.external is None:
        return
    from radl_jax.data.names import finder

    samples, labels = map(np.asarray, model.external.probes)
    places = {str(name): place for place, name in enumerate(names)}
    find = finder(places)
    namesakes = {label: find(str(name)) for label, name in enumerate(model.external_names)}
    for label in np.unique(labels):
        own, name = samples[labels == label], namesakes.get(label) or ""
        if marks.isdisjoint(fingerprints(own)) and (not name or any(map(str.isdigit, name))):
            yield Stranger(own, places.get(name, -1))
