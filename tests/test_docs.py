"""The examples in the docs run, and the layers import one way."""

import ast
import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

from radl_jax import residuals
from radl_jax.mec import callback
from radl_jax.solvers import lasso

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAYERS = [
    {"arrays", "faces", "sharding", "output"},
    {"batching", "decisions", "residuals", "solvers", "features", "data"},
    {"radl", "mec"},
    {"baselines", "unified"},
    {"methods"},
    {"evaluation"},
    {"recogniser", "benchmark"},
]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    exec("\n".join(examples(page)), namespace)
    assert len(namespace) > 2


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


@pytest.mark.parametrize("module", [residuals, lasso, callback])
def test_docstring_examples(module):
    failed, tried = doctest.testmod(module, extraglobs={"jnp": residuals.jnp})
    assert tried and not failed


def test_packages_import_only_from_lower_layers():
    layer = {name: level for level, names in enumerate(LAYERS) for name in names}
    for path in (ROOT / "radl_jax").rglob("*.py"):
        own = Path(path.relative_to(ROOT).parts[1]).stem
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom) and own != "__init__":
                for alias in node.names:
                    top, *rest = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                    if top == "radl_jax" and rest and rest[0] != own:
                        assert layer[rest[0]] < layer[own], f"{path} imports {rest[0]}"


def test_importing_the_core_changes_no_setting_and_loads_no_host_library():
    program = """
import sys, jax
before = dict(jax.config.values)
import radl_jax, radl_jax.baselines
assert jax.config.values == before
print(sorted({"PIL", "matplotlib", "absl.flags", "maxflow"} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert run.stdout.strip() == "[]", run.stderr
