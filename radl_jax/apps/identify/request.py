"""What a run is asked to do, and all that can be refused before any image is read."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from radl_jax import data, methods, output
from radl_jax.data.layouts import NamesFrom
from radl_jax.recogniser import inputs
from radl_jax.recogniser.enrolment import default_method

ROLES = ("gallery", "probes", "external")
PREDICTIONS, RESULTS, REPORT = FILES = ("predictions.csv", "results.json", "report.html")


class Request(NamedTuple):
    """The flags of `experiments.identify`, which the messages name.

    Attributes:
        paths: The folder or file of each of the `ROLES` that was given.
        packing: Options of `data.read_arrays`, each with its value for some of the roles.
        settings: The method's settings that were given.
        flags: The record for `results.json`.
        remove: The names of people to erase, as a line of CSV.
        names_from: Where people's names stand in the folders, for some of the roles.
    """

    paths: Mapping[str, Path]
    packing: Mapping[str, Mapping[str, Any]]
    settings: Mapping[str, Any]
    flags: Mapping[str, Any]
    method: str | None = None
    model: Path | None = None
    save_model: Path | None = None
    eyes: Path | None = None
    names_from: Mapping[str, NamesFrom] | None = None
    vectors: bool = False
    photos: bool = False
    cropped: tuple[str, ...] = ()
    far: float | None = None
    threshold: float | None = None
    closed_set: bool = False
    remove: str | None = None
    list: bool = False
    out_dir: Path | None = None
    overwrite: bool = False
    seed: int = 0

    @property
    def acceptance(self) -> dict[str, Any]:
        """What was given of `predict`'s options for telling strangers apart."""
        given = {
            "far": self.far,
            "threshold": self.threshold,
            "closed_set": self.closed_set or None,
        }
        return {name: value for name, value in given.items() if value is not None}


def check(request: Request) -> Path | None:
    """Refuses flags that do not go together. Returns the results' folder, if there are probes."""
    paths = request.paths
    if len(request.acceptance) > 1:
        raise ValueError(f"give only one of --{' and --'.join(request.acceptance)}")
    check_photos(request)
    if request.remove and not (request.model and request.save_model):
        raise ValueError(
            "--remove needs --model and --save_model: to change the model itself, give it as both, "
            "with --overwrite"
        )
    if "gallery" not in paths and not request.model:
        raise ValueError("give --gallery, or a saved --model")
    if "probes" not in paths and not request.save_model and not request.list:
        raise ValueError("give --probes to identify, --save_model to keep the model, or --list")
    for flag, path in {**paths, "model": request.model, "eyes": request.eyes}.items():
        if path and not path.exists():
            raise ValueError(f"--{flag} {path} does not exist")
    for flag, values in request.packing.items():
        if not any(data.is_array_file(paths[role]) for role in values if role in paths):
            raise ValueError(f"--{flag} is for MATLAB and NumPy files, and applies to none here")
    trees = [role for role, path in paths.items() if not data.is_array_file(path)]
    if request.names_from and not request.names_from.keys() & trees:
        raise ValueError("--names_from is for folders of images, and applies to none here")
    _check_method(request)
    folder = None
    if "probes" in paths:
        folder = output.choose_folder(request.out_dir, "identify", FILES, reuse=request.overwrite)
    if request.save_model:
        _check_model_file(request, request.save_model, folder)
    return folder


def check_photos(request: Request) -> None:
    """Refuses the flags that make no sense where the faces are found in photographs."""
    for flag in ("eyes", "cropped", "vectors"):
        if request.photos and getattr(request, flag):
            raise ValueError(
                f"--{flag} does not apply to --photos, whose faces are found and aligned"
            )


def _check_method(request: Request) -> None:
    if request.model:
        for flag in [*request.settings, *{"external"} & set(request.paths)]:
            raise ValueError(f"--{flag} cannot change a saved --model: make a new one by --gallery")
        return
    name = request.method or default_method(request.photos)
    try:
        inputs.settled(name, dict(request.settings))
    except ValueError as error:
        raise ValueError(f"--method: {error}") from error
    if request.vectors:
        methods.check_vectors(methods.find(name), request.settings)
    if methods.find(name).needs_external and "external" not in request.paths:
        raise ValueError(f"--method {name} needs --external faces to learn from")


def _check_model_file(request: Request, path: Path, folder: Path | None) -> None:
    output.check_writable(path)
    others = [*request.paths.values(), request.eyes]
    others += [folder, *folder.parents, *(folder / name for name in FILES)] if folder else []
    if path.resolve() in {other.resolve() for other in others if other}:
        raise ValueError(f"--save_model {path} is also an input or a result of this run")
    if os.path.lexists(path) and not request.overwrite:
        raise ValueError(f"--save_model {path} exists: pass --overwrite")
