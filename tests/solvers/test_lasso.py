import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st

from radl_jax import radl, solvers, weighted_lasso, weighted_nnls
from radl_jax.solvers import large, lasso
from radl_jax.solvers.derivative import differentiable
from radl_jax.solvers.dictionary import feature_metric_of, metric_of
from tests import oracles

TALL, WIDE = (30, 120), (150, 40)
pytestmark = pytest.mark.usefixtures("strict")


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


@pytest.mark.parametrize("name", TWISTS)
@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize(("shape", "large"), [(TALL, False), (WIDE, False), (WIDE, True)])
def test_it_needs_no_tuning(shape, large, nonnegative, name):
    inputs = twist(name, *problem(0, shape), 1e-3, np.random.default_rng(0))
    found, excess = solve_and_judge(*inputs, nonnegative, large)
    assert found.converged
    assert excess < 1e-4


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


@pytest.mark.parametrize("nonnegative", [False, True])
def test_derivatives_match_finite_differences_of_the_exact_solver(float64, nonnegative):
    rng = np.random.default_rng(6)
    inputs = (*problem(6), np.full(TALL[0], 3e-3))
    moves = tuple(rng.normal(size=x.shape) * np.abs(x).mean() for x in inputs)

    def code(*inputs):
        return weighted_lasso(*inputs, nonnegative=nonnegative).x

    probe = rng.normal(size=TALL[0])
    gradients = jax.jit(jax.grad(lambda *a: probe @ code(*a), range(4)))(*inputs)
    total = 0
    for i, move in enumerate(moves):
        up, down = (
            oracles.lasso(*inputs[:i], inputs[i] + h * move, *inputs[i + 1 :], nonnegative)
            for h in (1e-6, -1e-6)
        )
        total += (up - down) / 2e-6
        assert np.sum(gradients[i] * move) == pytest.approx(probe @ (up - down) / 2e-6, rel=1e-4)
    np.testing.assert_allclose(jax.jvp(code, inputs, moves)[1], total, atol=1e-4)


def test_float32_gradients_batch_under_any_weights_and_stay_finite_on_degenerate_atoms():
    atoms, y, w = problem(7, (60, 70))
    degenerate = [twist(name, atoms, y, w, 0, None)[0] for name in ("duplicates", "zero atoms")]
    weights = [w, 10 ** (6 * w - 3), w, w]
    grad = jax.jit(jax.vmap(jax.grad(lambda a, w: weighted_lasso(a, y, w, 1e-3).x.sum(), (0, 1))))
    by_atoms, by_weights = map(
        np.asarray, grad(np.float32([atoms, atoms, *degenerate]), np.float32(weights))
    )
    assert np.isfinite(by_atoms).all() and np.isfinite(by_weights).all()
    for w, *found in zip(weights[:2], by_atoms, by_weights, strict=False):
        x = oracles.lasso(atoms, y, w, 1e-3)
        used, e, u = np.abs(x) > 1e-9, y - x @ atoms, 0 * x
        u[used] = np.linalg.solve(atoms[used] * w @ atoms[used].T, np.ones(used.sum()))
        expected = np.outer(u, w * e) - np.outer(x, w * (u @ atoms)), e * (u @ atoms)
        for ours, exact in zip(found, expected, strict=True):
            assert np.linalg.norm(ours - exact) < 5e-3 * np.linalg.norm(exact)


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


@pytest.mark.parametrize("metric", [feature_metric_of, lambda atoms: metric_of(atoms, 5)])
def test_any_metric_preconditions_the_derivative(metric):
    rng = np.random.default_rng(0)
    atoms, y, w = 2 + rng.normal(size=(60, 40)), rng.normal(size=40), rng.uniform(size=40)
    x = oracles.lasso(atoms, y, w, 0.5)
    x[np.abs(x) < 1e-9] = 0
    slopes, used = lasso.penalty(0.5, jnp.zeros(60)), atoms[x != 0]

    @jax.jit
    def slope(x, atoms, y, w):
        prepared = solvers.Dictionary(atoms, metric(atoms))
        return jax.jvp(lambda y: differentiable(x, slopes, prepared, y, w), (y,), (y,))[1]

    expected = np.linalg.solve(used * w @ used.T, used * w @ y)
    np.testing.assert_allclose(
        slope(x, atoms, y, w)[x != 0], expected, atol=1e-2 * abs(expected).max()
    )
