"""The way a binary starts as a process: its help, its cache, and the hosts that it joins."""

import contextlib
import gc
import importlib.metadata
import importlib.util
import io
import ipaddress
import os
import re
import socket
import sys
from collections.abc import Callable, Iterator

import jax
import jaxlib
from absl.flags import FlagValues

from radl_jax import output
from radl_jax.apps import compilation_cache, failures, flags

_QUICK_COMPILING = (
    "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=1 "
    "--xla_backend_extra_options=xla_cpu_disable_loop_unrolling,xla_cpu_disable_slp_vectorizer"
)


def compile_quickly() -> None:
    """Has XLA compile the solvers in half the time, for slightly slower programs. Call it first.

    XLA ends the process at a flag that it does not know, and an accelerator's compiler reads some
    of these too. So it holds for the one release that it was measured on, without accelerators.
    Flags that the user has set come later, and win.
    """
    plain = not importlib.metadata.entry_points(group="jax_plugins")
    if plain and jaxlib.__version__.startswith("0.10.") and not importlib.util.find_spec("libtpu"):
        os.environ["XLA_FLAGS"] = f"{_QUICK_COMPILING} {os.environ.get('XLA_FLAGS', '')}"


def _speed_up_compiling() -> None:
    # Tracing makes many lasting objects, which Python would search for cycles again and again.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    compilation_cache.enable()


def listening_address(join: str) -> str:
    """Where the first host listens, so that the others reach it at `join`.

    That is `join` itself, unless it names this machine and the name stands for a loopback address
    here, as Debian's hosts file has it. Only the other hosts then know which interface is meant.
    """
    name, _, port = join.rpartition(":")
    if not (name and port.isdecimal() and 0 < int(port) < 2**16):
        raise ValueError(f"--join must be ADDRESS:PORT or auto, got {join!r}")
    label, own = (each.lower().partition(".")[0] for each in (name, socket.gethostname()))
    if label != own or own == "localhost":
        return join
    try:
        found = socket.getaddrinfo(name, None)
    except socket.gaierror as error:
        raise ValueError(f"--join names {name!r}, which has no address here") from error
    aliased = all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)
    return f"[::]:{port}" if aliased else join


@contextlib.contextmanager
def _joined(values: FlagValues) -> Iterator[None]:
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
            coordinator_bind_address=listening_address(values.join),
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


def _help(values: FlagValues) -> str:
    """absl's list of the flags, without the names of the modules that define them."""
    return re.sub(r"(?m)^\n?\S.*:\n", "", values.get_help(include_special_flags=False))


def run(main: Callable[[], object], values: FlagValues) -> None:
    """Runs a binary as the process. Bad input or too little memory ends it with one line."""
    with failures.reported(lambda: values["traceback"].value):
        flags.parse(values, sys.argv[1:])
        if values.help:
            print(sys.modules[main.__module__].__doc__, _help(values), sep="\n")
            return
        _speed_up_compiling()
        with _joined(values):
            main()
