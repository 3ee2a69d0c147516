"""MEC and SSEC, with SciPy for the codes and PyMaxflow for the supports."""

import maxflow
import numpy as np
import scipy.ndimage
from numpy import ndarray

from radl_jax.apps.benchmark.peers.features import orientation_field
from radl_jax.apps.benchmark.peers.solvers import Dictionary, closest, closest_unweighted, unit
from radl_jax.apps.benchmark.peers.working_set import Coder, fit
from radl_jax.mec import default_smoothness

_RIGHT_AND_DOWN = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]])


def _support(
    error: ndarray, threshold: float, coupling: float, last: ndarray, bias: float = 0
) -> ndarray:
    """The graph cut of MEC's eq. 15, or the last support if that would hide everything."""
    costs = -np.log(threshold) * (1 - 1.5 * (error > threshold)) - bias
    if costs.min() >= 0:
        return np.zeros(costs.shape, bool)
    graph = maxflow.GraphFloat(costs.size, 2 * costs.size)
    nodes = graph.add_grid_nodes(costs.shape)
    graph.add_grid_edges(nodes, coupling, _RIGHT_AND_DOWN, symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(costs, 0), np.maximum(-costs, 0))
    graph.maxflow()
    cut = graph.get_grid_segments(nodes)
    return last if cut.all() else cut


def _clean_code(coder: Coder, seen: ndarray) -> ndarray:
    return coder.code(None if seen.all() else seen)


def mec(
    probes: ndarray, dictionary: Dictionary, labels: ndarray, gallery: ndarray, mean_face: ndarray
) -> list[int]:
    """MEC's Algorithm 1 for at most five rounds."""
    found, mean_field = [], orientation_field(mean_face)
    for image in probes:
        field, guess, support = orientation_field(image), mean_face, np.zeros(image.shape, bool)
        coder = Coder(dictionary, field.ravel(), None)
        for turn in range(5):
            error = 1 - np.sum(field * (orientation_field(guess) if turn else mean_field), axis=0)
            error = 1 - np.exp(-(scipy.ndimage.uniform_filter(error, 3) ** 2) / (2 * 0.75**2))
            last, support = support, _support(error, 0.3, default_smoothness(image.size), support)
            if turn and (support == last).all():
                break
            seen = np.tile(~support.ravel(), 2)
            x = _clean_code(coder, seen)
            guess = np.tensordot(x[x > 0], gallery[x > 0], 1)
        found.append(closest(field.ravel(), seen, x, dictionary.atoms, labels))
    return found


def mec_no_support(probes: ndarray, dictionary: Dictionary, labels: ndarray) -> ndarray:
    """One NNLS on each probe's IGO features, all on one Gram matrix."""
    overlaps = probes @ dictionary.columns
    codes = [
        Coder(dictionary, y, None, o).code(None) for y, o in zip(probes, overlaps, strict=True)
    ]
    return closest_unweighted(overlaps, np.array(codes), dictionary.gram, labels)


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
    coder = Coder(dictionary, y, None)
    x, support = coder.code(None), np.zeros(image.shape, bool)
    floor = 1e-6 * np.max(y * y)
    variance = max(np.mean((y - fit(x, atoms)) ** 2), floor)

    if variance < 0.25 * y.var():
        return closest(y, None, x, atoms, labels)

    def pixel_error(x: ndarray) -> ndarray:
        e = (y - fit(x, atoms)).reshape(image.shape)
        return scipy.ndimage.uniform_filter(np.sqrt(-np.expm1(-e * e / (2 * variance))), 3)

    def cost(x: ndarray, support: ndarray) -> float:
        e = (y - fit(x, atoms))[~support.ravel()]
        misfit = len(e) / len(y) * np.log(max(np.mean(e * e), floor) / (0.8 * y.var()))
        return misfit + 0.04 * _irregularity(support)

    error, plain, kept = pixel_error(x), cost(x, support), (support, x)
    coupling = 2 * default_smoothness(y.size)
    for threshold in _two_means(error) * 0.7 ** np.arange(5):
        last, support = support, _support(error, threshold, coupling, support, bias=-1e-5)
        if (support != last).any():
            x = _clean_code(coder, ~support.ravel())
            error = pixel_error(x)
            kept = (support, x) if cost(x, support) <= plain else kept
    return closest(y, ~kept[0].ravel(), kept[1], atoms, labels)


def ssec(probes: ndarray, dictionary: Dictionary, labels: ndarray) -> list[int]:
    """Five cuts of the pixel error at a falling threshold, of which the last useful one decides."""
    return [_ssec_label(image, dictionary, labels) for image in probes]
