import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from radl_jax import data
from radl_jax.estimator import Classifier


@parametrize_with_checks([Classifier("nearest")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_nearest_is_scikit_learns_nearest_neighbour():
    rng = np.random.default_rng(0)
    x, y, probes = rng.normal(size=(40, 5)), rng.choice(list("abc"), 40), rng.normal(size=(99, 5))
    expected = KNeighborsClassifier(1).fit(x, y).predict(probes)
    np.testing.assert_array_equal(Classifier("nearest").fit(x, y).predict(probes), expected)


def test_a_grid_search_reaches_any_setting_on_flattened_images():
    images, labels = data.render_people(2, size=(44, 32), external=4).external.probes
    estimator = Classifier("crc", image_shape=(44, 32))
    search = GridSearchCV(estimator, {"lam": [1e-3, 1e3]}, cv=2, error_score="raise")
    search.fit(images.reshape(len(images), -1), labels)
    assert search.best_params_ == {"lam": 1e-3} and np.ptp(search.cv_results_["mean_test_score"])
    with pytest.raises(ValueError, match="no setting `lamb`"):
        estimator.set_params(lamb=1).fit(images, labels)


@pytest.mark.parametrize("asked", [{"features": "gabor"}, {"size": (8, 8)}, {"method": "unified"}])
def test_flattened_images_are_not_silently_taken_for_vectors(asked):
    with pytest.raises(ValueError, match=r"pictures.*give `image_shape`"):
        Classifier("crc").set_params(**asked).fit(np.eye(64), np.arange(64) % 2)


def test_a_sample_without_an_answer_does_not_stop_the_others():
    estimator, probes = Classifier("crc").fit(np.eye(3), list("abc")), np.diag([0.0, 1, 1])
    with pytest.warns(UserWarning, match=r"no answer for 1 of X, first for X\[0\]"):
        names, decisions = estimator.predict(probes), estimator.decision_function(probes)
    assert names[1:].tolist() == ["b", "c"] and np.ptp(decisions[0]) == 0
