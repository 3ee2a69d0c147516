"""Rows, their means, their notes, and their fields as text."""

import statistics
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tqdm

from radl_jax import methods
from radl_jax.apps.evaluation import metrics
from radl_jax.apps.evaluation.journal import Result
from radl_jax.apps.evaluation.planning import Experiment, Options, Plan, asked
from radl_jax.output import Row

SYNTHETIC = "SYNTHETIC: rendered faces were used. These figures say nothing about real faces."
_STRANGERS = (
    "DIR, the detection and identification rate, is the percentage of enrolled subjects' probes "
    "that are named rightly and accepted at 1% FAR, the share of strangers' probes that is "
    "accepted. Held-out DIR and FAR have the threshold set on half of the strangers, and tried on "
    "the others."
)

# The heading and format of each measured field that a table shows, if any of its rows has it.
_COLUMNS = {
    "accuracy": ("accuracy", "{:.2f}"),
    "sd": ("sd", "{:.2f}"),
    "interval": ("95% interval", "{0[0]:.1f}-{0[1]:.1f}"),
    "published": ("paper", "{:.2f}"),
    "eer": ("EER", "{:.2f}"),
    "accepted": ("DIR", "{:.2f}"),
    "accepted_interval": ("95% interval", "{0[0]:.1f}-{0[1]:.1f}"),
    "carried_accepted": ("held-out DIR", "{:.2f}"),
    "carried_false_accepts": ("held-out FAR", "{:.2f}"),
    "mask_iou": ("mask IoU", "{:.2f}"),
    "probes": ("probes", "{}"),
    "unconverged": ("unconverged", "{}"),
    "seconds": ("seconds", "{:.2f}"),
}
_AVERAGED = (
    *("accuracy", "eer", "auc", "roc", "mask_iou"),
    *("accepted", "curve", "carried_accepted", "carried_false_accepts"),
)
# The field of a mean that holds a field's standard deviation over the repeats.
SPREADS = {"accuracy": "sd", "accepted": "accepted_sd", "eer": "eer_sd"}
_SUMMED = ("probes", "unconverged", "seconds")


class Entry(NamedTuple):
    """A row of `results.json`, and the results behind it: one, or several for a mean."""

    row: Row
    results: list[Result]


def axes_of(row: Row) -> Row:
    """A row's method and axes, which come before its settings and its measured fields."""
    return {name: row[name] for name in list(row)[: list(row).index("settings")]}


def label(row: Row, axes: Sequence[str]) -> str:
    """Such as "session 2, atoms 26"."""
    return ", ".join(f"{axis} {row[axis]}" for axis in axes if row.get(axis) is not None)


def _published(experiment: Experiment, options: Options, plan: Plan, cell: Row) -> float | None:
    """The paper's figure, which goes only beside real faces and a method's own settings."""
    defaults = options.methods[cell["method"]].defaults
    tuned = defaults.parameters.keys() - {"features", "size", "atoms", "cut"}
    own = all(cell["settings"].get(name) == getattr(defaults, name) for name in tuned)
    comparable = own and "size" not in options.wishes and not plan.synthetic
    return experiment.published(cell) if comparable else None


def _ignored_flags(experiment: Experiment, options: Options, plan: Plan) -> list[str]:
    """A row shows what was asked for, even of a method that has no such setting."""
    names = {name: "--" * (name in methods.COMMON) + name for name in asked(experiment, options)}
    ignored = {
        cell["method"]: [names[name] for name in names if name not in cell["settings"]]
        for cell, _ in plan.cells
    }
    return [f"{method} ignores {', '.join(flags)}." for method, flags in ignored.items() if flags]


def notes(experiment: Experiment, options: Options, plan: Plan) -> list[str]:
    """What every output says beside its figures."""
    said = [SYNTHETIC] * plan.synthetic + [*experiment.notes] + [_STRANGERS] * bool(plan.strangers)
    if 0 < plan.strangers < 100:
        said.append(
            f"A row has only {plan.strangers} strangers' probes, too few to measure 1% FAR: its "
            "threshold is their highest score, which more of a new crowd would exceed."
        )
    if any(_published(experiment, options, plan, cell) for cell, _ in plan.cells):
        said.append(experiment.source)
    said += _ignored_flags(experiment, options, plan)
    if options.max_probes:
        said.append(f"Each row is a sample of at most {options.max_probes} probes.")
    return said


def entries(
    experiment: Experiment, options: Options, plan: Plan, results: Mapping[str, Result]
) -> list[Entry]:
    """The finished rows."""
    finished = []
    for cell, key in plan.cells:
        if key in results:
            published = _published(experiment, options, plan, cell)
            about = {"published": published, "synthetic": plan.synthetic}
            finished.append(Entry(cell | results[key].measures | about, [results[key]]))
    return finished


def _average(values: Sequence[Any]) -> Any:
    present = [value for value in values if value is not None]
    return np.mean(present, axis=0).tolist() if present else None


def _mean(group: Sequence[Entry], over: Sequence[str], repeated: bool, seed: int) -> Entry:
    rows, results = [entry.row for entry in group], [entry.results[0] for entry in group]
    runs = [result.outcomes for result in results]
    row = axes_of(rows[0]) | dict.fromkeys(over, "mean") | {"settings": rows[0]["settings"]}
    values = {n: [each[n] for each in rows if n in each] for n in (*_AVERAGED, *_SUMMED, "cmc")}
    row |= {name: _average(values[name]) for name in _AVERAGED if values[name]}
    for name, spread in SPREADS.items() if repeated else ():
        if values[name]:
            row[spread] = statistics.stdev(values[name]) if values[name][1:] else None
    row |= {name: sum(values[name]) for name in _SUMMED}
    row["interval"] = metrics.interval(runs)
    shares = [each["by_variation"] for each in rows]
    row["by_variation"] = {n: _average([s.get(n) for s in shares]) for s in shares for n in s}
    ranks = max(map(len, values["cmc"]))  # splits may enrol different numbers of people
    row["cmc"] = _average([np.pad(cmc, (0, ranks - len(cmc)), "edge") for cmc in values["cmc"]])
    if with_strangers := [run for run in runs if not run.enrolled.all()]:
        row["accepted_interval"] = metrics.accepted_interval(with_strangers, seed)
    return Entry(row | {name: rows[0][name] for name in ("published", "synthetic")}, results)


def means(
    experiment: Experiment, finished: Sequence[Entry], swept: Sequence[str], seed: int
) -> list[Entry]:
    """The means over the experiment's repeats, or else over its averaged axes that are swept."""
    over = [axis for axis in experiment.averaged if experiment.repeated or axis in swept]
    groups: dict[tuple[Any, ...], list[Entry]] = {}
    for entry in finished if over else ():
        rest = (value for axis, value in axes_of(entry.row).items() if axis not in over)
        groups.setdefault(tuple(rest), []).append(entry)
    return [_mean(group, over, experiment.repeated, seed) for group in groups.values()]


def varying(rows: Sequence[Row]) -> list[str]:
    """The axes on which the rows differ."""
    _, *axes = axes_of(rows[0])
    return [axis for axis in axes if len({row[axis] for row in rows}) > 1]


def caption(rows: Sequence[Row]) -> str:
    """The axes on which the rows agree."""
    _, *axes = axes_of(rows[0])
    return label(rows[0], [axis for axis in axes if axis not in varying(rows)])


def cells(rows: Sequence[Row]) -> list[list[str]]:
    """The rows as text, under a row of headings."""
    columns = {axis: (axis, "{}") for axis in ("method", *varying(rows))} | _COLUMNS
    shown = {n: form for n, form in columns.items() if any(r.get(n) is not None for r in rows)}
    return [[heading for heading, _ in shown.values()]] + [
        ["-" if row.get(n) is None else form.format(row[n]) for n, (_, form) in shown.items()]
        for row in rows
    ]


def announce(plan: Plan, key: str, result: Result, done: int) -> None:
    """Reports a finished task on standard error, above the progress bar if there is one."""
    cell = next(cell for cell, its_key in plan.cells if its_key == key)
    what = f"{cell['method']} {label(cell, plan.swept)}".strip()
    line = f"[{done}/{len(plan.tasks)}] {what}: {result.measures['accuracy']:.2f}%"
    tqdm.tqdm.write(line + " (synthetic)" * plan.synthetic, file=sys.stderr)
