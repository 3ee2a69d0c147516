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
