"""Running the job: get a model, stream the probes through it, and write the outputs together."""

import functools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from radl_jax import methods, output
from radl_jax.apps.identify import copies, outlines, people, report, sources, tables
from radl_jax.apps.identify.request import FILES, PREDICTIONS, REPORT, RESULTS, Request, check
from radl_jax.apps.reporting.timing import Stopwatch
from radl_jax.output import Row
from radl_jax.recogniser import intake, photographs, prediction, storage
from radl_jax.recogniser.enrolment import remove
from radl_jax.recogniser.intake import Entry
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
        saved, gone = people.saved_model(request), []
        if saved and request.remove:
            saved = remove(saved, gone := people.leaving(saved, request.remove))
        known = [str(name) for name in saved.names] if saved else []
        if saved and len(saved.shape) == 1:
            request = request._replace(vectors=True)
        request = request._replace(photos=saved.photos) if saved else request
        roles = sources.listed(request, known, bool(request.eyes or (saved and saved.aligned)))
        model, notes = people.enrolled(request, saved, roles)
    notes += tables.shared_images(model) if "gallery" in roles else []
    notes += tables.unaligned(model) if roles else []
    print(tables.about(model), *(tables.roll(model) if request.list else []), sep="\n")
    for note in notes:
        print(f"warning: {note}", file=sys.stderr)
    if request.save_model:
        storage.save(model, request.save_model)
        print(f"Saved {request.save_model}. It holds the faces of everyone in it.")
        if gone and request.model:
            kept = not request.model.samefile(request.save_model)
            print(tables.removed(gone) + f" {request.model} still holds them." * kept)
    if folder:
        _identify(request, model, roles["probes"], notes, folder, enrolling)


def _faces_of(entries: Iterable[Entry]) -> Iterator[Entry]:
    """An entry for each face, or one with the reason for a photograph that has none.

    A folder's name goes to the clearly dominant face alone.
    """
    for entry, faces, reason in photographs.search(entries):
        foremost = photographs.foremost(faces)
        for number, face in enumerate(faces, 1):
            person = entry.person if len(foremost) == 1 and face is foremost[0] else None
            place = number if len(faces) > 1 else None
            yield entry._replace(pixels=face.crop, person=person, face=place, box=face.box)
        if not faces:
            yield entry._replace(step=functools.partial(_refuse, reason), pixels=np.empty(0))


def _refuse(reason: str, *_: Any) -> np.ndarray:
    raise ValueError(reason)


def _matches(
    model: Model, entries: Iterable[Entry], acceptance: dict[str, Any]
) -> Iterator[tuple[Row, np.ndarray | None, Match]]:
    """Each probe's row, with its image, if it has a sound one, and its answer."""
    enrolled, names = copies.marks(np.asarray(model.gallery.samples)), set(map(str, model.names))
    least = prediction.least_score(model, **acceptance)
    for chunk in methods.chunks(_faces_of(entries) if model.photos else entries):
        images, reasons, known = {}, {}, {}
        for index, entry in enumerate(chunk):
            try:
                face = intake.crop(entry, model.shape)
                images[index] = intake.sound(entry, face, model.shape)
                reasons[index] = intake.stretch(face.shape, model.shape)
                known[index] = enrolled & copies.marks(copies.as_enrolled(face, images[index]))
            except ValueError as error:
                reasons[index] = str(error).removeprefix(entry.where).strip()
        found = prediction.predict_samples(model, list(images.values()), least, maps=True)
        for index, entry in enumerate(chunk):
            match, reason = next(found) if index in images else None, reasons[index]
            if match is None:
                match = Match(status="invalid", reason=f"the image {reason}")
            elif reason and match.status in ("ok", "unverified"):
                also = f" Also unverified: {match.reason}" * (match.status == "unverified")
                match = match._replace(status="stretched", reason=f"the image {reason}{also}")
            truth = entry.person if entry.person in names else None  # All of theirs may be blank.
            row = tables.row(entry._replace(person=truth), match, bool(known.get(index)))
            yield row | tables.box(entry) if model.photos else row, images.get(index), match


def _identify(
    request: Request,
    model: Model,
    probes: list[Entry],
    notes: list[str],
    folder: Path,
    enrolling: Stopwatch,
) -> None:
    rows, shown = [], report.Selection()
    naming, rule = Stopwatch(), request.acceptance
    with naming.timing():
        for row, image, match in _matches(model, sources.progress(probes, "probes"), rule):
            rows.append(row)
            shown.offer(row, image, match.occlusion)
    summary = tables.summary(model, rows, rule, naming.running)
    record: dict[str, Any] = {
        "flags": request.flags,
        **output.environment(),
        "settings": model.settings.values,
        "working_size": model.shape,
        "notes": notes,
        "compile_seconds": enrolling.compiling + naming.compiling,
        "rows": [summary],
    }
    outlined = outlines.pictures(probes, rows) if model.photos else []
    results = record | {"names": model.names, "predictions": rows}
    output.write(
        {
            folder / PREDICTIONS: tables.as_csv(rows),
            folder / RESULTS: output.as_json(results),
            folder / REPORT: report.render(model, record, shown, outlined),
        }
    )
    print(*tables.excerpt(rows), *tables.sentences(summary), sep="\n")
    print(f"Wrote {folder / PREDICTIONS}, {RESULTS} and {REPORT}.")
