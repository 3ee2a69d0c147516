"""The model of a run: loaded, less those who are removed, and with the gallery enrolled."""

import csv
import re

from radl_jax.apps.identify import sources
from radl_jax.apps.identify.request import Request, check_photos
from radl_jax.data import names as spelling
from radl_jax.recogniser import intake, photographs, storage
from radl_jax.recogniser.enrolment import albums, default_method, enrol_samples, fit_samples
from radl_jax.recogniser.inputs import Name
from radl_jax.recogniser.intake import Entry, People, Shape
from radl_jax.recogniser.model import Model


def saved_model(request: Request) -> Model | None:
    """The --model, if there is one and it fits the request."""
    if not request.model:
        return None
    model = storage.load(request.model, method=request.method)
    if request.vectors and len(model.shape) > 1:
        raise ValueError(f"--model {request.model} holds images, so --vectors does not apply")
    if request.photos and not model.photos:
        raise ValueError(
            f"--model {request.model} was made without --photos: make a new one with it"
        )
    check_photos(request._replace(photos=model.photos))
    if request.eyes and not model.aligned and "gallery" not in request.cropped:
        raise ValueError(
            f"--model {request.model} was made without --eyes; if its faces were cropped like "
            "AR's, pass --cropped=gallery"
        )
    return model


def leaving(model: Model, text: str) -> list[Name]:
    """The enrolled and external people that --remove names, as a line of CSV or as one name."""
    groups = [{str(n): n for n in names} for names in (model.names, model.external_names)]
    finders = [(group, spelling.finder(group)) for group in groups]

    def meant(wish: str) -> list[Name]:
        return [group[name] for group, find in finders if (name := find(wish))]

    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    wishes = [cell for row in rows for cell in row] or [text]
    absent = [wish for wish in wishes if not meant(wish)]
    if absent and not meant(text):
        raise ValueError(f"--remove: the model has nobody called {absent[0]!r}: see --list")
    return list(dict.fromkeys(n for wish in ([text] if absent else wishes) for n in meant(wish)))


def _typed(names: list[str], saved: Model) -> list[Name]:
    """Names from files, which are text, as integers where the model has those."""
    own = {str(name): name for name in saved.names}
    numbered = all(isinstance(name, int) for name in saved.names)
    return [
        own.get(name, int(name) if numbered and re.fullmatch("0|-?[1-9][0-9]*", name) else name)
        for name in names
    ]


def enrolled(
    request: Request, saved: Model | None, roles: dict[str, list[Entry]]
) -> tuple[Model, list[str]]:
    """The model to identify with, and any warnings about what went into it."""
    if saved and "gallery" not in roles:
        return saved, []

    def read(role: str, shape: Shape | None) -> People:
        entries = sources.progress(roles[role], role)
        if not request.photos:
            return intake.read_people(entries, shape)
        if role == "external":
            return photographs.spare_people(entries)
        return photographs.read_people(entries, albums(saved) if saved else None, strict=False)

    images, names, notes = read("gallery", saved.shape if saved else None)
    if saved:
        return enrol_samples(saved, images, _typed(names, saved)), notes
    method, external = request.method or default_method(request.photos), None
    if "external" in roles:
        others = read("external", images[0].shape)
        external, notes = (others.images, others.names), notes + others.notes
    aligned = any(entry.step for entry in roles["gallery"])
    settings = {"seed": request.seed, **request.settings}
    model = fit_samples(
        images, names, method, external, settings, photos=request.photos, aligned=aligned
    )
    return model, notes
