"""An experiment's `report.html`."""

from collections.abc import Sequence

from radl_jax import output
from radl_jax.apps.evaluation import comparisons, tables
from radl_jax.apps.evaluation.planning import Experiment, Plan
from radl_jax.apps.evaluation.tables import Entry
from radl_jax.apps.reporting import pages
from radl_jax.apps.reporting.grids import Grid
from radl_jax.output import Row

_CAPTIONS = {
    "dictionaries": "Learned atoms",
    "examples": "Weights, occlusion and matches",
    "rounds": "Round by round",
}


def _by_variation(results: Row) -> Row:
    rows = results["rows"] + results["means"]
    axes = tables.varying(rows)
    return {
        "names": list(dict.fromkeys(name for row in rows for name in row["by_variation"])),
        "rows": [(row["method"], tables.label(row, axes), row["by_variation"]) for row in rows],
    }


def _pictured(experiment: Experiment, plan: Plan, entries: Sequence[Entry]) -> list[Row]:
    """The pictures of each task that has some, with those of the same probes side by side."""
    groups: dict[str, Row] = {}
    seen = set()
    for (row, (result,)), (_, key) in zip(entries, plan.cells, strict=True):
        if result.pictures and key not in seen:
            seen.add(key)
            condition = next(task.condition for task in plan.tasks if task.key == key)
            place = tables.label(row, list(condition))
            name = comparisons.contender(experiment, plan, row)
            group = groups.setdefault(place, {"place": place, "condition": condition, "all": []})
            group["all"].append({"name": name, **result.pictures})
    return list(groups.values())


def _dictionaries(groups: Sequence[Row]) -> list[Row]:
    """Each distinct dictionary, under the first conditions that it served."""
    found: dict[tuple[str, ...], Row] = {}
    for group in groups:
        for shown in filter(lambda shown: shown["atoms"], group["all"]):
            found.setdefault((shown["name"], *shown["atoms"]), shown | {"place": group["place"]})
    return list(found.values())


def render(
    experiment: Experiment,
    plan: Plan,
    results: Row,
    entries: Sequence[Entry],
    grids: Sequence[Grid],
    plots: Sequence[str],
) -> str:
    """The whole page, from `results.json`, the tables, the charts and the entries' pictures."""
    groups = _pictured(experiment, plan, entries)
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
        grids=grids,
        legend=comparisons.legend(grids),
        tests=[
            test | {"place": tables.label(test["condition"], list(test["condition"]))}
            for test in results["comparisons"]
        ],
        plots=zip(results["figures"], plots, strict=True),
        captions=_CAPTIONS | dict(experiment.figures),
        variations=_by_variation(results),
        groups=groups,
        dictionaries=_dictionaries(groups),
        rounds=rounds,
        strangers=plan.strangers,
        record=output.as_json({name: results[name] for name in ("flags", "versions", "device")}),
    )
