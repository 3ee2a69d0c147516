"""Seeded problems, and their judgement by the exact solver."""

import numpy as np

from radl_jax import solvers, weighted_lasso
from radl_jax.solvers.dictionary import feature_metric_of
from tests import oracles

TALL, WIDE = (30, 120), (150, 40)


def problem(seed, shape=TALL, coherence=3.0):
    """Atoms that share a large common part, as faces do, and a noisy mix of some of them."""
    rng = np.random.default_rng(seed)
    atoms = oracles.unit(rng.normal(size=shape) + coherence * rng.normal(size=shape[1]))
    y = oracles.unit(rng.normal(size=4) @ atoms[:4] + 0.02 * rng.normal(size=shape[1]))
    return atoms, y, rng.uniform(size=shape[1])


def solve_and_judge(atoms, y, w, lam, nonnegative=False, large=False, **options):
    """`large` takes the path of a large dictionary, on one that the exact solver can judge."""
    atoms, y, w = (np.float32(x) for x in (atoms, y, w))
    lam = np.full(len(atoms), lam, np.float32)
    given = solvers.Dictionary(atoms, feature_metric_of(atoms)) if large else atoms
    found = weighted_lasso(given, y, w, lam, nonnegative=nonnegative, **options)
    assert not nonnegative or not (found.x < 0).any()
    return found, oracles.excess(atoms, y, w, lam, found.x, nonnegative)


def twist(name, atoms, y, w, lam, rng):
    count, features = atoms.shape
    corner, local = np.arange(features) < 9, np.arange(count)[:, None] % 4 == 0
    return {
        "plain": lambda: (atoms, y, w, lam),
        "bytes": lambda: (2000 * atoms, 2000 * y, w, lam * 1e6),
        "tiny": lambda: (1e-12 * atoms, 1e-12 * y, w, lam * 1e-24),
        "huge": lambda: (atoms, 1e18 * y, 1e9 * w, lam * 1e27),
        "uneven": lambda: (atoms * 10 ** rng.uniform(-2, 2, (count, 1)), y, w, lam),
        "duplicates": lambda: (atoms[np.arange(count) % (count // 2)], y, w, lam),
        "zero atoms": lambda: (atoms * (np.arange(count) % 3 > 0)[:, None], y, w, lam),
        "hidden block": lambda: (atoms, y, w * (np.arange(features) > 0.8 * features), lam),
        "hidden atoms": lambda: (np.where(local, atoms * corner, atoms), y, w * ~corner, lam),
        "spread weights": lambda: (atoms, y, 10 ** rng.uniform(-3, 3, features), lam),
        "no weights": lambda: (atoms, y, 0 * w, lam),
        "no signal": lambda: (atoms, 0 * y, w, lam),
        "an atom": lambda: (atoms, atoms[1], w, lam),
        "no penalty": lambda: (atoms, y, w, 0.0),
        "bare duplicates": lambda: (atoms[np.arange(count) % 15], y, w, 0.0),
        "own penalties": lambda: (atoms, y, w, lam * rng.integers(0, 3, count)),
    }[name]()  # fmt: skip


TWISTS = [
    *("plain", "bytes", "tiny", "huge", "uneven", "duplicates", "zero atoms", "hidden block"),
    *("hidden atoms", "spread weights", "no weights", "no signal", "an atom", "no penalty"),
    *("own penalties", "bare duplicates"),
]
