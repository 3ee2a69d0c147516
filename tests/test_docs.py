"""The examples in the docs and the docstrings run, and the links lead somewhere."""

import doctest
import importlib
import re
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

from radl_jax import data, methods, recogniser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = sorted((ROOT / "radl_jax").rglob("*.py"))
KNOWN = {
    "jnp": jnp,
    "np": np,
    "Path": Path,
    "data": data,
    "methods": methods,
    "recogniser": recogniser,
}


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    exec("\n".join(examples(page)), namespace)
    assert len(namespace) > 2


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        text = page.read_text(encoding="utf-8")
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {file}#{anchor}"


@pytest.mark.parametrize(
    "path", [p for p in SOURCES if ">>>" in p.read_text("utf-8")], ids=lambda p: p.stem
)
def test_docstring_examples(path, tmp_path, monkeypatch):
    module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    runner = doctest.DocTestRunner()
    for index, example in enumerate(doctest.DocTestFinder().find(module, extraglobs=KNOWN)):
        (tmp_path / str(index)).mkdir()
        monkeypatch.chdir(tmp_path / str(index))
        runner.run(example)
    failed, tried = runner.summarize()
    assert tried and not failed
