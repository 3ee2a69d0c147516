"""The one line with which a binary ends when the fault is not the program's."""

import contextlib
import logging
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator

import jax

# XLA has one class for all its errors, which also wraps those of Python callbacks.
_EXHAUSTED = re.compile("RESOURCE_EXHAUSTED|Out of memory|MemoryError")


def with_flags(message: str, flags: Iterable[str]) -> str:
    """The message with each `argument` or `argument=value` as the flag that gives it, if any does.

    >>> with_flags("`size` or `names_from=*_{name}`, not `c`", ["sizes", "names_from"])
    "--sizes or --names_from='*_{name}', not `c`"
    """

    known = set(flags)

    def as_flag(quoted: re.Match[str]) -> str:
        name, value = quoted.groups()
        flag = next((flag for flag in (name, f"{name}s") if flag in known), None)
        return f"--{flag}{f'={shlex.quote(value)}' if value else ''}" if flag else quoted[0]

    return re.sub(r"`(\w+)(?:=([^`]+))?`", as_flag, message)


@contextlib.contextmanager
def naming_flags(flags: Iterable[str]) -> Iterator[None]:
    """Makes the library's errors name flags in place of arguments. It decorates a `main`."""
    try:
        yield
    except ValueError as error:
        if (message := with_flags(str(error), flags)) == str(error):
            raise
        raise ValueError(message) from error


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
