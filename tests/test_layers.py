"""Imports point one way, between packages and within them."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"host"},
    {"arrays", "chunks", "derivatives", "faces", "sharding", "output"},
    {"batching", "linear", "decisions", "residuals", "solvers", "features"},
    {"radl", "mec", "data", "photos"},
    {"baselines", "unified"},
    {"hybrid"},
    {"methods"},
    {"recogniser"},
    {"estimator"},
    {"apps", "apps.compilation_cache", "apps.failures", "apps.flags", "apps.reporting"},
    {"apps.evaluation", "apps.identify", "apps.launching"},
    {"apps.benchmark"},
    {"experiments"},
]


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """For each of the project's modules, those that it imports, inside functions too."""
    paths = {
        module_name(p): p for top in ("radl_jax", "experiments") for p in (ROOT / top).rglob("*.py")
    }

    def module_of(name):
        return name if name in paths else name.rpartition(".")[0]

    return {name: set(map(module_of, imported_names(p))) & set(paths) for name, p in paths.items()}


def test_packages_import_only_from_lower_layers(imports):
    layer = {name: level for level, names in enumerate(LAYERS) for name in names}

    def package(module):
        first, *rest = module.removeprefix("radl_jax.").split(".")
        inner = ".".join([first, *rest[:1]])
        return inner if first == "apps" or inner in layer else first

    for module in imports.keys() - {"radl_jax"}:
        for other in set(map(package, imports[module])) - {package(module)}:
            assert layer[other] < layer[package(module)], f"{module} imports {other}"


def test_no_modules_import_each_other_in_a_circle(imports):
    order = list(graphlib.TopologicalSorter(imports).static_order())  # raises, naming a circle
    assert order.index("radl_jax.arrays") < order.index("experiments.identify")


def test_importing_the_core_changes_no_setting_and_loads_no_host_library():
    program = """
import sys, jax
before = dict(jax.config.values)
import radl_jax, radl_jax.baselines
assert jax.config.values == before
print(sorted({"PIL", "matplotlib", "absl.flags", "maxflow", "cv2"} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert run.stdout.strip() == "[]", run.stderr
