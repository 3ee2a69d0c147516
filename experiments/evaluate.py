"""Compares methods on your own data set, over repeated random splits.

    python -m experiments.evaluate --data_dir=people --gallery_images=1,3 --methods=crc,radl

Lists are comma-separated, and are swept. By default the methods are nearest, crc, radl and, for
images, unified; with --photos they are unified, sface and hybrid.
"""

from typing import Any

from absl import flags

from experiments import common
from radl_jax import data
from radl_jax.apps import evaluation
from radl_jax.apps.evaluation import random_splits, samples
from radl_jax.apps.flags import NAMES_FROM_HELP

FLAGS = common.experiment_flags(
    None, atoms="each method's own", source="A folder of people, or a .mat, .npz or .npy file"
)
for _name, (_default, _parser, _text) in {
    "gallery_images": (
        "1",
        common.list_of(common.number(int, 1)),
        "How many images of each person are enrolled; the others are probes.",
    ),
    "splits": (
        "10",
        common.number(int, 1, random_splits.MOST_SPLITS),
        "How many random splits are made and averaged.",
    ),
    "external_people": ("0", common.number(int), "How many people are only learned from."),
    "stranger_people": ("0", common.number(int), "How many people are probes but not enrolled."),
    "corruption": (
        "none",
        common.list_of(random_splits.corruption_of),
        f"What hides the probes: none, or one of {', '.join(data.SHAPES)} with a percentage, as in "
        "block:50.",
    ),
    "occluder": (None, common.path, "The picture that hides them; by default a generated texture."),
    "names_from": (None, common.names_from, NAMES_FROM_HELP),
    "image_shape": (None, common.size, "The HEIGHTxWIDTH of an array file's flattened images."),
    "images_variable": (None, str, "The variable of an array file that holds the samples."),
    "labels_variable": (None, str, "The variable, or the .npy file, that holds their labels."),
}.items():
    common.define(FLAGS, _name, _default, _parser, _text)
flags.DEFINE_bool("photos", False, "The images are uncropped photographs: find their faces.", FLAGS)
flags.DEFINE_bool("vectors", False, "The array file holds embeddings, not images.", FLAGS)


@common.naming_flags(FLAGS)
def main() -> None:
    usual = random_splits.usual_methods(FLAGS.vectors, FLAGS.photos)
    options = common.options(FLAGS, "evaluate", usual)
    reading: dict[str, Any] = {
        name: FLAGS[name].value for name in samples.OPTIONS if FLAGS[name].value
    }
    if reading and not FLAGS.data_dir:
        raise ValueError(f"--{next(iter(reading))} describes --data_dir, which is not given")
    protocol = random_splits.Protocol(
        gallery_images=FLAGS.gallery_images,
        splits=FLAGS.splits,
        external_people=FLAGS.external_people,
        stranger_people=FLAGS.stranger_people,
        corruption=FLAGS.corruption,
        occluder=data.read_image(FLAGS.occluder) if FLAGS.occluder else None,
    )
    found = (
        samples.read(FLAGS.data_dir, **reading) if FLAGS.data_dir else samples.rendered(FLAGS.seed)
    )
    evaluation.run(random_splits.experiment_on(found, protocol, options), options)


if __name__ == "__main__":
    common.run(main, FLAGS)
