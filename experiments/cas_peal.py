"""RADL's Table III and Figs. 11 and 12: CAS-PEAL's glasses and hats, from one gallery image.

Lists are comma-separated, and are swept. The features are gabor by default.
"""

import functools

from experiments import common
from radl_jax import data
from radl_jax.apps import evaluation
from radl_jax.apps.evaluation import published

FLAGS = common.experiment_flags("src,rsc,esrc,adl,svdl,radl_no_dl,radl", atoms="6")
common.define(
    FLAGS,
    "external",
    "accessory,expression",
    common.list_of(common.one_of(("accessory", "expression"))),
    "The images from which the dictionary is learned.",
)


@common.naming_flags(FLAGS)
def main() -> None:
    options = common.options(FLAGS, "cas_peal")
    peal = common.database(FLAGS, data.read_cas_peal, data.render_cas_peal)
    experiment = evaluation.Experiment(
        title="CAS-PEAL, glasses and hats",
        database=peal,
        conditions={"external": FLAGS.external},
        split=functools.partial(data.cas_peal, peal, seed=FLAGS.seed),
        usual={"features": ["gabor"], "atoms": [6]},
        pixel_size=(35, 28),
        published=published.table_iii,
        source=published.SOURCE_III,
        figures={
            "atoms": "Dictionary size (RADL's Fig. 11)",
            "examples": "Weights and matches (RADL's Fig. 12)",
        },
    )
    evaluation.run(experiment, options)


if __name__ == "__main__":
    common.run(main, FLAGS)
