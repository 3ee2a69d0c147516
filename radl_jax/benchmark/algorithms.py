"""The cases for the solvers, the papers' three algorithms and the features."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from radl_jax import batching, features, mec, radl, sharding
from radl_jax.benchmark import peers, workers
from radl_jax.benchmark.case import Case, labels_against
from radl_jax.benchmark.inputs import Inputs
from radl_jax.solvers import weighted_lasso, weighted_nnls


def _batched(
    function: Callable[..., Any], samples: Any, *shared: Any, **size: int
) -> Callable[[], Any]:
    """Through `batching.batches`, as the binaries and the recogniser run."""
    return lambda: batching.concatenate(batching.batches(function, samples, *shared, **size))


def _vmapped(
    function: Callable[..., Any], samples: tuple[Any, ...], *shared: Any
) -> Callable[[], Any]:
    """Through a user's own `jit` and `vmap`, all samples at once."""
    mapped = jax.jit(jax.vmap(function, (0,) * len(samples) + (None,) * len(shared)))
    samples = jax.device_put(samples)
    return lambda: np.asarray(mapped(*samples, *shared))


def _excess(atoms: Any, signals: Any, weights: Any, lam: float) -> Callable[[Any, Any], str]:
    def objectives(x: np.ndarray) -> np.ndarray:
        errors = signals[: len(x)] - np.float64(x) @ np.asarray(atoms)
        return np.sum(weights[: len(x)] * errors**2, axis=1) + lam * np.abs(x).sum(axis=1)

    def compare(ours: np.ndarray, theirs: np.ndarray) -> str:
        worst = np.max(objectives(ours[: len(theirs)]) / objectives(theirs)) - 1
        return f"objective at most {worst:.0e} above the peer's"

    return compare


def solvers(inputs: Inputs) -> Iterator[Case]:
    """Cold solves, with the weights that the algorithms end on."""
    share, spread = inputs.workers.share, inputs.workers.spread
    for kind in ("gabor_sqrt", "pixel"):
        (dictionary, labels), probes = inputs.trained("radl", kind)
        signals, atoms = peers.unit(probes.reshape(len(probes), -1)), dictionary.atoms
        classify = functools.partial(radl.classify, labels=labels, num_classes=len(labels))
        weights = _batched(lambda y, d, f=classify: f(y, d).weights, signals, dictionary)()
        yield Case(
            "weighted_lasso",
            f"AR, {kind}, {len(atoms)} × {atoms.shape[1]}",
            len(signals),
            _vmapped(
                lambda y, w, d: weighted_lasso(d, y, w, 1e-4).x, (signals, weights), dictionary
            ),
            4 * atoms.size,
            "SPAMS",
            functools.partial(
                spread, peers.solve, (share(signals), share(weights)), share(atoms), 1e-4
            ),
            compare=_excess(atoms, signals, weights, 1e-4),
        )
    (gallery, _), probes = inputs.trained("mec")
    signals, atoms = peers.igo(probes), gallery.dictionary.atoms
    seen = np.tile(~np.asarray(inputs.yaleb.masks).reshape(len(probes), -1), 2)
    yield Case(
        "weighted_nnls",
        f"Yale B, igo, {len(atoms)} × {atoms.shape[1]}",
        len(signals),
        _vmapped(lambda y, w, d: weighted_nnls(d, y, w).x, (signals, seen), gallery.dictionary),
        4 * atoms.size,
        "SciPy",
        functools.partial(spread, peers.solve, (share(signals), share(seen)), share(atoms), None),
        compare=_excess(atoms, signals, seen, 0),
    )


def _three_ways(
    inputs: Inputs, case: Case, label: Callable[..., Any], peer: Callable[..., Any], *arrays: Any
) -> Iterator[Case]:
    """The case in batches, under one `vmap`, and for a single probe."""
    probes, model, shared = arrays
    few = inputs.workers.share(probes[: case.peer_count])
    case = case._replace(peer=functools.partial(inputs.workers.spread, peer, (few,), *shared))
    yield case._replace(ours=_batched(label, probes, model))
    yield case._replace(name=f"{case.name}, one vmap", ours=_vmapped(label, (probes,), model))
    one, singles = jax.jit(label), probes[:8]
    # A lone probe has every core for the peer's matrix products too.
    yield case._replace(
        name=f"{case.name}, one probe a call",
        items=len(singles),
        ours=lambda: np.array([np.asarray(one(probe, model)) for probe in singles]),
        peer=lambda: workers.call(peer, singles, *shared),
        peer_count=None,
    )


def algorithm_1(inputs: Inputs) -> Iterator[Case]:
    for kind in ("gabor_sqrt", "pixel"):
        (dictionary, labels), probes = inputs.trained("radl", kind)
        atoms, count = dictionary.atoms, len(probes)

        def label(y: Any, dictionary: Any, labels: Any = labels) -> Any:
            return radl.classify(y, dictionary, labels, num_classes=len(labels)).label

        about = f"AR, {kind}, {len(atoms)} × {atoms.shape[1]}"
        case = Case("Algorithm 1", about, count, list, 40 * atoms.size, "SPAMS")
        case = case._replace(compare=labels_against(inputs.ar.probes.labels))
        shared = inputs.workers.share(atoms), np.asarray(labels), 1e-4, 0.8
        cases = _three_ways(
            inputs, case, label, peers.radl, probes.reshape(count, -1), dictionary, shared
        )
        yield from cases if kind == "gabor_sqrt" else [next(cases)]


def algorithm_2(inputs: Inputs) -> Iterator[Case]:
    (probes, labels), (gallery, gallery_labels) = inputs.external_features()
    initial = radl.esrc_dictionary(probes, labels, atoms=26, key=jax.random.key(inputs.seed))
    atoms, own = np.vstack([gallery, initial]), labels[:, None] == gallery_labels
    scratch, mesh = inputs.workers.folder / "learning.npy", sharding.all_devices()

    def compare(ours: np.ndarray, theirs: np.ndarray) -> str:
        enrolled, tested = inputs.described("gabor_sqrt", inputs.ar.gallery), inputs.ar.probes
        signals = inputs.described("gabor_sqrt", tested).samples

        def label(y: Any, dictionary: Any) -> Any:
            count = len(enrolled.labels)
            return radl.classify(y, dictionary, enrolled.labels, num_classes=count).label

        mine, other = (
            100
            * np.mean(
                _batched(label, signals, radl.prepare(enrolled.samples, a))() == tested.labels
            )
            for a in (ours, theirs)
        )
        return f"{mine:.1f}% right with our dictionary, {other:.1f}% with the peer's"

    yield Case(
        "Algorithm 2",
        f"AR, gabor_sqrt, {len(probes)} faces, {len(atoms)} atoms",
        1,
        lambda: radl.learn(probes, labels, gallery, gallery_labels, initial, mesh=mesh).auxiliary,
        160 * len(probes) * atoms.size,
        "SPAMS",
        functools.partial(peers.learn, inputs.workers.spread, scratch, probes, own, atoms),
        compare=compare,
    )


def mec_algorithm(inputs: Inputs) -> Iterator[Case]:
    (gallery, labels), probes = inputs.trained("mec")
    atoms, classes = gallery.dictionary.atoms, len(inputs.yaleb.names)
    shared = *map(inputs.workers.share, (gallery.images, atoms, atoms.T)), np.asarray(labels)
    about = f"Yale B, {len(atoms)} × {atoms.shape[1]}"
    case = Case("MEC", about, len(probes), list, 20 * atoms.size, "SciPy, PyMaxflow")
    case = case._replace(
        peer_count=min(len(probes), 64 * workers.CORES),
        compare=labels_against(inputs.yaleb.probes.labels),
    )

    def label(image: Any, gallery: Any, cut: mec.Cut = mec.maxflow_cut) -> Any:
        return mec.classify(image, gallery, labels, num_classes=classes, cut=cut).label

    cases = list(_three_ways(inputs, case, label, peers.mec, probes, gallery, shared))
    yield from cases
    if jax.default_backend() != "cpu":
        on_device = _batched(functools.partial(label, cut=mec.device_cut), probes, gallery)
        yield cases[0]._replace(name="MEC, device cut", ours=on_device)


def feature_maps(inputs: Inputs) -> Iterator[Case]:
    def compare(ours: np.ndarray, theirs: np.ndarray) -> str:
        cosines = np.sum(peers.unit(ours) * peers.unit(theirs.reshape(ours.shape)), axis=1)
        return f"cosine to the peer's at least {cosines.min():.4f}"

    ar, yaleb = (
        np.asarray(split.probes.samples, np.float32) for split in (inputs.ar, inputs.yaleb)
    )
    small = functools.partial(features.pixels, size=(38, 28))
    for name, images, ours, flops, library, peer, options in (
        ("pixel", ar, small, 76 * ar[0].size, "OpenCV", peers.pixels, [(38, 28)]),
        ("gabor", ar, features.gabor, 27 * 164 * 82 * 60, "SciPy FFT", peers.gabor, []),
        ("igo", yaleb, features.igo, 8 * yaleb[0].size, "NumPy", peers.igo, []),
    ):
        call = functools.partial(
            inputs.workers.spread, peer, (inputs.workers.share(images),), *options
        )
        about = "{} × {} images".format(*images.shape[1:])
        mine = _batched(ours, images, batch_size=batching.LIGHT_BATCH)
        yield Case(name, about, len(images), mine, flops, library, call, compare=compare)
