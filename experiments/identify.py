"""Names the faces in your own images, which must be cropped alike or aligned by --eyes.

    python -m experiments.identify --gallery=people --probes=photographs --out_dir=found

It writes predictions.csv, results.json and report.html. The gallery, the probes and the external
faces may each be a MATLAB or NumPy file instead.
"""

import re
import sys
from typing import Any

from absl import flags

from experiments import common
from radl_jax import methods
from radl_jax.apps import identify
from radl_jax.data import layouts


def _by_role(parser: common.Parser) -> common.Parser:
    """A parser of one value for all files, or of a list such as `gallery:A,probes:B`."""

    def parse(text: str) -> dict[str, Any]:
        if ":" not in text:
            return dict.fromkeys(identify.ROLES, parser(text))
        pairs = (item.strip().partition(":") for item in text.split(","))
        return {common.one_of(identify.ROLES)(role): parser(value) for role, _, value in pairs}

    return parse


def _rate(text: str) -> float:
    if (share := common.number(float, 0, 1)(text)) in (0, 1):
        raise ValueError(f"expected a share above 0 and below 1, such as 0.01, got {text!r}")
    return share


def _names_from(text: str) -> layouts.NamesFrom:
    value = int(text) if re.fullmatch(r"-?\d+", text) else text
    layouts.check_names_from(value)
    return value


FLAGS = common.new_flags()
_PATHS = {
    "gallery": "The people to know: a folder for each, or one image each, named after them.",
    "probes": "The faces to name: any tree of images, or one image.",
    "external": "Other people, a folder of several images for each, to learn from.",
    "model": "A saved model to use. Any --gallery is enrolled into it.",
    "save_model": "Where to save the model. It holds the gallery's and the external faces.",
    "eyes": "A CSV of file,x1,y1,x2,y2 by which to align uncropped photographs.",
}
_PACKING: dict[str, tuple[common.Parser, str]] = {
    "image_shape": (common.size, "HEIGHTxWIDTH of flattened images"),
    "images_variable": (str, "The variable of images"),
    "labels_variable": (str, "The variable of labels"),
}


def _define_flags() -> None:
    def define(name: str, parser: common.Parser, text: str) -> None:
        common.define(FLAGS, name, None, parser, text)

    for name, text in _PATHS.items():
        define(name, common.path, text)
    for name, (parser, text) in _PACKING.items():
        define(name, _by_role(parser), f"{text} in all array files, or gallery:A,probes:B.")
    for name, (parser, text) in common.SETTINGS.items():
        define(name, parser, f"{text}; by default the method's own.")
    define(
        "names_from",
        _by_role(_names_from),
        "Where people's names stand: a level of folders (1 is the top, -1 holds the image), file "
        "(ann in ann_1.jpg), stem (the whole file name) or a pattern such as *_{name}. One value "
        "for all folders, or gallery:A,probes:B.",
    )
    names = ", ".join(methods.NAMES)
    define("method", str, f"By default unified. One of {names}, or your own module:attribute.")
    roles = common.list_of(common.one_of(identify.ROLES))
    define("cropped", roles, f"Those of {', '.join(identify.ROLES)} that need no --eyes.")
    define("far", _rate, "The share of strangers' probes that may get a name; by default 0.01.")
    define("threshold", common.number(float, -1e9, 1e9), "In its place, the least score to accept.")
    flags.DEFINE_bool("closed_set", False, "In its place, always name the nearest person.", FLAGS)
    flags.DEFINE_bool("vectors", False, "The array files hold vectors, such as embeddings.", FLAGS)
    define("remove", str, "People to erase from --model, as in ann,bob or '\"Lee, Ann\",bob'.")
    flags.DEFINE_bool("list", False, "Show who is enrolled, and in how many images.", FLAGS)
    common.define_cut(FLAGS)


_define_flags()


def main() -> None:
    recorded = common.recorded(FLAGS)

    def given(*names: str) -> dict[str, Any]:
        return {name: recorded[name] for name in names if recorded[name] is not None}

    plain = given(*identify.Request._field_defaults)
    settings = given(*common.SETTINGS)
    try:
        cuts = FLAGS.method and not FLAGS.model and methods.find(FLAGS.method).defaults.cut
    except ValueError as error:
        raise ValueError(f"--method: {error}") from error
    if (cuts or FLAGS.cut != "auto") and (cut := common.cut(FLAGS)):
        settings["cut"] = cut
    identify.run(
        identify.Request(given(*identify.ROLES), given(*_PACKING), settings, recorded, **plain)
    )


if __name__ == "__main__":
    # People's names are printed, and a Windows pipe cannot hold every script.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    common.run(main, FLAGS)
