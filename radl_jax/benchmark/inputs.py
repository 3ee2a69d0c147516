"""The faces that the cases run on, and the models trained on them."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np

from radl_jax import data, methods
from radl_jax.benchmark.workers import Workers
from radl_jax.faces import External, Faces

ON_YALEB = ("mec", "mec_no_support", "igo_pca", "cesr", "ssec")


def train(method: methods.Method, split: data.Split, **wishes: Any) -> tuple[methods.Settings, Any]:
    """The method's settings and model for a split."""
    settings = methods.settle(method, num_classes=len(split.names), **wishes)

    def described(faces: Faces) -> Faces:
        return faces._replace(samples=methods.describe(method, faces.samples, settings))

    gallery, external = described(split.gallery), split.external
    if external and method.learn:
        external = External(
            described(external.gallery), described(external.probes), external.variations
        )
    learned = methods.learn(method, external, gallery, settings)
    return settings, methods.enrol(method, gallery, learned, settings)


@dataclasses.dataclass
class Inputs:
    """AR's fold 0 with both sessions, and Yale B's subset IV behind a block of 60%.

    A database that has no folder is rendered.
    """

    ar_dir: Path | None
    yaleb_dir: Path | None
    max_probes: int
    seed: int
    workers: Workers
    _models: dict[tuple[str, str | None], Any] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def ar(self) -> data.Split:
        database = data.read_ar(self.ar_dir) if self.ar_dir else data.render_ar(self.seed)
        split = data.ar_session(database, fold=0, session=None)
        return data.sample_probes(split, self.max_probes, self.seed)

    @functools.cached_property
    def yaleb(self) -> data.Split:
        database = (
            data.read_yaleb(self.yaleb_dir) if self.yaleb_dir else data.render_yaleb(self.seed)
        )
        split = data.yaleb_occlusion(database, subset=4, level=60, seed=self.seed)
        return data.sample_probes(split, min(self.max_probes, 512), self.seed)

    def described(self, kind: str, faces: Faces) -> Faces:
        """The faces as vectors of these features."""
        method = methods.Method(classify=methods.find("src").classify)
        vectors = methods.describe(method, faces.samples, methods.Settings(features=kind))
        return faces._replace(samples=vectors)

    def external_features(self) -> tuple[Any, Any]:
        """AR's Y_e and D_e as `gabor_sqrt` features."""
        assert self.ar.external
        gallery, probes = (self.described("gabor_sqrt", faces) for faces in self.ar.external[:2])
        return probes, gallery

    def trained(self, name: str, kind: str | None = None) -> tuple[Any, np.ndarray]:
        """A method's model, and the described probes, on its paper's database."""
        if (name, kind) not in self._models:
            method, split = methods.find(name), self.yaleb if name in ON_YALEB else self.ar
            size = (38, 28) if kind == "pixel" else None
            settings, model = train(method, split, features=kind, size=size, seed=self.seed)
            self._models[name, kind] = (
                model,
                methods.describe(method, split.probes.samples, settings),
            )
        return self._models[name, kind]
