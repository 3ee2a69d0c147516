"""`hybrid` against the same networks by cosine, from file to name, on a folder like LFW's.

People with two or three photographs enrol their first and are probed with their second, and those
with one are strangers. Only names from L on are probed: the others served to choose settings.
"""

import collections
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from radl_jax import data, methods, recogniser
from radl_jax.apps.benchmark.case import Case
from radl_jax.apps.benchmark.measuring import measure
from radl_jax.apps.benchmark.peers import photos as peer
from radl_jax.apps.benchmark.workers import Workers
from radl_jax.data import covering
from radl_jax.features import crops
from radl_jax.output import Row
from radl_jax.recogniser import photographs

_FIRST_PROBED = "L"
_SCALES = (0.64, 1.0)  # at which the peer detects: the better one counts, and so does the faster
_FLOPS = 1.15e9
_WARM_UP = 16


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def _network(workers: Workers, faces: np.ndarray, repeats: int) -> Row:
    sface, frames = methods.find("sface"), np.stack([crops.central(face) for face in faces])
    case = Case(
        "SFace",
        "aligned faces",
        len(faces),
        lambda: methods.describe(sface, faces, sface.defaults),
        _FLOPS,
        lambda ours, theirs: f"differ by at most {np.abs(ours - theirs).max():.0e}",
        {engine: workers.ready(peer.embed, (frames,), engine) for engine in peer.ENGINES},
    )
    return next(measure([case], repeats))


def _covered(paths: Sequence[str], folder: Path, seed: int) -> dict[str, list[str]]:
    """The photographs, and copies of them under each cover."""
    rng, sets = np.random.default_rng(seed), collections.defaultdict(list, clean=list(paths))
    for index, (entry, faces, _) in enumerate(photographs.search(photographs.entries("", paths))):
        photo = data.read_photograph(entry.where)
        for kind in covering.COVERS:
            boxes = [face.box for face in photographs.foremost(faces)]
            hidden = covering.cover(photo, boxes[0], kind, rng) if boxes else photo
            sets[kind].append(str(folder / f"{kind}{index}.jpg"))
            Image.fromarray(hidden).save(sets[kind][-1], quality=95)
    return sets


def _percent(flags: Any) -> float:
    return 100 * float(np.mean(flags))


def rows(
    folder: Path | None, workers: Workers, max_probes: int, repeats: int, seed: int
) -> Iterator[Row]:
    """The network alone; a row for the clean probes and each cover; and one for the strangers."""
    if folder is None:
        raise ValueError("the part `photos` needs real photographs: give --lfw_dir")
    albums = collections.defaultdict(list)
    for name, file in data.list_people(folder):
        albums[name].append(str(file))
    names = np.array([name for name, files in albums.items() if len(files) in (2, 3)])
    gallery, truth = [albums[name][0] for name in names], names[names >= _FIRST_PROBED][:max_probes]
    model = recogniser.fit(gallery, names, photos=True, seed=seed)
    yield (network := _network(workers, np.asarray(model.gallery.samples[:64]), repeats))
    options = [(network["peer"], scale) for scale in _SCALES]
    enrolled = [workers.spread(peer.subjects, (gallery,), *each) for each in options]
    recogniser.predict(model, gallery[:_WARM_UP])
    for kind, paths in _covered([albums[n][1] for n in truth], workers.folder, seed).items():
        seconds, found = _timed(functools.partial(recogniser.predict, model, paths))
        runs = [
            _timed(functools.partial(workers.spread, peer.recognise, (paths,), vectors, *each))
            for vectors, each in zip(enrolled, options, strict=True)
        ]
        ms, peer_ms = (1e3 * each / len(paths) for each in (seconds, min(t for t, _ in runs)))
        yield {
            **{"case": "hybrid", "inputs": kind, "count": len(paths), "ms": ms},
            **{"peer": network["peer"], "peer_ms": peer_ms, "speedup": peer_ms / ms},
            "rank_1": _percent([x.label or (*x.runners_up, "")[0] for x in found] == truth),
            "peer_rank_1": max(_percent(names[labels] == truth) for _, labels in runs),
            "accepted_right": _percent([x.label or "" for x in found] == truth),
        }
    alone = [own[0] for name, own in albums.items() if len(own) == 1 and name >= _FIRST_PROBED]
    if found := recogniser.predict(model, alone[:max_probes]):
        accepted = _percent([match.label is not None for match in found])
        yield {"case": "hybrid", "inputs": "strangers", "count": len(found), "accepted": accepted}
