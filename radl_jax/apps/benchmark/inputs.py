"""The faces that the cases run on, and the models trained on them."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

from radl_jax import batching, data, methods
from radl_jax.apps.benchmark.case import Work
from radl_jax.apps.benchmark.workers import Workers

ON_YALEB = ("mec", "mec_no_support", "igo_pca", "cesr", "ssec")
SMALL = (38, 28)
"""The size of AR's pixel features."""


def train(name: str, split: data.Split, **wishes: Any) -> methods.Trained:
    """A built-in method, trained on the split under those of the wishes that it declares."""
    method = methods.find(name)
    settings = methods.settle(method, num_classes=len(split.names), **wishes)
    return methods.train(method, split.gallery, split.external, settings)


def _from_scratch(name: str, split: data.Split, **wishes: Any) -> np.ndarray:
    return train(name, split, **wishes).predict(split.probes.samples).label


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
    _models: dict[tuple[str, str | None], methods.Trained] = dataclasses.field(default_factory=dict)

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

    @functools.cached_property
    def accelerated(self) -> bool:
        return jax.default_backend() != "cpu"

    @property
    def few(self) -> int:
        """The probes of a slow case: one batch for each core or device."""
        return min(self.max_probes, batching.chunk_size() // 2)

    def trained(self, name: str, kind: str | None = None) -> methods.Trained:
        """A method on its paper's database, with this kind of features."""
        if (name, kind) not in self._models:
            self._models[name, kind] = self._training(train, name, kind)()
        return self._models[name, kind]

    def on_cpu(self, name: str, kind: str | None = None) -> Work | None:
        """Beside an accelerator: that method's labels, from features to learning all on the CPU."""
        work = self._training(_from_scratch, name, kind)
        once = functools.cache(lambda: self.workers.pool.submit(work).result())
        return once if self.accelerated else None

    def _training(self, function: Any, name: str, kind: str | None) -> Work:
        split = self.yaleb if name in ON_YALEB else self.ar
        size = SMALL if kind == "pixel" else None
        return functools.partial(function, name, split, features=kind, size=size, seed=self.seed)
