"""The answers as rows, their summary, and both as text."""

import collections

from radl_jax import output
from radl_jax.faces import fingerprints
from radl_jax.output import Row
from radl_jax.recogniser.model import Model
from radl_jax.recogniser.prediction import RUNNERS_UP, Match

_RUNNERS_UP = [f"runner_up_{place + 1}" for place in range(RUNNERS_UP)]
_COLUMNS = ("file", "label", "score", *_RUNNERS_UP, "occluded", "status", "reason", "truth")
_EXCERPT = 10


def row(file: str, truth: str | None, match: Match) -> Row:
    """One probe's line. `truth` is the enrolled person whom its folder or its label names."""
    fields = match._asdict() | dict(zip(_RUNNERS_UP, match.runners_up, strict=False))
    occluded = None if match.occluded is None else round(match.occluded, 3)
    fields |= {"file": file, "truth": truth, "occluded": occluded}
    return {column: fields.get(column) for column in _COLUMNS}


def as_csv(rows: list[Row]) -> str:
    """`predictions.csv`."""
    return output.as_csv(_COLUMNS, (list(row.values()) for row in rows))


def summary(model: Model, rows: list[Row], seconds: float) -> Row:
    """The run's row in `results.json`. A probe that got no name counts against the accuracy."""
    statuses = collections.Counter(row["status"] for row in rows)
    hits = [row["label"] == row["truth"] for row in rows if row["truth"] is not None]
    return {
        "method": model.method,
        "accuracy": 100 * sum(hits) / len(hits) if hits else None,
        "correct": sum(hits),
        "with_truth": len(hits),
        "probes": len(rows),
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


def sentences(summary: Row) -> list[str]:
    """The summary in words."""
    kinds = ("named", "unknown", "invalid", "unconverged", "stretched")
    counts = ", ".join(f"{summary[kind]:,} {kind}" for kind in kinds if summary[kind])
    lines = [f"{_counted(summary['probes'], 'probe')}: {counts}."]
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
        line = f"  {row['file']}: {row['label'] or row['status']}{score}"
        line += f": {row['reason']}" if row["reason"] else ""
        lines.append("".join(letter if letter.isprintable() else "?" for letter in line))
    return lines
