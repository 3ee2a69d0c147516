import numpy as np
import pytest
from scipy import stats

from radl_jax.apps.evaluation import metrics


def outcomes(subjects, correct, scores=None, enrolled=None):
    subject = np.asarray(subjects).astype(str)
    count = len(subject)
    return metrics.Outcomes(
        file=np.arange(count).astype(str),
        variation=np.full(count, "any"),
        subject=subject,
        enrolled=np.ones(count, bool) if enrolled is None else enrolled,
        label=np.where(correct, subject, "other"),
        score=np.zeros(count) if scores is None else scores,
        converged=np.ones(count, bool),
    )


@pytest.mark.parametrize("right", [0, 1, 700, 999, 1000])
def test_one_probe_a_subject_gives_the_exact_binomial_interval(right):
    exact = stats.binomtest(right, 1000).proportion_ci()
    got = metrics.interval([outcomes(range(1000), np.arange(1000) < right)])
    np.testing.assert_allclose(got, 100 * np.array(exact), atol=0.02)


def test_interval_covers_the_truth_when_a_subjects_probes_are_correlated():
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(40), 25)
    covered = naive = 0
    for _ in range(300):
        correct = rng.random(1000) < rng.beta(1.6, 0.4, 40)[subjects]  # 80% on average
        low, high = metrics.interval([outcomes(subjects, correct)])
        covered += low <= 80 <= high
        naive += abs(correct.mean() - 0.8) <= 1.96 * np.sqrt(0.16 / 1000)
    assert 0.92 <= covered / 300 <= 0.99
    assert naive / 300 < 0.6


def test_folds_that_repeat_the_same_probes_do_not_narrow_the_interval():
    run = outcomes(np.repeat(np.arange(20), 5), np.random.default_rng(0).random(100) < 0.7)
    np.testing.assert_allclose(metrics.interval([run] * 5), metrics.interval([run]))


def test_mask_iou_enlarges_maps_and_skips_probes_without_occlusion():
    masks = np.zeros((3, 4, 4), bool)
    masks[0, 2:], masks[1, 1:3] = True, True
    maps = np.broadcast_to(np.array([[0.4], [0.6]]), (3, 2, 1))
    assert metrics.mask_iou(maps, masks) == pytest.approx((1 + 1 / 3) / 2)
    assert metrics.mask_iou(maps[2:], masks[2:]) is None


@pytest.mark.parametrize("decimals", [1, 8])  # with and without ties
def test_open_set_figures_are_the_best_of_all_thresholds(decimals):
    rng = np.random.default_rng(1)
    subjects = np.repeat(np.arange(80), 25)
    enrolled = subjects % 2 == 0
    correct = enrolled & (rng.random(2000) < 0.9)
    scores = np.round(rng.normal(size=2000) + 3 * enrolled, decimals)
    row = metrics.measure(outcomes(subjects, correct, scores, enrolled), seed=0)
    for rate, accepted in row["curve"]:
        allowed = [t for t in scores if np.sum(scores[~enrolled] > t) <= rate * 10]
        assert accepted == pytest.approx(np.sum(correct & (scores > min(allowed))) / 10)
    assert [1, row["accepted"]] in row["curve"]
    assert row["accepted_interval"][0] < row["accepted"] < row["accepted_interval"][1]
    assert (row["probes"], row["stranger_probes"]) == (1000, 1000)
    assert row["accuracy"] == pytest.approx(correct.sum() / 10)
    assert 0.7 < row["carried_false_accepts"] < 1.6


def test_a_threshold_does_not_carry_over_to_a_stranger_who_scores_higher():
    subjects = np.repeat(np.arange(3), 100)  # one enrolled, and two strangers
    run = outcomes(subjects, subjects == 0, np.array([9.0, 1.0, 2.0])[subjects], subjects == 0)
    row = metrics.open_set(run, seed=0)
    assert row["carried_false_accepts_range"] == [0, 100]
    assert row["carried_accepted"] == 100
