"""Every public function is documented, with an example that `test_docs` runs."""

import importlib
import inspect

import pytest

from radl_jax import baselines

MODULES = [
    *("residuals", "solvers", "features", "radl", "radl.refine", "mec", "unified"),
    *("methods", "recogniser", "data"),
    *(f"baselines.{name}" for name in baselines.__all__ if name.islower()),
]


def public_functions(module):
    """Those in `__all__`, or else those that the module defines without an underscore."""
    own = [n for n, x in vars(module).items() if getattr(x, "__module__", "") == module.__name__]
    for name in getattr(module, "__all__", own):
        if not name.startswith("_") and inspect.isfunction(inspect.unwrap(getattr(module, name))):
            yield name, getattr(module, name)


@pytest.mark.parametrize("name", MODULES)
def test_public_functions_have_an_example(name):
    functions = dict(public_functions(importlib.import_module(f"radl_jax.{name}")))
    assert functions
    assert [name for name, each in functions.items() if ">>>" not in (each.__doc__ or "")] == []
