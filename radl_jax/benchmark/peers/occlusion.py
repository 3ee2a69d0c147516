"""MEC and SSEC, with SciPy for the codes and PyMaxflow for the supports."""

import maxflow
import numpy as np
import scipy.ndimage
from numpy import ndarray

from radl_jax.benchmark.peers.features import orientation_field
from radl_jax.benchmark.peers.solvers import Dictionary, closest, code, nnls, unit
from radl_jax.mec import default_smoothness

_RIGHT_AND_DOWN = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]])


def _support(error: ndarray, threshold: float, coupling: float, last: ndarray) -> ndarray:
    """The graph cut of MEC's eq. 15, or the last support if that would hide everything."""
    costs = -np.log(threshold) * (1 - 1.5 * (error > threshold))
    if costs.min() >= 0:
        return np.zeros(costs.shape, bool)
    graph = maxflow.GraphFloat(costs.size, 2 * costs.size)
    nodes = graph.add_grid_nodes(costs.shape)
    graph.add_grid_edges(nodes, coupling, _RIGHT_AND_DOWN, symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(costs, 0), np.maximum(-costs, 0))
    graph.maxflow()
    cut = graph.get_grid_segments(nodes)
    return last if cut.all() else cut


def _clean_code(dictionary: Dictionary, y: ndarray, seen: ndarray) -> ndarray:
    return code(dictionary, y, None if seen.all() else seen, None)


def mec(
    probes: ndarray, dictionary: Dictionary, labels: ndarray, gallery: ndarray, mean_face: ndarray
) -> list[int]:
    """MEC's Algorithm 1 for at most five rounds."""
    found = []
    for image in probes:
        field, guess, support = orientation_field(image), mean_face, np.zeros(image.shape, bool)
        for turn in range(5):
            error = 1 - np.sum(field * orientation_field(guess), axis=0)
            error = 1 - np.exp(-(scipy.ndimage.uniform_filter(error, 3) ** 2) / (2 * 0.75**2))
            last, support = support, _support(error, 0.3, default_smoothness(image.size), support)
            if turn and (support == last).all():
                break
            seen = np.tile(~support.ravel(), 2)
            x = _clean_code(dictionary, field.ravel(), seen)
            guess = np.tensordot(x[x > 0], gallery[x > 0], 1)
        found.append(closest(field.ravel(), seen, x, dictionary.atoms, labels))
    return found


def mec_no_support(probes: ndarray, dictionary: Dictionary, labels: ndarray) -> list[int]:
    """One NNLS on each probe's IGO features, all on one factor."""
    codes = (nnls(dictionary.factor, overlaps) for overlaps in probes @ dictionary.columns)
    pairs = zip(probes, codes, strict=True)
    return [closest(y, None, x, dictionary.atoms, labels) for y, x in pairs]


def _two_means(values: ndarray) -> float:
    boundary = values.mean()
    for _ in range(16):
        high = values > boundary
        if high.any() and not high.all():
            boundary = (values[high].mean() + values[~high].mean()) / 2
    return float(boundary)


def _irregularity(support: ndarray) -> float:
    boundary = sum(np.count_nonzero(np.diff(support, axis=axis)) for axis in (0, 1))
    return boundary / (np.count_nonzero(support) or 1) ** 0.5


def _ssec_label(image: ndarray, dictionary: Dictionary, labels: ndarray) -> int:
    atoms, y = dictionary.atoms, unit(image.ravel())
    x, support = code(dictionary, y, None, None), np.zeros(image.shape, bool)
    variance = max(np.mean((y - x @ atoms) ** 2), 1e-6 * np.max(y * y))

    def pixel_error(x: ndarray) -> ndarray:
        e = (y - x[x > 0] @ atoms[x > 0]).reshape(image.shape)
        return scipy.ndimage.uniform_filter(np.sqrt(-np.expm1(-e * e / (2 * variance))), 3)

    error, rounds, faults = pixel_error(x), [], []
    for threshold in _two_means(error) * 0.7 ** np.arange(5):
        last, support = support, _support(error, threshold, 2 * default_smoothness(y.size), support)
        if (support != last).any():
            x = _clean_code(dictionary, y, ~support.ravel())
            error = pixel_error(x)
        rounds.append((~support.ravel(), x))
        faults.append((error[~support].mean(), _irregularity(support)))
    seen, x = rounds[np.argmin(faults / (np.ptp(faults, axis=0) + 1e-12) @ [1, 0.5])]
    return closest(y, seen, x, atoms, labels)


def ssec(probes: ndarray, dictionary: Dictionary, labels: ndarray) -> list[int]:
    """Five cuts of the pixel error at a falling threshold, of which the best decides."""
    return [_ssec_label(image, dictionary, labels) for image in probes]
