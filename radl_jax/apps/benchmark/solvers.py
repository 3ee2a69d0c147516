"""The cases for the weighted lasso and NNLS: cold solves, with the algorithms' last weights."""

from collections.abc import Iterator

import numpy as np

from radl_jax import radl
from radl_jax.apps.benchmark.case import Case, batched, vmapped
from radl_jax.apps.benchmark.inputs import Inputs
from radl_jax.apps.benchmark.peers import features, solvers, working_set
from radl_jax.solvers import Dictionary, weighted_lasso, weighted_nnls


def _case(
    inputs: Inputs,
    about: str,
    dictionary: Dictionary,
    signals: np.ndarray,
    weights: np.ndarray,
    lam: float | None,
) -> Case:
    """The lasso, or the NNLS if λ is None."""
    atoms = np.asarray(dictionary.atoms)

    def solve(y: np.ndarray, w: np.ndarray, d: Dictionary) -> object:
        return (weighted_nnls(d, y, w) if lam is None else weighted_lasso(d, y, w, lam)).x

    def objectives(x: np.ndarray) -> np.ndarray:
        errors = signals - x.astype(float) @ atoms
        return np.sum(weights * errors**2, axis=1) + (lam or 0) * np.abs(x).sum(axis=1)

    def compare(ours: np.ndarray, theirs: np.ndarray) -> str:
        worst = np.max(objectives(ours) / objectives(theirs)) - 1
        return f"objective at most {worst:.0e} above the peer's"

    name, library = ("weighted_nnls", "SciPy") if lam is None else ("weighted_lasso", "SPAMS")
    peer = inputs.workers.ready(working_set.solve, (signals, weights), solvers.prepare(atoms), lam)
    about = f"{about}, {len(atoms)} × {atoms.shape[1]}"
    ours = vmapped(solve, (signals, weights), dictionary)
    return Case(name, about, len(signals), ours, 4 * atoms.size, compare, {library: peer})


def _lasso(inputs: Inputs, kind: str) -> Case:
    trained = inputs.trained("radl", kind)
    (dictionary, labels), probes = trained.enrolled, trained.describe(inputs.ar.probes.samples)
    signals = solvers.unit(np.reshape(probes, (len(probes), -1)))
    weights = batched(
        lambda y, d: radl.classify(y, d, labels, num_classes=len(labels)).weights,
        signals,
        dictionary,
    )
    return _case(inputs, f"AR, {kind}", dictionary, signals, weights(), 1e-4)


def cases(inputs: Inputs) -> Iterator[Case]:
    yield _lasso(inputs, "gabor_sqrt")
    yield _lasso(inputs, "pixel")
    gallery, _ = inputs.trained("mec").enrolled
    images = np.asarray(inputs.yaleb.probes.samples, np.float32)
    signals = np.array([features.igo(image) for image in images])
    seen = np.tile(~np.asarray(inputs.yaleb.masks).reshape(len(signals), -1), 2)
    yield _case(inputs, "Yale B, igo", gallery.dictionary, signals, seen, None)
