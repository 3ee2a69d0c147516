import jax
import jax.numpy as jnp
import numpy as np
import pytest

from radl_jax.chunks import in_chunks

pytestmark = pytest.mark.usefixtures("strict")
ROWS, SHARED = np.float32(np.random.default_rng(0).normal(size=(7, 4))), np.float32([1, 2, 3, 4])


def chunked(x, shared):
    return in_chunks(3, lambda x, given: (x @ given["v"], x.argmax()), x, {"v": shared})


@pytest.mark.parametrize("count", [1, 3, 4, 6, 7])
def test_every_lane_gets_its_own_result(count):
    products, places = jax.vmap(chunked, (0, None))(ROWS[:count], SHARED)
    np.testing.assert_allclose(products, ROWS[:count] @ SHARED, rtol=1e-5)
    assert places.tolist() == ROWS[:count].argmax(axis=1).tolist()


def test_it_nests_and_batches_any_argument():
    grid = jax.vmap(jax.vmap(chunked, (0, None)), (None, 0))(ROWS, ROWS[:5])[0]
    np.testing.assert_allclose(grid, ROWS[:5] @ ROWS.T, atol=1e-5)


def test_gradients_pass_through_inside_and_outside_vmap():
    outside = jax.grad(lambda v: jax.vmap(chunked, (0, None))(ROWS, v)[0].sum())(SHARED)
    inside = jax.vmap(jax.grad(lambda x: chunked(x, SHARED)[0]))(ROWS)
    np.testing.assert_allclose(outside, ROWS.sum(axis=0), atol=1e-5)
    np.testing.assert_allclose(inside, np.tile(SHARED, (7, 1)))


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="an accelerator takes all lanes at once")
def test_memory_does_not_grow_with_the_batch():
    def heavy(x):
        return in_chunks(4, lambda x: jnp.sort(jnp.outer(x, x).ravel())[7], x)

    few, many = (
        jax.jit(jax.vmap(heavy)).lower(np.ones((n, 64), "f")).compile().memory_analysis()
        for n in (8, 64)
    )
    assert many.temp_size_in_bytes < 1.5 * few.temp_size_in_bytes
