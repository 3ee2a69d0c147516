"""The same algorithms on SPAMS, SciPy, OpenCV and NumPy, written to be as fast as those allow.

Each function takes a share of the samples first, and runs on one core; `workers` spreads the
shares. Products are float32, as ours are, and the exact solvers get the small Gram matrix.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import maxflow
import numpy as np
import scipy.fft
import scipy.linalg
import scipy.ndimage
import scipy.optimize
import scipy.sparse
from numpy import ndarray
from scipy.special import expit

from radl_jax.mec import default_smoothness

Weigh = Callable[[ndarray, float], ndarray]
_RIGHT_AND_DOWN = np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]])


def unit(x: ndarray) -> ndarray:
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def _delta(squares: ndarray, tau: float) -> ndarray:
    rank = int(tau * len(squares) + 0.5) - 1
    return np.partition(squares, rank)[rank] + 1e-30


def logistic(e: ndarray, tau: float) -> ndarray:
    return expit(8 - 8 / _delta(e * e, tau) * e * e)


def welsch(e: ndarray, tau: float) -> ndarray:
    return np.exp(-e * e / _delta(e * e, tau))


def correntropy(e: ndarray, tau: float) -> ndarray:
    return np.exp(-e * e / np.mean(e * e))


def _gram(columns: ndarray, y: ndarray, w: ndarray) -> tuple[ndarray, ndarray]:
    """AWAᵀ and AWy for atoms as columns. Where the weights are a mask, hidden rows are left out."""
    if w.dtype == bool:
        rows, y = columns[w], y[w]
    else:
        rows, y = columns * np.sqrt(w)[:, None], y * np.sqrt(w)
    return rows.T @ rows, y @ rows


def _lasso(gram: ndarray, overlaps: ndarray, lam: float) -> ndarray:
    """SPAMS's homotopy, for one signal's overlaps with the atoms or for a row of them a signal."""
    import spams

    q = np.asfortranarray(np.atleast_2d(overlaps).T, float)
    # Of the signals, SPAMS reads only their size and their length, which must exceed the fit's.
    signals = np.ones(q.shape, order="F")
    gram = np.asfortranarray(gram, float)
    x = spams.lasso(signals, Q=gram, q=q, lambda1=lam / 2, mode=2, numThreads=1)
    return x.toarray().T.reshape(overlaps.shape).astype(np.float32)


def _nnls(gram: ndarray, overlaps: ndarray) -> ndarray:
    """SciPy's active set on the Gram's Cholesky factor, with the least ridge that lets it exist."""
    for ridge in np.trace(gram) / len(gram) * 10.0 ** np.arange(-7, 0):
        factor, failed = scipy.linalg.lapack.dpotrf(gram + (ridge + 1e-30) * np.eye(len(gram)))
        if not failed:
            break
    target = scipy.linalg.solve_triangular(factor, overlaps, trans="T", check_finite=False)
    return scipy.optimize.nnls(factor, target)[0].astype(np.float32)


def solve(signals: ndarray, weights: ndarray, atoms: ndarray, lam: float | None) -> ndarray:
    """Each signal's weighted lasso, or its weighted NNLS if λ is None."""
    columns = np.ascontiguousarray(atoms.T)
    systems = (_gram(columns, y, w) for y, w in zip(signals, weights, strict=True))
    return np.array([_nnls(*system) if lam is None else _lasso(*system, lam) for system in systems])


def _closest(target: ndarray, w: ndarray, x: ndarray, atoms: ndarray, labels: ndarray) -> int:
    """The class whose share of the code leaves the least weighted residual."""
    used = np.flatnonzero(x[: len(labels)])
    shape = labels.max() + 1, len(atoms)
    parts = scipy.sparse.csr_array((x[used], (labels[used], used)), shape) @ atoms
    return int(np.argmin((parts - target) ** 2 @ w))


def src(probes: ndarray, atoms: ndarray, labels: ndarray, lam: float) -> list[int]:
    """SRC and ESRC: one Gram matrix serves all probes."""
    probes, faces = unit(probes), len(labels)
    codes = _lasso(atoms @ atoms.T, probes @ atoms.T, lam)
    targets, ones = probes - codes[:, faces:] @ atoms[faces:], np.ones_like(probes[0])
    return [_closest(t, ones, x, atoms, labels) for t, x in zip(targets, codes, strict=True)]


def radl(
    probes: ndarray,
    atoms: ndarray,
    labels: ndarray,
    lam: float | None,
    tau: float,
    weigh: Weigh = logistic,
    from_mean_face: bool = False,
) -> list[int]:
    """Algorithm 1 for ten rounds, on nonnegative codes if λ is None."""
    columns, faces, found = np.ascontiguousarray(atoms.T), len(labels), []
    mean_face, unweighted = unit(atoms[:faces].mean(axis=0)), atoms @ columns
    for y in unit(probes):
        w = weigh(y - mean_face, tau) if from_mean_face else None
        for _ in range(10):
            gram, overlaps = (unweighted, atoms @ y) if w is None else _gram(columns, y, w)
            x = _nnls(gram, overlaps) if lam is None else _lasso(gram, overlaps, lam)
            w = weigh(y - x @ atoms, tau)
        found.append(_closest(y - x[faces:] @ atoms[faces:], np.asarray(w), x, atoms, labels))
    return found


def code_externals(
    places: ndarray, codes: ndarray, used: ndarray, atoms: ndarray, scratch: Path
) -> ndarray:
    """Algorithm 2's coding stage. Probes, weights and pulls lie in a file that all cores map."""
    probes, weights, pulls = np.asarray(np.load(scratch, mmap_mode="r+"))
    columns, found = np.ascontiguousarray(atoms.T), []
    for i, x, keep in zip(places, codes, used, strict=True):
        y, own = probes[i], np.flatnonzero(keep)
        w_g, w_c = logistic(y - x @ atoms, 0.8), logistic(y - x * keep @ atoms, 0.8)
        gram, overlaps = _gram(columns, y, w_g)
        class_gram, class_overlaps = _gram(atoms[own].T, y, w_c)
        gram[np.ix_(own, own)] += class_gram
        overlaps[own] += class_overlaps
        x = _lasso(gram, overlaps, 1e-4)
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
        codes = spread(code_externals, (np.arange(len(own)), codes, used), atoms, scratch)
        x = codes[:, faces:]
        steps = spread(_atom_steps, (np.arange(atoms.shape[1]),), x, scratch).T
        codes[:, faces:] *= np.linalg.norm(atoms[faces:] + steps, axis=1)
        atoms[faces:] = unit(atoms[faces:] + steps)
    return atoms[faces:]


def _field(image: ndarray) -> ndarray:
    down, across = np.gradient(image)
    length = np.hypot(down, across)
    return np.stack([across, down]) / np.where(length > 2e-6 * np.abs(image), length, np.inf)


def igo(images: ndarray) -> ndarray:
    return np.array([_field(image).ravel() for image in images])


def graph_cut(costs: ndarray, coupling: float) -> ndarray:
    """PyMaxflow's mask of least energy, on a graph whose memory is reserved beforehand."""
    if costs.min() >= 0:
        return np.zeros(costs.shape, bool)
    graph = maxflow.GraphFloat(costs.size, 2 * costs.size)
    nodes = graph.add_grid_nodes(costs.shape)
    graph.add_grid_edges(nodes, coupling, _RIGHT_AND_DOWN, symmetric=True)
    graph.add_grid_tedges(nodes, np.maximum(costs, 0), np.maximum(-costs, 0))
    graph.maxflow()
    return graph.get_grid_segments(nodes)


def mec(
    probes: ndarray, gallery: ndarray, atoms: ndarray, columns: ndarray, labels: ndarray
) -> list[int]:
    """MEC's Algorithm 1 for at most five rounds."""
    mean_face, found = gallery.mean(axis=0), []
    for image in probes:
        field, guess, support = _field(image), mean_face, np.zeros(image.shape, bool)
        for turn in range(5):
            error = 1 - np.sum(field * _field(guess), axis=0)
            error = 1 - np.exp(-(scipy.ndimage.uniform_filter(error, 3) ** 2) / (2 * 0.75**2))
            costs = -np.log(0.3) * (1 - 1.5 * (error > 0.3))
            cut = graph_cut(costs, default_smoothness(image.size))
            if turn and (cut.all() or (cut == support).all()):
                break
            support = support if cut.all() else cut
            seen = np.tile(~support.ravel(), 2)
            x = _nnls(*_gram(columns, field.ravel(), seen))
            guess = np.tensordot(x[x > 0], gallery[x > 0], 1)
        found.append(_closest(field.ravel(), seen.astype(np.float32), x, atoms, labels))
    return found


def nearest(
    probes: ndarray, mean: ndarray, axes: ndarray, gallery: ndarray, labels: ndarray
) -> ndarray:
    """The cosine nearest neighbour in a subspace, as AGL and IGO-PCA decide."""
    return labels[np.argmax((unit(probes) - mean) @ axes @ gallery.T, axis=1)]


def pixels(images: Sequence[ndarray] | ndarray, size: tuple[int, int]) -> ndarray:
    """OpenCV's antialiased resizing."""
    import cv2

    cv2.setNumThreads(1)
    return np.array([cv2.resize(x, size[::-1], interpolation=cv2.INTER_AREA) for x in images])


def gabor(images: ndarray) -> ndarray:
    """Gabor features by SciPy's FFT, with a mirrored margin of 2.5 times the widest kernel's σ."""
    margin, shape = 10, (108, 80)
    row, column = np.meshgrid(*(scipy.fft.fftfreq(n, 1 / n) for n in shape), indexing="ij")
    k = np.repeat(np.pi / 2 / np.sqrt(2) ** np.arange(3), 4)[:, None, None]
    angle = np.tile(np.pi * np.arange(4) / 4, 3)[:, None, None]
    waves = np.exp(1j * k * (column * np.cos(angle) + row * np.sin(angle))) - np.exp(
        -(np.pi**2) / 2
    )
    bells = k**2 / np.pi**2 * np.exp(-(k**2) * (row**2 + column**2) / (2 * np.pi**2))
    spectra, found = scipy.fft.fft2(bells * waves).astype(np.complex64), []
    for image in pixels(images, (82, 60)):
        spectrum = scipy.fft.fft2(np.pad(image, ((margin, 16), (margin, margin)), "symmetric"))
        bands = scipy.fft.ifft2(spectrum * spectra, overwrite_x=True)[:, margin:-16, margin:-margin]
        found.append(pixels(np.abs(bands), (16, 12)).ravel())
    return np.array(found)
