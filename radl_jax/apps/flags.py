"""The flags that binaries share. Each binary keeps them in a `FlagValues` of its own.

That lets several binaries be imported at once, and lets a test call `parse` and then `main`.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
from absl import flags

from radl_jax import mec, methods, photos
from radl_jax.data import layouts
from radl_jax.methods.mec import faster_cut

Parser = Callable[[str], Any]


def _keeping(rule: methods.Parameter) -> Parser:
    """A parser of the values that the library takes under this rule."""

    def parse_value(text: str) -> Any:
        try:
            return rule.checked("value", text)
        except ValueError:
            raise ValueError(f"expected {rule.rule}, got {text!r}") from None

    return parse_value


def number(kind: type, low: float = 0, high: float | None = None) -> Parser:
    """A parser of an `int`, or of a finite `float`, from `low` to `high`."""
    if kind is int:
        return flags.IntegerParser(int(low), None if high is None else int(high)).parse
    return _keeping(methods.Parameter(0.0, low=low, high=high))  # absl's bounds let NaN through


def one_of(names: Collection[str]) -> Parser:
    """A parser of one of these names."""
    return flags.EnumParser(names).parse


def path(text: str) -> Path:
    """Parses a path, in which `~` is the home folder, since shells leave `--flag=~/x` alone."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on `~name`)


def names_from(text: str) -> layouts.NamesFrom:
    """Parses where people's names stand in a tree of folders."""
    value = int(text) if re.fullmatch(r"-?\d+", text) else text
    layouts.check_names_from(value)
    return value


NAMES_FROM_HELP = (
    "Where people's names stand: a level of folders (1 is the top, -1 holds the image), file "
    "(ann in ann_1.jpg), stem (the whole file name) or a pattern such as *_{name}."
)


def list_of(parse_item: Parser) -> Parser:
    """A parser of a comma-separated list. Repeated items count once.

    >>> list_of(number(int))("3, 1,3")
    (3, 1)
    """
    return lambda text: tuple(dict.fromkeys(map(parse_item, flags.ListParser().parse(text))))


size = _keeping(methods.COMMON["size"])

SETTINGS: dict[str, tuple[Parser, str]] = {
    name: (_keeping(methods.COMMON[name]), methods.COMMON[name].help)
    for name in ("features", "size", "atoms", "lam", "tau", "eta")
}
"""The settings that have flags of their own, each with its parser and its meaning."""


class _Parser(flags.ArgumentParser):
    def __init__(self, parser: Parser) -> None:
        self._parser = parser

    def parse(self, argument: str) -> Any:
        if not argument:  # as from an unset shell variable: never the same as leaving the flag out
            raise ValueError("expected a value")
        return self._parser(argument)


def define(
    values: flags.FlagValues, name: str, default: str | None, parser: Parser, text: str
) -> None:
    """Defines a flag whose value, and whose default unless it is None, `parser` reads."""
    flags.DEFINE(_Parser(parser), name, default, text, values)
    values[name].default_as_str = default  # shown by --help as it would be typed


def new_flags() -> flags.FlagValues:
    """The flags that every binary has, to which it adds its own."""
    values = flags.FlagValues()
    define(values, "out_dir", None, path, "Where results go; by default a new folder in results/.")
    define(values, "seed", "0", _keeping(methods.COMMON["seed"]), "Seeds every random choice.")
    flags.DEFINE_bool("overwrite", False, "Replace the results that --out_dir holds.", values)
    define(values, "join", None, str, "Run with other hosts: the first's ADDRESS:PORT, or auto.")
    flags.DEFINE_integer("hosts", None, "How many hosts join at that address.", 1, None, values)
    flags.DEFINE_integer("host", None, "This host's number; 0 writes the outputs.", 0, None, values)
    flags.DEFINE_bool("traceback", False, "Show where an error was raised.", values)
    flags.DEFINE_bool("help", False, "Show this help.", values, short_name="h")
    return values


def define_cut(values: flags.FlagValues) -> None:
    """Defines --cut, for the binaries that run methods."""
    text = "How graph cuts are made; on an accelerator, auto times both ways and takes the faster."
    flags.DEFINE_enum("cut", "auto", [*mec.CUTS, "auto"], text, values)


def define_networks(values: flags.FlagValues) -> None:
    """Defines --networks_dir, which `use_networks` reads."""
    text = "The folder of YuNet's and SFace's files; without it, they are downloaded on first use."
    define(values, "networks_dir", None, path, text)


def use_networks(values: flags.FlagValues) -> None:
    """Makes this process read the networks from --networks_dir, if that is given."""
    if values.networks_dir:
        os.environ[photos.files.VARIABLE] = str(values.networks_dir)


def automatic_cut() -> str | None:
    """The graph cut of --cut=auto; None leaves a method its own."""
    return None if jax.default_backend() == "cpu" else faster_cut()


def cut(values: flags.FlagValues) -> str | None:
    """The graph cut that --cut asks for."""
    return automatic_cut() if values.cut == "auto" else values.cut


def define_set(values: flags.FlagValues, *, sweeping: bool = False) -> None:
    """Defines --set, which `set_values` reads if it is `sweeping`, and `set_value` if not."""
    text = "NAME=V1,V2 tries each value of" if sweeping else "NAME=VALUE sets"
    flags.DEFINE_multi_string("set", None, f"{text} a parameter that a method declares", values)


def declared(name: str, wishes: Iterable[Any], chosen: Iterable[methods.Method]) -> tuple[Any, ...]:
    """The distinct wishes, typed and checked by each of the methods that declares the parameter.

    >>> declared("lam", ["0.1", 1], [methods.find("nearest"), methods.find("crc")])
    (0.1, 1.0)
    """
    rules = [methods.parameters(method) for method in chosen]
    own = [each[name] for each in rules if name in each]
    if not own:
        known = ", ".join(sorted({known for each in rules for known in each}))
        raise ValueError(f"no chosen method has a parameter {name!r}: there are {known}")
    own.sort(key=lambda rule: rule.kind is not int)  # a whole number suits a float's rule too
    typed = tuple(dict.fromkeys([rule.checked(name, w) for rule in own][0] for w in wishes))  # noqa: RUF015
    if not typed:
        raise ValueError(f"`{name}` needs a value")
    return typed


def set_values(
    values: flags.FlagValues, chosen: Collection[methods.Method]
) -> dict[str, tuple[Any, ...]]:
    """The values of each parameter that --set names. A name that is repeated gets them all."""
    texts: dict[str, list[str]] = {}
    for item in values.set or ():
        name, _, listed = map(str.strip, item.partition("="))
        if not name or not listed:
            raise ValueError(f"--set={item}: expected NAME=VALUE")
        texts.setdefault(name, []).extend(flags.ListParser().parse(listed))
    for name in texts.keys() & {*SETTINGS, "cut"}:
        for flag in filter(values.__contains__, (name, f"{name}s")):
            if values[flag].present:
                raise ValueError(f"--set={name}=… and --{flag} set the same thing: give one")
    try:
        return {name: declared(name, wishes, chosen) for name, wishes in texts.items()}
    except ValueError as error:  # unquoted, since a flag of the same name may mean something else
        raise ValueError(f"--set: {error}".replace("`", "")) from error


def set_value(values: flags.FlagValues, method: methods.Method) -> dict[str, Any]:
    """The one value of each parameter that --set names.

    >>> define_set(values := new_flags())
    >>> parse(values, ["--set=threshold=0.4", "--set=max_rounds=3"])
    >>> set_value(values, methods.find("mec"))
    {'threshold': 0.4, 'max_rounds': 3}
    """
    found = set_values(values, [method])
    for name, wishes in found.items():
        if len(wishes) > 1:
            raise ValueError(f"--set: {name} takes one value here; experiments.evaluate sweeps")
    return {name: wish for name, (wish,) in found.items()}


def parse(values: flags.FlagValues, arguments: Sequence[str]) -> None:
    """Resets the flags and reads a command line, without the program's name."""
    values.unparse_flags()
    try:
        _, *stray = values(["", *arguments])
    except flags.Error as error:
        raise ValueError(str(error)) from error
    if stray:
        raise ValueError(f"unexpected argument {stray[0]!r}: flags are written --name=value")


def recorded(values: flags.FlagValues) -> dict[str, Any]:
    """The flags as `results.json` records them."""
    unrecorded = ("h", "help", "traceback")
    return {name: values[name].value for name in sorted(values) if name not in unrecorded}
