"""The model file: a ZIP archive of one JSON record and plain NumPy arrays.

It holds only what stays meaningful from release to release. Features and factorisations are made
again on loading.
"""

import functools
import hashlib
import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from radl_jax import methods, output, photos
from radl_jax.faces import External, Faces
from radl_jax.features import crops
from radl_jax.recogniser import inputs, intake
from radl_jax.recogniser.calibration import Calibration
from radl_jax.recogniser.model import Model, prepare

FORMAT = "radl_jax model"
VERSION = 2
_RECORD = "model.json"
_OWN = "(a Method object)"
_MAX_BYTES = 4 * 2**30


class _Refusal(ValueError):
    """A whole file that this release will not open. The message continues the file's name."""


@functools.cache
def _release() -> str:
    """A digest of this package's code. A calibration holds only for the scores of that code."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Writes the model as one file, for its owner alone. What was there stays until that is whole.

    >>> save(recogniser.fit(np.eye(2), ["ann", "bob"], method="nearest"), "people.model")
    """
    record = {
        "format": FORMAT,
        "version": VERSION,
        "method": model.method if isinstance(model.method, str) else _OWN,
        "settings": dict(sorted(model.choices.values.items())),
        "aligned": model.aligned,
        "names": model.names,
        "learned": sorted(model.learned),
        "external_names": model.external_names if model.external else None,
        "calibration": model.calibration and model.calibration._asdict(),
        "release": _release(),
    }
    arrays = {"images": model.gallery.samples, "labels": model.gallery.labels}
    arrays |= {f"learned/{name}": model.learned[name] for name in sorted(model.learned)}
    if model.external:
        references, probes, variations = model.external
        for part, faces in {"references": references, "probes": probes}.items():
            arrays |= {f"external/{part}": faces.samples, f"external/{part}_labels": faces.labels}
        arrays |= {} if variations is None else {"external/variations": variations}
    if sum(np.asarray(array).nbytes for array in arrays.values()) > _MAX_BYTES - 2**24:
        raise ValueError(f"cannot write {path}: a model holds at most {_MAX_BYTES >> 30} GiB")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model always gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_RECORD), output.encode(output.as_json(record)))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, np.asarray(array), allow_pickle=False)
    output.write({Path(path): buffer.getvalue()})


def load(path: str | os.PathLike[str], *, method: str | methods.Method | None = None) -> Model:
    """Opens a saved model. Nothing is unpickled, and no code that the file names is imported.

    One that another release saved, or that is for your own method, is calibrated anew.

    Args:
        path: The file.
        method: The method that the file must be for. Your own must be given again.

    Raises:
        ValueError: The file is damaged, of a newer format, or for another method.
        OSError: It cannot be opened.

    Examples:
        >>> save(recogniser.fit(np.eye(2), ["ann", "bob"], method="nearest"), "people.model")
        >>> load("people.model").names
        ('ann', 'bob')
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
    if methods.uses_network(methods.find(model.method), model.settings):
        photos.detection.prepare()  # What is missing here is not the file's fault.
        photos.sface_weights()
    try:
        return prepare(model, calibration=model.calibration)
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"{path} does not fit the method {model.method} ({error})") from error


def _record(archive: zipfile.ZipFile, method: str | methods.Method | None) -> dict[str, Any]:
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
    if named in methods.NAMES:
        same = method is None or method == named or method is methods.find(named)
    else:  # An object has no name to compare, but its settings and arrays must fit.
        same = method == named or not isinstance(method, str) or (named == _OWN and ":" in method)
    if not same:
        other = repr(method) if isinstance(method, str) else "the one given"
        raise _Refusal(f"is for the method {named!r}, not {other}")
    return record | {"method": named if named in methods.NAMES else method}


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    # Only reading a member to its end verifies its checksum.
    array = np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
    if array.dtype.kind in "fc" and not np.isfinite(array).all():
        raise _Refusal(f"is damaged: {name}.npy has numbers that are NaN or infinite")
    return array


def _faces(archive: zipfile.ZipFile, samples: str, labels: str, shape: Any = None) -> Faces:
    array = _array(archive, samples)
    shape = shape or (crops.SHAPE if array.ndim == 4 else None)
    faces = Faces(intake.sound_samples(samples, array, shape), _array(archive, labels))
    if faces.labels.shape != (len(faces.samples),) or faces.labels.dtype.kind not in "iu":
        raise ValueError("its labels do not fit its images")
    return faces


def _external(archive: zipfile.ZipFile, shape: tuple[int, ...]) -> External:
    references, probes = (
        _faces(archive, f"external/{part}", f"external/{part}_labels", shape)
        for part in ("references", "probes")
    )
    known = "external/variations.npy" in archive.namelist()
    return External(references, probes, _array(archive, "external/variations") if known else None)


def _calibration(record: dict[str, Any]) -> Calibration | None:
    if record.get("release") != _release() or record["method"] not in methods.NAMES:
        return None
    calibration = record["calibration"] and Calibration(**record["calibration"])
    if calibration and not np.isfinite(calibration.threshold(0.01)):
        raise _Refusal("is damaged: its calibration has numbers that are NaN or infinite")
    return calibration


def _read(archive: zipfile.ZipFile, method: str | methods.Method | None) -> Model:
    """Version 1 lacks the external faces and the calibration, and is otherwise the same."""
    record = _record(archive, method)
    try:
        settings = inputs.settled(record["method"], record["settings"])
    except ValueError as error:
        raise _Refusal(f"cannot be used: {error}") from error
    samples, labels = _faces(archive, "images", "labels")
    names = inputs.checked_names("names", record["names"], len(set(record["names"])))
    if set(labels.tolist()) != set(range(len(names))):
        raise ValueError("its labels do not fit its images and names")
    outsiders = record.get("external_names")
    return Model(
        method=record["method"],
        names=tuple(names),
        aligned=bool(record["aligned"]),
        settings=settings,
        gallery=Faces(samples, labels.astype(np.int32)),
        external=None if outsiders is None else _external(archive, samples.shape[1:]),
        external_names=tuple(outsiders or ()),
        learned={name: _array(archive, f"learned/{name}") for name in record["learned"]},
        calibration=_calibration(record),
    )
