"""RADL's Table IV: Multi-PIE's lights, with a dictionary from Multi-PIE or from AR.

Lists are comma-separated, and are swept. The features are gabor by default.
"""

import functools

from experiments import common
from radl_jax import data
from radl_jax.apps import evaluation
from radl_jax.apps.evaluation import published

_SOURCES = ("ar8", "ar14", "multi_pie")

FLAGS = common.experiment_flags("rsc,radl", atoms="26")
common.define(FLAGS, "eyes", None, common.path, "Eye positions; by default eyes.csv in --data_dir.")
common.define(FLAGS, "external_dir", None, common.path, "The AR database, for ar8 and ar14.")
common.define(
    FLAGS,
    "external",
    None,
    common.list_of(common.one_of(_SOURCES)),
    "The faces to learn from: ar8, ar14, multi_pie; by default all that are at hand.",
)


@common.naming_flags(FLAGS)
def main() -> None:
    options = common.options(FLAGS, "multi_pie")
    if FLAGS.eyes and not FLAGS.data_dir:
        raise ValueError("--eyes describes --data_dir, which is not given")
    has_ar = FLAGS.external_dir or not FLAGS.data_dir
    sources = FLAGS.external or (_SOURCES if has_ar else ("multi_pie",))
    if sources != ("multi_pie",) and not has_ar:
        raise ValueError("--external: ar8 and ar14 need the AR database as --external_dir")
    read = functools.partial(data.read_multi_pie, eyes=FLAGS.eyes)
    pie = common.database(FLAGS, read, data.render_multi_pie)
    own = data.multi_pie(pie, seed=FLAGS.seed)
    splits = {"multi_pie": own}
    if has_ar:
        # Another seed, so that the rendered people are not those of the gallery.
        ar = (
            data.read_ar(FLAGS.external_dir)
            if FLAGS.external_dir
            else data.render_ar(FLAGS.seed + 1, 20)
        )
        for subset in ("ar8", "ar14"):
            faces = data.external_from(ar, pie, subset=subset, seed=FLAGS.seed)
            splits[subset] = own._replace(external=faces, synthetic=own.synthetic or ar.synthetic)
    experiment = evaluation.Experiment(
        title="Multi-PIE, one gallery image a subject",
        database=pie,
        conditions={"external": sources},
        split=lambda external: splits[external],
        usual={"features": ["gabor"], "atoms": [26]},
        pixel_size=(38, 28),
        published=published.table_iv,
        source=published.SOURCE_IV,
    )
    evaluation.run(experiment, options)


if __name__ == "__main__":
    common.run(main, FLAGS)
