"""Accuracy and its interval, the overlap of masks, and how well strangers are turned away."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

# False accept rates (FAR): percentages of strangers' probes that are accepted.
FALSE_ACCEPTS = (0, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50)
_RESAMPLES = 400
_FEW_SUBJECTS = 13  # up to which SciPy's test is exact in spite of ties


class Outcomes(NamedTuple):
    """What a method said of a split: arrays with one entry a probe.

    Attributes:
        file: The probe's file.
        variation: What sets it apart from the gallery.
        subject: Whom it shows.
        enrolled: False for a stranger.
        label: The name that it was given; empty if none.
        score: The confidence in that name; -inf if there is none.
        converged: Whether its solve was certified.
    """

    file: np.ndarray
    variation: np.ndarray
    subject: np.ndarray
    enrolled: np.ndarray
    label: np.ndarray
    score: np.ndarray
    converged: np.ndarray

    @property
    def correct(self) -> np.ndarray:
        """Whether each probe got its subject's name."""
        return self.label == self.subject


def accuracy(outcomes: Outcomes, variation: str | None = None) -> float:
    """The percentage of the enrolled subjects' probes, or of one variation's, named rightly."""
    counted = outcomes.enrolled & (variation is None or outcomes.variation == variation)
    return 100 * float(outcomes.correct[counted].mean())


def interval(runs: Sequence[Outcomes]) -> list[float]:
    """A 95% interval of the runs' mean accuracy, in percent, that treats subjects as the sample.

    One subject's probes succeed or fail together, within a run and across runs. So the variance
    is taken over subjects' totals, and the exact binomial interval is that of the number of
    independent probes that would have this variance, shrunk by (z/t)² as subjects are few.
    """
    subjects = np.concatenate([run.subject[run.enrolled] for run in runs])
    hits = [run.correct[run.enrolled] for run in runs]
    mean = float(np.mean([hit.mean() for hit in hits]))
    deviations = np.concatenate([(hit - mean) / len(hit) / len(runs) for hit in hits])
    totals = np.bincount(np.unique(subjects, return_inverse=True)[1], deviations)
    if len(totals) < 2:
        return [0.0, 100.0]
    variance = np.sum(totals**2) * len(totals) / (len(totals) - 1)
    count = float(len({file for run in runs for file in run.file[run.enrolled]}))
    if variance > 0:
        count = min(count, mean * (1 - mean) / variance)
    count *= (special.ndtri(0.975) / special.stdtrit(len(totals) - 1, 0.975)) ** 2
    right, wrong = count * mean, count * (1 - mean)
    low = special.betaincinv(right, wrong + 1, 0.025) if right else 0
    high = special.betaincinv(right + 1, wrong, 0.975) if wrong else 1
    return [100 * float(low), 100 * float(high)]


def paired_test(first: Sequence[Outcomes], second: Sequence[Outcomes]) -> float:
    """The two-sided p-value that two methods, on the same runs, are equally accurate.

    It is Wilcoxon's signed-rank test on each subject's number of rightly named probes in all runs.
    """
    subjects = np.concatenate([run.subject[run.enrolled] for run in first])
    ours, theirs = (
        np.concatenate([r.correct[r.enrolled] for r in runs]) for runs in (first, second)
    )
    gains = np.bincount(np.unique(subjects, return_inverse=True)[1], ours.astype(int) - theirs)
    if np.count_nonzero(gains) < 2:
        return 1.0
    from scipy import stats  # slow to import

    if len(gains) > _FEW_SUBJECTS:
        return float(stats.wilcoxon(gains).pvalue)
    # `wilcoxon` would try the same signs, but rank each choice anew, which takes seconds.
    ranks = np.sign(gains[gains != 0]) * stats.rankdata(np.abs(gains[gains != 0]))
    return float(stats.permutation_test([ranks], np.sum, permutation_type="samples").pvalue)


def mask_iou(maps: np.ndarray, masks: np.ndarray) -> float | None:
    """The mean intersection over union of `maps > ½` and the true masks that are not empty."""
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for new, old in zip(masks.shape[1:], maps.shape[1:], strict=True)
    )
    overlaps = []
    for cover, mask in zip(maps, masks, strict=True):
        if mask.any():
            found = cover[np.ix_(rows, columns)] > 0.5
            overlaps.append((found & mask).sum() / (found | mask).sum())
    return float(np.mean(overlaps)) if overlaps else None


def threshold(strangers: np.ndarray, percent: float) -> float:
    """The lowest value that at most `percent` of these scores exceed."""
    return float(np.sort(strangers)[-1 - int(len(strangers) * percent / 100)])


def _accepted(run: Outcomes, above: float, times: Any = 1) -> float:
    """DIR: the percentage of enrolled probes named rightly with a score above a threshold."""
    weights = run.enrolled * times
    return 100 * float(np.sum(weights * (run.correct & (run.score > above))) / weights.sum())


def accepted_interval(runs: Sequence[Outcomes], seed: int) -> list[float]:
    """A 95% interval of the runs' mean `accepted`, from resampling subjects and the threshold."""
    rng = np.random.default_rng(seed)
    names = np.unique(np.concatenate([run.subject for run in runs]))
    places = [np.searchsorted(names, run.subject) for run in runs]
    means = []
    for counts in rng.multinomial(len(names), np.ones(len(names)) / len(names), _RESAMPLES):
        shares = []
        for run, place in zip(runs, places, strict=True):
            times = counts[place]
            strangers = np.repeat(run.score, times * ~run.enrolled)
            if strangers.size and times[run.enrolled].any():
                shares.append(_accepted(run, threshold(strangers, 1), times))
        means += [np.mean(shares)] if shares else []
    return np.percentile(means, [2.5, 97.5]).tolist()


def _carried_over(run: Outcomes, seed: int) -> dict[str, Any]:
    """Sets the 1% threshold on random halves of the strangers, and tries it on the other halves."""
    rng = np.random.default_rng(seed)
    scores = run.score[~run.enrolled]
    names, place = np.unique(run.subject[~run.enrolled], return_inverse=True)
    if len(names) < 2:
        return {}
    passed, accepted = [], []
    for _ in range(_RESAMPLES):
        half = rng.permutation(len(names))[place] < len(names) // 2
        above = threshold(scores[half], 1)
        passed.append(100 * np.mean(scores[~half] > above))
        accepted.append(_accepted(run, above))
    return {
        "carried_accepted": float(np.mean(accepted)),
        "carried_false_accepts": float(np.mean(passed)),
        "carried_false_accepts_range": np.percentile(passed, [2.5, 97.5]).tolist(),
    }


def open_set(run: Outcomes, seed: int) -> dict[str, Any]:
    """A row's fields about strangers; none if it has no strangers."""
    strangers = run.score[~run.enrolled]
    if not strangers.size:
        return {}
    above = threshold(strangers, 1)
    return {
        "stranger_probes": len(strangers),
        "threshold": above if np.isfinite(above) else None,
        "accepted": _accepted(run, above),
        "accepted_interval": accepted_interval([run], seed),
        "curve": [[rate, _accepted(run, threshold(strangers, rate))] for rate in FALSE_ACCEPTS],
    } | _carried_over(run, seed)


def measure(run: Outcomes, seed: int) -> dict[str, Any]:
    """The fields of a row that follow from its outcomes."""
    variations = dict.fromkeys(run.variation[run.enrolled].tolist())
    return {
        "accuracy": accuracy(run),
        "interval": interval([run]),
        "probes": int(run.enrolled.sum()),
        "unconverged": int((~run.converged).sum()),
        "by_variation": {variation: accuracy(run, variation) for variation in variations},
    } | open_set(run, seed)
