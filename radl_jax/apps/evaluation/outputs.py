"""The files of a finished run, and what it prints."""

import io
import math
import textwrap
from collections.abc import Sequence

import numpy as np

from radl_jax import output
from radl_jax.apps.evaluation import comparisons, journal, metrics, plots, report, tables
from radl_jax.apps.evaluation.planning import Experiment, Plan
from radl_jax.apps.evaluation.tables import Entry
from radl_jax.apps.reporting import charts, grids
from radl_jax.output import Row

_MOST_PRINTED = 20  # rows of repeats; beyond that, their means stand for them


def _predictions(entries: Sequence[Entry]) -> str:
    """The CSV with a line for each probe of each row."""
    lines = []
    for row, (result,) in entries:
        run, axes = result.outcomes, tables.axes_of(row).values()
        columns = (column.tolist() for column in (*run, run.correct))
        for *known, score, converged, correct in zip(*columns, strict=True):
            score = float(f"{score:.9g}") if math.isfinite(score) else None
            lines.append([*axes, *known, score, converged, correct, row["synthetic"]])
    header = [*tables.axes_of(entries[0].row), *metrics.Outcomes._fields, "correct", "synthetic"]
    return output.as_csv(header, lines)


def _costs(entries: Sequence[Entry]) -> bytes:
    """For the row at each index, its costs, and the names of their rows and their columns."""
    arrays: Row = {}
    for index, (_, (result,)) in enumerate(entries):
        arrays[f"costs_{index}"], arrays[f"people_{index}"] = result.costs, np.array(result.people)
        arrays[f"files_{index}"], arrays[f"subjects_{index}"] = (
            result.outcomes.file,
            result.outcomes.subject,
        )
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def _printed(results: Row, repeated: bool, accuracies: Sequence[grids.Grid]) -> str:
    crowded = repeated and len(results["rows"]) > _MOST_PRINTED
    alike = repeated and len(results["rows"]) == len(results["means"])  # one split is its own mean
    rows = results["means"] if crowded else results["rows"] + results["means"] * (not alike)
    parts = [f"{results['experiment']}\n{tables.caption(rows)}", grids.aligned(tables.cells(rows))]
    parts += [grids.as_text(grid) for grid in accuracies if len(grid.lines) > 1]
    parts.append("\n".join(textwrap.fill(note, 100) for note in results["notes"]))
    return "\n\n".join(parts).rstrip()


def finished(
    experiment: Experiment, plan: Plan, about: Row, entries: Sequence[Entry], seed: int
) -> tuple[Row, dict[str, str | bytes], str]:
    """What `results.json` holds, the other files by their names, and the text to print."""
    means = tables.means(experiment, entries, plan.swept, seed)
    compared = means if experiment.repeated else [*entries, *means]
    contests = comparisons.contests(experiment, plan, compared)
    tests = [test for contest in contests for test in comparisons.against_best(contest)]
    results = about | {
        "complete": True,
        "rows": [entry.row for entry in entries],
        "means": [entry.row for entry in means],
        "comparisons": tests,
    }
    figures = plots.charts(experiment, plan, results, entries, contests)
    results["figures"] = [figure.caption for figure in figures]
    uris, pdf = charts.render(figures, "Synthetic faces" if plan.synthetic else None)
    summaries = list(comparisons.grids(contests, tests))
    notes = [comparisons.legend(summaries), *[tables.SYNTHETIC] * plan.synthetic]
    files: dict[str, str | bytes] = {
        journal.PREDICTIONS: _predictions(entries),
        journal.COSTS: _costs(entries),
        journal.TABLE: grids.as_latex(summaries, notes),
        journal.FIGURES: pdf,
        journal.REPORT: report.render(experiment, plan, results, entries, summaries, uris),
    }
    accuracies = [grid for grid in summaries if grid.title.startswith(comparisons.ACCURACY)]
    return results, files, _printed(results, experiment.repeated, accuracies)
