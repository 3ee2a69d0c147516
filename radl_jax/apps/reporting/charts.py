"""Line charts in panels, as inline pictures for a page and as the pages of one PDF."""

import io
import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.typing import ArrayLike

from radl_jax.apps.reporting import pages

_MARKERS = "osD^v<>PX"
_DASHES = ("-", "--", "-.", ":")
# Inches. A fixed layout takes half the time of a computed one.
_PANEL_WIDTH, _PANEL_HEIGHT, _GAP = 3.0, 2.3, 0.8
_LEGEND_LINE, _LEGEND_LETTER = 0.21, 0.08
# Text stays text: no $ starts a formula, and the PDF has TrueType fonts, as publishers ask.
_STYLE = {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42, "font.size": 9}


class Line(NamedTuple):
    """Points `(count,)`, with a band `(count, 2)` about them. Without `x`, a level line."""

    x: ArrayLike | None
    y: Any
    band: Any = None


class Axis(NamedTuple):
    """An axis's label, and the text at each tick's position. A y without any is a percentage."""

    label: str
    ticks: Mapping[float, str] | None = None


class Chart(NamedTuple):
    """Panels by their titles, each with lines by their names."""

    caption: str
    x: Axis
    y: Axis
    panels: Mapping[str, Mapping[str, Line]]


def _draw(panel: Any, line: Line, number: int) -> Any:
    colour, dashes = f"C{number}", _DASHES[number // 10 % len(_DASHES)]
    if line.x is None:
        return panel.axhline(line.y, color=colour, linestyle="--")
    if line.band is not None:
        panel.fill_between(line.x, *np.transpose(line.band), color=colour, alpha=0.1, linewidth=0)
    marks = {"marker": _MARKERS[number % len(_MARKERS)], "markevery": 1 + len(line.y) // 14}
    return panel.plot(line.x, line.y, color=colour, linestyle=dashes, markersize=4, **marks)[0]


def _figure(chart: Chart, notice: str | None) -> Any:
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(name for lines in chart.panels.values() for name in lines))
    across = 2 if len(chart.panels) == 4 else min(3, len(chart.panels))
    down = math.ceil(len(chart.panels) / across)
    right = across * (_PANEL_WIDTH + _GAP)
    width = right + 0.8 + _LEGEND_LETTER * max(map(len, names))
    height = max(down * (_PANEL_HEIGHT + _GAP + 0.2), _LEGEND_LINE * (len(names) + 3))
    figure, first = Figure(figsize=(width, height)), None
    handles: dict[str, Any] = {}
    for place, (title, lines) in enumerate(chart.panels.items()):
        row, column = divmod(place, across)
        left = _GAP - 0.1 + column * (_PANEL_WIDTH + _GAP)
        bottom = height - (row + 1) * (_PANEL_HEIGHT + _GAP + 0.2) + 0.55
        box = left / width, bottom / height, _PANEL_WIDTH / width, _PANEL_HEIGHT / height
        panel = figure.add_axes(box, sharey=first)
        first = first or panel
        handles |= {name: _draw(panel, line, names.index(name)) for name, line in lines.items()}
        panel.set_title(textwrap.fill(title, 45), fontsize="medium", y=1)
        for axis, (label, ticks) in ((panel.xaxis, chart.x), (panel.yaxis, chart.y)):
            axis.set_label_text(label)
            if ticks:
                axis.set_ticks(list(ticks), list(ticks.values()))
        if chart.x.ticks and sum(map(len, chart.x.ticks.values())) > 36:
            panel.tick_params("x", labelrotation=20, labelsize="x-small")
        panel.grid(alpha=0.3)
    if not chart.y.ticks:  # a level line at 100 would get ticks beyond it
        low, high = panel.get_ylim()
        panel.set_ylim(low, min(high, 100 + (100 - low) / 20))
    corner = right / width, 1 - 0.35 / height
    lines_shown = [handles[name] for name in names]
    figure.legend(lines_shown, names, loc="upper left", bbox_to_anchor=corner, frameon=False)
    if notice:
        figure.text(
            1 - 0.1 / width, 1 - 0.1 / height, notice, color="#9a6700", ha="right", va="top"
        )
    return figure


def render(charts: Sequence[Chart], notice: str | None = None) -> tuple[list[str], bytes]:
    """Each chart as a data URI, and a PDF with a page for each. All show the notice.

    >>> uris, pdf = render([Chart("", Axis("x"), Axis("y"), {"": {"a": Line([0, 1], [1, 2])}})])
    >>> uris[0][:14], pdf[:4]
    ('data:image/png', b'%PDF')
    """
    import matplotlib
    from matplotlib.backends.backend_pdf import PdfPages

    uris, document = [], io.BytesIO()
    with (
        matplotlib.rc_context(_STYLE),  # type: ignore[arg-type]
        warnings.catch_warnings(),
        PdfPages(document, metadata={"CreationDate": None}) as pdf,
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for chart in charts:
            figure, picture = _figure(chart, notice), io.BytesIO()
            figure.savefig(picture, format="png", dpi=100)
            uris.append(pages.data_uri(picture.getvalue(), "image/png"))
            pdf.savefig(figure)
    return uris, document.getvalue()
