"""RADL's Table II and Figs. 7, 8, 9 and 12: AR, with one gallery image a subject.

Lists are comma-separated, and are swept. The features are gabor_sqrt by default.
"""

from absl import flags

from experiments import common
from radl_jax import data
from radl_jax.apps import evaluation, launching
from radl_jax.apps.evaluation import published

FLAGS = common.experiment_flags("src,esrc,rsc,radl_no_dl,radl", atoms="26")
common.define(
    FLAGS,
    "folds",
    "4",
    common.list_of(common.number(int, 0, 4)),
    "Which fifth of the subjects, 0 to 4, is external; several get their mean.",
)
common.define(
    FLAGS,
    "sessions",
    "1,2",
    common.list_of(common.number(int, 1, 2)),
    "The sessions that the probes come from.",
)
common.define(
    FLAGS,
    "shift",
    "0",
    common.list_of(common.number(int, 0, 60)),
    "Each probe is moved by up to this many pixels on each axis.",
)
common.define(FLAGS, "external_dir", None, common.path, "Another database to learn from.")
common.define(FLAGS, "eyes", None, common.path, "Eye positions, if that database is Multi-PIE.")
flags.DEFINE_bool(
    "strangers", False, "Enrol half of the subjects and probe with all, in both sessions.", FLAGS
)

_STAND_IN = "The external faces are from {}, a stand-in for the paper's Multi-PIE."


@common.naming_flags(FLAGS)
def main() -> None:
    options = common.options(FLAGS, "ar_session")
    if FLAGS.strangers and FLAGS.sessions != (1, 2):
        raise ValueError("--strangers pools both sessions: leave --sessions out")
    if FLAGS.eyes and not FLAGS.external_dir:
        raise ValueError("--eyes describes --external_dir, which is not given")
    ar = source = common.database(FLAGS, data.read_ar, data.render_ar)
    borrowed = None
    if FLAGS.external_dir:
        source = data.read_database(FLAGS.external_dir, FLAGS.eyes)
        borrowed = data.external_from(source, ar, seed=FLAGS.seed)

    def split(external: str, fold: int, shift: int, session: int | str) -> data.Split:
        own = data.ar_session(
            ar,
            fold=fold,
            session=None if FLAGS.strangers else int(session),
            strangers=FLAGS.strangers,
            shift=shift,
            seed=FLAGS.seed,
        )
        synthetic = own.synthetic or source.synthetic
        return own._replace(external=borrowed or own.external, synthetic=synthetic)

    stand_in = source.name not in ("AR", "Multi-PIE")
    experiment = evaluation.Experiment(
        title="AR, one gallery image a subject",
        database=ar,
        conditions={
            "external": [source.name],
            "fold": FLAGS.folds,
            "shift": FLAGS.shift,
            "session": ["both"] if FLAGS.strangers else FLAGS.sessions,
        },
        split=split,
        usual={"features": ["gabor_sqrt"], "atoms": [26]},
        pixel_size=(38, 28),
        published=published.table_ii,
        source=published.SOURCE_II,
        averaged=("fold",),
        repeated=len(FLAGS.folds) > 1,
        figures={
            "atoms": "Dictionary size (RADL's Fig. 7)",
            "size": "Image size (RADL's Fig. 8)",
            "dictionaries": "Learned atoms (RADL's Fig. 9)",
            "examples": "Weights and matches (RADL's Fig. 12)",
        },
        showcase={"fold": FLAGS.folds[-1]},
        notes=(_STAND_IN.format(source.name),) * stand_in,
    )
    evaluation.run(experiment, options)


if __name__ == "__main__":
    launching.compile_quickly()  # five programs hold a solver, and each runs for a second or two
    common.run(main, FLAGS)
