"""Making a model from a gallery, adding people to it, and removing them."""

import collections
import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from radl_jax import methods
from radl_jax.faces import External, Faces, fingerprints
from radl_jax.features import crops
from radl_jax.recogniser import inputs, intake, photographs
from radl_jax.recogniser.inputs import Name, Samples
from radl_jax.recogniser.intake import Shape
from radl_jax.recogniser.model import Model, only, prepare

# What a message calls the images and the names.
_GALLERY, _EXTERNAL = ("images", "names"), ("external[0]", "external[1]")
_LARGE = 2**26  # bytes of a gallery, from which on saving memory is worth compiling for bytes too


def default_method(photos: bool) -> str:
    """The method that runs unless another is chosen."""
    return "hybrid" if photos else "unified"


def fit(
    images: Samples,
    names: Iterable[Name],
    *,
    method: str | methods.Method | None = None,
    external: tuple[Samples, Iterable[Name]] | External | None = None,
    photos: bool = False,
    aligned: bool = False,
    **settings: Any,
) -> Model:
    """Enrols a gallery, and measures how strangers score against it.

    Args:
        images: Grey, cropped faces of one size, from 0 to 255: an array `(count, height, width)`,
            or any iterable of images. Those of over 20,000 pixels are shrunk as they arrive.
            Or vectors `(count, features)`, which are taken as they are. With `photos`, image
            files or RGB arrays of any size.
        names: Whom each shows, as text or integers. A person may have several.
        method: A built-in method's name, your own `module:attribute`, or a `Method`. By default
            `unified`, or with `photos`, `hybrid`.
        external: `(images, names)` of other people, with several images each, or a protocol's
            `External`. A method may learn from them how a face varies, and they serve as strangers.
        photos: Whether these, the external images and the probes are uncropped photographs. Of
            several faces, the one in the person's other photographs is taken, or else the clearly
            dominant one. A photograph with neither, or with no face, is refused.
        aligned: Records that the images came from `radl_jax.data.align`.
        **settings: Any that the method declares, in place of its defaults. The default `atoms` is
            at most the number of external faces.

    >>> fit(np.eye(3), ["ann", "bob", "ann"], method="nearest")
    <Model of 2 people for nearest>
    """
    method = default_method(photos) if method is None else method
    inputs.settled(method, settings)  # refuses a bad one before any photograph is searched
    if external is None and methods.find(method).needs_external:
        raise ValueError(
            f"the method{f' {method}' * isinstance(method, str)} needs `external` faces"
        )
    if photos:
        images, names = _cut_out(_GALLERY, images, names)
        if external is not None and not isinstance(external, External):
            external = _cut_out(_EXTERNAL, *_pair(external))
    return fit_samples(images, names, method, external, settings, photos=photos, aligned=aligned)


def fit_samples(
    images: Samples,
    names: Iterable[Name],
    method: str | methods.Method,
    external: Any,
    settings: Mapping[str, Any],
    *,
    photos: bool,
    aligned: bool,
) -> Model:
    """`fit`, with faces that are cut out already in place of photographs."""
    chosen = inputs.settled(method, settings)
    people, gallery = _labelled(_GALLERY, images, names, crops.SHAPE if photos else None)
    if gallery.samples.ndim == 2:
        methods.check_vectors(methods.find(method), settings)
    elif gallery.samples.nbytes > _LARGE:
        gallery = gallery._replace(samples=intake.packed(np.asarray(gallery.samples)))
    outside: tuple[Name, ...] = ()
    others = None
    if external is not None:
        outside, others = outsiders(external, gallery.samples.shape[1:])
        if settings.get("atoms") is None:
            chosen = within(chosen, others)
    model = Model(
        method=next((n for n in methods.NAMES if methods.find(n) is method), method),
        names=people,
        aligned=bool(aligned),
        settings=chosen,
        gallery=gallery,
        external=others,
        external_names=outside,
        learned={},
    )
    return prepare(model, learn=True)


def enrol(model: Model, images: Samples, names: Iterable[Name]) -> Model:
    """A model with these faces too, calibrated anew. A known name gains an image.

    Nothing is learned again.

    >>> enrol(fit(np.eye(3)[:2], ["ann", "bob"], method="nearest"), np.eye(3)[2:], ["cy"]).names
    ('ann', 'bob', 'cy')
    """
    if model.photos:
        images, names = _cut_out(_GALLERY, images, names, albums(model))
    return enrol_samples(model, images, names)


def enrol_samples(model: Model, images: Samples, names: Iterable[Name]) -> Model:
    """`enrol`, with faces that are cut out already in place of photographs."""
    people, new = _labelled(_GALLERY, images, names, model.shape, model.names)
    gallery = Faces(*map(np.concatenate, zip(model.gallery, new, strict=True)))
    inputs.check_count("the gallery with `images`", len(gallery.labels))
    return prepare(dataclasses.replace(model, names=people, gallery=gallery))


def remove(model: Model, names: Iterable[Name]) -> Model:
    """A model without these people, or anything that was made from their faces.

    They go from the external faces too, where they are known by their name or by an image. What the
    method learned is learned again if they had a part in it.

    >>> remove(fit(np.eye(3), ["ann", "bob", "cy"], method="nearest"), ["bob"]).names
    ('ann', 'cy')
    """
    asked = [names] if isinstance(names, Name) else list(names)
    leaving = set(map(inputs.name_key, inputs.checked_names("names", asked, len(asked))))
    for name in leaving - {*map(inputs.name_key, model.names), *model.external_names}:
        raise ValueError(f"cannot remove {name!r}: the model has nobody of that name")
    stays = np.array([inputs.name_key(name) not in leaving for name in model.names])
    if not stays.any():
        raise ValueError("that would remove everyone: delete the model instead")
    samples, labels = map(np.asarray, model.gallery)
    method = methods.find(model.method)
    learn = bool(model.learned) and method.learns_from_gallery
    if learn and model.external is None:
        raise ValueError(
            "this model learned from its gallery, and lacks the external faces to learn again: "
            "make a new one without these people"
        )
    smaller = dataclasses.replace(
        _without_external(model, leaving, set(fingerprints(samples[~stays[labels]]))),
        names=tuple(itertools.compress(model.names, stays)),
        gallery=only(Faces(samples, labels), stays),
    )
    return prepare(smaller, learn=learn or smaller.external is not model.external)


def _without_external(model: Model, names: set[Name], marks: set[bytes]) -> Model:
    """The model less the external people who have one of these names or images."""
    if model.external is None:
        return model
    references, probes, variations = model.external
    stays = np.ones(1 + max(references.labels.max(), probes.labels.max()), bool)
    stays[[label for label, name in enumerate(model.external_names) if name in names]] = False
    for samples, labels in (references, probes):
        stays[np.asarray(labels)[[mark in marks for mark in fingerprints(samples)]]] = False
    if stays.all():
        return model
    rows = stays[np.asarray(probes.labels)]
    if not rows.any():
        return dataclasses.replace(model, external=None, external_names=())
    variations = None if variations is None else variations[rows]
    external = External(only(references, stays), only(probes, stays), variations)
    return dataclasses.replace(
        model,
        external=external,
        external_names=tuple(itertools.compress(model.external_names, stays)),
        settings=within(model.settings, external),
    )


def within(settings: methods.Settings, external: External) -> methods.Settings:
    """The settings with no more atoms than there are external faces."""
    faces = len(external.probes.labels)
    return settings.replace(atoms=faces) if (settings.atoms or 0) > faces else settings


def albums(model: Model) -> dict[str, list[np.ndarray]]:
    """Each enrolled person's images, by their name as text."""
    found = collections.defaultdict(list)
    for image, label in zip(*map(np.asarray, model.gallery), strict=True):
        found[str(inputs.name_key(model.names[label]))].append(image)
    return dict(found)


def _cut_out(
    arguments: tuple[str, str], given: Any, names: Any, known: Mapping[str, Any] | None = None
) -> tuple[list[np.ndarray], list[Name]]:
    """The face of each photograph's person, and the names. `known` are a model's `albums`."""
    names = inputs.checked_names(arguments[1], names)
    inputs.check_count(f"`{arguments[1]}`", len(names))
    return photographs.read_people(photographs.named(arguments, given, names), known).images, names


def _labelled(
    arguments: tuple[str, str],
    images: Any,
    names: Any,
    shape: Shape | None,
    known: tuple[Name, ...] = (),
) -> tuple[tuple[Name, ...], Faces]:
    """The known people and then the new ones, and the sound samples with their labels."""
    samples = intake.sound_samples(arguments[0], images, shape)
    names = inputs.checked_names(arguments[1], names, len(samples))
    people, labels = inputs.numbered(known, names)
    return people, Faces(samples, labels)


def _pair(external: Any) -> tuple[Any, Any]:
    if not isinstance(external, tuple | list) or len(external) != 2:
        raise ValueError("`external` must be a pair (images, names)")
    return external[0], external[1]


def outsiders(external: Any, shape: Shape) -> tuple[tuple[Name, ...], External]:
    """The external people's names, if they have any, and their faces in the working shape."""
    if isinstance(external, External):
        gallery, probes = (
            Faces(intake.sound_samples("external", samples, shape), np.asarray(labels))
            for samples, labels in external[:2]
        )
        return (), external._replace(gallery=gallery, probes=probes)
    from radl_jax import data

    names, faces = _labelled(_EXTERNAL, *_pair(external), shape)
    return names, data.external_from_people(*map(np.asarray, faces))
