"""The flags of every experiment, and the `Options` that they ask for."""

from collections.abc import Callable, Sequence
from pathlib import Path

from absl.flags import DEFINE_bool, DEFINE_integer, FlagValues

from radl_jax import data, features, methods, output
from radl_jax.apps import flags
from radl_jax.apps.evaluation import journal
from radl_jax.apps.evaluation.planning import Options

_SWEPT = {
    "features": f"The feature maps to try, from {', '.join(features.KNOWN)}",
    "size": "The sizes at which to describe the faces, each as HEIGHTxWIDTH",
    "atoms": "The sizes of the auxiliary dictionary to try",
    "lam": "The values of lambda to try, the weight of the penalty on the code",
    "tau": "The values of tau to try, the share of features that is trusted",
    "eta": "The values of eta to try, the weight of the class term in learning",
}


def _flag(setting: str) -> str:
    return "sizes" if setting == "size" else setting


def experiment_flags(
    default_methods: str | None,
    *,
    sizes: str | None = None,
    atoms: str | None = None,
    source: str = "The database's folder",
) -> FlagValues:
    """The flags of every experiment. `atoms` words the default of a protocol that has any."""
    values = flags.new_flags()
    flags.define(values, "data_dir", None, flags.path, f"{source}; without it, faces are rendered.")
    names = f"The methods to compare: your own module:attribute, or {', '.join(methods.NAMES)}."
    flags.define(values, "methods", default_methods, flags.list_of(str), names)
    DEFINE_integer("max_probes", None, "Classify only this many probes a row.", 1, None, values)
    for name, (parser, _) in flags.SETTINGS.items():
        if name != "atoms" or atoms:
            text = _SWEPT[name] + f"; by default {atoms}" * (name == "atoms") + "."
            default = sizes if name == "size" else None
            flags.define(values, _flag(name), default, flags.list_of(parser), text)
    flags.define_set(values, sweeping=True)
    flags.define_cut(values)
    flags.define_networks(values)
    DEFINE_bool("resume", False, "Go on from the rows that --out_dir holds.", values)
    return values


def folder_for(out_dir: str | Path | None, program: str, resume: bool, overwrite: bool) -> Path:
    """The folder for an experiment's results, checked before any work."""
    if resume and (overwrite or not out_dir):
        raise ValueError("`resume` needs `out_dir`, and excludes `overwrite`")
    reuse, advice = resume or overwrite, "`resume` or `overwrite`"
    return output.choose_folder(out_dir, program, journal.FILES, reuse=reuse, advice=advice)


def _cut(values: FlagValues) -> str | None:
    if values.resume and values.cut == "auto":  # a new timing could pick the other one
        return journal.recorded_cut(values.out_dir, flags.automatic_cut)
    return flags.cut(values)


def options(values: FlagValues, program: str, usual: Sequence[str] = ()) -> Options:
    """What `experiment_flags` ask for, with the methods loaded and the folder checked.

    The `usual` methods run where --methods has no value.
    """
    flags.use_networks(values)
    asked = flags.recorded(values)
    chosen = {name: methods.find(name) for name in values.methods or usual}
    wishes = {name: axis for name in flags.SETTINGS if (axis := asked.get(_flag(name)))}
    wishes |= flags.set_values(values, chosen.values())
    folder = folder_for(values.out_dir, program, values.resume, values.overwrite)
    cutting = any(method.defaults.cut for method in chosen.values())
    if cutting and "cut" not in wishes and (name := _cut(values)):
        wishes["cut"] = (name,)
    return Options(
        methods=chosen,
        folder=folder,
        wishes=wishes,
        max_probes=values.max_probes,
        seed=values.seed,
        resume=values.resume,
        overwrite=values.overwrite,
        flags=asked,
    )


def database(
    values: FlagValues,
    read: Callable[[Path], data.Database],
    render: Callable[[int], data.Database],
) -> data.Database:
    """The database at --data_dir, or rendered faces if the flag was left out."""
    return read(values.data_dir) if values.data_dir else render(values.seed)
