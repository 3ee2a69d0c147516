"""The two papers in plain float64 NumPy and SciPy, sharing no code with the library."""

import numpy as np
import scipy.ndimage
import scipy.optimize
import scipy.sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow
from scipy.special import expit


def unit(x):
    x = np.asarray(x, float)
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def objective(atoms, y, w, lam, x):
    atoms, y, w, x = (np.asarray(a, float) for a in (atoms, y, w, x))
    return np.sum(w * (y - x @ atoms) ** 2) + np.sum(lam * np.abs(x))


def _triangle(rows):
    """R with RᵀR = rows @ rows.T. Real problems are too many for QR, and fit for Cholesky."""
    if rows.shape[1] < 2000:
        return np.linalg.qr(rows.T, mode="r")
    return np.linalg.cholesky(rows @ rows.T + 1e-13 * np.eye(len(rows))).T


def lasso(atoms, y, w, lam, nonnegative=False):
    """The exact solution. The dual is a least-distance problem, which NNLS solves."""
    root = np.sqrt(np.asarray(w, float))
    triangle = _triangle(np.vstack([atoms * root, y * root]))
    lengths, size = np.linalg.norm(triangle[:, :-1], axis=0), np.linalg.norm(triangle[:, -1])
    if size == 0:
        return np.zeros(len(atoms))
    lengths[lengths == 0] = 1
    a, b = triangle[:, :-1] / lengths, triangle[:, -1] / size
    if not np.any(lam):
        x = scipy.optimize.nnls(a, b)[0] if nonnegative else np.linalg.lstsq(a, b)[0]
        return x * size / lengths
    signs = [1] if nonnegative else [1, -1]
    half = np.asarray(lam, float) / 2 / lengths / size
    matrix = np.hstack([np.vstack([-s * a, s * b @ a - half]) for s in signs])
    u = scipy.optimize.nnls(matrix, np.eye(len(matrix))[-1], maxiter=100 * matrix.shape[1])[0]
    return signs @ u.reshape(len(signs), -1) / (1 - matrix[-1] @ u) * size / lengths


def excess(atoms, y, w, lam, x, nonnegative=False):
    """How far the objective at `x` lies above the minimum, relative to it."""
    best = objective(atoms, y, w, lam, lasso(atoms, y, w, lam, nonnegative))
    floor = 1e-6 * objective(atoms, y, w, lam, 0 * np.asarray(x))  # for an exact fit
    return (objective(atoms, y, w, lam, x) - best) / (max(best, floor) or 1)


def weights(e, tau):
    delta = np.sort(e**2)[int(tau * len(e) + 0.5) - 1]
    return expit(8 / delta * (delta - e**2))


def radl_classify(
    y, gallery, labels, auxiliary, lam=1e-4, tau=0.8, rounds=10, start=1, weigh=weights
):
    """Algorithm 1. Returns the class residuals, the code and the weights."""
    y, atoms, w = unit(y), np.vstack([unit(gallery), auxiliary]), start * np.ones(len(y))
    for _ in range(rounds):
        x = lasso(atoms, y, w, lam)
        w = weigh(y - x @ atoms, tau)
    keeps = [np.append(labels == c, np.ones(len(auxiliary))) for c in range(labels.max() + 1)]
    return np.array([np.linalg.norm(np.sqrt(w) * (y - x * keep @ atoms)) for keep in keeps]), x, w


def radl_learn(probes, probe_labels, gallery, gallery_labels, initial, lam, eta, tau, iterations):
    """Algorithm 2, with codes that start on their own subject and atoms kept at unit length."""
    probes, gallery, a, p = unit(probes), unit(gallery), unit(initial), len(gallery)
    own = probe_labels[:, None] == gallery_labels
    keep = np.hstack([own, np.ones((len(probes), len(a)))])
    x = np.hstack([own / own.sum(1, keepdims=True), np.zeros((len(probes), len(a)))])
    w_g, w_c = np.empty_like(probes), np.empty_like(probes)
    for _ in range(iterations):
        atoms = np.vstack([gallery, a])
        for i, y in enumerate(probes):
            w_g[i] = weights(y - x[i] @ atoms, tau)
            w_c[i] = weights(y - x[i] * keep[i] @ atoms, tau)
            stacked = np.hstack([atoms, atoms * keep[i, :, None]])  # eq. 19
            x[i] = lasso(stacked, np.tile(y, 2), np.append(w_g[i], eta * w_c[i]), lam)
        for j in range(len(a)):
            others = np.delete(x[:, p:], j, 1) @ np.delete(a, j, 0)
            phi_g = probes - x[:, :p] @ gallery - others  # eq. 24
            phi_c = probes - x[:, :p] * own @ gallery - others
            code = x[:, p + j]
            a[j] = code @ (w_g * phi_g + eta * w_c * phi_c) / (code**2 @ (w_g + eta * w_c))
        x[:, p:] *= np.linalg.norm(a, axis=1)
        a = unit(a)
    return a


def field(image):
    down, across = np.gradient(np.asarray(image, float))
    angle, flat = np.arctan2(down, across), np.hypot(down, across) <= 2e-6 * np.abs(image)
    return np.where(flat, 0, np.stack([np.cos(angle), np.sin(angle)]))


def structural_error(a, b):
    mean = scipy.ndimage.uniform_filter(1 - (a * b).sum(0), 3, mode="nearest")
    return 1 - np.exp(-(mean**2) / (2 * 0.75**2))


def energy(mask, costs, coupling):
    mask = np.asarray(mask)
    edges = np.sum(mask[1:] != mask[:-1]) + np.sum(mask[:, 1:] != mask[:, :-1])
    return np.asarray(costs, float)[mask].sum() + coupling * edges


def cut(costs, coupling, resolution=1e5):
    """A minimum cut by SciPy, with capacities rounded to `1 / resolution`."""
    ids, n = np.arange(costs.size).reshape(costs.shape), costs.size
    first = np.append(ids[:-1], ids[:, :-1])
    second = np.append(ids[1:], ids[:, 1:])
    tails = np.concatenate([first, second, np.full(n, n), ids.ravel()])
    heads = np.concatenate([second, first, ids.ravel(), np.full(n, n + 1)])
    sides = np.maximum([-costs.ravel(), costs.ravel()], 0).ravel()
    capacities = np.round(resolution * np.append(np.full(2 * len(first), coupling), sides))
    graph = scipy.sparse.csr_array((capacities.astype(np.int32), (tails, heads)), (n + 2, n + 2))
    left = (graph - maximum_flow(graph, n, n + 1).flow) > 0
    return np.isin(ids, breadth_first_order(left, n, return_predecessors=False))


def mec_classify(image, gallery, atoms, labels, smoothness, rounds=5):
    """MEC's Algorithm 1, given the gallery's flattened fields. Returns residuals and support."""
    y, guess, support = field(image), gallery.mean(0), np.zeros(image.shape, bool)
    for _ in range(rounds):
        occluded = structural_error(y, field(guess)) > 0.3
        # In these units the costs are whole numbers, so that rounding breaks no tie.
        found = cut(1 - 1.5 * occluded, smoothness / -np.log(0.3))
        support = support if found.all() else found
        seen = np.tile(~support.ravel(), 2)
        a, b = atoms[:, seen], y.ravel()[seen]
        values, vectors = np.linalg.eigh(a @ a.T)
        root = np.sqrt(np.maximum(values, 1e-9))
        x = scipy.optimize.nnls((vectors * root).T, vectors.T @ (a @ b) / root)[0]
        guess = np.tensordot(x, gallery, 1)
    residuals = [np.sum((b - x[labels == c] @ a[labels == c]) ** 2) for c in np.unique(labels)]
    return np.array(residuals), support
