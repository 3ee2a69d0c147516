"""The nearest neighbour, CRC and LRC, on many probes at once."""

import numpy as np
from numpy import ndarray

from radl_jax.apps.benchmark.peers.solvers import unit


def nearest(
    probes: ndarray, mean: ndarray, rows: ndarray, squares: ndarray, labels: ndarray
) -> ndarray:
    return labels[np.argmin(squares - 2 * (probes - mean) @ rows.T, axis=1)]


def _energies(
    probes: ndarray, atoms: ndarray, coder: ndarray, labels: ndarray
) -> tuple[ndarray, ndarray]:
    """Each class's squared residual, and the squared length of its code."""
    y, members = unit(probes), np.eye(labels.max() + 1, dtype=probes.dtype)[labels]
    x, within = y @ coder, atoms @ atoms.T * (labels[:, None] == labels)
    return 1 + x * (x @ within - 2 * y @ atoms.T) @ members, x * x @ members


def crc(probes: ndarray, *model: ndarray) -> ndarray:
    return np.divide(*_energies(probes, *model)).argmin(axis=1)


def lrc(probes: ndarray, *model: ndarray) -> ndarray:
    return _energies(probes, *model)[0].argmin(axis=1)
