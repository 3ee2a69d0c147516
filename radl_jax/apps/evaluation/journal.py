"""The finished computations of a run, on disk as they come, for `--resume`.

The file has one line of JSON for the flags and the graph cut, and then one for each task.
"""

import base64
import io
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from radl_jax import output
from radl_jax.apps.evaluation.metrics import Outcomes
from radl_jax.apps.evaluation.planning import Options, Plan
from radl_jax.output import Row

RESULTS, PREDICTIONS, REPORT, TABLE, FIGURES, COSTS, JOURNAL = FILES = (
    "results.json",
    "predictions.csv",
    "report.html",
    "table.tex",
    "figures.pdf",
    "costs.npz",
    "progress.jsonl",
)


class Result(NamedTuple):
    """What one task gave.

    Attributes:
        measures: Its rows' measured fields.
        outcomes: What became of each probe.
        pictures: Those for the report, if any.
        people: The enrolled people's names.
        costs: `(probes, people)`.
    """

    measures: Row
    outcomes: Outcomes
    pictures: Row
    people: Sequence[str]
    costs: np.ndarray


def _line(key: str, result: Result) -> str:
    scores = np.where(np.isfinite(result.outcomes.score), result.outcomes.score, None)  # type: ignore[call-overload]
    np.save(costs := io.BytesIO(), result.costs)
    plain = {
        "outcomes": result.outcomes._replace(score=scores)._asdict(),
        "costs": base64.b64encode(costs.getvalue()).decode(),
    }
    return output.as_json({"task": key, **result._asdict(), **plain}, indent=None)


def _result(record: Row) -> Result:
    outcomes = Outcomes(**{name: np.array(values) for name, values in record["outcomes"].items()})
    outcomes = outcomes._replace(score=np.nan_to_num(outcomes.score.astype(float), nan=-np.inf))
    costs = np.load(io.BytesIO(base64.b64decode(record["costs"])))
    return Result(record["measures"], outcomes, record["pictures"], record["people"], costs)


def recorded_cut(folder: Path, choose: Callable[[], str | None]) -> str | None:
    """The graph cut with which the folder's rows were made, or `choose()` if it tells of none."""
    try:
        with (folder / JOURNAL).open("rb") as file:
            return json.loads(file.readline())["cut"]
    except (OSError, ValueError, KeyError, TypeError):  # `Journal` refuses a damaged file
        return choose()


class Journal:
    """The results so far, by their task's key. Nothing on disk changes before the first `add`."""

    def __init__(self, options: Options, plan: Plan) -> None:
        self._path = options.folder / JOURNAL
        self._started = False
        # Files are known by their content, which the keys cover, so they may have been moved.
        flags = {
            name: value
            for name, value in options.flags.items()
            if not isinstance(value, Path) and name not in ("out_dir", "resume", "overwrite")
        }
        cut, *_ = options.wishes.get("cut", [None])
        self._header = output.as_json({"flags": flags, "cut": cut}, indent=None)
        self.results: dict[str, Result] = {}
        if options.resume and any((options.folder / name).exists() for name in FILES):
            self._load(plan)

    def _load(self, plan: Plan) -> None:
        refusal = f"cannot `resume` from {self._path}"
        try:
            header, *lines, _cut_short = self._path.read_bytes().split(b"\n")
            before: dict[str, Any] = dict(json.loads(header)["flags"])
            self.results = {record["task"]: _result(record) for record in map(json.loads, lines)}
        except (
            FileNotFoundError,
            EOFError,
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
        ) as error:
            raise ValueError(f"{refusal}: it is missing or damaged; pass `overwrite`") from error
        now = json.loads(self._header)["flags"]
        for name in before | now:
            if before.get(name) != now.get(name):
                raise ValueError(
                    f"{refusal}: its rows were made with other flags: `{name}` was "
                    f"{json.dumps(before.get(name))} and is now {json.dumps(now.get(name))}"
                )
        if not self.results.keys() <= plan.fingerprints.keys():
            raise ValueError(f"{refusal}: its rows were made with other data or method defaults")

    def add(self, key: str, result: Result) -> None:
        """Records a result, durably."""
        self.results[key] = result
        if self._started and self._path.exists():
            with self._path.open("ab") as file:
                file.write(output.encode(_line(key, result)))
                file.flush()
                os.fsync(file.fileno())
        else:
            lines = [_line(*entry) for entry in self.results.items()]
            output.write({self._path: self._header + "".join(lines)})
            self._started = True
