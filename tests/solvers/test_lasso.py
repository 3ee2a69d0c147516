import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize

from radl_jax import solvers, weighted_lasso, weighted_nnls
from radl_jax.solvers import large, lasso
from radl_jax.solvers.dictionary import feature_metric_of
from tests import oracles
from tests.solvers.problems import TALL, TWISTS, WIDE, problem, solve_and_judge, twist

pytestmark = pytest.mark.usefixtures("strict")


@pytest.mark.parametrize("name", TWISTS)
@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize(("shape", "large"), [(TALL, False), (WIDE, False), (WIDE, True)])
def test_it_needs_no_tuning(shape, large, nonnegative, name):
    inputs = twist(name, *problem(0, shape), 1e-3, np.random.default_rng(0))
    found, excess = solve_and_judge(*inputs, nonnegative, large)
    assert found.converged
    assert excess < 1e-4


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_float64_reaches_the_exact_code(float64, shape):
    atoms, y, w = problem(1, shape)
    found = weighted_lasso(atoms, y, w, 1e-3)
    assert found.converged and found.x.dtype == np.float64
    np.testing.assert_allclose(found.x, oracles.lasso(atoms, y, w, 1e-3), atol=1e-6)
    assert weighted_lasso(np.float32(atoms), np.float32(y), w, 1e-3).x.dtype == np.float32


def test_lists_will_do():
    found = weighted_lasso([[1, 0], [0, 1]], [3, 2], [1, 1], [1, 2])
    np.testing.assert_allclose(found.x, [2.5, 1], atol=1e-2)


def test_a_warm_start_is_used_and_cannot_mislead():
    atoms, y, w = problem(2)
    cold, _ = solve_and_judge(atoms, y, w, 1e-3)
    assert solve_and_judge(atoms, y, w, 1e-3, start=cold.x)[0].steps <= 2 < cold.steps
    found, excess = solve_and_judge(atoms, y, w, 1e-3, start=jnp.full(len(atoms), -50.0))
    assert found.converged and excess < 1e-4


def test_running_out_of_steps_is_reported():
    found, excess = solve_and_judge(*problem(3), 1e-3, max_steps=2)
    assert excess > 1e-4
    assert not found.converged and found.steps == 2 and found.optimality > 1e-5


def test_a_solve_that_is_cut_short_in_the_exact_path_keeps_what_it_had():
    atoms, y, w = problem(0, WIDE)
    inputs = atoms, y, 10 ** (6 * w - 6), 1e-8
    values = [
        oracles.objective(*inputs, solve_and_judge(*inputs, max_steps=steps)[0].x)
        for steps in range(30, 90, 3)
    ]
    assert max(values) <= values[0] * (1 + 1e-4)


@pytest.mark.parametrize(
    ("place", "value"), [(0, np.nan), (1, np.nan), (1, np.inf), (2, np.nan), (2, -1), (3, -1)]
)
def test_bad_numbers_never_look_like_success(place, value):
    inputs = [np.float32(x) for x in (*problem(4), np.full(TALL[0], 1e-3))]
    inputs[place].flat[5] = value
    found = weighted_lasso(*inputs, nonnegative=False)
    assert not found.converged and np.isnan(found.optimality) and np.isnan(found.x).all()


@pytest.mark.parametrize(("place", "name"), list(enumerate(["atoms", "y", "weights", "lam"])))
def test_a_wrong_shape_names_its_argument(place, name):
    inputs = [*problem(0), 1e-3]
    inputs[place] = np.ones(7)
    with pytest.raises(ValueError, match=f"`{name}`"):
        weighted_lasso(*inputs)


def test_a_batch_gives_each_problem_its_own_optimum_and_compiles_once():
    atoms = problem(0)[0]
    ys, ws = (np.float32([problem(seed)[i] for seed in range(150)]) for i in (1, 2))
    ws[::7, :100] = 0  # these take the exact path
    ys[3] = np.nan
    traces = []

    @jax.jit
    def batch(prepared, lam):
        traces.append(lam)
        return jax.vmap(lambda y, w: weighted_lasso(prepared, y, w, lam))(ys, ws)

    for lam in (1e-3, 1e-2):
        found = jax.device_get(batch(solvers.prepare(atoms), lam))
        assert np.flatnonzero(~found.converged).tolist() == [3]
        for i in np.flatnonzero(found.converged):
            assert oracles.excess(atoms, ys[i], ws[i], lam, found.x[i]) < 1e-4
    assert len(traces) == 1


def test_dictionaries_can_be_batched_too():
    problems = [problem(seed) for seed in range(3)]
    found = jax.vmap(functools.partial(weighted_lasso, lam=1e-3))(
        *map(np.stack, zip(*problems, strict=True))
    )
    for inputs, x in zip(problems, found.x, strict=True):
        assert oracles.excess(*inputs, 1e-3, x) < 1e-4


@pytest.mark.parametrize("active", [5, 200])
def test_nnls_matches_scipy_with_few_or_many_atoms_active(active):
    rng = np.random.default_rng(active)
    atoms = rng.normal(size=(300, 900)) + rng.normal(size=900)
    y = rng.uniform(1, 2, active) @ atoms[:active] + rng.normal(size=900)
    w = np.where(np.arange(900) < 260, 1.0, 0.0)
    x, distance = scipy.optimize.nnls((atoms * w).T, y * w)
    found = weighted_nnls(atoms, y, w)
    assert found.converged and np.count_nonzero(x) >= active
    assert oracles.objective(atoms, y, w, 0, found.x) < distance**2 * (1 + 1e-4)


def test_a_dictionary_that_is_factorised_in_part_gives_the_same_optimum():
    atoms, y, w = problem(5, (61, 90))
    prepared = solvers.prepare(atoms, directions=20)
    assert prepared.metric.basis.shape == (20, 61)
    found = weighted_lasso(prepared, y, w, 1e-3)
    assert found.converged and oracles.excess(atoms, y, w, 1e-3, found.x) < 1e-4


def test_a_large_dictionary_is_factorised_by_its_features_and_gives_each_optimum():
    atoms = problem(8, (1300, 60))[0]
    ys, ws = (np.float32([problem(seed, (1300, 60))[i] for seed in (8, 9, 10)]) for i in (1, 2))
    ys[2, 0], ws[1] = np.nan, 10 ** (6 * ws[1] - 3)
    prepared = solvers.prepare(atoms)
    assert prepared.metric.basis.shape == (60, 60)
    found = jax.vmap(weighted_lasso, (None, 0, 0, None))(prepared, ys, ws, 1e-3)
    assert found.converged.tolist() == [True, True, False] and np.isnan(found.x[2]).all()
    for y, w, x in zip(ys[:2], ws, found.x, strict=False):
        assert oracles.excess(atoms, y, w, 1e-3, x) < 1e-4


@pytest.mark.slow
def test_the_large_path_is_stable_on_a_part_of_the_features_metric():
    atoms, y, w = (np.float32(x) for x in problem(3, (2800, 2700)))
    metric = solvers.prepare(atoms).metric
    assert metric.basis.shape == (2560, 2700)
    slopes = lasso.penalty(1e-3, atoms[:, 0])
    task = lasso.one_term(atoms, y, w, slopes)
    found = jax.jit(large.descend)(task, metric, 0 * slopes.above, 1e-5, 30, True)
    assert found.optimality < 0.1
    planted = np.linalg.lstsq(atoms[:4].T, y)[0]
    ours = oracles.objective(atoms, y, w, 1e-3, found.x)
    assert ours < oracles.objective(atoms[:4], y, w, 1e-3, planted)


def test_the_exact_path_takes_over_if_the_large_one_diverges():
    atoms, y, w = (np.float32(x) for x in problem(3, WIDE))
    metric = feature_metric_of(atoms)
    too_flat = metric._replace(spectrum=metric.spectrum / 5)
    found = weighted_lasso(solvers.Dictionary(atoms, too_flat), y, w, 1e-4)
    assert found.converged and oracles.excess(atoms, y, w, 1e-4, found.x) < 1e-4
