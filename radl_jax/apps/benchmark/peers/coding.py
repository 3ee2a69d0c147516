"""RADL's Algorithm 1, and the other methods that code a probe's features."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray
from scipy.special import expit

from radl_jax.apps.benchmark.peers.solvers import (
    Dictionary,
    closest,
    closest_unweighted,
    lasso,
    unit,
)
from radl_jax.apps.benchmark.peers.working_set import Coder, fit

Weigh = Callable[[ndarray, float], ndarray]


def _delta(squares: ndarray, tau: float) -> ndarray:
    rank = int(tau * len(squares) + 0.5) - 1
    return np.partition(squares, rank)[rank] + 1e-30


def logistic(e: ndarray, tau: float) -> ndarray:
    return expit(8 - 8 / _delta(e * e, tau) * e * e)


def welsch(e: ndarray, tau: float) -> ndarray:
    return np.exp(-e * e / _delta(e * e, tau))


def radl(
    probes: ndarray,
    dictionary: Dictionary,
    labels: ndarray,
    lam: float,
    tau: float,
    weigh: Weigh = logistic,
    mean_face: ndarray | None = None,
) -> list[int]:
    """Algorithm 1 for ten rounds. RSC starts at a mean face."""
    atoms, faces, found = dictionary.atoms, len(labels), []
    for y in unit(probes):
        w = None if mean_face is None else weigh(y - mean_face, tau)
        coder = Coder(dictionary, y, lam)
        for _ in range(10):
            x = coder.code(w)
            w = weigh(y - fit(x, atoms), tau)
        found.append(closest(y - x[faces:] @ atoms[faces:], w, x, atoms, labels))
    return found


def _fit_or_drop(gram: ndarray, pulls: ndarray, x: ndarray) -> ndarray:
    """Lawson and Hanson's inner loop, from a code and its atoms' products with its residual."""
    gram = gram.astype(float)
    overlaps, free = pulls + gram @ x, np.ones(len(x), bool)
    while True:
        best = np.zeros(len(x))
        best[free] = np.linalg.solve(gram[free][:, free], overlaps[free])
        if not len(below := np.flatnonzero(best < 0)):
            return best.astype(np.float32)
        reach = x[below] / (x - best)[below]
        x = x + reach.min() * (best - x)
        free[below[reach.argmin()]] = False


def cesr(probes: ndarray, dictionary: Dictionary, labels: ndarray) -> list[int]:
    """New weights after each atom that enters. Unfinished probes share a product a round."""
    atoms, probes = dictionary.atoms, unit(probes)
    codes, live = np.zeros((len(probes), len(atoms)), np.float32), np.arange(len(probes))
    errors, weighted, weights = probes.copy(), probes.copy(), np.ones_like(probes)
    for _ in range(200):
        pulls = np.where(codes[live] > 0, 0, weighted[live] @ dictionary.columns)
        on = pulls.max(axis=1) > 16 * np.finfo(np.float32).eps
        if not len(live := live[on]):
            break
        for i, entering in zip(live, pulls.argmax(axis=1)[on], strict=True):
            used, root = np.append(np.flatnonzero(codes[i]), entering), np.sqrt(weights[i])
            scaled = (rows := atoms[used]) * root
            x = _fit_or_drop(scaled @ scaled.T, scaled @ (root * errors[i]), codes[i, used])
            codes[i, used], errors[i] = x, (e := probes[i] - x @ rows)
            weighted[i], weights[i] = weights[i] * e, np.exp(-e * e / (np.mean(e * e) + 1e-30))
    return [closest(*each, atoms, labels) for each in zip(probes, weights, codes, strict=True)]


def _unweighted_labels(
    targets: ndarray, codes: ndarray, dictionary: Dictionary, labels: ndarray
) -> ndarray:
    """The closest classes, once the auxiliary part is off."""
    (atoms, _, gram), faces = dictionary, len(labels)
    overlaps = targets @ atoms[:faces].T - codes[:, faces:] @ gram[faces:, :faces]
    return closest_unweighted(overlaps, codes[:, :faces], gram[:faces, :faces], labels)


def src(probes: ndarray, dictionary: Dictionary, labels: ndarray, lam: float) -> ndarray:
    """SRC and ESRC: one Gram matrix serves all probes."""
    probes = unit(probes)
    codes = lasso(dictionary.gram, probes @ dictionary.columns, lam)
    return _unweighted_labels(probes, codes, dictionary, labels)


def _huber_codes(
    y: ndarray, atoms: ndarray, kink: float, spectrum: ndarray, basis: ndarray
) -> ndarray:
    """ADMM on Σ huber(y - x @ atoms) + kink·‖x‖₁, for all probes at once, to our certificate."""
    codes, moving = np.zeros((len(y), len(atoms)), y.dtype), np.arange(len(y))
    beta, rho = np.minimum(1, 8 * kink / np.abs(y).mean(axis=1, keepdims=True)), 10 * kink
    residual, coded, x, fit = np.zeros_like(y), codes.copy(), codes.copy(), np.zeros_like(y)
    for step in range(1, 4001):
        u, v = (residual / (1 + beta)).clip(-kink / beta, kink / beta), coded.clip(-0.1, 0.1)
        dr, z, on = y - residual + u, coded - v, np.ones(len(y), bool)
        if step % 8 == 0:
            codes[moving], e, dual = z, y - z @ atoms, beta * u
            slope = e.clip(-kink, kink)
            lack = np.abs((dual @ atoms.T - rho * v) @ basis * (2 / (2 + spectrum)) @ basis.T)
            penalty, share = kink * np.abs(z).sum(axis=1), (lack.max(axis=1) / kink).clip(max=1)
            objective = np.vecdot(slope, e - slope / 2) + penalty
            gap = np.vecdot(slope - dual, e - (slope + dual) / 2) + 2.5 * share * penalty / 8
            on = gap / objective + share**2 / 8 > 1e-5
        # Solving for a correction keeps rounding from holding the certificate up.
        pull = beta * ((dr + u - fit) @ atoms.T) + rho * (z - v - x)
        x += pull @ basis / (beta * spectrum + rho) @ basis.T
        dr -= np.matmul(x, atoms, out=fit)
        residual += 1.7 * dr
        coded += 1.7 * (x - z)
        if not on.all():
            state = moving, y, beta, residual, coded, x, fit
            moving, y, beta, residual, coded, x, fit = (a[on] for a in state)
        if not on.any():
            break
    return codes


def sparse_errors(
    probes: ndarray, dictionary: Dictionary, labels: ndarray, lam: float, *eigen: ndarray
) -> ndarray:
    """SRC with an identity block, given unit atoms and the eigenvalues and vectors of their Gram.

    It splits the problem as we do. A homotopy would take a step for nearly every feature.
    """
    probes = unit(probes)
    codes = _huber_codes(probes, dictionary.atoms, lam / 2, *eigen)
    fits = codes @ dictionary.atoms
    corrected = fits + (probes - fits).clip(-lam / 2, lam / 2)
    return _unweighted_labels(corrected, codes, dictionary, labels)
