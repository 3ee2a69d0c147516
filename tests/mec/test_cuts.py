import itertools
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radl_jax import data, features, mec
from radl_jax.mec import callback
from tests import oracles

pytestmark = pytest.mark.usefixtures("strict")
MASKS = np.array(list(itertools.product([False, True], repeat=12))).reshape(-1, 3, 4)
CUTS = [mec.maxflow_cut, lambda costs, coupling: mec.device_cut(costs, coupling).mask]
EDGES = np.array([oracles.energy(mask, np.zeros((3, 4)), 1) for mask in MASKS])


@pytest.mark.parametrize("cut", CUTS)
def test_the_energy_is_that_of_brute_force(cut):
    rng = np.random.default_rng(0)
    costs, couplings = rng.normal(size=(60, 3, 4)), rng.choice([0, 0.1, 0.4, 1, 5], 60)
    masks = jax.jit(jax.vmap(cut))(costs, couplings)
    for mask, cost, coupling in zip(masks, costs, couplings, strict=True):
        least = np.min((MASKS * cost).sum((1, 2)) + coupling * EDGES)
        assert oracles.energy(mask, cost, coupling) == pytest.approx(least, abs=1e-5)
        assert mec.cut_energy(mask, jnp.asarray(cost), coupling) == pytest.approx(least, abs=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (17, 23)])
def test_among_tied_masks_it_takes_the_smallest(shape):
    rng = np.random.default_rng(3)
    costs, couplings = rng.integers(-3, 4, (70, *shape)), rng.integers(0, 3, 70)
    # A little more for each pixel breaks every tie, and changes no other choice.
    smallest = [oracles.cut(c + 2**-10, k) for c, k in zip(costs, couplings, strict=True)]
    np.testing.assert_array_equal(jax.vmap(mec.maxflow_cut)(costs, couplings), smallest)


def test_the_cut_maximises_eq_15():
    error = np.random.default_rng(1).uniform(0.1, 0.7, size=(3, 4))
    s = np.where(MASKS, 1, -1)
    pairs = (s[:, 1:] * s[:, :-1]).sum((1, 2)) + (s[:, :, 1:] * s[:, :, :-1]).sum((1, 2))
    scores = 0.2 * pairs + ((np.log(0.3) * (1 - 1.5 * (error > 0.3)) + 0.1) * s).sum((1, 2))
    mask = mec.maxflow_cut(mec.occlusion_costs(jnp.asarray(error), 0.3, 0.1), 0.2)
    assert 0 < mask.sum() < 12
    assert scores[(np.asarray(mask) == MASKS).all((1, 2)).argmax()] == pytest.approx(scores.max())


@pytest.mark.parametrize("cut", CUTS)
def test_ties_and_unfit_input_give_an_empty_mask(cut):
    costs = -np.ones((5, 3, 4))
    costs[0], costs[1, 1, 1], costs[2, 1, 1] = 0, np.nan, -np.inf
    assert not jax.vmap(cut)(costs, np.array([1, 1, 1, np.nan, -1])).any()


def test_a_batch_is_one_host_call_and_idle_probes_build_no_graph(monkeypatch):
    import maxflow

    calls, graphs, batch, graph = [], [], callback._cut_batch, maxflow.GraphFloat
    monkeypatch.setattr(callback, "_cut_batch", lambda *a, **k: calls.append(1) or batch(*a, **k))
    monkeypatch.setattr(maxflow, "GraphFloat", lambda *a: graphs.append(1) or graph(*a))
    costs = np.array([-1, 0, np.nan, -1])[:, None, None] * np.ones((5, 2))
    masks = jax.vmap(mec.maxflow_cut, (0, None))(costs, 1.0)
    assert masks.all((1, 2)).tolist() == [True, False, False, True]
    assert (len(calls), len(graphs)) == (1, 2)


def test_the_gap_bounds_the_excess_even_when_steps_run_out():
    costs = np.random.default_rng(2).normal(size=(40, 40)) + np.linspace(-0.3, 0.3, 40)
    least = oracles.energy(oracles.cut(costs, 2.0), costs, 2.0)
    early, late = (mec.device_cut(costs, 2.0, max_steps=steps) for steps in (1, 20_000))
    assert late.converged and not early.converged
    for found in (early, late):
        assert oracles.energy(found.mask, costs, 2.0) - least <= found.gap + 1e-3


@pytest.mark.parametrize("cut", CUTS)
def test_the_energy_on_real_faces_is_that_of_scipy(real_faces, cut):
    occluder = data.read_image(real_faces / "mandrill.tif")
    database = data.read_yaleb(real_faces / "CroppedYale")
    split = data.yaleb_occlusion(database, subset=4, level=50, occluder=occluder)
    mean = features.orientation_field(np.mean(split.gallery.samples, axis=0))
    for image in split.probes.samples[::50]:
        error = mec.structural_error(features.orientation_field(image), mean)
        costs = np.asarray(mec.occlusion_costs(error, 0.3))
        least = oracles.energy(oracles.cut(costs, 2.0), costs, 2.0)
        assert oracles.energy(cut(costs, 2.0), costs, 2.0) == pytest.approx(least, abs=1e-2)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs control of the cores")
def test_a_large_batch_does_not_deadlock_on_one_core():
    program = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import jax, numpy as np
from radl_jax import mec
cuts = jax.jit(jax.vmap(lambda costs: mec.maxflow_cut(costs @ np.ones((84, 84)), 1.0)))
print(cuts(-np.ones((32, 96, 84))).sum())
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert int(run.stdout) == 32 * 96 * 84
