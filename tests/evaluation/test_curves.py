import numpy as np
import pytest
from scipy import optimize, stats
from sklearn import metrics as oracle

from radl_jax.apps.evaluation import curves, metrics
from tests.evaluation.test_metrics import outcomes


def problem(decimals, strangers=True):
    rng = np.random.default_rng(0)
    labels = rng.integers(-strangers, 12, 300)
    true = labels[:, None] == np.arange(12)
    return np.round(rng.normal(size=true.shape) - 1.5 * true, decimals), labels, true


def test_cmc_is_scikit_learns_top_k_accuracy():
    costs, labels, _ = problem(12)
    known = labels >= 0
    top = [oracle.top_k_accuracy_score(labels[known], -costs[known], k=k) for k in range(1, 12)]
    np.testing.assert_allclose(curves.cmc(costs, labels), [*top, 1])


def test_rank_one_is_the_accuracy_with_ties_and_without_answers():
    costs, labels, _ = problem(0, strangers=False)
    costs[:30] = np.nan
    shares = curves.cmc(costs, labels)
    assert shares[0] == pytest.approx(np.sum(costs[30:].argmin(1) == labels[30:]) / 300)
    assert shares[-1] == pytest.approx(0.9)


@pytest.mark.parametrize("decimals", [0, 12])  # with and without ties
def test_roc_auc_and_eer_are_scikit_learns_and_scipys(decimals):
    costs, labels, true = problem(decimals)
    costs[:5] = np.nan
    scores = np.nan_to_num(-costs, nan=-99).ravel()
    far, tar, _ = oracle.roc_curve(true.ravel(), scores, drop_intermediate=False)
    np.testing.assert_allclose(curves.roc(costs, labels), [far, tar])
    row = curves.measure(costs, labels)
    assert row["auc"] == pytest.approx(100 * oracle.roc_auc_score(true.ravel(), scores))
    crossing = optimize.brentq(lambda x: 1 - x - np.interp(x, far, tar), 0, 1)
    assert row["eer"] == pytest.approx(100 * crossing)
    for rate, accepted in row["roc"]:
        assert accepted == pytest.approx(100 * tar[100 * far <= rate + 1e-9].max())


def test_one_person_without_strangers_has_no_roc():
    assert curves.measure(np.ones((3, 1)), np.zeros(3, int)) == {"cmc": [100]}


@pytest.mark.parametrize("count", [3, 9, 14, 30])
def test_the_paired_test_is_scipys_on_subjects_totals(count):
    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(count), 8)
    right = rng.random((2, 3, 8 * count)) < np.array([0.7, 0.78])[:, None, None]
    first, second = ([outcomes(subjects, run) for run in method] for method in right)
    totals = right.reshape(2, 3, count, 8).sum((1, 3))
    assert metrics.paired_test(first, second) == pytest.approx(stats.wilcoxon(*totals).pvalue)
    assert metrics.paired_test(first, first) == 1
