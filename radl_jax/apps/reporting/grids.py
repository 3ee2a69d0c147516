"""Tables as aligned text and as LaTeX."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import tabulate

_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_MATH = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK.split(), strict=True))
_MATH |= {"±": "pm", "×": "times", "≤": "leq", "≥": "geq", "ℓ": "ell"}
_SYMBOLS = {
    **{sign: f"\\ensuremath{{\\{name}}}" for sign, name in _MATH.items()},
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*`"},  # which LaTeX would join with what comes before
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "–": r"\textendash{}",
    "†": r"\dag{}",
}
# The accents, and the other letters, that LaTeX's default fonts have.
_ACCENTS = frozenset("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327")
_ACCENT_COMMANDS = dict(zip(sorted(_ACCENTS), "`'^~=u.\"rHvc", strict=True))
_LETTERS = frozenset("ßæÆœŒøØłŁı")

# A class defines \section, so the file wraps itself in a document only where there is none.
_OPENING = r"""% Include this file with \input, or compile it alone. It needs no package.
\ifdefined\section \def\radlend{}\else
\documentclass{article}\def\radlend{\end{document}}\begin{document}\fi
"""


class Cell(NamedTuple):
    """A table's entry, which may be bold or carry a dagger."""

    text: str
    bold: bool = False
    marked: bool = False


class Grid(NamedTuple):
    """A table with a title, a heading for each column, and lines that start with their name."""

    title: str
    headings: list[str]
    lines: list[list[Cell]]


def aligned(table: Sequence[Sequence[str]]) -> str:
    """Lines of text under their headings, with the first column flush left and the others right.

    >>> print(aligned([["method", "accuracy"], ["crc", "9.50"]]))
    method      accuracy
    crc             9.50
    """
    headings, *lines = table
    sides = ["left"] + ["right"] * (len(headings) - 1)
    return tabulate.tabulate(lines, headings, "plain", disable_numparse=True, colalign=sides)


def as_text(grid: Grid) -> str:
    """The grid for a terminal, where a star stands for bold."""
    lines = [["* " * cell.bold + cell.text for cell in line] for line in grid.lines]
    return f"{grid.title}\n{aligned([grid.headings, *lines])}"


def _character(character: str) -> str:
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if character in _SYMBOLS or character in _LETTERS or " " <= character <= "~":
        return _SYMBOLS.get(character, character)
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENT_COMMANDS[accents[0]]}{{{letter}}}"
    return " " if character.isspace() else f"{{[U+{ord(character):04X}]}}"


def escaped(text: str) -> str:
    r"""Any text as LaTeX that prints it. What the default fonts lack becomes its code point.

    >>> print(escaped("my_é 5% 李"))
    my\_\'{e} 5\% {[U+674E]}
    """
    source = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-'])(?=\1)", r"\1{}", source)  # or two would become one dash or quote


def _tabular(grid: Grid) -> str:
    def typeset(cell: Cell) -> str:
        text = f"\\textbf{{{escaped(cell.text)}}}" if cell.bold else escaped(cell.text)
        return text + r"\rlap{\textsuperscript{\dag}}" * cell.marked

    headings = [escaped(heading) for heading in grid.headings]
    lines = [[typeset(cell) for cell in line] for line in grid.lines]
    sides = ["left"] + ["right"] * (len(headings) - 1)
    table = tabulate.tabulate(lines, headings, "latex_raw", disable_numparse=True, colalign=sides)
    title = f"{escaped(grid.title)}\\par\\nopagebreak\\smallskip"
    return f"\\begin{{center}}\n{title}\n{table}\n\\end{{center}}\n"


def as_latex(grids: Sequence[Grid], notes: Sequence[str]) -> str:
    """A file with a `tabular` for each grid, and the notes beneath."""
    remarks = f"{{\\footnotesize\\noindent {escaped(' '.join(notes))}\\par}}\n"
    return "\n".join([_OPENING, *map(_tabular, grids), remarks, "\\radlend\n"])
