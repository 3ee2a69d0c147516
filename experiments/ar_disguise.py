"""MEC's Fig. 5: AR's sunglasses and scarves, with eight gallery images a subject.

Lists are comma-separated, and are swept. Every method gets the images at --sizes; the paper's are
14x11,28x23,56x46,112x92.
"""

import functools

from experiments import common
from radl_jax import data
from radl_jax.apps import evaluation

FLAGS = common.experiment_flags("mec", sizes="112x92")


@common.naming_flags(FLAGS)
def main() -> None:
    options = common.options(FLAGS, "ar_disguise")
    ar = common.database(FLAGS, data.read_ar, data.render_ar)
    experiment = evaluation.Experiment(
        title="AR, in sunglasses and scarves",
        database=ar,
        conditions={"size": options.wishes["size"], "disguise": ["sunglasses", "scarf"]},
        split=functools.partial(data.ar_disguise, ar),
        usual={"features": ["pixel"]},
        tau={"rsc": 0.6},
        figures={"size": "Image size (MEC's Fig. 5)", "rounds": "Round by round (MEC's Fig. 3)"},
        showcase={"size": max(options.wishes["size"])},
        draw_rounds=True,
        notes=("The paper has 119 subjects and another crop, and its results are plots.",),
    )
    evaluation.run(experiment, options)


if __name__ == "__main__":
    common.run(main, FLAGS)
