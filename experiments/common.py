"""What every binary shares: flags of its own, their parsers, and the way it starts and fails.

Each binary keeps its flags in a `FlagValues` of its own, so that several can be imported at once:

    FLAGS = common.new_flags()
    flags.DEFINE_string("gallery", None, "A folder of faces.", flag_values=FLAGS)

    def main() -> None: ...

    if __name__ == "__main__":
        common.run(main, FLAGS)

A test calls `common.parse(FLAGS, ["--gallery=faces"])` and then `main()`.
"""

import contextlib
import gc
import io
import math
import os
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
from absl import flags

from radl_jax import data, mec, methods, output
from radl_jax.apps import compilation_cache, evaluation, failures
from radl_jax.apps.evaluation import journal
from radl_jax.methods.mec import faster_cut

Parser = Callable[[str], Any]


def number(kind: type, low: float = 0, high: float = math.inf) -> Parser:
    """A parser of a finite `int` or `float` from `low` to `high`."""
    noun = "a whole number" if kind is int else "a number"
    bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"

    def parse_number(text: str) -> Any:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high or value == math.inf:
            raise ValueError(f"expected {noun} {bounds}, got {text!r}")
        return value

    return parse_number


def one_of(names: Collection[str]) -> Parser:
    """A parser of one of these names."""

    def parse_name(text: str) -> str:
        if text not in names:
            raise ValueError(f"expected one of {', '.join(names)}, got {text!r}")
        return text

    return parse_name


def _setting(name: str) -> Parser:
    """A parser of the values that the library takes for this setting."""

    def parse_setting(text: str) -> Any:
        with contextlib.suppress(ValueError):
            return methods.COMMON[name].checked(name, text)
        raise ValueError(f"expected {methods.COMMON[name].rule}, got {text!r}")

    return parse_setting


size = _setting("size")

# The settings that have flags of their own, each with its parser and its meaning.
SETTINGS: dict[str, tuple[Parser, str]] = {
    name: (_setting(name), methods.COMMON[name].help)
    for name in ("features", "size", "atoms", "lam", "tau", "eta")
}


def path(text: str) -> Path:
    """Parses a path, in which `~` is the home folder, since shells leave `--flag=~/x` alone."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on `~name`)


def list_of(parse_item: Parser) -> Parser:
    """A parser of a comma-separated list. Repeated items count once."""
    return lambda text: tuple(dict.fromkeys(parse_item(item.strip()) for item in text.split(",")))


class _Parser(flags.ArgumentParser):
    def __init__(self, parser: Parser) -> None:
        self._parser = parser

    def parse(self, argument: str) -> Any:
        if not argument:  # as from an unset shell variable: never the same as leaving the flag out
            raise ValueError("expected a value")
        return self._parser(argument)


class _Serializer(flags.ArgumentSerializer):
    def __init__(self, default: str | None) -> None:
        self._default = default

    def serialize(self, value: Any) -> str:
        return str(self._default)  # shown by --help as it would be typed


def define(
    values: flags.FlagValues, name: str, default: str | None, parser: Parser, text: str
) -> flags.FlagHolder:
    """Defines a flag whose value, and whose default unless it is None, `parser` reads."""
    return flags.DEFINE(_Parser(parser), name, default, text, values, _Serializer(default))


def new_flags() -> flags.FlagValues:
    """The flags that every binary has, to which it adds its own."""
    values = flags.FlagValues()
    define(values, "out_dir", None, path, "Where results go; by default a new folder in results/.")
    define(values, "seed", "0", _setting("seed"), "The seed of every random choice.")
    flags.DEFINE_bool("overwrite", False, "Replace the results that --out_dir holds.", values)
    define(values, "join", None, str, "Run with other hosts: the first's ADDRESS:PORT, or auto.")
    define(values, "hosts", None, number(int, 1), "How many hosts join at that address.")
    define(values, "host", None, number(int), "This one's number. Host 0 writes the outputs.")
    flags.DEFINE_bool("traceback", False, "Show where an error was raised.", values)
    flags.DEFINE_bool("help", False, "Show this help.", values, short_name="h")
    return values


def define_cut(values: flags.FlagValues) -> None:
    """Defines --cut, for the binaries that run methods."""
    cuts = one_of((*mec.CUTS, "auto"))
    define(values, "cut", "auto", cuts, "maxflow, device, or auto: on an accelerator, the faster.")


def experiment_flags(
    default_methods: str, *, sizes: str | None = None, atoms: str | None = None
) -> flags.FlagValues:
    """The flags of every experiment. `atoms` words the default of a protocol that has any."""
    values = new_flags()
    define(values, "data_dir", None, path, "The database; without it, faces are rendered.")
    names = f"From {', '.join(methods.NAMES)}, or your own module:attribute."
    define(values, "methods", default_methods, list_of(str), names)
    define(values, "max_probes", None, number(int, 1), "Classify a sample of this many a row.")
    for name, (parser, text) in SETTINGS.items():
        if name == "size":
            define(values, "sizes", sizes, list_of(parser), f"{text}: a list.")
        elif name != "atoms":
            define(values, name, None, list_of(parser), f"{text}: a list.")
        elif atoms:
            define(values, name, None, list_of(parser), f"{text}: a list; by default {atoms}.")
    define_cut(values)
    flags.DEFINE_bool("resume", False, "Go on from the rows that --out_dir holds.", values)
    return values


def cut(values: flags.FlagValues) -> str | None:
    """The graph cut that --cut asks for; None leaves a method its own."""
    if values.cut != "auto":
        return values.cut
    if "resume" in values and values.resume:  # a new timing could pick the other one
        return journal.recorded_cut(values.out_dir, _automatic_cut)
    return _automatic_cut()


def _automatic_cut() -> str | None:
    return None if jax.default_backend() == "cpu" else faster_cut()


def options(values: flags.FlagValues, program: str) -> evaluation.Options:
    """What `experiment_flags` ask for, with the methods loaded and the folder checked."""
    if values.resume and (values.overwrite or not values.out_dir):
        raise ValueError("--resume needs --out_dir, and excludes --overwrite")
    reuse, advice = values.resume or values.overwrite, "--resume or --overwrite"
    asked = recorded(values)
    chosen = {name: methods.find(name) for name in values.methods}
    wishes = {name: axis for name in SETTINGS if (axis := asked.get(name.replace("size", "sizes")))}
    if any(method.defaults.cut for method in chosen.values()) and (name := cut(values)):
        wishes["cut"] = (name,)
    return evaluation.Options(
        methods=chosen,
        folder=output.choose_folder(
            values.out_dir, program, evaluation.FILES, reuse=reuse, advice=advice
        ),
        wishes=wishes,
        max_probes=values.max_probes,
        seed=values.seed,
        resume=values.resume,
        overwrite=values.overwrite,
        flags=asked,
    )


def database(
    values: flags.FlagValues,
    read: Callable[[Path], data.Database],
    render: Callable[[int], data.Database],
) -> data.Database:
    """The database at --data_dir, or rendered faces if the flag was left out."""
    return read(values.data_dir) if values.data_dir else render(values.seed)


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


def _speed_up_compiling() -> None:
    # Tracing makes many lasting objects, which Python would search for cycles again and again.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    compilation_cache.enable()


@contextlib.contextmanager
def _joined(values: flags.FlagValues) -> Iterator[None]:
    """Joins the hosts that --join names. They share the work, and the first's outputs are kept."""
    explicit = values.join not in (None, "auto")
    if (values.hosts is not None, values.host is not None) != (explicit, explicit):
        raise ValueError("--join=ADDRESS:PORT, --hosts and --host go together")
    if explicit and values.host >= values.hosts:
        raise ValueError(f"--host must be below --hosts={values.hosts}, got {values.host}")
    if values.join and "resume" in values and values.resume:
        raise ValueError("--resume needs a single host: only the first has the finished rows")
    if explicit:  # left to itself, JAX would listen on every interface and look for a cluster
        jax.distributed.initialize(
            values.join,
            values.hosts,
            values.host,
            coordinator_bind_address=values.join,
            cluster_detection_method="deactivate",
        )
    elif values.join:
        jax.distributed.initialize()
    if not values.join or jax.process_index() == 0:
        yield
        return
    with output.scratch_folder() as scratch, contextlib.redirect_stdout(io.StringIO()):
        for name in ("out_dir", "save_model"):
            if name == "out_dir" or (name in values and values[name].value):
                values[name].value = scratch / name
        yield


def run(main: Callable[[], object], values: flags.FlagValues) -> None:
    """Runs a binary as the process. Bad input or too little memory ends it with one line."""
    with failures.reported(lambda: values["traceback"].value):
        parse(values, sys.argv[1:])
        if values.help:
            print(sys.modules[main.__module__].__doc__, values.get_help(), sep="\n")
            return
        _speed_up_compiling()
        with _joined(values):
            main()
