"""The weighted lasso by SPAMS, the weighted NNLS by SciPy, and the class that a code points to."""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse
from numpy import ndarray


class Dictionary(NamedTuple):
    """Atoms as rows and as columns, with their unweighted Gram matrix."""

    atoms: ndarray
    columns: ndarray
    gram: ndarray


def prepare(atoms: Any) -> Dictionary:
    atoms = np.asarray(atoms)
    return Dictionary(atoms, np.ascontiguousarray(atoms.T), atoms @ atoms.T)


def unit(x: ndarray) -> ndarray:
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def normal_equations(columns: ndarray, y: ndarray, w: ndarray) -> tuple[ndarray, ndarray]:
    """AWAᵀ and AWy for atoms as columns. Where the weights are a mask, hidden rows are left out."""
    if w.dtype == bool:
        rows, y = columns[w], y[w]
    else:
        rows, y = columns * np.sqrt(w)[:, None], y * np.sqrt(w)
    return rows.T @ rows, y @ rows


def lasso(gram: ndarray, overlaps: ndarray, lam: float) -> ndarray:
    """SPAMS's homotopy, for one signal's overlaps with the atoms or for a row of them a signal."""
    import spams

    q = np.asfortranarray(np.atleast_2d(overlaps).T, float)
    # Of the signals, SPAMS reads only their size and their length, which must exceed the fit's.
    signals = np.ones(q.shape, order="F")
    gram = np.asfortranarray(gram, float)
    x = spams.lasso(signals, Q=gram, q=q, lambda1=lam / 2, mode=2, numThreads=1)
    return x.toarray().T.reshape(overlaps.shape).astype(np.float32)


def _cholesky(gram: ndarray) -> ndarray:
    """The upper factor, with the least ridge that lets it exist."""
    for ridge in np.trace(gram) / len(gram) * 10.0 ** np.arange(-7, 0):
        factor, failed = scipy.linalg.lapack.dpotrf(gram + (ridge + 1e-30) * np.eye(len(gram)))
        if not failed:
            break
    return factor


def nnls(gram: ndarray, overlaps: ndarray) -> ndarray:
    """SciPy's active set on the Gram's Cholesky factor."""
    factor = _cholesky(gram)
    target = scipy.linalg.solve_triangular(factor, overlaps, trans="T", check_finite=False)
    return scipy.optimize.nnls(factor, target)[0].astype(np.float32)


def exact(gram: ndarray, overlaps: ndarray, lam: float | None) -> ndarray:
    """The lasso from its normal equations, or the NNLS if λ is None."""
    return nnls(gram, overlaps) if lam is None else lasso(gram, overlaps, lam)


def closest(y: ndarray, w: ndarray | None, x: ndarray, atoms: ndarray, labels: ndarray) -> int:
    """The class whose share of the code leaves the least weighted residual."""
    used = np.flatnonzero(x[: len(labels)])
    shape = labels.max() + 1, len(atoms)
    errors = scipy.sparse.csr_array((x[used], (labels[used], used)), shape) @ atoms
    errors -= y
    errors *= errors
    return int(np.argmin(errors @ (np.ones_like(y) if w is None else w.astype(y.dtype))))


def closest_unweighted(overlaps: ndarray, x: ndarray, gram: ndarray, labels: ndarray) -> ndarray:
    """`closest` for many probes at once, from their overlaps with the gallery and its Gram."""
    within = gram * (labels[:, None] == labels)
    members = np.eye(labels.max() + 1, dtype=x.dtype)[labels]
    return np.argmin(x * (x @ within - 2 * overlaps) @ members, axis=1)
