"""Running the job: get a model, stream the probes through it, and write the outputs together."""

import dataclasses
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tqdm

from radl_jax import methods, output
from radl_jax.apps.reporting.timing import Stopwatch
from radl_jax.recogniser import prediction, storage
from radl_jax.recogniser.enrolment import DEFAULT_METHOD, enrol, fit
from radl_jax.recogniser.job import report, sources, tables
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
        roles = sources.listed(request, aligned=bool(request.eyes or (saved and saved.aligned)))
        model, notes = _model(request, saved, roles)
    notes += tables.shared_images(model) if "gallery" in roles else []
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
    return dataclasses.replace(model, names=tuple(map(str, model.names)))  # as folders name people


def _model(
    request: Request, saved: Model | None, roles: dict[str, list[Entry]]
) -> tuple[Model, list[str]]:
    """The model to identify with, and any warnings about what went into it."""
    if saved and "gallery" not in roles:
        return saved, []
    images, names, notes = sources.read_people(
        _progress(roles["gallery"], "gallery"), saved.shape if saved else None
    )
    if saved:
        return enrol(saved, images, names), notes
    method, external = request.method or DEFAULT_METHOD, None
    if "external" in roles and methods.find(method).learn is None:
        notes.append(f"--external was not used, since {method} learns nothing from it.")
    elif "external" in roles:
        height, width = images[0].shape
        others = sources.read_people(_progress(roles["external"], "external"), (height, width))
        external, notes = (others.images, others.names), notes + others.notes
    aligned = any(entry.aligning for entry in roles["gallery"])
    settings = {**request.settings, "seed": request.seed}
    return fit(images, names, method=method, external=external, aligned=aligned, **settings), notes


def _matches(
    model: Model, entries: Iterable[Entry], threshold: float | None
) -> Iterator[tuple[Entry, np.ndarray | None, Match]]:
    """Each probe with its image, if it has a sound one, and its answer."""
    for chunk in methods.chunks(entries):
        images, reasons = {}, {}
        for index, entry in enumerate(chunk):
            try:
                images[index], own = sources.read(entry, model.shape)
                reasons[index] = sources.stretch(own, model.shape)
            except ValueError as error:
                reasons[index] = str(error).removeprefix(entry.where).strip()
        found = iter(prediction.predict(model, images.values(), threshold=threshold, maps=True))
        for index, entry in enumerate(chunk):
            match, reason = next(found) if index in images else None, reasons[index]
            if match is None:
                match = Match(status="invalid", reason=f"the image {reason}")
            elif reason and match.status == "ok":
                match = match._replace(status="stretched", reason=f"the image {reason}")
            yield entry, images.get(index), match


def _identify(
    request: Request,
    model: Model,
    probes: list[Entry],
    notes: list[str],
    folder: Path,
    enrolling: Stopwatch,
) -> None:
    rows, shown, names = [], report.Selection(), set(map(str, model.names))
    naming = Stopwatch()
    with naming.timing():
        for entry, image, match in _matches(model, _progress(probes, "probes"), request.threshold):
            rows.append(tables.row(entry.file, entry.person(names), match))
            shown.offer(rows[-1], image, match.occlusion)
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
