"""The model file: a ZIP archive of one JSON record and plain NumPy arrays.

It holds only what stays meaningful from release to release. Features and factorisations are made
again on loading.
"""

import dataclasses
import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from radl_jax import methods, output
from radl_jax.faces import Faces
from radl_jax.recogniser import inputs
from radl_jax.recogniser.model import Model, prepare

FORMAT = "radl_jax model"
VERSION = 1
_RECORD = "model.json"
_MAX_BYTES = 4 * 2**30


class _Refusal(ValueError):
    """A whole file that this release will not open. The message continues the file's name."""


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Writes the model as one file. What was there stays until the new file is whole on disk."""
    settings = {name: getattr(model.settings, name) for name in inputs.SETTINGS}
    record = {
        "format": FORMAT,
        "version": VERSION,
        "method": model.method,
        "settings": {name: value for name, value in settings.items() if value is not None},
        "aligned": model.aligned,
        "names": model.names,
        "learned": sorted(model.learned),
    }
    arrays = {"images": model.gallery.samples, "labels": model.gallery.labels}
    arrays |= {f"learned/{name}": model.learned[name] for name in sorted(model.learned)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_RECORD), output.encode(output.as_json(record)))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, np.asarray(array), allow_pickle=False)
    output.write({Path(path): buffer.getvalue()})


def load(path: str | os.PathLike[str], *, method: str | None = None) -> Model:
    """Opens a saved model. Nothing is unpickled, and no code that the file names is imported.

    Args:
        path: The file.
        method: The method that the file must be for. A `module:attribute` must be given again.

    Raises:
        ValueError: The file is damaged, of a newer format, or for another method.
        OSError: It cannot be opened.
    """
    with Path(path).open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                model = _read(archive, method)
        except _Refusal as error:
            raise ValueError(f"{path} {error}") from None
        except Exception as error:  # The ZIP, JSON and NumPy readers raise many kinds.
            from radl_jax.data.images import why_unreadable

            stream.seek(0)
            cause = why_unreadable(stream.read(64), "a saved model")
            raise ValueError(f"{path} {cause} ({error})") from error
    try:
        return prepare(model)
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"{path} does not fit the method {model.method} ({error})") from error


def _record(archive: zipfile.ZipFile, method: str | None) -> dict[str, Any]:
    if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
        raise _Refusal(f"is over the limit of {_MAX_BYTES >> 30} GiB")
    record = json.loads(archive.read(_RECORD))
    if record["format"] != FORMAT or record["version"] < 1:
        raise ValueError(f"{_RECORD} names another format")
    if record["version"] > VERSION:
        raise _Refusal(
            f"is of format version {record['version']}, newer than the {VERSION} that this "
            "release reads: upgrade radl_jax"
        )
    named = record["method"]
    if method is None and named not in methods.NAMES:
        raise _Refusal(
            f"is for the method {named!r}, which is not built in: if you trust that code, "
            "give it as the method again"
        )
    if method not in (None, named):
        raise _Refusal(f"is for the method {named!r}, not {method!r}")
    return record


def _read(archive: zipfile.ZipFile, method: str | None) -> Model:
    def array(name: str) -> np.ndarray:
        # Only reading a member to its end verifies its checksum.
        return np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)

    record = _record(archive, method)
    try:
        settings = inputs.settled(record["method"], record["settings"])
    except ValueError as error:
        raise _Refusal(f"cannot be used: {error}") from error
    images, labels = inputs.sound_images("images", array("images")), array("labels")
    names = inputs.checked_names("names", record["names"], len(set(record["names"])))
    if labels.shape != (len(images),) or set(labels.tolist()) != set(range(len(names))):
        raise ValueError("its labels do not fit its images and names")
    return Model(
        method=record["method"],
        names=tuple(names),
        aligned=bool(record["aligned"]),
        settings=dataclasses.replace(settings, num_classes=len(names)),
        gallery=Faces(images, labels.astype(np.int32)),
        learned={name: array(f"learned/{name}") for name in record["learned"]},
    )
