"""What the two-class estimators share."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


def sample_sd(rows: np.ndarray) -> np.ndarray:
    """Return each column's SD with n − 1, exactly 0 if it is constant."""
    return (rows - rows[0]).std(axis=0, ddof=min(1, len(rows) - 1))


class BinaryClassifier(ClassifierMixin, BaseEstimator):
    """The later of the two sorted classes is the case. A score above 0.5 predicts it."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _training_data(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the checked rows, and which are cases."""
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise ValueError(f"Only binary classification is supported. y has {len(self.classes_)} class(es)")
        return X, y == self.classes_[1]

    def _rows(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=float, reset=False)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        """Return a score from 0 to 1 for each checked row."""
        raise NotImplementedError

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        scores = self._scores(self._rows(X))
        return np.column_stack([1 - scores, scores])

    def predict(self, X: np.ndarray) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
