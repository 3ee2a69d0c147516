import shutil
import subprocess

import pytest

from radl_jax.apps.reporting import grids
from radl_jax.apps.reporting.grids import Cell, Grid

NAMES = ["a_b & 5% #1 $x$ {y}", r"\input{absent} ^~", "[1]", "*<|>", "Zoë Łoś ą 李", "a\n\nb"]
NAMES += ['--x "y"', "λτρ ×2", "αβγδεζηθικμνξπσυφχψωΓΔΘΛΞΠΣΦΨΩ ℓ≤–"]
GRID = Grid(
    "50% & more", ["method", "0.10"], [[Cell(n), Cell("1.50 ± 2.00", True, True)] for n in NAMES]
)


def test_text_is_escaped_and_numbers_are_kept_as_written():
    source = grids.as_latex([GRID], ["p ≥ 0.05"])
    assert r"a\_b \& 5\% \#1 \$x\$ \{y\}" in source
    assert r"\textbf{1.50 \ensuremath{\pm} 2.00}" in source
    assert "0.10" in source


@pytest.mark.skipif(
    not shutil.which("pdflatex") or not shutil.which("pdftotext"), reason="no LaTeX"
)
@pytest.mark.parametrize("main", ["table", "paper"])
def test_the_file_compiles_alone_and_within_a_paper(tmp_path, main):
    (tmp_path / "table.tex").write_text(grids.as_latex([GRID, GRID], ["† p ≥ 0.05"]), "utf-8")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\begin{document}\begin{table}\input{table}\end{table}"
        r"The end.\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", main], cwd=tmp_path, check=True, input=b"")
    text = subprocess.check_output(["pdftotext", f"{main}.pdf", "-"], cwd=tmp_path).decode()
    assert all(shown in text for shown in ("50% & more", r"\input{absent}", "[1]", "[U+674E]"))
    assert '--x "y"' in text and "λτρ" in text.replace(" ", "") and "U+03" not in text
    assert ("The end." in text) == (main == "paper")
