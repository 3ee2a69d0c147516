"""Where results go, in what form, and writing them: whole, private, and one run at a time."""

from radl_jax.output.files import check_writable, choose_folder, claim, write
from radl_jax.output.formats import Row, as_csv, as_json, encode, environment
from radl_jax.output.locks import scratch_folder, sweep

__all__ = [
    "Row",
    "as_csv",
    "as_json",
    "check_writable",
    "choose_folder",
    "claim",
    "encode",
    "environment",
    "scratch_folder",
    "sweep",
    "write",
]
