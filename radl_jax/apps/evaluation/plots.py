"""An experiment's charts: accuracy along each swept axis, CMC, ROC, DET, DIR, and learning."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special

from radl_jax.apps.evaluation import metrics, tables
from radl_jax.apps.evaluation.comparisons import Contest, contender
from radl_jax.apps.evaluation.planning import Experiment, Plan, setting_of
from radl_jax.apps.evaluation.tables import Entry
from radl_jax.apps.reporting.charts import Axis, Chart, Line
from radl_jax.output import Row

# The words for an axis. Accuracy is plotted along these conditions, and along every setting.
_LABELS = {
    "atoms": "atoms in the auxiliary dictionary",
    "size": "image size",
    "level": "occluded share (%)",
    "shift": "largest shift (pixels)",
    "gallery_images": "gallery images a person",
    "corruption": "corruption",
    "lam": "λ",
    "tau": "τ",
    "eta": "η",
}
_MOST_PANELS = 12
_DET_TICKS = (0.1, 1, 5, 20, 50, 80)


def _positions(axis: str, values: Sequence[Any]) -> list[float]:
    """Where values lie: numbers in proportion or, if they span a decade, by their logarithm."""
    if axis == "size":
        values = [math.prod(map(int, value.split("x"))) for value in values]
    if any(isinstance(value, str) for value in values):
        return list(range(len(values)))
    wide = axis != "level" and 0 < 10 * min(values) <= max(values)
    return [math.log(value) if wide else float(value) for value in values]


def _accuracy_along(experiment: Experiment, plan: Plan, axis: str, rows: Sequence[Row]) -> Chart:
    """A line for each method, and a panel for each value of the other swept axes."""
    repeats = experiment.averaged * experiment.repeated
    others = [other for other in plan.swept if other not in (axis, *repeats)]
    grouped: dict[str, dict[str, list[Row]]] = {}
    for row in rows:
        grouped.setdefault(tables.label(row, others), {}).setdefault(row["method"], []).append(row)
    varied = [row for lines in grouped.values() for own in lines.values() if own[1:] for row in own]
    values = list(dict.fromkeys(row[axis] for row in varied))
    places = dict(zip(values, _positions(axis, values) if values else (), strict=True))

    def line(own: list[Row]) -> Line:
        if len(own) == 1:  # a method that keeps its own setting
            return Line(None, own[0]["accuracy"])
        points = sorted((places[row[axis]], row["accuracy"], row["interval"]) for row in own)
        return Line(*map(np.array, zip(*points, strict=True)))

    label = _LABELS.get(axis, setting_of(axis))
    return Chart(
        experiment.figures.get(axis, f"Accuracy by {label}"),
        Axis(label, {place: str(value) for value, place in places.items()}),
        Axis("accuracy (%)"),
        {title: {n: line(own) for n, own in lines.items()} for title, lines in grouped.items()},
    )


def _deviate(percent: Any) -> Any:
    """The scale of a DET curve, on which normal scores give a line. Rates of 0 and 1 lie off it."""
    return special.ndtri(np.clip(np.divide(percent, 100), 1e-4, 0.99))


def _rate(percent: Any) -> Any:
    """A logarithmic scale, with a place for 0 at its left."""
    return np.log10(np.maximum(percent, 0.04))


def _cmc(shares: np.ndarray) -> Line:
    return Line(np.log10(np.arange(1, len(shares) + 1)), shares)


def _roc(points: np.ndarray) -> Line:
    return Line(np.log10(points[:, 0]), points[:, 1])


def _det(points: np.ndarray) -> Line:
    return Line(_deviate(points[:-1, 0]), _deviate(100 - points[:-1, 1]))


def _open_set(points: np.ndarray) -> Line:
    return Line(_rate(points[:, 0]), points[:, 1])


def _curves(contests: Sequence[Contest]) -> Iterator[Chart]:
    """A line for each contender, and a panel for each condition."""

    def panels(field: str, line: Callable[[np.ndarray], Line]) -> dict[str, dict[str, Line]]:
        found = {
            tables.label(condition, list(condition)): {
                name: line(np.array(row[field]))
                for name, (row, _) in entries.items()
                if row.get(field)
            }
            for condition, entries in contests
        }
        return {title: lines for title, lines in found.items() if lines}

    def axis(label: str, scale: Callable[[Any], Any], ticks: Sequence[float]) -> Axis:
        return Axis(label, {float(scale(tick)): f"{tick:g}" for tick in ticks})

    ranks = max(len(row["cmc"]) for _, entries in contests for row, _ in entries.values())
    yield Chart(
        "CMC: the true person is among the first names",
        axis("rank", np.log10, [rank for rank in (1, 2, 5, 10, 20, 50, 100) if rank <= ranks]),
        Axis("identification rate (%)"),
        panels("cmc", _cmc),
    )
    yield Chart(
        "ROC of verification",
        axis("FAR (%)", np.log10, (0.01, 0.1, 1, 10, 100)),
        Axis("TAR (%)"),
        panels("roc", _roc),
    )
    yield Chart(
        "DET of verification",
        axis("FAR (%)", _deviate, _DET_TICKS[:-1]),
        axis("FRR (%)", _deviate, _DET_TICKS),
        panels("roc", _det),
    )
    yield Chart(
        "Turning strangers away: DIR against FAR",
        axis("FAR (%)", _rate, metrics.FALSE_ACCEPTS),
        Axis("DIR (%)"),
        panels("curve", _open_set),
    )


def _learning(experiment: Experiment, plan: Plan, entries: Sequence[Entry]) -> Chart:
    """A line for each dictionary that is pictured, if its method kept the `objectives`."""
    lines = {
        contender(experiment, plan, row): Line(np.arange(len(y)), 100 * np.divide(y, y[0]))
        for row, (result,) in entries
        if (y := result.pictures.get("objectives")) and y[0] > 0
    }
    return Chart(
        "Learning the auxiliary dictionary: its objective",
        Axis("iterations done"),
        Axis("objective (% of the first)"),
        {"": lines} if lines else {},
    )


def charts(
    experiment: Experiment,
    plan: Plan,
    results: Row,
    entries: Sequence[Entry],
    contests: Sequence[Contest],
) -> list[Chart]:
    """All charts, with at most a page of panels each.

    Accuracy is that of the means, if there are any and they are not along the chart's own axis.
    Curves that would fill several pages give way to their means too.
    """
    found = []
    for axis in plan.swept:
        if axis in _LABELS or axis not in experiment.conditions:
            averaged = results["means"] and axis not in experiment.averaged
            rows = results["means" if averaged else "rows"]
            found.append(_accuracy_along(experiment, plan, axis, rows))
    means = [contest for contest in contests if "mean" in contest.condition.values()]
    found += _curves(means if means and len(contests) > _MOST_PANELS else contests)
    found.append(_learning(experiment, plan, entries))
    return [
        chart._replace(panels=dict(list(chart.panels.items())[start : start + _MOST_PANELS]))
        for chart in found
        for start in range(0, len(chart.panels), _MOST_PANELS)
    ]
