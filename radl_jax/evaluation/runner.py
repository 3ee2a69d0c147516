"""Running an experiment: train each model once, stream the probes through it, write the outputs."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tqdm

from radl_jax import batching, data, methods, output
from radl_jax.evaluation import journal, metrics, pictures, planning, report, tables
from radl_jax.evaluation.descriptions import Descriptions
from radl_jax.evaluation.journal import Journal, Result
from radl_jax.evaluation.planning import Experiment, Options, Plan, Task
from radl_jax.evaluation.timing import Stopwatch
from radl_jax.faces import Faces
from radl_jax.output import Row


class _Trained(NamedTuple):
    method: methods.Method
    settings: methods.Settings
    learned: methods.Learned
    model: Any
    watch: Stopwatch


def _train(
    method: methods.Method, settings: methods.Settings, split: data.Split, cache: Descriptions
) -> _Trained:
    watch = Stopwatch()
    gallery, external = cache.of(method, settings, split.gallery, watch), split.external
    if external and method.learn:
        external = external._replace(
            gallery=cache.of(method, settings, external.gallery, watch),
            probes=cache.of(method, settings, external.probes, watch),
        )
    with watch.timing():
        learned = methods.learn(method, external, gallery, settings)
        model = methods.enrol(method, gallery, learned, settings)
    return _Trained(method, settings, learned, model, watch)


def _decide(
    trained: _Trained, probes: Faces, cache: Descriptions, watch: Stopwatch
) -> methods.Decision:
    """The decisions on a chunk of probes, less what would fill the memory."""
    method, settings, _, model, _ = trained
    described = np.asarray(cache.of(method, settings, probes, watch).samples)
    with watch.timing():
        decision = batching.concatenate(methods.predict(method, model, described, settings))
    if (shape := decision.class_residuals.shape[1:]) != (settings.num_classes,):
        raise ValueError(
            f"`class_residuals` must have one entry for each of the {settings.num_classes} "
            f"subjects, got shape {shape}"
        )
    maps = decision.occlusion
    if maps is not None and maps.ndim != 3:
        raise ValueError(f"`occlusion` must be (rows, columns), got shape {maps.shape[1:]}")
    return decision._replace(
        class_residuals=None, occlusion=None if maps is None else maps.astype(np.float16)
    )


def _test(
    trained: _Trained,
    split: data.Split,
    subjects: dict[str, str],
    cache: Descriptions,
    advance: Callable[[int], object],
) -> tuple[Row, metrics.Outcomes, np.ndarray | None]:
    """Classifies a split's probes. Returns the measured fields, the outcomes and the maps."""
    watch, chunks = Stopwatch(), []
    for rows in methods.chunks(range(len(split.files))):
        chunk = Faces(*(part[rows[0] : rows[-1] + 1] for part in split.probes))
        chunks.append(_decide(trained, chunk, cache, watch))
        advance(len(chunk.labels))
    labels, _, scores, converged, maps = batching.concatenate(chunks)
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
    measures = metrics.measure(outcomes, trained.settings.seed) | {
        "mask_iou": overlap,
        "seconds": watch.running,
        "training_seconds": trained.watch.running,
        "compile_seconds": watch.compiling + trained.watch.compiling,
    }
    trained.watch.compiling = 0  # only the model's first row paid for it
    return measures, outcomes, maps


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
                try:
                    trained = trained or _train(method, settings, split, cache)
                    measures, outcomes, maps = _test(trained, split, subjects, cache, bar.update)
                except ValueError as error:
                    raise ValueError(f"{name}: {error}") from error
                shown = {}
                if task.shown:
                    image = np.asarray(split.gallery.samples[0])
                    shown = pictures.of_probes(split, outcomes, maps, options.seed)
                    shown["atoms"] = pictures.of_atoms(method, settings, trained.learned, image)
                yield task.key, Result(measures, outcomes, shown)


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
            output.write({options.folder / journal.RESULTS: output.as_json(partial)})
        tables.announce(plan, key, result, len(kept.results))


def run(experiment: Experiment, options: Options) -> Row:
    """Runs what is left of an experiment, prints its table, and returns what `results.json` holds.

    Finished rows reach the journal and `results.json` as they come. Where the folder holds a
    finished run, its three outputs stay as they are until the new ones replace them together.
    """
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
    means = tables.means(entries, experiment.averaged, plan.swept, options.seed)
    results = about | {
        "complete": True,
        "rows": [entry.row for entry in entries],
        "means": [entry.row for entry in means],
    }
    with watch.timing():
        page = report.render(experiment, options, plan, results, entries)
    results["compile_seconds"] = watch.compiling
    output.write(
        {
            folder / journal.PREDICTIONS: tables.predictions(entries),
            folder / journal.RESULTS: output.as_json(results),
            folder / journal.REPORT: page,
        }
    )
    print(tables.as_text(results))
    print(f"\nWrote {folder / journal.REPORT}, {journal.RESULTS} and {journal.PREDICTIONS}.")
    return results
