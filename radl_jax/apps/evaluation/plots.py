"""The report's plots: a line for each method, and a panel for each value of the other axes."""

import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from radl_jax.apps.evaluation import tables
from radl_jax.apps.reporting import pages
from radl_jax.output import Row

# The axes along which accuracy is plotted, if they are swept.
AXES = {
    "atoms": "atoms in the auxiliary dictionary",
    "size": "image size",
    "level": "occluded share (%)",
    "shift": "largest shift (pixels)",
    "lam": "λ",
    "tau": "τ",
    "eta": "η",
}
_MAX_PANELS = 24
_MARKERS = "osD^v<>PX"


def _figure(
    rows: Sequence[Row],
    panel_axes: Sequence[str],
    labels: tuple[str, str],
    draw: Callable[[Any, list[Row], Row], None],
) -> str:
    """Calls `draw(panel, rows, style)` for each method in each panel, and returns the PNG."""
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(row["method"] for row in rows))
    titles = list(dict.fromkeys(tables.label(row, panel_axes) for row in rows))[:_MAX_PANELS]
    across = 2 if len(titles) == 4 else min(3, len(titles))
    down = math.ceil(len(titles) / across)
    figure = Figure(figsize=(3.8 * across + 1.8, 3.3 * down), layout="constrained")
    lines, first = {}, None
    for place, title in enumerate(titles, 1):
        panel = figure.add_subplot(down, across, place, sharey=first)
        first = first or panel
        within = [row for row in rows if tables.label(row, panel_axes) == title]
        for n, name in enumerate(names):
            if own := [row for row in within if row["method"] == name]:
                draw(panel, own, {"color": f"C{n}", "marker": _MARKERS[n % 9], "markersize": 4})
                lines[name] = panel.lines[-1]
        panel.set(title=title, xlabel=labels[0], ylabel=labels[1])
        panel.grid(alpha=0.3)
    figure.legend(lines.values(), lines.keys(), loc="outside right upper", frameon=False)
    if rows[0]["synthetic"]:
        figure.suptitle("Synthetic: rendered faces", color="#9a6700", fontsize="medium")
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100)
    return pages.data_uri(buffer.getvalue(), "image/png")


def accuracy_along(axis: str, rows: Sequence[Row], panel_axes: Sequence[str]) -> str:
    """Accuracy and its interval along an axis. Sizes are placed by their number of pixels."""

    def position(value: Any) -> float:
        return math.prod(map(int, value.split("x"))) if axis == "size" else value

    def draw(panel: Any, own: list[Row], style: Row) -> None:
        if len(own) == 1:  # a method that keeps its own setting: a level line
            panel.axhline(own[0]["accuracy"], color=style["color"], linestyle="--")
            return
        own = sorted(own, key=lambda row: position(row[axis]))
        x = [position(row[axis]) for row in own]
        low, high = np.transpose([row["interval"] for row in own])
        panel.fill_between(x, low, high, color=style["color"], alpha=0.1, linewidth=0)
        panel.plot(x, [row["accuracy"] for row in own], **style)
        if axis != "level" and 0 < 10 * x[0] <= x[-1]:
            panel.set_xscale("log")
        panel.set_xticks(x, [str(row[axis]) for row in own])
        panel.minorticks_off()

    return _figure(rows, panel_axes, (AXES[axis], "accuracy (%)"), draw)


def strangers(rows: Sequence[Row], panel_axes: Sequence[str]) -> str:
    """The share named and accepted against the share of strangers' probes that is let in."""

    def draw(panel: Any, own: list[Row], style: Row) -> None:
        rates, accepted = np.transpose(own[0]["curve"])
        panel.plot(rates, accepted, **style)
        panel.set_xscale("symlog", linthresh=0.1, linscale=0.3)
        panel.set_xticks(rates, [f"{rate:g}" for rate in rates])

    labels = "strangers' probes accepted (%)", "named and accepted (%)"
    return _figure(rows, panel_axes, labels, draw)
