"""Speed against SPAMS, SciPy, OpenCV and NumPy, each side on all cores.

The peers are an extra: pip install ".[peers]". Run it on a quiet machine.
"""

import jax

from experiments import common
from radl_jax import output
from radl_jax.apps import benchmark, flags

FLAGS = common.new_flags()
common.define(
    FLAGS, "data_dir", None, common.path, "The AR database; without it, faces are rendered."
)
common.define(
    FLAGS,
    "yaleb_dir",
    None,
    common.path,
    "The Extended Yale B database; without it, faces are rendered.",
)
common.define(
    FLAGS,
    "parts",
    "solvers,algorithm1,algorithm2,mec,features,methods",
    common.list_of(common.one_of(benchmark.PARTS)),
    f"What to time, from {', '.join(benchmark.PARTS)}.",
)
common.define(FLAGS, "lfw_dir", None, common.path, "The photographs of LFW, for --parts=photos.")
flags.define_networks(FLAGS)
common.define(FLAGS, "max_probes", "2000", common.number(int, 1), "The most probes in a case.")
common.define(
    FLAGS, "repeats", "10", common.number(int, 1), "The most runs of a case; the fastest counts."
)


@common.naming_flags(FLAGS)
def main() -> None:
    flags.use_networks(FLAGS)
    folder = output.choose_folder(
        FLAGS.out_dir, "benchmark", benchmark.FILES, reuse=FLAGS.overwrite
    )
    with output.claim([folder / name for name in benchmark.FILES], overwrite=FLAGS.overwrite):
        benchmark.run(
            FLAGS.parts,
            folder,
            ar_dir=FLAGS.data_dir,
            yaleb_dir=FLAGS.yaleb_dir,
            lfw_dir=FLAGS.lfw_dir,
            max_probes=FLAGS.max_probes,
            repeats=FLAGS.repeats,
            seed=FLAGS.seed,
            flags=common.recorded(FLAGS),
        )


if __name__ == "__main__":
    jax.config.update("jax_enable_compilation_cache", False)  # compiling is measured too
    common.run(main, FLAGS)
