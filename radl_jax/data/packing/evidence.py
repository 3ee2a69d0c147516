"""What the pixels of faces tell about the way they were packed."""

import math

import numpy as np

from radl_jax.data.images import resize_images


def face_shaped(height: int, width: int, most: float = 2) -> bool:
    """Whether neither side is tiny, or over `most` times the other."""
    return min(height, width) >= 8 and max(height, width) <= most * min(height, width)


def reined_in(images: np.ndarray) -> np.ndarray:
    """The values as float32, with outlying ones clipped so that they cannot sway a guess."""
    sample = np.nan_to_num(images.astype(np.float64))
    lit = sample[sample != 0]
    low, high = np.quantile(lit, [0.2, 0.8], method="nearest") if lit.size else (0, 0)
    spread = high - low or abs(high) or 1
    return (sample.clip(low - spread, high + spread) / spread).astype(np.float32)


def roughness(images: np.ndarray) -> float:
    """How unlike neighbouring pixels are along the worse axis: 1 if as unlike as any two."""
    rows = images.reshape(len(images), -1)
    shuffled = rows[:, np.random.default_rng(0).permutation(rows.shape[1])]
    near = max(np.abs(np.diff(images, axis=axis)).mean() for axis in (1, 2))
    return float((near + 1e-9) / (np.abs(rows - shuffled).mean() + 1e-9))


def line_length(rows: np.ndarray) -> int | None:
    """The length of the lines that were laid end to end, if the pixels show it clearly.

    Pixels that are one line apart were neighbours, so their difference has a sharp dip there.
    """
    pixels = rows.shape[1]

    def change(lag: int) -> float:
        return float(np.abs(rows[:, lag:] - rows[:, :-lag]).mean())

    lags = [lag for lag in range(8, pixels // 8 + 1) if pixels % lag == 0]
    dips = [lag for lag in lags if change(lag) < min(change(lag - 1), change(lag + 1))]
    best = min(dips, key=change, default=None)
    if best and 0 < change(best) < 0.8 * change(best // 2) and face_shaped(best, pixels // best):
        return best
    return None


def _symmetry(face: np.ndarray) -> float:
    """The correlation of a face's detail with its mirror image, from -1 to 1."""
    from scipy.ndimage import gaussian_filter

    scale = math.sqrt(face.size) / 40
    detail = gaussian_filter(face, scale) - gaussian_filter(face, 2 * scale)
    return float(np.sum(detail * detail[:, ::-1]) / (np.sum(detail**2) + 1e-9))


def uprightness(faces: np.ndarray) -> float:
    """About 1 for upright faces, and the opposite for their transposes.

    It sums two signs: the mean face is symmetric, and brows, eyes and lips make level lines.
    """
    from scipy.ndimage import gaussian_filter

    middle = resize_images(faces, (32, 32))[:, 5:-5, 5:-5]
    middle /= gaussian_filter(np.abs(middle), (0, 3, 3)) + 1e-6
    down, across = (np.abs(np.diff(middle, 2, axis)).mean() + 1e-9 for axis in (1, 2))
    mean = faces.mean(axis=0)
    return _symmetry(mean) - _symmetry(mean.T) + math.log(down / across)


def shared_detail(images: np.ndarray) -> float:
    """The least correlation of the edges in three planes, which is near 1 if they are colours."""
    edges = np.diff(images[..., :3], axis=1).reshape(-1, 3).astype(np.float64)
    products = np.abs(edges.T @ edges) + 1e-12
    norms = np.sqrt(np.diag(products))
    flat = norms < 1e-5
    return float(np.where(flat | flat[:, None], 1, products / np.outer(norms, norms)).min())
