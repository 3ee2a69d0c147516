"""Methods side by side under each condition: who wins, and whether by more than chance."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from radl_jax.apps.evaluation import metrics, tables
from radl_jax.apps.evaluation.planning import Experiment, Plan, setting_of
from radl_jax.apps.evaluation.tables import Entry
from radl_jax.apps.reporting.grids import Cell, Grid
from radl_jax.output import Row

ACCURACY = "Accuracy (%)"
_LEVEL = 0.05
_MOST_COLUMNS, _MOST_WIDE_COLUMNS = 7, 4  # that fit a page, without and with ± sd
# Each field's title, and how the winner is found.
_TABULATED = {
    "accuracy": (ACCURACY, max),
    "accepted": ("DIR (%) at 1% FAR", max),
    "eer": ("EER (%)", min),
}


class Contest(NamedTuple):
    """The entries that share their faces, each under its `contender`'s name."""

    condition: Row
    entries: dict[str, Entry]


def contender(experiment: Experiment, plan: Plan, row: Row) -> str:
    """A row's method with the swept settings that it reads, such as "radl (lam 0.1)"."""
    swept = [axis for axis in plan.swept if axis not in experiment.conditions]
    values = {
        axis if name in experiment.conditions else name: row[axis]
        for axis in swept
        if (name := setting_of(axis)) in row["settings"]
    }
    read = tables.label(values, list(values))
    return f"{row['method']} ({read})" if read else row["method"]


def contests(experiment: Experiment, plan: Plan, entries: Sequence[Entry]) -> list[Contest]:
    """The entries by the swept conditions. Those of repeats must be their means."""
    repeats = experiment.averaged * experiment.repeated
    axes = [axis for axis in experiment.conditions if axis in plan.swept and axis not in repeats]
    found: dict[tuple[object, ...], Contest] = {}
    for entry in entries:
        condition = {axis: entry.row[axis] for axis in axes}
        contest = found.setdefault(tuple(condition.values()), Contest(condition, {}))
        contest.entries[contender(experiment, plan, entry.row)] = entry
    return list(found.values())


def against_best(contest: Contest) -> list[Row]:
    """The paired test of each contender against the most accurate one."""
    accuracy = {name: entry.row["accuracy"] for name, entry in contest.entries.items()}
    runs = {name: [r.outcomes for r in entry.results] for name, entry in contest.entries.items()}
    best = max(accuracy, key=accuracy.__getitem__)
    return [
        {
            "condition": contest.condition,
            "method": name,
            "best": best,
            "difference": accuracy[name] - accuracy[best],
            "p_value": metrics.paired_test(runs[name], runs[best]),
        }
        for name in accuracy
        if name != best
    ]


def _column(contest: Contest, field: str, tests: Sequence[Row]) -> dict[str, Cell]:
    """Each contender's figure. Those that print like the winner's win too."""
    (_, pick), spread = _TABULATED[field], tables.SPREADS[field]
    rows = {n: e.row for n, e in contest.entries.items() if e.row.get(field) is not None}
    top = pick((round(row[field], 2) for row in rows.values()), default=None)
    own = [test for test in tests if test["condition"] == contest.condition]
    close = {test["method"] for test in own if field == "accuracy" and test["p_value"] >= _LEVEL}
    cells = {}
    for name, row in rows.items():
        text = f"{row[field]:.2f}" + ("" if row.get(spread) is None else f" ± {row[spread]:.2f}")
        wins = round(row[field], 2) == top
        cells[name] = Cell(text, bold=wins, marked=name in close and not wins)
    return cells


def grids(found: Sequence[Contest], tests: Sequence[Row]) -> Iterator[Grid]:
    """Tables of contender × the last swept condition, for each value of the other conditions."""
    axes = list(found[0].condition)
    blocks: dict[str, list[Contest]] = {}
    for contest in found:
        blocks.setdefault(tables.label(contest.condition, axes[:-1]), []).append(contest)
    names = list(dict.fromkeys(name for contest in found for name in contest.entries))
    wide = any(entry.row.get("sd") is not None for entry in found[0].entries.values())
    most = _MOST_WIDE_COLUMNS if wide else _MOST_COLUMNS
    for field, (title, _) in _TABULATED.items():
        for place, block in blocks.items():
            for part in (block[start : start + most] for start in range(0, len(block), most)):
                columns = [_column(contest, field, tests) for contest in part]
                if any(columns):
                    yield Grid(
                        ", ".join(filter(None, [title, place, *(f"by {a}" for a in axes[-1:])])),
                        ["method", *(str(c.condition[axes[-1]]) if axes else "%" for c in part)],
                        [[Cell(n), *(c.get(n, Cell("-")) for c in columns)] for n in names],
                    )


def legend(found: Sequence[Grid]) -> str:
    """What the grids' type and marks mean."""
    cells = [cell for grid in found for line in grid.lines for cell in line[1:]]
    marked = (
        " † marks an accuracy that Wilcoxon's signed-rank test by subject does not tell from the "
        f"best (p ≥ {_LEVEL})."
    )
    spread = " Figures are the mean ± the standard deviation over the splits."
    return (
        "The best of each column is bold."
        + marked * any(cell.marked for cell in cells)
        + spread * any("±" in cell.text for cell in cells)
    )
