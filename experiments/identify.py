"""Names the faces in your own images: photographs (--photos), or crops that are aligned alike.

    python -m experiments.identify --photos --gallery=people --probes=photographs --out_dir=found

It writes predictions.csv, results.json and report.html. The gallery, the probes and the external
faces may each be a MATLAB or NumPy file instead.
"""

import sys

from experiments import common
from radl_jax.apps import identify

FLAGS = identify.new_flags()


@common.naming_flags(FLAGS)
def main() -> None:
    identify.run(identify.request_of(FLAGS))


if __name__ == "__main__":
    # People's names are printed, and a Windows pipe cannot hold every script.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    common.run(main, FLAGS)
