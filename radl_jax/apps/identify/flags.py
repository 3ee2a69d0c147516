"""The flags of `experiments.identify`, and the request that they make."""

from typing import Any

from absl import flags as absl_flags

from radl_jax import methods
from radl_jax.apps import flags
from radl_jax.apps.identify.request import ROLES, Request
from radl_jax.recogniser.enrolment import default_method

_PATHS = {
    "gallery": "The people to know: a folder for each, or one image each, named after them.",
    "probes": "The faces to name: any tree of images, or one image.",
    "external": "Other people, a folder of several images for each, to learn from.",
    "model": "A saved model to use. Any --gallery is enrolled into it.",
    "save_model": "Where to save the model. It holds the gallery's and the external faces.",
    "eyes": "A CSV of file,x1,y1,x2,y2 by which to align uncropped photographs.",
}
_PACKING: dict[str, tuple[flags.Parser, str]] = {
    "image_shape": (flags.size, "HEIGHTxWIDTH of flattened images"),
    "images_variable": (str, "The variable of images"),
    "labels_variable": (str, "The variable of labels"),
}
_SWITCHES = {
    "photos": "The images are uncropped photographs: find their faces, and name each.",
    "closed_set": "Always name the nearest person, since no probe shows a stranger.",
    "vectors": "The array files hold vectors, such as embeddings.",
    "list": "Show who is enrolled, and in how many images.",
}


def _by_role(parser: flags.Parser) -> flags.Parser:
    """A parser of one value for all files, or of a list such as `gallery:A,probes:B`."""

    def parse(text: str) -> dict[str, Any]:
        if ":" not in text:
            return dict.fromkeys(ROLES, parser(text))
        pairs = (item.strip().partition(":") for item in text.split(","))
        return {flags.one_of(ROLES)(role): parser(value) for role, _, value in pairs}

    return parse


def _rate(text: str) -> float:
    if (share := flags.number(float, 0, 1)(text)) in (0, 1):
        raise ValueError(f"expected a share above 0 and below 1, such as 0.01, got {text!r}")
    return share


def new_flags() -> absl_flags.FlagValues:
    """All of them, at their defaults."""
    values = flags.new_flags()

    def define(name: str, parser: flags.Parser, text: str) -> None:
        flags.define(values, name, None, parser, text)

    for name, text in _PATHS.items():
        define(name, flags.path, text)
    for name, (parser, text) in _PACKING.items():
        define(name, _by_role(parser), f"{text} in all array files, or gallery:A,probes:B.")
    for name, (parser, text) in flags.SETTINGS.items():
        define(name, parser, f"{text}; by default the method's own.")
    for name, text in _SWITCHES.items():
        absl_flags.DEFINE_bool(name, False, text, values)
    define(
        "names_from",
        _by_role(flags.names_from),
        f"{flags.NAMES_FROM_HELP} One value for all folders, or gallery:A,probes:B.",
    )
    names, roles = ", ".join(methods.NAMES), flags.list_of(flags.one_of(ROLES))
    define(
        "method", str, f"{names}, or module:attribute; by default unified, with --photos hybrid."
    )
    define("cropped", roles, f"Those of {', '.join(ROLES)} that need no --eyes.")
    define("far", _rate, "The share of strangers' probes that may get a name; by default 0.01.")
    define("threshold", flags.number(float, -1e9, 1e9), "The least score, in place of --far.")
    define("remove", str, "People to erase from --model, as in ann,bob or '\"Lee, Ann\",bob'.")
    flags.define_cut(values)
    flags.define_networks(values)
    flags.define_set(values)
    return values


def request_of(values: absl_flags.FlagValues) -> Request:
    """What the parsed flags ask for."""
    flags.use_networks(values)
    recorded = flags.recorded(values)

    def given(*names: str) -> dict[str, Any]:
        return {name: recorded[name] for name in names if recorded[name] is not None}

    settings, cuts = given(*flags.SETTINGS), values.cut != "auto"
    if values.model and values.set:
        raise ValueError("--set cannot change a saved --model: make a new one by --gallery")
    if not values.model:
        try:
            method = methods.find(values.method or default_method(values.photos))
        except ValueError as error:
            raise ValueError(f"--method: {error}") from error
        settings |= flags.set_value(values, method)
        cuts |= bool(method.defaults.cut) and "cut" not in settings
    if cuts and (cut := flags.cut(values)):
        settings["cut"] = cut
    plain = given(*Request._field_defaults)
    return Request(given(*ROLES), given(*_PACKING), settings, recorded, **plain)
