"""Making a model from a gallery, and adding people to it."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from jax.typing import ArrayLike

from radl_jax import methods
from radl_jax.faces import External, Faces, Size
from radl_jax.recogniser import inputs
from radl_jax.recogniser.inputs import Name

DEFAULT_METHOD = "unified"
Images = Iterable[ArrayLike]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model:
    """Enrolled people, as a pytree. It holds their faces, so it is biometric data.

    Attributes:
        method: The method's name, as `radl_jax.methods.find` takes it.
        names: Each label's name.
        aligned: Whether the faces were cropped by `radl_jax.data.align`, as probes then must be.
        settings: The method's settings.
        gallery: The enrolled images at the working size, and their labels.
        learned: What the method learned from external faces.
        prepared: What the method made of all the above in order to classify. It is never saved.
    """

    method: str = dataclasses.field(metadata={"static": True})
    names: tuple[Name, ...] = dataclasses.field(metadata={"static": True})
    aligned: bool = dataclasses.field(metadata={"static": True})
    settings: methods.Settings
    gallery: Faces
    learned: dict[str, Any]
    prepared: Any = None

    @property
    def shape(self) -> Size:
        """The working size: the `(height, width)` at which the model takes images."""
        _, height, width = self.gallery.samples.shape
        return height, width

    def __repr__(self) -> str:
        return f"<Model of {len(self.names)} people for {self.method}>"


def fit(
    images: Images,
    names: Iterable[Name],
    *,
    method: str = DEFAULT_METHOD,
    external: tuple[Images, Iterable[Name]] | External | None = None,
    aligned: bool = False,
    **settings: Any,
) -> Model:
    """Enrols a gallery, after learning from external faces how one person's face varies.

    Args:
        images: Grey, cropped faces of one size, from 0 to 255: an array `(count, height, width)`,
            or any iterable of images. Those of over 20,000 pixels are shrunk as they arrive.
        names: Whom each image shows, as text or integers. A person may have several images.
        method: A built-in method's name, or your own `module:attribute`.
        external: `(images, names)` of other people, with several images each, or a protocol's
            `External`. A method that learns nothing ignores it.
        aligned: Records that the images came from `radl_jax.data.align`.
        **settings: `features`, `size`, `atoms`, `cut`, `seed`, `lam`, `tau` or `eta`, in place of
            the method's defaults. The default `atoms` is at most the number of external faces.
    """
    chosen, found = inputs.settled(method, settings), methods.find(method)
    if external is None and found.needs_external:
        raise ValueError(f"the method {method} needs `external` faces to learn from")
    people, gallery = _labelled((), inputs.sound_images("images", images), names)
    model = Model(
        method=method,
        names=people,
        aligned=bool(aligned),
        settings=dataclasses.replace(chosen, num_classes=len(people)),
        gallery=gallery,
        learned={},
    )
    described = _described(model, gallery)
    if external is not None and found.learn is not None:
        model = _taught(model, described, _outsiders(external, model.shape), settings.get("atoms"))
    return prepare(model, described)


def enrol(model: Model, images: Images, names: Iterable[Name]) -> Model:
    """A model with these faces too, and nothing learned again. A known name gains an image."""
    people, new = _labelled(model.names, inputs.sound_images("images", images, model.shape), names)
    gallery = Faces(*map(np.concatenate, zip(model.gallery, new, strict=True)))
    inputs.check_count("the gallery with `images`", len(gallery.labels))
    settings = dataclasses.replace(model.settings, num_classes=len(people))
    return prepare(dataclasses.replace(model, names=people, gallery=gallery, settings=settings))


def prepare(model: Model, described: Faces | None = None) -> Model:
    """The model with `prepared` made afresh from its other fields."""
    described = described or _described(model, model.gallery)
    prepared = methods.enrol(methods.find(model.method), described, model.learned, model.settings)
    return dataclasses.replace(model, prepared=prepared)


def _labelled(
    known: tuple[Name, ...], images: np.ndarray, names: Any, argument: str = "names"
) -> tuple[tuple[Name, ...], Faces]:
    """The known names and then the new ones, and the images with their places in that list."""
    names = inputs.checked_names(argument, names, len(images))
    labels = {name: label for label, name in enumerate(dict.fromkeys([*known, *names]))}
    return tuple(labels), Faces(images, np.array([labels[name] for name in names], np.int32))


def _described(model: Model, faces: Faces) -> Faces:
    method = methods.find(model.method)
    return faces._replace(samples=methods.describe(method, faces.samples, model.settings))


def _outsiders(external: Any, size: Size) -> External:
    if isinstance(external, External):
        gallery, probes = (
            faces._replace(samples=inputs.sound_images("external", faces.samples, size))
            for faces in (external.gallery, external.probes)
        )
        return external._replace(gallery=gallery, probes=probes)
    if not isinstance(external, tuple | list) or len(external) != 2:
        raise ValueError("`external` must be a pair (images, names)")
    from radl_jax import data

    images = inputs.sound_images("external[0]", external[0], size)
    _, faces = _labelled((), images, external[1], "external[1]")
    return data.external_from_people(images, np.asarray(faces.labels))


def _taught(model: Model, gallery: Faces, external: External, atoms: int | None) -> Model:
    settings = model.settings
    if atoms is None and settings.atoms:
        atoms = min(settings.atoms, len(external.probes.labels))
        settings = dataclasses.replace(settings, atoms=atoms)
    described = external._replace(
        gallery=_described(model, external.gallery), probes=_described(model, external.probes)
    )
    learned = methods.learn(methods.find(model.method), described, gallery, settings)
    return dataclasses.replace(model, settings=settings, learned=learned)
