"""What every protocol returns, and what can be done to any of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radl_jax.faces import External, Faces


class Split(NamedTuple):
    """The faces of one experiment.

    Attributes:
        gallery: The enrolled faces.
        names: The name of each label.
        external: Faces of other subjects to learn from, if the protocol has any.
        probes: The faces to recognise. A stranger's label is -1.
        files: Each probe's file.
        variations: What sets each probe apart from the gallery, such as "light" or "scarf".
        masks: `(probes, height, width)`, True where a probe is occluded; None if not known.
        synthetic: Whether the faces are rendered.
    """

    gallery: Faces
    names: tuple[str, ...]
    external: External | None
    probes: Faces
    files: tuple[str, ...]
    variations: tuple[str, ...]
    masks: np.ndarray | None
    synthetic: bool


def sample_probes(split: Split, max_probes: int | None, seed: int = 0) -> Split:
    """The split with at most `max_probes` probes, in their order; None keeps them all.

    The sample is systematic over the probes sorted by variation and then subject, so each
    variation keeps its share to within one probe and is spread over the subjects.

    >>> len(sample_probes(data.render_people(2, size=(16, 12)), 3).files)
    3
    """
    count = len(split.files)
    if max_probes is None or max_probes >= count:
        return split
    if max_probes < 1:
        raise ValueError(f"`max_probes` must be at least 1, got {max_probes}")
    rng = np.random.default_rng(seed)
    labels = np.asarray(split.probes.labels)
    shuffled_labels = rng.permutation(len(split.names) + 1)[labels]
    order = np.lexsort((rng.random(count), shuffled_labels, np.array(split.variations)))
    kept = np.sort(order[(np.arange(max_probes) * count + rng.integers(count)) // max_probes])
    return split._replace(
        probes=Faces(split.probes.samples[kept], labels[kept]),
        files=tuple(split.files[index] for index in kept),
        variations=tuple(split.variations[index] for index in kept),
        masks=None if split.masks is None else split.masks[kept],
    )


def numbered(names: Sequence[object] | np.ndarray) -> np.ndarray:
    """Each name's rank among the distinct names."""
    return np.unique(np.asarray(names), return_inverse=True)[1].astype(np.int32)


def subject_means(images: np.ndarray, labels: np.ndarray) -> Faces:
    """Each subject's mean image; that of colour crops is in bytes, as they are."""
    subjects = np.unique(labels)
    means = np.stack([images[labels == n].mean(axis=0, dtype=np.float32) for n in subjects])
    return Faces(np.rint(means).astype(np.uint8) if images.ndim == 4 else means, subjects)


def external_from_people(images: np.ndarray, labels: Sequence[object] | np.ndarray) -> External:
    """External faces with each subject's mean as its reference. Labels are names or numbers.

    >>> external_from_people(np.ones((3, 8, 8)), ["ann", "ann", "bob"]).gallery.samples.shape
    (2, 8, 8)
    """
    images = np.asarray(images)
    if images.ndim not in (2, 3, 4) or len(images) != len(labels):
        raise ValueError(
            f"`images` must be a stack of images or vectors with one of `labels` each, got shape "
            f"{images.shape} and {len(labels)} labels"
        )
    numbers = numbered(labels)
    if len(np.unique(numbers)) == len(numbers):
        raise ValueError("external faces show no variation: no person has more than one image")
    return External(subject_means(images, numbers), Faces(images, numbers))
