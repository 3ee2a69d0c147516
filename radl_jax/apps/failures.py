"""The one line with which a binary ends when the fault is not the program's."""

import contextlib
import itertools
import logging
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
from absl.flags import FlagValues

# XLA has one class for all its errors, which also wraps those of Python callbacks.
_EXHAUSTED = re.compile("RESOURCE_EXHAUSTED|Out of memory|MemoryError")


def _in_a_path(quoted: re.Match[str]) -> bool:
    """Whether the match is part of a run of words that names a file."""
    text = quoted.string
    starts = [word.start() for word in re.finditer(r"\S+", text[: quoted.start() + 1])]
    ends = [end for end in range(quoted.end(), len(text) + 1) if text[end : end + 1] in " ,:;"]
    return any(os.path.lexists(text[a:b]) for a, b in itertools.product(starts, ends))


def with_flags(message: str, flags: Mapping[str, Any]) -> str:
    """The message with each `argument` or `argument=value` as the flag that gives it, if any does.

    What the user wrote, in a flag's value or in a file's name, stays as it is.

    >>> flags = {"sizes": None, "names_from": None, "seed": 0, "out_dir": "my `seed` runs"}
    >>> with_flags("`size` or `names_from=*_{name}`, not `c`, in my `seed` runs", flags)
    "--sizes or --names_from='*_{name}', not `c`, in my `seed` runs"
    """

    def as_flag(quoted: re.Match[str]) -> str:
        name, value = quoted.groups()
        flag = next((flag for flag in (name, f"{name}s") if flag in flags), None)
        if not flag or quoted[0] in str([*flags.values()]) or _in_a_path(quoted):
            return quoted[0]
        return f"--{flag}{f'={shlex.quote(value)}' if value else ''}"

    return re.sub(r"`(\w+)(?:=([^`]+))?`", as_flag, message)


@contextlib.contextmanager
def naming_flags(flags: FlagValues) -> Iterator[None]:
    """Makes the library's errors name flags in place of arguments. It decorates a `main`."""
    try:
        yield
    except (ValueError, OSError) as error:
        if (message := with_flags(str(error), flags.flag_values_dict())) != str(error):
            error.args = (message,)
        raise


def _out_of_memory(error: BaseException | None) -> bool:
    """Whether that is the error, or the cause that a reader took for a damaged file."""
    if error is None:
        return False
    if isinstance(error, jax.errors.JaxRuntimeError):
        return bool(_EXHAUSTED.search(str(error)))
    allocating = isinstance(error, ValueError) and str(error).startswith("RESOURCE_EXHAUSTED")
    return allocating or isinstance(error, MemoryError) or _out_of_memory(error.__cause__)


def _line(error: Exception) -> str | None:
    """What to say of bad flags, data or output, or of too little memory. None for anything else."""
    if _out_of_memory(error):
        return "out of memory: use fewer or smaller images, or a machine with more memory"
    return " ".join(str(error).splitlines()) if isinstance(error, ValueError | OSError) else None


@contextlib.contextmanager
def reported(traceback: Callable[[], object]) -> Iterator[None]:
    """Ends the process on such a failure with one line and status 1, unless `traceback()`."""
    # JAX would log the traceback of a callback's error, which it also raises.
    logging.getLogger("jax._src.callback").disabled = True
    try:
        yield
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if (line := _line(error)) is None or traceback():
            raise
        sys.exit(f"error: {line}")
