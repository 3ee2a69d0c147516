"""Describing each image once a run, in bounded memory."""

import collections
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from radl_jax import methods
from radl_jax.apps.reporting.timing import Stopwatch
from radl_jax.faces import fingerprints

_BUDGET = 400 * 2**20


class Descriptions:
    """Keeps a description while a later task needs it, and while all fit in `budget` bytes."""

    def __init__(self, budget: int = _BUDGET) -> None:
        self._room = budget
        self._uses: dict[Hashable, collections.Counter[bytes]] = collections.defaultdict(
            collections.Counter
        )
        self._kept: dict[Hashable, dict[bytes, tuple[np.ndarray, float]]] = collections.defaultdict(
            dict
        )

    def expect(
        self, method: methods.Method, settings: methods.Settings, marks: Iterable[bytes]
    ) -> None:
        """Announces one use of each of the images that have these fingerprints."""
        self._uses[method.describe, methods.view(method, settings)].update(marks)

    def of(
        self, method: methods.Method, samples: Any, settings: methods.Settings, *, watch: Stopwatch
    ) -> np.ndarray:
        """`methods.describe`. `watch` is charged their time even if they were described before."""
        view = method.describe, methods.view(method, settings)
        uses, kept = self._uses[view], self._kept[view]
        marks = fingerprints(samples)
        found = {mark: kept[mark] for mark in marks if mark in kept}
        missing = {mark: index for index, mark in enumerate(marks) if mark not in found}
        if missing:
            own = Stopwatch()
            with own.timing():
                fresh = methods.describe(method, samples[list(missing.values())], settings)
            watch.compiling += own.compiling
            each = own.running / len(missing)
            found |= {mark: (row, each) for mark, row in zip(missing, fresh, strict=True)}
        uses.subtract(marks)
        for mark, (description, seconds) in found.items():
            if uses[mark] <= 0 and mark in kept:
                self._room += kept.pop(mark)[0].nbytes
            elif uses[mark] > 0 and mark not in kept and description.nbytes <= self._room:
                kept[mark] = description.copy(), seconds  # a view would keep its whole batch
                self._room -= description.nbytes
        watch.running += sum(found[mark][1] for mark in marks)
        return np.stack([found[mark][0] for mark in marks])
