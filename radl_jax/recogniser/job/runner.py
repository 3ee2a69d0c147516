"""Running the job: get a model, stream the probes through it, and write the outputs together."""

import dataclasses
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tqdm

from radl_jax import methods, output
from radl_jax.apps.reporting.timing import Stopwatch
from radl_jax.output import Row
from radl_jax.recogniser import prediction, storage
from radl_jax.recogniser.enrolment import DEFAULT_METHOD, enrol, fit
from radl_jax.recogniser.inputs import Name
from radl_jax.recogniser.job import reading, report, sources, tables
from radl_jax.recogniser.job.request import FILES, PREDICTIONS, REPORT, RESULTS, Request, check
from radl_jax.recogniser.job.sources import Entry
from radl_jax.recogniser.model import Model
from radl_jax.recogniser.prediction import Match


def run(request: Request) -> None:
    """Does what is asked. Only a bad probe is passed over: all else stops it before it writes."""
    folder = check(request)
    files = [folder / name for name in FILES] if folder else []
    files += [request.save_model] if request.save_model else []
    # Claimed before --model is read, since it may be the file that is saved.
    with output.claim(files, overwrite=request.overwrite):
        if request.model:
            output.sweep(request.model.resolve().parent)
        _run(request, folder)


def _run(request: Request, folder: Path | None) -> None:
    enrolling = Stopwatch()
    with enrolling.timing():
        saved = _saved_model(request)
        known = [str(name) for name in saved.names] if saved else []
        roles = sources.listed(request, known, bool(request.eyes or (saved and saved.aligned)))
        model, notes = _model(request, saved, roles)
    notes += tables.shared_images(model) if "gallery" in roles else []
    notes += tables.unaligned(model)
    print(tables.about(model))
    for note in notes:
        print(f"warning: {note}", file=sys.stderr)
    if request.save_model:
        storage.save(model, request.save_model)
        print(f"Saved {request.save_model}. It holds the gallery's faces.")
    if folder:
        _identify(request, model, roles["probes"], notes, folder, enrolling)


def _progress(entries: list[Entry], role: str) -> Iterable[Entry]:
    return tqdm.tqdm(entries, desc=role, unit="face", leave=False, disable=None)


def _saved_model(request: Request) -> Model | None:
    if not request.model:
        return None
    model = storage.load(request.model, method=request.method)
    if request.eyes and not model.aligned and "gallery" not in request.cropped:
        raise ValueError(
            f"--model {request.model} was made without --eyes; if its faces were cropped like "
            "AR's, pass --cropped=gallery"
        )
    return model


def _typed(names: list[str], saved: Model) -> list[Name]:
    """Names from files, which are text, as integers where the model has those."""
    own = {str(name): name for name in saved.names}
    numbered = all(isinstance(name, int) for name in saved.names)
    return [
        own.get(name, int(name) if numbered and re.fullmatch("0|-?[1-9][0-9]*", name) else name)
        for name in names
    ]


def _model(
    request: Request, saved: Model | None, roles: dict[str, list[Entry]]
) -> tuple[Model, list[str]]:
    """The model to identify with, and any warnings about what went into it."""
    if saved and "gallery" not in roles:
        return saved, []
    images, names, notes = reading.read_people(
        _progress(roles["gallery"], "gallery"), saved.shape if saved else None
    )
    if saved:
        return enrol(saved, images, _typed(names, saved)), notes
    method, external = request.method or DEFAULT_METHOD, None
    if "external" in roles and methods.find(method).learn is None:
        notes.append(f"--external was not used, since {method} learns nothing from it.")
    elif "external" in roles:
        height, width = images[0].shape
        others = reading.read_people(_progress(roles["external"], "external"), (height, width))
        external, notes = (others.images, others.names), notes + others.notes
    aligned = any(entry.aligning for entry in roles["gallery"])
    settings = {**request.settings, "seed": request.seed}
    return fit(images, names, method=method, external=external, aligned=aligned, **settings), notes


def _matches(
    model: Model, entries: Iterable[Entry], threshold: float | None
) -> Iterator[tuple[Row, np.ndarray | None, Match]]:
    """Each probe's row, with its image, if it has a sound one, and its answer."""
    enrolled, names = reading.marks(np.asarray(model.gallery.samples)), set(map(str, model.names))
    for chunk in methods.chunks(entries):
        images, reasons, copies = {}, {}, {}
        for index, entry in enumerate(chunk):
            try:
                face = reading.crop(entry, model.shape)
                images[index] = reading.sound(entry, face, model.shape)
                reasons[index] = reading.stretch(face.shape, model.shape)
                copies[index] = enrolled & reading.marks(reading.as_enrolled(face, images[index]))
            except ValueError as error:
                reasons[index] = str(error).removeprefix(entry.where).strip()
        found = iter(prediction.predict(model, images.values(), threshold=threshold, maps=True))
        for index, entry in enumerate(chunk):
            match, reason = next(found) if index in images else None, reasons[index]
            if match is None:
                match = Match(status="invalid", reason=f"the image {reason}")
            elif reason and match.status == "ok":
                match = match._replace(status="stretched", reason=f"the image {reason}")
            truth = entry.person if entry.person in names else None  # All of theirs may be blank.
            row = tables.row(entry._replace(person=truth), match, bool(copies.get(index)))
            yield row, images.get(index), match


def _identify(
    request: Request,
    model: Model,
    probes: list[Entry],
    notes: list[str],
    folder: Path,
    enrolling: Stopwatch,
) -> None:
    rows, shown = [], report.Selection()
    naming = Stopwatch()
    with naming.timing():
        for row, image, match in _matches(model, _progress(probes, "probes"), request.threshold):
            rows.append(row)
            shown.offer(row, image, match.occlusion)
    summary = tables.summary(model, rows, naming.running)
    record: dict[str, Any] = {
        "flags": request.flags,
        **output.environment(),
        "settings": model.settings.values,
        "working_size": model.shape,
        "notes": notes,
        "compile_seconds": enrolling.compiling + naming.compiling,
        "rows": [summary],
    }
    results = record | {"names": model.names, "predictions": rows}
    output.write(
        {
            folder / PREDICTIONS: tables.as_csv(rows),
            folder / RESULTS: output.as_json(results),
            folder / REPORT: report.render(model, record, shown),
        }
    )
    print(*tables.excerpt(rows), *tables.sentences(summary), sep="\n")
    print(f"Wrote {folder / PREDICTIONS}, {RESULTS} and {REPORT}.")
