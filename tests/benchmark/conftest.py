import jax
import pytest


@pytest.fixture
def quick_compiling(monkeypatch):
    """For programs that run on a few tiny faces, here and in the workers."""
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
