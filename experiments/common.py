"""What the binaries share, from `radl_jax.apps`. A binary is laid out like this:

    FLAGS = common.new_flags()
    common.define(FLAGS, "gallery", None, common.path, "A folder of faces.")

    @common.naming_flags(FLAGS)
    def main() -> None: ...

    if __name__ == "__main__":
        common.run(main, FLAGS)

A test calls `common.parse(FLAGS, ["--gallery=faces"])` and then `main()`.
"""

from radl_jax.apps.evaluation.flags import database, experiment_flags, options
from radl_jax.apps.failures import naming_flags
from radl_jax.apps.flags import (
    define,
    list_of,
    names_from,
    new_flags,
    number,
    one_of,
    parse,
    path,
    recorded,
    size,
)
from radl_jax.apps.launching import run

__all__ = [
    "database",
    "define",
    "experiment_flags",
    "list_of",
    "names_from",
    "naming_flags",
    "new_flags",
    "number",
    "one_of",
    "options",
    "parse",
    "path",
    "recorded",
    "run",
    "size",
]
