"""Each built-in method's peer, from image to label."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy import ndarray

from radl_jax.apps.benchmark.peers import (
    coding,
    features,
    linear,
    occlusion,
    solvers,
    subspaces,
    unified,
)
from radl_jax.faces import Size
from radl_jax.methods import Settings

_AT_ONCE = 128


class Peer(NamedTuple):
    """Another way to run a method on the gallery that we enrolled.

    Attributes:
        libraries: What does the work.
        describe: Maps an image and the `size` setting to what `classify` takes.
        classify: Maps described probes and the `model` to labels.
        model: What was prepared.
        unknowns: The atoms of a lasso that it forms anew for each probe; 0 if it forms none.
    """

    libraries: str
    describe: Callable[..., ndarray]
    classify: Callable[..., Any]
    model: tuple[Any, ...]
    unknowns: int = 0


def recognise(images: ndarray, peer: Peer, size: Size | None) -> ndarray:
    """The images' labels, a batch at a time."""
    found = []
    for batch in np.array_split(images, -(-len(images) // _AT_ONCE)):
        probes = [peer.describe(np.asarray(image, np.float32), size) for image in batch]
        found.append(peer.classify(np.array(probes), *peer.model))
    return np.concatenate(found)


def _coding_peer(name: str, atoms: ndarray, labels: ndarray, settings: Settings) -> Peer:
    """The peer of a method whose model is a dictionary of the features that the settings name."""
    dictionary, lam, tau = solvers.prepare(atoms), settings.lam, settings.tau
    describe = features.BY_NAME[settings.features or "pixel"]

    def peer(libraries: str, classify: Callable[..., Any], *options: Any) -> Peer:
        unknowns = len(atoms) if classify is coding.radl and libraries == "SPAMS" else 0
        return Peer(libraries, describe, classify, (dictionary, labels, *options), unknowns)

    match name:
        case "src" | "esrc" | "adl":
            return peer("SPAMS", coding.src, lam)
        case "radl" | "radl_no_dl" | "ksvd":
            return peer("SPAMS", coding.radl, lam, tau)
        case "welsch":
            return peer("SPAMS", coding.radl, lam, tau, coding.welsch)
        case "rsc":
            mean_face = solvers.unit(atoms.mean(axis=0))
            return peer("SPAMS", coding.radl, lam, tau, coding.logistic, mean_face)
        case "cesr":
            return peer("NumPy", coding.cesr)
        case "src_identity" | "svdl":
            return peer("NumPy", coding.sparse_errors, lam, *np.linalg.eigh(dictionary.gram))
        case "ssec":
            return peer("SciPy, PyMaxflow", occlusion.ssec)._replace(describe=features.resize)
    raise ValueError(f"the method {name!r} has no peer")


def peer_of(name: str, model: Any, settings: Settings) -> Peer:
    """The peer of a built-in method, given our model."""
    model = jax.device_get(model)
    match name:
        case "unified":
            return Peer("NumPy", features.resize, unified.classify, (unified.prepare(model),))
        case "pcrc":
            return Peer("NumPy", features.resize, subspaces.pcrc, subspaces.prepare_pcrc(*model))
        case "agl":
            describe = features.BY_NAME[settings.features or "pixel"]
            return Peer("NumPy", describe, subspaces.agl, (*model[0], *model[1:]))
        case "nearest" | "crc" | "lrc":
            describe = features.BY_NAME[settings.features]
            return Peer("NumPy", describe, getattr(linear, name), (*model[0], model[1]))
        case "igo_pca":
            ((real, difference, _), gallery), labels = model
            axes = np.ascontiguousarray(real - 1j * (real + difference))
            return Peer("NumPy", features.igo, subspaces.igo_pca, (axes, gallery, labels))
    gallery, labels = model
    if name not in ("mec", "mec_no_support"):
        return _coding_peer(name, gallery.atoms, labels, settings)
    atoms = gallery.dictionary.atoms
    coded = solvers.prepare(atoms), labels
    if name == "mec_no_support":
        return Peer("SciPy", features.igo, occlusion.mec_no_support, coded)
    prepared = (*coded, gallery.images, gallery.images.mean(axis=0))
    return Peer("SciPy, PyMaxflow", features.resize, occlusion.mec, prepared)
