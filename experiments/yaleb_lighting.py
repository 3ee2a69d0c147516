"""RADL's Fig. 5: Extended Yale B, with three gallery images a subject.

Lists are comma-separated, and are swept. The features are pixels by default.
"""

import functools

from experiments import common
from radl_jax import data
from radl_jax.apps import evaluation

FLAGS = common.experiment_flags("src,rsc,esrc,adl,radl_no_dl,radl", atoms="2,4,8,16,32")


@common.naming_flags(FLAGS)
def main() -> None:
    options = common.options(FLAGS, "yaleb_lighting")
    yaleb = common.database(FLAGS, data.read_yaleb, data.render_yaleb)
    experiment = evaluation.Experiment(
        title="Extended Yale B, three gallery images a subject",
        database=yaleb,
        conditions={},
        split=functools.partial(data.yaleb_lighting, yaleb, seed=FLAGS.seed),
        usual={"features": ["pixel"], "atoms": [2, 4, 8, 16, 32]},
        pixel_size=(34, 30),
        figures={"atoms": "Dictionary size (RADL's Fig. 5)"},
    )
    evaluation.run(experiment, options)


if __name__ == "__main__":
    common.run(main, FLAGS)
