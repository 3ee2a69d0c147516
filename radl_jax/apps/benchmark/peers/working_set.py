"""Exact codes that use few of many atoms, without the weighted Gram matrix of them all."""

import functools

import numpy as np
from numpy import ndarray

from radl_jax.apps.benchmark.peers.solvers import Dictionary, exact, normal_equations

_ROUNDING = 1e-7  # of a float32 product, as a share of the largest overlap


def fit(x: ndarray, atoms: ndarray) -> ndarray:
    """`x @ atoms`, from the atoms in use alone if they are few."""
    used = np.flatnonzero(x)
    return x[used] @ atoms[used] if 4 * len(used) < len(x) else x @ atoms


def _spare(lam: float | None) -> int:
    """The unused atoms in a set. The lasso's codes are several times as dense as the NNLS's."""
    return 24 if lam is None else 64


def _faster_whole(atoms: ndarray, lam: float | None) -> bool:
    """Whether the atoms are too few for a set, or so short that more homotopies cost more."""
    count, features = atoms.shape
    return count < 2 * _spare(lam) or (lam is not None and features < 4 * count)


class Coder:
    """One signal's weighted lasso, or its NNLS if λ is None, under weights that change by round.

    A pass solves on the working set, and checks every other atom with one product. The next set,
    which the next round starts from too, holds the atoms in use and those that most violate the
    optimality conditions or come nearest to it.

    A caller that has `atoms @ y` from one product for many signals gives it as `overlaps`.
    """

    def __init__(
        self, dictionary: Dictionary, y: ndarray, lam: float | None, overlaps: ndarray | None = None
    ) -> None:
        self._dictionary, self._y, self._lam = dictionary, y, lam
        self._overlaps = functools.cache(
            lambda: dictionary.atoms @ y if overlaps is None else overlaps
        )
        self._chosen = np.zeros(0, int)

    def code(self, w: ndarray | None) -> ndarray:
        """The optimum over all atoms. No weights are weights of 1."""
        atoms, columns, gram = self._dictionary
        if _faster_whole(atoms, self._lam):
            whole = (gram, self._overlaps()) if w is None else normal_equations(columns, self._y, w)
            return exact(*whole, self._lam)
        x, tried = np.zeros(len(atoms), np.float32), set()
        if not len(self._chosen):
            self._renew(x, w)
        while (key := self._chosen.tobytes()) not in tried:  # rounding could lead in a circle
            tried.add(key)
            gram, overlaps = self._normal_equations(w)
            x[self._chosen] = exact(gram, overlaps, self._lam)
            if self._renew(x, w) <= _ROUNDING * np.abs(overlaps).max():
                break
        return x

    def _normal_equations(self, w: ndarray | None) -> tuple[ndarray, ndarray]:
        (atoms, _, gram), chosen = self._dictionary, self._chosen
        if w is None:
            return gram[np.ix_(chosen, chosen)], self._overlaps()[chosen]
        rows, root = atoms[chosen], np.sqrt(w, dtype=np.float32)
        rows *= root
        return rows @ rows.T, rows @ (root * self._y)

    def _renew(self, x: ndarray, w: ndarray | None) -> float:
        """Chooses the next set. Returns the worst violation outside the last."""
        atoms, _, gram = self._dictionary
        if w is None:
            pulls = self._overlaps() - fit(x, gram)
        else:
            pulls = atoms @ (w * (self._y - fit(x, atoms)))
        violations = pulls if self._lam is None else np.abs(pulls) - self._lam / 2
        worst = np.delete(violations, self._chosen).max(initial=0)
        order = np.argsort(np.where(x == 0, -violations, -np.inf))
        self._chosen = np.sort(order[: np.count_nonzero(x) + _spare(self._lam)])
        return worst


def solve(signals: ndarray, weights: ndarray, dictionary: Dictionary, lam: float | None) -> ndarray:
    """Each signal's code, from a cold start."""
    pairs = zip(signals, weights, strict=True)
    return np.array([Coder(dictionary, y, lam).code(w) for y, w in pairs])
