"""The answers as rows, their summary, and both as text."""

import collections
from typing import Any

import numpy as np

from radl_jax import output
from radl_jax.faces import fingerprints
from radl_jax.output import Row
from radl_jax.recogniser import framing
from radl_jax.recogniser.calibration import FAR, FEWEST
from radl_jax.recogniser.inputs import Name
from radl_jax.recogniser.intake import Entry
from radl_jax.recogniser.model import Model
from radl_jax.recogniser.prediction import RUNNERS_UP, Match, least_score

_RUNNERS_UP = [f"runner_up_{place + 1}" for place in range(RUNNERS_UP)]
_ANSWER = ("label", "score", *_RUNNERS_UP, "occluded", "status", "reason")
_COLUMNS = ("file", *_ANSWER, "truth", "in_gallery", "face")
BOX = ("x", "y", "width", "height")
_STATUSES = ("unverified", "unknown", "invalid", "unconverged", "stretched")
_EXCERPT = 10


def row(entry: Entry, match: Match, in_gallery: bool) -> Row:
    """One probe's line, with names as text."""
    fields = match._asdict() | dict(zip(_RUNNERS_UP, map(str, match.runners_up), strict=False))
    label = None if match.label is None else str(match.label)
    occluded = None if match.occluded is None else round(match.occluded, 3)
    fields |= {"file": entry.file, "face": entry.face, "truth": entry.person, "label": label}
    fields |= {"occluded": occluded, "in_gallery": in_gallery or None}
    return {column: fields.get(column) for column in _COLUMNS}


def box(entry: Entry) -> Row:
    """The further columns of a face in a photograph."""
    return dict(zip(BOX, entry.box or [None] * len(BOX), strict=True))


def nearest(row: Row) -> str | None:
    """The person at rank 1, whether or not the probe was accepted."""
    return row["label"] or row["runner_up_1"]


def as_csv(rows: list[Row]) -> str:
    """`predictions.csv`."""
    return output.as_csv(list(rows[0]), (list(row.values()) for row in rows))


def _percent(count: int, total: int) -> float | None:
    return 100 * count / total if total else None


def summary(model: Model, rows: list[Row], acceptance: dict[str, Any], seconds: float) -> Row:
    """The run's row in `results.json`. Gallery images among the probes are in no share."""
    least, closed_set = least_score(model, **acceptance), "closed_set" in acceptance
    statuses = collections.Counter(row["status"] for row in rows)
    fresh = [row for row in rows if not row["in_gallery"]]
    filed = [row for row in fresh if row["truth"] is not None]
    correct = sum(nearest(row) == row["truth"] for row in filed)
    accepted = [row for row in fresh if row["label"] is not None and least is not None]
    return {
        "method": model.method,
        "accuracy": _percent(correct, len(filed)),
        "correct": correct,
        "with_truth": len(filed),
        "accepted_share": None if least is None else _percent(len(accepted), len(fresh)),
        "accepted": len(accepted),
        "accepted_correct": sum(row["label"] == row["truth"] for row in accepted),
        "threshold": None if closed_set else least,
        "far": None if closed_set or "threshold" in acceptance else acceptance.get("far", FAR),
        "closed_set": closed_set,
        "probes": len(rows),
        "in_gallery": len(rows) - len(fresh),
        "named": sum(row["label"] is not None for row in rows),
        **{status: statuses[status] for status in _STATUSES},
        "seconds": seconds,
    }


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def about(model: Model) -> str:
    """The model in a sentence."""
    people = _counted(len(model.names), "person", "people")
    images = _counted(len(model.gallery.labels), "vector" if len(model.shape) == 1 else "image")
    learning = "with" if model.learned or model.external else "without"
    size = "x".join(map(str, model.shape)) + " features" * (len(model.shape) == 1)
    size = "cut out of photographs" if model.photos else f"at {size}"
    return (
        f"The gallery has {people} in {images}, {size}. "
        f"The method is {model.method}, {learning} external faces."
    )


def shared_images(model: Model) -> list[str]:
    """A warning, if the gallery holds one image under several names. No score would show it."""
    owners = collections.defaultdict(set)
    for mark, label in zip(fingerprints(model.gallery.samples), model.gallery.labels, strict=True):
        owners[mark].add(int(label))
    groups = sorted({tuple(sorted(labels)) for labels in owners.values() if len(labels) > 1})
    if not groups:
        return []
    names = " and ".join(str(model.names[label]) for label in groups[0])
    more = f" So it is with {_counted(len(groups) - 1, 'more group')} of names." * (len(groups) > 1)
    return [
        f"The gallery has the same image for {names}: a probe may get any of these names.{more}"
    ]


def unaligned(model: Model) -> list[str]:
    """A warning, if the gallery looks like whole photographs that were taken for crops."""
    if model.aligned or len(model.shape) != 2 or not framing.seems_unaligned(model.gallery):
        return []
    return [
        "The faces seem not to be aligned: pass --photos to have them found, crop them alike from "
        "the brow to the chin, or give the eyes' positions with --eyes."
    ]


def sentences(summary: Row) -> list[str]:
    """The summary in words."""
    counts = ", ".join(
        f"{summary[kind]:,} {kind}" for kind in ("named", *_STATUSES) if summary[kind]
    )
    lines = [f"{_counted(summary['probes'], 'probe')}: {counts}."]
    if copies := summary["in_gallery"]:
        lines.append(f"No accuracy counts the {_counted(copies, 'probe')} that the gallery holds.")
    if summary["with_truth"]:
        lines.append(
            f"Accuracy: {summary['accuracy']:.2f}% ({summary['correct']:,} of the "
            f"{summary['with_truth']:,} filed under an enrolled name) at rank 1, accepted or not."
        )
    if summary["accepted_share"] is not None:
        rightly = f"; {summary['accepted_correct']:,} of them under the name they are filed under"
        lines.append(
            f"Accepted: {summary['accepted_share']:.2f}% ({summary['accepted']:,} of "
            f"{summary['probes'] - copies:,}{rightly * bool(summary['with_truth'])})."
        )
    return [*lines, _rule(summary)]


def _rule(summary: Row) -> str:
    if summary["closed_set"]:
        return "With --closed_set, a stranger gets the nearest person's name too."
    if summary["threshold"] is None:
        return (
            "The names are unverified, and a stranger gets one too: the model could not measure "
            f"how strangers score, which takes {FEWEST} people, enrolled or --external. If there "
            "are no strangers, pass --closed_set."
        )
    far = f", for a false-accept rate of {summary['far']:g}" if summary["far"] else ""
    return f"A probe is unknown below a score of {summary['threshold']:.4g}{far}."


def _printable(line: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in line)


def roll(model: Model) -> list[str]:
    """A line for each enrolled person."""
    counts = np.bincount(model.gallery.labels)
    return [
        _printable(f"  {name}: {_counted(count, 'image')}")
        for name, count in zip(model.names, counts, strict=True)
    ]


def removed(names: list[Name]) -> str:
    """Who went."""
    return _printable(f"Removed {'; '.join(map(str, names))}.")


def excerpt(rows: list[Row]) -> list[str]:
    """Lines for the terminal: all of a few probes, or else the first that need attention."""
    flagged = [row for row in rows if row["status"] not in ("ok", "unknown", "unverified")]
    lines = []
    for row in rows if len(rows) <= _EXCERPT else flagged[:_EXCERPT]:
        score = "" if row["score"] is None else f" (score {row['score']:.3f})"
        face = f", face {row['face']}" if row["face"] else ""
        line = f"  {row['file']}{face}: {row['label'] or row['status']}{score}"
        reason = row["status"] if row["status"] == "unverified" else row["reason"]
        lines.append(_printable(f"{line}: {reason}" if reason else line))
    return lines
