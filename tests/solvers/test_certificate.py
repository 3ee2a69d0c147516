"""`converged` never lies."""

import functools
import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radl_jax import radl, weighted_lasso
from tests import oracles
from tests.solvers.problems import TALL, TWISTS, WIDE, problem, solve_and_judge, twist

pytestmark = pytest.mark.usefixtures("strict")


@settings(max_examples=220, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**16),
    path=st.sampled_from([(TALL, False), (WIDE, False), (WIDE, True)]),
    coherence=st.sampled_from([0, 1, 10]),
    name=st.sampled_from(TWISTS),
    lam=st.sampled_from([1e-5, 1e-4, 1e-2, 1.0]),
    nonnegative=st.booleans(),
)
def test_a_certificate_is_never_false(seed, path, coherence, name, lam, nonnegative):
    shape, large = path
    inputs = twist(name, *problem(seed, shape, coherence), lam, np.random.default_rng(seed))
    found, excess = solve_and_judge(*inputs, nonnegative, large)
    assert np.isfinite(found.x).all()
    assert excess < 1e-4 or not found.converged


def nearly_singular(name, shape, rng):
    """Atoms with directions that float32 can hardly resolve, a signal, and weights."""
    (count, features), gap = shape, 10 ** rng.uniform(-7.5, -2)
    atoms = rng.normal(size=shape) + rng.choice([0, 1, 3]) * rng.normal(size=features)
    noise, some = gap * rng.normal(size=shape), rng.choice([1, count // 2])
    w = rng.uniform(rng.choice([0, 1]), 1, features)
    if name == "offset":
        atoms += 10 ** rng.uniform(1, 4)
    elif name == "low rank":
        atoms = rng.normal(size=(count, 10)) @ atoms[:10] + noise
    else:
        atoms[-some:] = (-1 if name == "opposites" else 1) * atoms[:some] + noise[:some]
    if name == "copies under a mask":
        atoms[-some:, :10], w[:10] = rng.normal(size=(some, 10)), 0
    x = np.abs(rng.normal(size=count)) * (rng.permutation(count) < rng.choice([4, count // 2]))
    y = oracles.unit(x @ atoms) + 10 ** rng.uniform(-3, -0.5) * oracles.unit(
        rng.normal(size=features)
    )
    return [np.float32(part) for part in (oracles.unit(atoms), y, w)]


@pytest.mark.parametrize(
    "name", ["copies", "opposites", "copies under a mask", "offset", "low rank"]
)
@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize(
    ("shape", "large", "seeds"), [(TALL, False, 40), (WIDE, False, 3), (WIDE, True, 3)]
)
def test_a_nearly_singular_problem_is_solved_or_not_certified(
    shape, large, seeds, nonnegative, name
):
    for seed, lam in itertools.product(range(seeds), [0, 1e-6, 1e-4, 1e-2]):
        atoms, y, w = nearly_singular(name, shape, np.random.default_rng(seed))
        found, _ = solve_and_judge(atoms, y, w, lam, nonnegative, large)
        rival = np.float32(oracles.lasso(atoms, y, w, lam, nonnegative))
        ours, best, blank = (
            oracles.objective(atoms, y, w, lam, x) for x in (found.x, rival, 0 * rival)
        )
        assert ours <= max(best * (1 + 1e-4), 2e-11 * blank) or not found.converged, (seed, lam)
        assert found.converged or lam < 1e-4 or name == "offset", (seed, lam)


def test_2000_real_problems_end_within_1e_4(real_ar):
    gallery, external, probes = real_ar
    prepared = radl.prepare(gallery.samples, radl.esrc_dictionary(*external, atoms=26))
    atoms, ys = np.float64(prepared.atoms), oracles.unit(probes.samples)
    errors = ys - np.linalg.lstsq(atoms.T, ys.T)[0].T @ atoms
    ws = np.array([oracles.weights(e, 0.8) for e in errors])
    found = jax.device_get(jax.vmap(lambda y, w: weighted_lasso(prepared, y, w, 1e-4))(ys, ws))
    worst = max(map(functools.partial(oracles.excess, atoms), ys, ws, [1e-4] * 2000, found.x))
    print(f"worst excess of {len(ys)}: {worst:.1e}")
    assert len(ys) == 2000 and found.converged.all() and worst < 1e-4


def longer_copy(rng, count, features):
    """Copies under a mask, of which one is slightly longer, and so should take over."""
    atoms, seen = rng.normal(size=(count, features)), np.arange(features) >= features // 3
    copies = rng.choice([2, 5, 15])
    atoms[:copies, seen] = atoms[0, seen]
    atoms[0, seen] *= 1 + 10 ** rng.uniform(-4, -2)
    y = atoms[1:copies].mean(axis=0) + 0.01 * rng.normal(size=features)
    return atoms / features**0.5, y / features**0.5, 1.0 * seen, 10 ** rng.uniform(-3, -1)


def light_atom(rng, count, features):
    """The signal is nearly one atom, which lives on a few features of little weight."""
    own, weight = np.arange(features) < rng.integers(1, 10), 10 ** rng.uniform(-5, -1)
    atoms = oracles.unit(np.vstack([own, rng.normal(size=(count - 1, features)) * ~own]))
    rest = atoms[1:5].sum(axis=0) + 0.1 * rng.normal(size=features)
    lam = 2 * weight * (1 - 10 ** rng.uniform(-2.5, -0.5))
    return atoms, atoms[0] + 10 ** rng.uniform(-5, -2) * rest, np.where(own, weight, 1), lam


def hidden_glare(rng, count, features):
    """The atoms share a bright part that the weights hide."""
    seen = np.arange(features) >= features // 3
    atoms = oracles.unit(rng.normal(size=(count, features)) + 10 ** rng.uniform(0, 2.5) * ~seen)
    y, w = np.abs(rng.normal(size=count)) @ atoms, rng.uniform(0.5, 1, features) * seen
    y += 10 ** rng.uniform(-2, 0.5) * y[seen].std() * rng.normal(size=features)
    return atoms, y, w, 10 ** rng.uniform(-3, -0.3) * np.abs(2 * atoms @ (w * y)).max()


@pytest.mark.parametrize("family", [longer_copy, light_atom, hidden_glare])
@pytest.mark.parametrize(
    ("shape", "large", "seeds"),
    [(TALL, False, range(100)), (WIDE, False, range(40)), (WIDE, True, range(60, 100))],
)
def test_weights_that_flatten_a_direction_do_not_end_a_solve_early(shape, large, seeds, family):
    for seed in seeds:
        found, excess = solve_and_judge(*family(np.random.default_rng(seed), *shape), large=large)
        assert found.converged and excess < 1e-4, seed
