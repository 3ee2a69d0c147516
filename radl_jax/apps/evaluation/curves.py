"""What follows from every probe's cost for every person: CMC, ROC, DET and EER."""

from typing import Any

import numpy as np

# The false accept rates, in percent, at which a row holds its ROC.
RATES = (*(round(m * 10.0**e, 3) for e in range(-2, 2) for m in (1, 1.5, 2, 3, 5, 7)), 100.0)
_MOST_RANKS = 100


def cmc(costs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The cumulative match characteristic: the share of probes whose person is within each rank.

    Ties go to the first person, as in naming, so that rank 1 is the accuracy. A probe without an
    answer has no rank.

    Args:
        costs: `(probes, people)`.
        labels: `(probes,)`, each probe's person. Strangers, at -1, are left out.

    Returns:
        `(people,)`.

    >>> cmc(np.array([[1.0, 2.0, 3.0], [1.0, 2.0, 3.0]]), np.array([0, 2]))
    array([0.5, 0.5, 1. ])
    """
    costs, labels = costs[labels >= 0], labels[labels >= 0, None]
    own, people = np.take_along_axis(costs, labels, axis=1), np.arange(costs.shape[1])
    ahead = np.sum((costs < own) | ((costs == own) & (people < labels)), axis=1)
    answered = np.isfinite(costs.min(axis=1))
    return np.bincount(ahead[answered], minlength=len(people)).cumsum() / len(labels)


def roc(costs: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false and the true accept rates of verification, from accepting no claim to all.

    Each probe claims to be each person, and a claim is accepted if its cost is below a threshold.
    All of a stranger's claims are false. A claim without a cost is the last to be accepted.

    Args:
        costs: `(probes, people)`.
        labels: `(probes,)`, each probe's person, or -1.

    Returns:
        Two arrays `(distinct costs + 1,)` of shares.

    >>> roc(np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([0, 1]))
    (array([0. , 0. , 0.5, 1. , 1. ]), array([0. , 0.5, 0.5, 0.5, 1. ]))
    """
    costs = np.where(np.isnan(costs), np.inf, costs)
    true = labels[:, None] == np.arange(costs.shape[1])
    thresholds = np.unique(costs)

    def accepted(claims: np.ndarray) -> np.ndarray:
        return np.append(0, np.searchsorted(np.sort(claims), thresholds, "right") / len(claims))

    return accepted(costs[~true]), accepted(costs[true])


def equal_error_rate(far: np.ndarray, tar: np.ndarray) -> float:
    """The FAR where it equals the false reject rate, 1 - TAR, on the line through a `roc`'s points.

    >>> equal_error_rate(np.array([0.0, 0.0, 1.0]), np.array([0.0, 0.75, 1.0]))
    0.2
    """
    return float(np.interp(1, far + tar, far))


def measure(costs: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """A row's fields, in percent, from costs `(probes, people)` and labels `(probes,)`.

    >>> found = measure(np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([0, 1]))
    >>> found["cmc"], found["eer"], found["auc"]
    ([50.0, 100.0], 50.0, 50.0)
    """
    ranked = {"cmc": (100 * cmc(costs, labels)[:_MOST_RANKS]).tolist()}
    if costs.shape[1] == 1 and labels.min() >= 0:  # no claim is false
        return ranked
    far, tar = roc(costs, labels)
    best = 100 * tar[np.searchsorted(far, np.divide(RATES, 100) + 1e-12, "right") - 1]
    return ranked | {
        "roc": np.transpose([RATES, best]).tolist(),
        "eer": 100 * equal_error_rate(far, tar),
        "auc": 100 * float(np.trapezoid(tar, far)),
    }
