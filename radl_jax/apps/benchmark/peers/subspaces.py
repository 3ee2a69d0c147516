"""The baselines that need only matrix products, on many probes at once."""

import numpy as np
from numpy import ndarray

from radl_jax.apps.benchmark.peers.solvers import unit


def agl(
    probes: ndarray, mean: ndarray, axes: ndarray, gallery: ndarray, labels: ndarray
) -> ndarray:
    return labels[np.argmax((unit(probes) - mean) @ axes @ gallery.T, axis=1)]


def igo_pca(probes: ndarray, axes: ndarray, gallery: ndarray, labels: ndarray) -> ndarray:
    """The cosine nearest neighbour, after one complex product with the conjugate axes."""
    cos, sin = np.hsplit(probes, 2)
    z = (cos + 1j * sin) @ axes
    return labels[np.argmax(np.hstack([z.real, z.imag]) @ gallery.T, axis=1)]


def prepare_pcrc(gallery: tuple[ndarray, ndarray], labels: ndarray) -> tuple[ndarray, ...]:
    """The arguments of `pcrc`: at each position, what maps a patch to its code and to its slack.

    A class's residual energy is then 1 plus the sum of code times slack over its faces.
    """
    patches, coders = gallery
    within = patches @ patches.mT * (labels[:, None] == labels)
    members = np.eye(labels.max() + 1, dtype=patches.dtype)[labels]
    return coders, coders @ within - 2 * patches.mT, members


def pcrc(images: ndarray, coders: ndarray, slacks: ndarray, members: ndarray) -> ndarray:
    """Each 10×10 patch votes for the least ratio of class residual to class code length."""
    windows = np.lib.stride_tricks.sliding_window_view(images, (10, 10), axis=(1, 2))
    tops, lefts = ([*range(0, n - 10, 5), n - 10] for n in images.shape[1:])
    votes = np.zeros((len(images), members.shape[1]), images.dtype)
    for (i, j), coder, slack in zip(np.ndindex(len(tops), len(lefts)), coders, slacks, strict=True):
        y = windows[:, tops[i], lefts[j]].reshape(len(images), -1)
        y = y / np.sqrt(np.vecdot(y, y) + 1e-30)[:, None]
        x = y @ coder
        fit = x * x @ members / np.maximum(1 + x * (y @ slack) @ members, 1e-7)
        fit /= fit.max(axis=1, keepdims=True) + 1e-30
        votes += (fit == 1) + fit / (2 * len(coders))
    return votes.argmax(axis=1)
