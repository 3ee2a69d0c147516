"""The report: probes beside their maps and matches, capped so that it opens at any scale."""

import collections
import functools
import heapq
from typing import Any

import numpy as np

from radl_jax import output
from radl_jax.apps.identify import tables
from radl_jax.apps.reporting import pages
from radl_jax.output import Row
from radl_jax.recogniser.model import Model

_HEIGHT = 96
# Each section's title, the most probes it shows, and whether it keeps the surest or the least sure.
_SECTIONS = {
    "invalid": ("Not classified", 300, False),
    "flagged": ("Flagged", 50, False),
    "wrong": ("Named otherwise than filed", 100, True),
    "unknown": ("Unknown", 100, True),
    "unverified": ("Named, but unverified", 300, False),
    "ok": ("Named", 300, False),
}


def _section(row: Row) -> str:
    if row["status"] in ("ok", "unverified") and row["truth"] not in (None, row["label"]):
        return "wrong"
    return row["status"] if row["status"] in _SECTIONS else "flagged"


class Selection:
    """The probes most worth a look, out of a stream of any length."""

    def __init__(self) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        self.kept: dict[str, list[tuple[Any, ...]]] = collections.defaultdict(list)

    def offer(self, row: Row, image: np.ndarray | None, occlusion: np.ndarray | None) -> None:
        """Counts a probe, and keeps it until its section is full of more telling ones."""
        section = _section(row)
        _, room, surest = _SECTIONS[section]
        self.counts[section] += 1
        priority = (row["score"] or 0) * (1 if surest else -1), -self.counts[section]
        add = heapq.heappush if len(self.kept[section]) < room else heapq.heappushpop
        add(self.kept[section], (priority, row, image, occlusion))


def render(model: Model, record: Row, selection: Selection, photographs: list[Row]) -> str:
    """The page, which needs no other file."""
    picture = functools.partial(pages.picture, height=_HEIGHT)

    @functools.cache
    def portrait(name: str) -> str:
        first = np.argmax(model.gallery.labels == [*map(str, model.names)].index(name))
        return picture(pages.stretched(model.gallery.samples[first]))

    def card(row: Row, image: np.ndarray, occlusion: np.ndarray | None) -> Row:
        if image.ndim == 1:
            return row | {"probe": None}
        image = pages.stretched(image)
        return row | {
            "probe": picture(image),
            "map": None if occlusion is None else picture(image, occlusion=occlusion),
            "match": portrait(tables.nearest(row)),
        }

    sections = []
    for name, (title, _, surest) in _SECTIONS.items():
        kept = [probe for _, *probe in sorted(selection.kept[name], reverse=True)]
        sections.append(
            {
                "name": name,
                "title": title,
                "count": selection.counts[name],
                "surest": surest,
                "probes": [probe[0] if name == "invalid" else card(*probe) for probe in kept],
            }
        )
    return pages.render(
        "identify.html",
        title="Identified faces",
        notice=" ".join(record["notes"]),
        summary=[tables.about(model), *tables.sentences(record["rows"][0])],
        sections=sections,
        photographs=photographs,
        record=output.as_json(record),
    )
