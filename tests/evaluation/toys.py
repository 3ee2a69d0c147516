"""Quick methods for tests of the runner, and a way to call a binary's real `main`."""

import csv
import json

import jax
import jax.numpy as jnp
import numpy as np

from experiments import common
from radl_jax.methods import Method, Prediction, Settings

SIZE = (33, 24)
lessons = []  # the settings of each call of `learn`
failing_atoms = set()  # `learn` raises for these, as if the run had been killed there


def _classify(gallery, probe, settings):
    distances = jnp.sum((gallery.samples - probe) ** 2, axis=1)
    costs = jax.ops.segment_min(distances, gallery.labels, settings.num_classes)
    lower_half = jnp.array([[0.0], [1.0]])
    return Prediction(costs, occlusion=lower_half)


def _learn(external, gallery, settings):
    if settings.atoms in failing_atoms:
        raise KeyboardInterrupt
    lessons.append(settings)
    return {"atoms": external.probes.samples[: settings.atoms]}


nearest = Method(classify=_classify, defaults=Settings(features="pixel"))
learner = Method(
    learn=_learn,
    classify=_classify,
    defaults=Settings(features="pixel", atoms=2, lam=0.1),
    needs_external=True,
)
own_ways = Method(
    describe=lambda image, settings: image.ravel(),
    learn=_learn,
    classify=_classify,
    defaults=Settings(atoms=7),
)
cutting = Method(learn=_learn, classify=_classify, defaults=Settings(atoms=1, cut="maxflow"))
speechless = Method(classify=lambda model, probe, s: Prediction(jnp.full(s.num_classes, np.nan)))
misshapen = Method(classify=lambda model, probe, settings: Prediction(jnp.zeros(1)))


def named(*names):
    return ",".join(f"{__name__}:{name}" for name in names)


def run(binary, out_dir, *arguments, **flags):
    """Calls the binary's `main`, and returns its results.json."""
    written = [f"--{name}={value}" for name, value in (flags | {"out_dir": out_dir}).items()]
    common.parse(binary.FLAGS, [*arguments, *written])
    binary.main()
    return json.loads((out_dir / "results.json").read_text("utf-8"))


def predictions(out_dir):
    with (out_dir / "predictions.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def report(out_dir):
    return (out_dir / "report.html").read_text("utf-8")


def undrawn(charts, notice):
    """Stands in for `charts.render`, which takes longer than a whole run of a toy."""
    return ["data:image"] * len(charts), b""
