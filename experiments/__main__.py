"""Lists the binaries."""

import ast
from pathlib import Path

import tabulate


def main() -> None:
    modules = {p.stem: ast.parse(p.read_bytes()) for p in Path(__file__).parent.glob("[!_]*.py")}
    del modules["common"]
    lines = [(n, str(ast.get_docstring(modules[n])).splitlines()[0]) for n in sorted(modules)]
    print("Run one as `python -m experiments.NAME`; its --help explains its flags.\n")
    print(tabulate.tabulate(lines, tablefmt="plain"))


if __name__ == "__main__":
    main()
