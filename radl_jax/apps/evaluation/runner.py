"""Running an experiment: train each model once, stream the probes through it, write the outputs."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tqdm

from radl_jax import batching, data, methods, output
from radl_jax.apps.evaluation import curves, journal, metrics, outputs, pictures, planning, tables
from radl_jax.apps.evaluation.descriptions import Descriptions
from radl_jax.apps.evaluation.journal import Journal, Result
from radl_jax.apps.evaluation.planning import Experiment, Options, Plan, Task
from radl_jax.apps.reporting.timing import Stopwatch
from radl_jax.output import Row


def _train(
    method: methods.Method, settings: methods.Settings, split: data.Split, cache: Descriptions
) -> tuple[methods.Trained, Stopwatch]:
    """The trained method, and its time, with descriptions charged even if they were cached."""
    whole, spent, charged = Stopwatch(), Stopwatch(), Stopwatch()

    def describe(*arguments: Any) -> np.ndarray:
        with spent.timing():
            return cache.of(*arguments, watch=charged)

    with whole.timing():
        trained = methods.train(method, split.gallery, split.external, settings, describe=describe)
    whole.running += charged.running - spent.running
    return trained, whole


def _decide(
    trained: methods.Trained, samples: Any, cache: Descriptions, watch: Stopwatch
) -> methods.Prediction:
    """The predictions for a chunk of probes, with their maps at half precision."""
    described = cache.of(trained.method, samples, trained.settings, watch=watch)
    with watch.timing():
        found = trained.classify(described)
    maps = found.occlusion
    return found._replace(occlusion=None if maps is None else maps.astype(np.float16))


def _test(
    trained: methods.Trained,
    training: Stopwatch,
    split: data.Split,
    subjects: dict[str, str],
    cache: Descriptions,
    advance: Callable[[int], object],
) -> tuple[Result, np.ndarray | None]:
    """Classifies a split's probes. Returns the result, as yet without pictures, and the maps."""
    watch, chunks = Stopwatch(), []
    for rows in methods.chunks(range(len(split.files))):
        chunks.append(_decide(trained, split.probes.samples[rows[0] : rows[-1] + 1], cache, watch))
        advance(len(rows))
    found = batching.concatenate(chunks)
    labels, (costs, scores, converged, maps) = found.label, found
    scores = np.nan_to_num(scores.astype(float), nan=-np.inf, neginf=-np.inf)
    outcomes = metrics.Outcomes(
        file=np.array(split.files),
        variation=np.array(split.variations),
        subject=np.array([subjects[file] for file in split.files]),
        enrolled=np.asarray(split.probes.labels) >= 0,
        label=np.array([*split.names, ""])[labels],
        score=np.where(labels >= 0, scores, -np.inf),
        converged=converged.astype(bool),
    )
    overlap = None if maps is None or split.masks is None else metrics.mask_iou(maps, split.masks)
    measures = metrics.measure(outcomes, trained.settings.seed)
    measures |= curves.measure(costs, np.asarray(split.probes.labels))
    measures |= {
        "mask_iou": overlap,
        "seconds": watch.running,
        "training_seconds": training.running,
        "compile_seconds": watch.compiling + training.compiling,
    }
    training.compiling = 0  # only the model's first row paid for it
    return Result(measures, outcomes, {}, split.names, costs), maps


def _work(
    experiment: Experiment, options: Options, plan: Plan, pending: list[Task]
) -> Iterator[tuple[str, Result]]:
    """Yields each pending task's key and result, and shows the progress."""
    groups = [list(tasks) for _, tasks in itertools.groupby(pending, lambda task: task.training)]
    cache = Descriptions()
    for tasks in groups:
        name, settings, _ = tasks[0].training
        probes = (plan.fingerprints[task.key][1] for task in tasks)
        marks = itertools.chain(plan.fingerprints[tasks[0].key][0], *probes)
        cache.expect(options.methods[name], settings, marks)
    subjects = dict(zip(experiment.database.files, experiment.database.subjects, strict=True))
    total = sum(task.probes for task in plan.tasks)
    done = total - sum(task.probes for task in pending)
    with tqdm.tqdm(total=total, initial=done, unit="probe", leave=False, disable=None) as bar:
        for tasks in groups:
            name, settings, _ = tasks[0].training
            bar.set_description(name)
            method, trained = options.methods[name], None
            for task in tasks:
                split = planning.split_for(experiment, options, task.condition)
                with planning.blaming(name):
                    trained = trained or _train(method, settings, split, cache)
                    result, maps = _test(*trained, split, subjects, cache, bar.update)
                shown = {}
                if task.key in plan.shown:
                    shown = pictures.of_probes(split, result, maps, options.seed)
                    shown["atoms"] = pictures.of_atoms(trained[0], split.gallery.samples[0])
                    objectives = trained[0].learned.get("objectives", ())
                    shown["objectives"] = np.ravel(objectives).tolist()
                    if experiment.draw_rounds:
                        shown["rounds"] = pictures.of_rounds(trained[0], split, options.seed)
                yield task.key, result._replace(pictures=shown)


def _finish(
    experiment: Experiment, options: Options, plan: Plan, kept: Journal, about: Row
) -> None:
    """Runs the tasks that the journal lacks, and records each as it ends."""
    replacing = (options.folder / journal.REPORT).exists()
    pending = [task for task in plan.tasks if task.key not in kept.results]
    for key, result in _work(experiment, options, plan, pending):
        kept.add(key, result)
        rows = [entry.row for entry in tables.entries(experiment, options, plan, kept.results)]
        if not replacing:
            partial = about | {"complete": False, "rows": rows}
            output.write({options.folder / journal.RESULTS: output.as_json(partial, indent=None)})
        tables.announce(plan, key, result, len(kept.results))


def run(experiment: Experiment, options: Options) -> Row:
    """Runs what is left of an experiment, prints its table, and returns what `results.json` holds.

    Finished rows reach the journal and `results.json` as they come. Where the folder holds a
    finished run, its outputs stay as they are until the new ones replace them together.
    No other run can use the folder meanwhile.
    """
    files = [options.folder / name for name in (*journal.FILES, *experiment.attachments)]
    with output.claim(files, overwrite=options.overwrite or options.resume):
        return _run(experiment, options)


def _run(experiment: Experiment, options: Options) -> Row:
    folder = options.folder
    plan = planning.plan(experiment, options)
    kept = Journal(options, plan)
    about = {
        "experiment": experiment.title,
        "synthetic": plan.synthetic,
        "notes": tables.notes(experiment, options, plan),
        "flags": options.flags,
        **output.environment(),
    }
    with (watch := Stopwatch()).timing():
        _finish(experiment, options, plan, kept, about)
    entries = tables.entries(experiment, options, plan, kept.results)
    with watch.timing():
        results, files, text = outputs.finished(experiment, plan, about, entries, options.seed)
    results["compile_seconds"] = watch.compiling
    files = {journal.RESULTS: output.as_json(results), **files, **experiment.attachments}
    output.write({folder / name: content for name, content in files.items()})
    beside = [name for name in files if name != journal.REPORT]
    print(f"{text}\n\nWrote {folder / journal.REPORT}, and beside it {', '.join(beside)}.")
    return results
