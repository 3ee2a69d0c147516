"""Any data set under repeated random splits: `experiments.evaluate`, and the same in Python."""

import dataclasses
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from radl_jax import data, output
from radl_jax import methods as interface
from radl_jax.apps import flags
from radl_jax.apps.evaluation import runner
from radl_jax.apps.evaluation import samples as labelled
from radl_jax.apps.evaluation.flags import folder_for
from radl_jax.apps.evaluation.planning import Experiment, Options
from radl_jax.data.databases import own
from radl_jax.methods import Method, Parameter
from radl_jax.output import Row
from radl_jax.recogniser.intake import some

MOST_SPLITS = 1000
_USUAL = ("nearest", "crc", "radl", "unified")
_FOR_PHOTOGRAPHS = ("unified", "sface", "hybrid")
_LEVEL = Parameter(0.0, low=0, high=100)
_RULES = {
    "gallery_images": Parameter(1, low=1),
    "splits": Parameter(1, low=1, high=MOST_SPLITS),
    "external_people": Parameter(0, low=0),
    "stranger_people": Parameter(0, low=0),
    "max_probes": Parameter(1, low=1),
    "seed": interface.COMMON["seed"],
}


def usual_methods(vectors: bool, photos: bool = False) -> list[str]:
    """The methods that run unless others are chosen."""
    if photos:
        return list(_FOR_PHOTOGRAPHS)
    return [name for name in _USUAL if not vectors or interface.find(name).takes_features]


def corruption_of(text: str) -> str:
    """A corruption's name as rows have it, if it is "none" or a shape with the percentage hidden.

    >>> corruption_of("block:50.0")
    'block:50'
    """
    shape, _, level = str(text).partition(":")
    if text != "none" and not (shape in data.SHAPES and level):
        raise ValueError(
            f"`corruption` must be none, or one of {', '.join(data.SHAPES)} with a percentage, as "
            f"in block:50, got {text!r}"
        )
    return text if text == "none" else f"{shape}:{_LEVEL.checked('corruption', level):g}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Protocol:
    """How the samples are split and corrupted. `evaluate` describes the fields."""

    gallery_images: Sequence[int]
    splits: int
    external_people: int
    stranger_people: int
    corruption: Sequence[str]
    occluder: np.ndarray | None = None


def _listing(database: data.Database, roles: Mapping[tuple[int, int], np.ndarray]) -> str:
    """`splits.csv`."""
    files, people = database.files.tolist(), database.subjects.tolist()
    lines = (
        (*place, *sample)
        for place, drawn in roles.items()
        for sample in zip(files, people, drawn.tolist(), strict=True)
    )
    return output.as_csv(["gallery_images", "split", "file", "subject", "role"], lines)


def _notes(
    database: data.Database, roles: Mapping[tuple[int, int], np.ndarray], options: Options
) -> Iterable[str]:
    yield f"There are {len(database.files):,} samples of {len(set(database.subjects)):,} people."
    for count in dict.fromkeys(count for count, _ in roles):
        unused = np.any([drawn == "unused" for (k, _), drawn in roles.items() if k == count], 0)
        if people := np.unique(database.subjects[unused]).tolist():
            yield (
                f"With {count} in the gallery, these people have too few images to be probed, and "
                f"are not enrolled: {some(people)}."
            )
    learners = [name for name, method in options.methods.items() if method.learn]
    if learners and not any("external" in drawn for drawn in roles.values()):
        yield f"There are no external people for {', '.join(learners)} to learn from."


def experiment_on(samples: labelled.Samples, protocol: Protocol, options: Options) -> Experiment:
    """The experiment with a row for each gallery size, corruption and split."""
    database, occluder = samples.database, protocol.occluder
    for name, method in options.methods.items():
        if method.needs_external and not protocol.external_people:
            raise ValueError(f"{name} learns from external faces: pass `external_people`")
    if database.images.ndim == 2 and set(protocol.corruption) != {"none"}:
        raise ValueError("`corruption` hides parts of pictures, and these samples are vectors")
    if occluder is None:
        occluder = data.generated_texture(options.seed)
    seeds = np.random.SeedSequence(options.seed).generate_state(protocol.splits).tolist()
    draw = functools.partial(
        own.draw_roles,
        database.subjects,
        external_people=protocol.external_people,
        stranger_people=protocol.stranger_people,
    )
    roles = {
        (count, split): draw(gallery_images=count, seed=seed)
        for count in protocol.gallery_images
        for split, seed in enumerate(seeds)
    }

    def faces(gallery_images: int, corruption: str, split: int) -> data.Split:
        clean = own.split_by_roles(database, roles[gallery_images, split])
        if corruption == "none":
            return clean
        shape, level = corruption.split(":")
        return data.corrupt(clean, shape, level=float(level), occluder=occluder, seed=seeds[split])

    return Experiment(
        title=f"{database.name}, in {protocol.splits} random split{'s' * (protocol.splits > 1)}",
        database=database,
        conditions={
            "gallery_images": protocol.gallery_images,
            "corruption": protocol.corruption,
            "split": range(protocol.splits),
        },
        split=faces,
        usual={},
        averaged=("split",),
        repeated=True,
        showcase={"split": 0, "gallery_images": protocol.gallery_images[0]},
        draw_rounds=True,
        notes=(*_notes(database, roles, options), *samples.notes),
        attachments={"splits.csv": _listing(database, roles)},
    )


def _listed(name: str, value: Any) -> list[Any]:
    """The values to sweep. A pair of numbers is one `size`."""
    alone = isinstance(value, str) or not isinstance(value, Iterable)
    values = [value] if alone else list(value)
    if not values:
        raise ValueError(f"`{name}` needs a value")
    return [values] if name == "size" and np.issubdtype(type(values[0]), np.integer) else values


def _named(given: Any) -> dict[str, Method]:
    """The methods by their names in the tables. An object without one is known by its place."""
    if not isinstance(given, Mapping):
        listed = enumerate(_listed("methods", given), 1)
        given = {each if isinstance(each, str) else f"method {n}": each for n, each in listed}
    return {str(name): interface.find(given[name]) for name in _listed("methods", given)}


def evaluate(
    samples: Any,
    names: Iterable[str | int] | None = None,
    *,
    methods: str | Method | Iterable[str | Method] | Mapping[str, str | Method] | None = None,
    photos: bool = False,
    gallery_images: int | Iterable[int] = 1,
    splits: int = 10,
    external_people: int = 0,
    stranger_people: int = 0,
    corruption: str | Iterable[str] = "none",
    occluder: np.ndarray | None = None,
    max_probes: int | None = None,
    seed: int = 0,
    out_dir: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> Row:
    """Compares methods on repeated random splits of any labelled faces, and writes the outputs.

    Args:
        samples: A folder of people or an array file; or grey images `(count, height, width)`,
            which are scaled to 0 to 255 as a file's are; or vectors `(count, features)`.
        names: For arrays, whom each sample shows, `(count,)`.
        methods: Names or `Method`s, or a mapping from what the tables are to call them. By default
            nearest, crc, radl and, for images, unified; with `photos`, unified, sface and hybrid.
        photos: Whether the samples are uncropped photographs, as a folder, files or RGB arrays.
        gallery_images: How many images of each person are enrolled; the rest are probes. Swept.
        splits: How many random splits are made.
        external_people: How many people of each split are only learned from.
        stranger_people: How many people of each split are probed with, but not enrolled.
        corruption: "none", or a shape of `data.corrupt` and a percentage, as "block:50". Swept.
        occluder: The picture that hides the probes; by default a generated texture.
        max_probes: Classify only this many probes a row.
        seed: Seeds every random choice.
        out_dir: Where the results go; by default a new folder in `results`.
        resume: Go on from the rows that `out_dir` holds.
        overwrite: Replace the results that `out_dir` holds.
        **settings: A value, or a list to sweep, for any parameter that a method declares. With a
            path, also `names_from` of `data.list_people`, and `vectors`, `image_shape`,
            `images_variable` and `labels_variable` of `data.read_arrays`.

    Returns:
        What `results.json` holds.

    >>> vectors = np.repeat(np.eye(3), 2, axis=0) + np.arange(6)[:, None] / 100
    >>> found = evaluate(vectors, list("aabbcc"), methods="nearest")  # doctest: +ELLIPSIS
    Samples, in 10 random splits...
    >>> found["means"][0]["accuracy"], found["means"][0]["sd"]
    (100.0, 0.0)
    """
    filed = isinstance(samples, str | os.PathLike)
    if filed != (names is None):
        raise ValueError("give a path alone, or else arrays with their `names`")
    reading = {name: settings.pop(name) for name in labelled.OPTIONS if filed and name in settings}

    def checked(name: str, value: Any) -> Any:
        return _RULES[name].checked(name, value)

    counts = (checked("gallery_images", n) for n in _listed("gallery_images", gallery_images))
    asked = {
        "gallery_images": tuple(dict.fromkeys(counts)),
        "splits": checked("splits", splits),
        "external_people": checked("external_people", external_people),
        "stranger_people": checked("stranger_people", stranger_people),
        "corruption": tuple(dict.fromkeys(map(corruption_of, _listed("corruption", corruption)))),
    }
    sampling = {
        "max_probes": None if max_probes is None else checked("max_probes", max_probes),
        "seed": checked("seed", seed),
    }
    folder = folder_for(out_dir, "evaluate", resume, overwrite)
    if names is None:
        found = labelled.read(Path(samples), photos=photos, **reading)
    else:
        found = (labelled.from_photographs if photos else labelled.from_arrays)(samples, names)
    usual = usual_methods(found.database.images.ndim == 2, photos)
    chosen = _named(usual if methods is None else methods)
    wishes = {n: flags.declared(n, _listed(n, v), chosen.values()) for n, v in settings.items()}
    record = {
        "data_dir": Path(samples) if filed else None,
        "methods": list(chosen),
        "photos": photos,
    }
    options = Options(
        methods=chosen,
        folder=folder,
        wishes=wishes,
        resume=resume,
        overwrite=overwrite,
        flags=record | asked | sampling | reading | {"set": wishes},
        **sampling,
    )
    return runner.run(experiment_on(found, Protocol(occluder=occluder, **asked), options), options)
