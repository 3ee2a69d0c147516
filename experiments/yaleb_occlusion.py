"""MEC's Figs. 3 and 4: Extended Yale B under harsh light, behind an occluder.

Lists are comma-separated, and are swept. Every method gets the images at --sizes.
"""

import functools

from experiments import common
from radl_jax import data
from radl_jax.apps import evaluation

FLAGS = common.experiment_flags("mec", sizes="96x84")
common.define(
    FLAGS,
    "subsets",
    "3,4,5",
    common.list_of(common.number(int, 3, 5)),
    "The subsets that the probes come from; a higher one has harsher light.",
)
common.define(
    FLAGS,
    "levels",
    "0,10,20,30,40,50,60,70,80,90",
    common.list_of(common.number(int, 0, 100)),
    "The percentages of a probe that are hidden.",
)
common.define(
    FLAGS,
    "shapes",
    "block",
    common.list_of(common.one_of(data.SHAPES)),
    f"The outlines of what hides the probes, from {', '.join(data.SHAPES)}.",
)
common.define(
    FLAGS,
    "occluder",
    None,
    common.path,
    "The picture that hides the probes; by default a generated texture.",
)


@common.naming_flags(FLAGS)
def main() -> None:
    options = common.options(FLAGS, "yaleb_occlusion")
    occluder = data.read_image(FLAGS.occluder) if FLAGS.occluder else None
    yaleb = common.database(FLAGS, data.read_yaleb, data.render_yaleb)
    picture = FLAGS.occluder.name if FLAGS.occluder else "a generated texture"
    clean = functools.lru_cache(maxsize=1)(functools.partial(data.yaleb_subset, yaleb))

    def split(size: tuple[int, int], subset: int, shape: str, level: int) -> data.Split:
        faces = clean(subset=subset, size=size)
        return data.corrupt(faces, shape, level=level, occluder=occluder, seed=FLAGS.seed)

    experiment = evaluation.Experiment(
        title="Extended Yale B, behind an occluder",
        database=yaleb,
        conditions={
            "size": options.wishes["size"],
            "subset": FLAGS.subsets,
            "shape": FLAGS.shapes,
            "level": FLAGS.levels,
        },
        split=split,
        usual={"features": ["pixel"]},
        tau={"rsc": 0.7},
        averaged=("subset", "level"),
        figures={"level": "Occlusion (MEC's Fig. 4)", "rounds": "Round by round (MEC's Fig. 3)"},
        showcase={"level": min(FLAGS.levels, key=lambda level: abs(level - 60))},
        draw_rounds=True,
        notes=(f"The occluder is {picture}. The paper's is a mandrill block, and it gives plots.",),
    )
    evaluation.run(experiment, options)


if __name__ == "__main__":
    common.run(main, FLAGS)
