"""What an experiment declares, and the rows and distinct computations that follow from it."""

import contextlib
import dataclasses
import hashlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from radl_jax import data, features, methods
from radl_jax.faces import Size, fingerprints
from radl_jax.output import Row
from radl_jax.recogniser.enrolment import within

Axes = Mapping[str, Sequence[Any]]

_MOST_SHOWN = 3  # rows of a method
_SETTING = "settings."
# The names that a row or a line of predictions.csv has, whatever is swept.
FIELDS = frozenset(
    (
        *("method", "settings", "accuracy", "interval", "sd", "by_variation", "published"),
        *("probes", "unconverged", "mask_iou", "cmc", "roc", "eer", "eer_sd", "auc", "synthetic"),
        *("seconds", "training_seconds", "compile_seconds", "stranger_probes", "threshold"),
        *("accepted", "accepted_sd", "accepted_interval", "curve", "carried_accepted"),
        *("carried_false_accepts", "carried_false_accepts_range", "file", "variation", "subject"),
        *("enrolled", "label", "score", "converged", "correct"),
    )
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Experiment:
    """A protocol, the axes along which it varies, and the paper's figures of it.

    Attributes:
        title: The heading of the table and the report.
        database: The faces from which the probes come.
        conditions: The values of each argument of `split`. All combinations are run.
        split: Maps one value of each condition, by keyword, to a `data.Split`.
        usual: The paper's "features" and "atoms", for the methods that take any features, unless
            the user asks for others.
        pixel_size: The paper's size for the feature maps that have none of their own.
        tau: The τ of some methods in this experiment, by name.
        published: The paper's accuracy for a row, or None where its text gives none.
        source: What a reader must know of those accuracies.
        averaged: The conditions over which means are reported too.
        repeated: Whether those repeat one measurement, as splits do. Their means then have standard
            deviations, and stand for the rows in tables and tests.
        figures: The caption of the plot along an axis, or of the report's "dictionaries",
            "examples" or "rounds", where it is one of the paper's figures.
        showcase: The conditions whose probes the report pictures.
        draw_rounds: Whether the report draws the `rounds` of the methods that have them.
        notes: What a reader of the figures must know.
        attachments: The text of further outputs, by their file's name.
    """

    title: str
    database: data.Database
    conditions: Axes
    split: Callable[..., data.Split]
    usual: Axes
    pixel_size: Size | None = None
    tau: Mapping[str, float] = dataclasses.field(default_factory=dict)
    published: Callable[[Row], float | None] = lambda row: None
    source: str = ""
    averaged: tuple[str, ...] = ()
    repeated: bool = False
    figures: Mapping[str, str] = dataclasses.field(default_factory=dict)
    showcase: Row = dataclasses.field(default_factory=dict)
    draw_rounds: bool = False
    notes: tuple[str, ...] = ()
    attachments: Mapping[str, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What the user asks of an experiment.

    Attributes:
        methods: The methods to run, by name.
        folder: Where the results go.
        wishes: The values to sweep, by the name of a method's parameter. `size` is left to an
            experiment that has it as a condition.
        max_probes: The most probes that a row classifies; None takes all.
        seed: The seed of every random choice.
        resume: Whether to go on from the rows that `folder` holds.
        overwrite: Whether to replace the results that `folder` holds.
        flags: The command line, for `results.json`.
    """

    methods: Mapping[str, methods.Method]
    folder: Path
    wishes: Axes = dataclasses.field(default_factory=dict)
    max_probes: int | None = None
    seed: int = 0
    resume: bool = False
    overwrite: bool = False
    flags: Row = dataclasses.field(default_factory=dict)


class Training(NamedTuple):
    """All on which a model depends. `faces` is a digest of those that the method looks at."""

    method: str
    settings: methods.Settings
    faces: str


class Task(NamedTuple):
    """One computation, which fills every row that has its `key`: a model on a split's probes."""

    key: str
    training: Training
    condition: Row
    probes: int


class Plan(NamedTuple):
    """An experiment, laid out before any work.

    Attributes:
        cells: Each row's axes and settings, with the key of its task.
        tasks: The distinct computations; those that share a model are adjacent.
        shown: The keys of the tasks that the report pictures.
        swept: The axes that take more than one value.
        fingerprints: By a task's key, those of the images it trains on and of its probes.
        synthetic: Whether any face is rendered.
        strangers: The fewest strangers' probes of a row that has any; 0 if none has.
    """

    cells: list[tuple[Row, str]]
    tasks: list[Task]
    shown: set[str]
    swept: tuple[str, ...]
    fingerprints: dict[str, tuple[list[bytes], list[bytes]]]
    synthetic: bool
    strangers: int


def combinations(axes: Axes) -> list[Row]:
    """Every choice of one value an axis. The last axis changes fastest."""
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def asked(experiment: Experiment, options: Options) -> Axes:
    """The wishes that go to the methods."""
    left = {"size"} & experiment.conditions.keys()
    return {name: values for name, values in options.wishes.items() if name not in left}


def _as_axes(experiment: Experiment, settings: Mapping[str, Any]) -> Row:
    """The settings under their names in a row: `settings.NAME`, where NAME means something else."""
    taken = FIELDS | experiment.conditions.keys()
    return {_SETTING * (name in taken) + name: value for name, value in settings.items()}


def setting_of(axis: str) -> str:
    """The name of the parameter that an axis sweeps.

    >>> setting_of("settings.threshold"), setting_of("lam")
    ('threshold', 'lam')
    """
    return axis.removeprefix(_SETTING)


def split_for(experiment: Experiment, options: Options, condition: Row) -> data.Split:
    """The faces of one condition, with as many probes as the user asked for."""
    return data.sample_probes(experiment.split(**condition), options.max_probes, options.seed)


def _digest(*parts: Any) -> str:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(parts):
        digest.update(leaf.tobytes() if isinstance(leaf, np.ndarray) else repr(leaf).encode())
    return digest.hexdigest()[:32]


def _as_text(fields: Row) -> Row:
    """The fields with their sizes written as on the command line."""
    return {n: "{}x{}".format(*v) if isinstance(v, tuple) else v for n, v in fields.items()}


def _has_size(settings: methods.Settings) -> bool:
    known = settings.features is None or settings.features in features.BY_NAME
    return not known or features.find(settings.features).size is not None


@contextlib.contextmanager
def blaming(method: str) -> Iterator[None]:
    """Puts the method's name before a refusal, since a run has several."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{method}: {error}") from error


def _variants(
    experiment: Experiment, options: Options, name: str, split: data.Split
) -> list[tuple[Row, methods.Settings]]:
    """The axes of each of a method's rows on one split, with the settings that they settle."""
    method = options.methods[name]
    takes_features = method.defaults.features is not None or method.takes_features
    usual = experiment.usual if takes_features else {}
    shape = features.crops.seen_size(split.probes.samples.shape[1:])
    variants = []
    for wishes in combinations({**usual, **asked(experiment, options)}):
        given: Row = {"tau": experiment.tau.get(name), "seed": options.seed} | wishes
        settings = methods.settle(method, num_classes=len(split.names), **given)
        if len(shape) == 1:
            with blaming(name):
                methods.check_vectors(method, wishes)
            settings = settings.replace(features=None, size=None)
        elif takes_features and not settings.size and not _has_size(settings):
            settings = settings.replace(size=experiment.pixel_size)
        axes: Row = {"features": settings.features, "atoms": settings.atoms}
        axes |= {"size": (settings.size or shape) if len(shape) == 2 else None}
        axes |= _as_axes(experiment, wishes)
        if settings.features is None and "features" not in options.wishes:
            axes["features"] = None
        if split.external and "atoms" not in wishes:
            settings = within(settings, split.external)
        variants.append((axes, methods.sized(method, settings, shape)))
    return variants


def _check_sense(
    name: str, method: methods.Method, settings: methods.Settings, split: data.Split
) -> None:
    if split.external is None and method.needs_external:
        raise ValueError(
            f"`methods`: {name} learns from external faces, and this protocol has none"
        )
    available = len(split.external.probes.labels) if split.external else math.inf
    if settings.atoms != method.defaults.atoms and (settings.atoms or 0) > available:
        raise ValueError(
            f"`atoms`: {name} cannot draw {settings.atoms} from {available} external faces"
        )


def plan(experiment: Experiment, options: Options) -> Plan:
    """Lays out the rows. Raises a ValueError if a split or a method makes no sense."""
    cells, prints, synthetic, strangers = [], {}, False, set()
    groups: dict[Training, list[Task]] = {}
    showable: dict[str, dict[str, int]] = {name: {} for name in options.methods}
    for condition in combinations(experiment.conditions):
        split = split_for(experiment, options, condition)
        synthetic |= split.synthetic
        strangers.add(int(np.sum(split.probes.labels < 0)))
        if not (split.probes.labels >= 0).any():
            raise ValueError(f"no probe of an enrolled subject is left for {_as_text(condition)}")
        gallery, probes = fingerprints(split.gallery.samples), fingerprints(split.probes.samples)
        outside = split.external[:2] if split.external else ()
        external = [mark for faces in outside for mark in fingerprints(faces.samples)]
        enrolled = _digest(gallery, split.gallery.labels, split.names)
        taught = _digest(enrolled, external, [faces.labels for faces in outside])
        tested = _digest(probes, split.probes.labels, split.files)
        for name, method in options.methods.items():
            for turn, (axes, settings) in enumerate(_variants(experiment, options, name, split)):
                _check_sense(name, method, settings, split)
                settled = dict(settings.values)
                settings = methods.framed(method, settings, split.gallery.samples)
                training = Training(name, settings, taught if method.learn else enrolled)
                key = _digest(repr(training), tested, split.synthetic)
                row = {"method": name} | axes | condition | {"settings": _as_text(settled)}
                cells.append((_as_text(row), key))
                if key in prints:
                    continue
                prints[key] = (gallery + external if method.learn else gallery, probes)
                if experiment.showcase.items() <= condition.items():
                    showable[name][key] = turn
                task = Task(key, training, condition, len(probes))
                groups.setdefault(training, []).append(task)
    every = {**experiment.usual, **_as_axes(experiment, asked(experiment, options))}
    every |= experiment.conditions
    swept = tuple(a for a in every if len(every[a]) > 1 and len({row[a] for row, _ in cells}) > 1)
    tasks = list(itertools.chain(*groups.values()))
    # A method is pictured under each condition before it is under a second setting.
    shown = {
        key for own in showable.values() for key in sorted(own, key=own.__getitem__)[:_MOST_SHOWN]
    }
    return Plan(cells, tasks, shown, swept, prints, synthetic, min(strangers - {0}, default=0))
