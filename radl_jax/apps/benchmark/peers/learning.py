"""RADL's Algorithm 2, with SPAMS for the codes and NumPy for the atoms."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy import ndarray

from radl_jax.apps.benchmark.peers.coding import logistic
from radl_jax.apps.benchmark.peers.solvers import lasso, normal_equations, unit


def _code_externals(
    places: ndarray, codes: ndarray, used: ndarray, atoms: ndarray, scratch: Path
) -> ndarray:
    """Algorithm 2's coding stage. Probes, weights and pulls lie in a file that all cores map."""
    probes, weights, pulls = np.asarray(np.load(scratch, mmap_mode="r+"))
    columns, found = np.ascontiguousarray(atoms.T), []
    for i, x, keep in zip(places, codes, used, strict=True):
        y, own = probes[i], np.flatnonzero(keep)
        w_g, w_c = logistic(y - x @ atoms, 0.8), logistic(y - x * keep @ atoms, 0.8)
        gram, overlaps = normal_equations(columns, y, w_g)
        class_gram, class_overlaps = normal_equations(atoms[own].T, y, w_c)
        gram[np.ix_(own, own)] += class_gram
        overlaps[own] += class_overlaps
        x = lasso(gram, overlaps, 1e-4)
        weights[i], pulls[i] = w_g + w_c, w_g * (y - x @ atoms) + w_c * (y - x * keep @ atoms)
        found.append(x)
    return np.array(found)


def _atom_steps(features: ndarray, x: ndarray, scratch: Path) -> ndarray:
    """Eq. 27 for each atom in turn, on a run of features."""
    _, weights, pulls = np.asarray(np.load(scratch, mmap_mode="r"))[
        ..., features[0] : features[-1] + 1
    ]
    steps = x.T @ pulls
    for j in range(len(steps)):
        coupling = (x[:, : j + 1] * x[:, j, None]).T @ weights
        steps[j] = (steps[j] - np.sum(coupling[:j] * steps[:j], axis=0)) / (coupling[j] + 1e-30)
    return steps.T


def learn(
    spread: Callable[..., ndarray], scratch: Path, probes: ndarray, own: ndarray, atoms: ndarray
) -> ndarray:
    """Algorithm 2 for twenty iterations from [D_e, A]; `own` marks each probe's reference faces."""
    np.save(scratch, np.stack([unit(probes)] * 3))
    atoms, faces = unit(atoms), own.shape[1]
    used = np.hstack([own, np.ones((len(own), len(atoms) - faces))], dtype=np.float32)
    codes = used * (np.arange(len(atoms)) < faces) / used[:, :faces].sum(axis=1, keepdims=True)
    for _ in range(20):
        codes = spread(_code_externals, (np.arange(len(own)), codes, used), atoms, scratch)
        x = codes[:, faces:]
        steps = spread(_atom_steps, (np.arange(atoms.shape[1]),), x, scratch).T
        codes[:, faces:] *= np.linalg.norm(atoms[faces:] + steps, axis=1)
        atoms[faces:] = unit(atoms[faces:] + steps)
    return atoms[faces:]
