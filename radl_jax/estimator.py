"""Every method as a scikit-learn classifier. It needs the extra `sklearn`."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from radl_jax import methods
from radl_jax.faces import Faces
from radl_jax.recogniser import inputs, intake
from radl_jax.recogniser.enrolment import outsiders, within

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError('this needs scikit-learn 1.6 or later: pip install ".[sklearn]"') from error


class Classifier(ClassifierMixin, BaseEstimator):
    """A method as the experiments run it: closed-set, and with every sample in the gallery.

    X holds grey images `(count, height, width)`, or vectors `(count, features)` for a method that
    takes features.

    Args:
        method: A built-in method's name, your own `module:attribute`, or a `Method`.
        image_shape: The `(height, width)` of images that X holds flattened, row by row.
        external: `(samples, names)` of other people to learn from, in the form of X.
        **settings: Any that the method declares. `set_params`, and so a grid search, takes those
            that were not given here too.

    >>> Classifier("nearest").fit(np.eye(3), ["a", "b", "c"]).predict([[0.1, 0.9, 0.0]]).tolist()
    ['b']
    """

    def __init__(
        self,
        method: str | methods.Method = "unified",
        *,
        image_shape: tuple[int, int] | None = None,
        external: Any = None,
        **settings: Any,
    ) -> None:
        self.method, self.image_shape, self.external = method, image_shape, external
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments, with the settings among them."""
        return super().get_params(deep) | self._settings

    def set_params(self, **params: Any) -> Self:
        """Changes arguments or settings. `fit` refuses a setting that the method lacks."""
        fixed = {name: params.pop(name) for name in super().get_params(False) if name in params}
        self._settings = self._settings | params
        return super().set_params(**fixed)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn's yardstick has two features, which any two samples of one class span.
        tags.classifier_tags.poor_score = self.method != "nearest"
        return tags

    def _shaped(self, X: Any) -> Any:
        if self.image_shape is None or np.ndim(X) != 2:
            return X
        if np.shape(X)[1] != np.prod(self.image_shape):
            raise ValueError(f"`image_shape` {self.image_shape} does not fit X of {np.shape(X)}")
        return np.reshape(X, (-1, *self.image_shape))

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learns from any external faces, and enrols X under the classes y."""
        settings = inputs.settled(self.method, self._settings)
        X, y = validate_data(self, X, y, allow_nd=True)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        samples, external = np.stack([*intake.working_samples("X", self._shaped(X))]), None
        inputs.check_count("`X`", len(samples))
        if samples.ndim == 2:
            try:
                methods.check_vectors(methods.find(self.method), self._settings)
            except ValueError as error:
                raise ValueError(f"{error}. If X holds images, give `image_shape`") from error
        if self.external is not None:
            others, names = self.external
            _, external = outsiders((self._shaped(others), names), samples.shape[1:])
            if self._settings.get("atoms") is None:
                settings = within(settings, external)
        gallery = Faces(samples, labels.astype(np.int32))
        trained = methods.train(methods.find(self.method), gallery, external, settings)
        # The method itself stays out, so that a fitted estimator can be pickled.
        self.shape_, self.settings_ = samples.shape[1:], trained.settings.values
        self.learned_, self.enrolled_ = trained.learned, trained.enrolled
        return self

    def _costs(self, X: ArrayLike) -> np.ndarray:
        """Each sample's cost for each class. Without an answer, the worst that any has."""
        check_is_fitted(self)
        X = self._shaped(validate_data(self, X, allow_nd=True, reset=False))
        method = methods.find(self.method)
        settings = method.defaults.replace(**self.settings_)
        trained = methods.Trained(method, settings, self.learned_, self.enrolled_)
        chunks = methods.chunks(intake.working_samples("X", X, self.shape_))
        costs = np.concatenate([trained.predict(np.stack(c)).class_residuals for c in chunks])
        if len(rows := np.flatnonzero(methods.Prediction(costs).label < 0)):
            warnings.warn(
                f"the method has no answer for {len(rows)} of X, first for X[{rows[0]}]: it or its "
                "code is blank, so all classes tie",
                stacklevel=3,
            )
            costs[rows] = np.max(costs, where=np.isfinite(costs), initial=0)
        return np.nan_to_num(costs).astype(float)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The negated costs `(count, classes)`; for two classes, the second's lead `(count,)`."""
        costs = self._costs(X)
        return costs[:, 0] - costs[:, 1] if len(self.classes_) == 2 else -costs

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class with the smallest cost for each sample."""
        nearest = self._costs(X).argmin(axis=1)
        return self.classes_[nearest]
