"""An experiment's `report.html`."""

from collections.abc import Sequence

from radl_jax import output
from radl_jax.apps.evaluation import plots, tables
from radl_jax.apps.evaluation.planning import Experiment, Options, Plan
from radl_jax.apps.evaluation.tables import Entry
from radl_jax.apps.reporting import pages
from radl_jax.output import Row


def _plots(experiment: Experiment, plan: Plan, results: Row) -> list[Row]:
    """A plot along each swept axis: of the means, unless they are means along that very axis."""
    drawn = []
    for axis in (*plots.AXES, "curve"):
        averaged = results["means"] and axis not in experiment.averaged
        rows = results["means" if averaged else "rows"]
        panels = [other for other in plan.swept if other != axis]
        if axis in plan.swept:
            caption = experiment.figures.get(axis, f"Accuracy by {plots.AXES[axis]}")
            drawn.append({"caption": caption, "uri": plots.accuracy_along(axis, rows, panels)})
        elif axis == "curve" and (rows := [row for row in rows if row.get(axis)]):
            drawn.append(
                {"caption": "Turning strangers away", "uri": plots.strangers(rows, panels)}
            )
    return drawn


def _by_variation(results: Row) -> Row:
    rows = results["rows"] + results["means"]
    axes = tables.varying(rows)
    return {
        "names": list(dict.fromkeys(name for row in rows for name in row["by_variation"])),
        "rows": [(row["method"], tables.label(row, axes), row["by_variation"]) for row in rows],
    }


def _pictured(plan: Plan, entries: Sequence[Entry]) -> list[Row]:
    """The pictures of each task that has some, with those of the same probes side by side."""
    groups: dict[str, Row] = {}
    seen = set()
    for (row, (result,)), (_, key) in zip(entries, plan.cells, strict=True):
        if result.pictures and key not in seen:
            seen.add(key)
            condition = next(task.condition for task in plan.tasks if task.key == key)
            place = tables.label(row, list(condition))
            settings = tables.label(row["settings"], [a for a in plan.swept if a not in condition])
            group = groups.setdefault(place, {"place": place, "condition": condition, "all": []})
            group["all"].append({"name": f"{row['method']} {settings}".strip(), **result.pictures})
    return list(groups.values())


def _dictionaries(groups: Sequence[Row]) -> list[Row]:
    """Each distinct dictionary, under the first conditions that it served."""
    found: dict[tuple[str, ...], Row] = {}
    for group in groups:
        for shown in filter(lambda shown: shown["atoms"], group["all"]):
            found.setdefault((shown["name"], *shown["atoms"]), shown | {"place": group["place"]})
    return list(found.values())


def render(
    experiment: Experiment, options: Options, plan: Plan, results: Row, entries: Sequence[Entry]
) -> str:
    """The whole page, from what `results.json` holds and the pictures taken along the way."""
    groups = _pictured(plan, entries)
    rounds = [
        probe | {"place": f"{shown['name']}, {group['place']}"}
        for group in groups
        for shown in group["all"]
        for probe in shown.get("rounds", ())
    ]
    rows = results["rows"] + results["means"]
    return pages.render(
        "experiment.html",
        title=experiment.title,
        notice=tables.SYNTHETIC if plan.synthetic else None,
        notes=[note for note in results["notes"] if note != tables.SYNTHETIC],
        caption=tables.caption(rows),
        table=tables.cells(rows),
        first_mean=len(results["rows"]),
        plots=_plots(experiment, plan, results),
        variations=_by_variation(results),
        groups=groups,
        dictionaries=_dictionaries(groups),
        rounds=rounds,
        record=output.as_json({name: results[name] for name in ("flags", "versions", "device")}),
    )
