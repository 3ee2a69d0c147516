"""The answers as rows, their summary, and both as text."""

import collections

from radl_jax import output
from radl_jax.faces import fingerprints
from radl_jax.output import Row
from radl_jax.recogniser import framing
from radl_jax.recogniser.job.sources import Entry
from radl_jax.recogniser.model import Model
from radl_jax.recogniser.prediction import RUNNERS_UP, Match

_RUNNERS_UP = [f"runner_up_{place + 1}" for place in range(RUNNERS_UP)]
_ANSWER = ("label", "score", *_RUNNERS_UP, "occluded", "status", "reason")
_COLUMNS = ("file", *_ANSWER, "truth", "in_gallery", "face")
_EXCERPT = 10


def row(entry: Entry, match: Match, in_gallery: bool) -> Row:
    """One probe's line, with names as text."""
    fields = match._asdict() | dict(zip(_RUNNERS_UP, map(str, match.runners_up), strict=False))
    label = None if match.label is None else str(match.label)
    occluded = None if match.occluded is None else round(match.occluded, 3)
    fields |= {"file": entry.file, "face": entry.face, "truth": entry.person, "label": label}
    fields |= {"occluded": occluded, "in_gallery": in_gallery or None}
    return {column: fields.get(column) for column in _COLUMNS}


def as_csv(rows: list[Row]) -> str:
    """`predictions.csv`."""
    return output.as_csv(_COLUMNS, (list(row.values()) for row in rows))


def summary(model: Model, rows: list[Row], seconds: float) -> Row:
    """The run's row in `results.json`. Gallery images among the probes are in no share."""
    statuses = collections.Counter(row["status"] for row in rows)
    fresh = [row for row in rows if not row["in_gallery"]]
    hits = [row["label"] == row["truth"] for row in fresh if row["truth"] is not None]
    return {
        "method": model.method,
        "accuracy": 100 * sum(hits) / len(hits) if hits else None,
        "correct": sum(hits),
        "with_truth": len(hits),
        "probes": len(rows),
        "in_gallery": len(rows) - len(fresh),
        "named": sum(row["label"] is not None for row in rows),
        **{
            status: statuses[status]
            for status in ("unknown", "invalid", "unconverged", "stretched")
        },
        "seconds": seconds,
    }


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def about(model: Model) -> str:
    """The model in a sentence."""
    people = _counted(len(model.names), "person", "people")
    images = _counted(len(model.gallery.labels), "image")
    learning = "with" if model.learned else "without"
    return "The gallery has {} in {}, at {}x{}. The method is {}, {} external faces.".format(
        people, images, *model.shape, model.method, learning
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
    """A warning, if the gallery looks like whole photographs, on which every method fails."""
    if model.aligned or not framing.seems_unaligned(model.gallery):
        return []
    return [
        "The faces seem not to be aligned: crop them alike, from the brow to the chin, or give the "
        "eyes' positions with --eyes."
    ]


def sentences(summary: Row) -> list[str]:
    """The summary in words."""
    kinds = ("named", "unknown", "invalid", "unconverged", "stretched")
    counts = ", ".join(f"{summary[kind]:,} {kind}" for kind in kinds if summary[kind])
    lines = [f"{_counted(summary['probes'], 'probe')}: {counts}."]
    if copies := summary["in_gallery"]:
        lines.append(f"No accuracy counts the {_counted(copies, 'probe')} that the gallery holds.")
    if summary["with_truth"]:
        lines.append(
            f"Accuracy: {summary['accuracy']:.2f}% ({summary['correct']:,} of the "
            f"{summary['with_truth']:,} filed under an enrolled name)."
        )
    return lines


def excerpt(rows: list[Row]) -> list[str]:
    """Lines for the terminal: all of a few probes, or else the first that need attention."""
    flagged = [row for row in rows if row["status"] not in ("ok", "unknown")]
    lines = []
    for row in rows if len(rows) <= _EXCERPT else flagged[:_EXCERPT]:
        score = "" if row["score"] is None else f" (score {row['score']:.3f})"
        face = f", face {row['face']}" if row["face"] else ""
        line = f"  {row['file']}{face}: {row['label'] or row['status']}{score}"
        line += f": {row['reason']}" if row["reason"] else ""
        lines.append("".join(letter if letter.isprintable() else "?" for letter in line))
    return lines
