"""What the two-class estimators share."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data


def sample_sd(rows: np.ndarray) -> np.ndarray:
    """Return the SD, with n − 1, of each column of ``(n, F)``. It is exactly 0 if the column is constant."""
    ddof = 1 if len(rows) > 1 else 0
    return (rows - rows[0]).std(axis=0, ddof=ddof)


def log_losses(log_odds: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """Return minus the log of the probability that each prediction gave the truth. The two broadcast."""
    sign = np.where(is_case, -1, 1)
    return np.logaddexp(0, sign * log_odds)


class BinaryClassifier(ClassifierMixin, BaseEstimator):
    """The later of the two sorted classes is the case. A score above 0.5 predicts it."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _training_data(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Note the classes and the number of features. Return the checked rows, and which are cases.

        ``X`` is ``(rows, features)``, and is returned as finite floats. ``y`` is ``(rows,)``, and gives
        booleans. Anything but two classes raises `ValueError`.
        """
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise ValueError(f"Only binary classification is supported. y has {len(self.classes_)} class(es)")
        return X, y == self.classes_[1]

    def _checked_rows(self, X: np.ndarray) -> np.ndarray:
        """Return ``(rows, features)`` as finite floats. Raise unless this is fitted to as many."""
        check_is_fitted(self)
        return validate_data(self, X, dtype=float, reset=False)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        """Return ``(rows,)`` scores of being a case, from 0 to 1, for ``X`` from `_checked_rows`."""
        raise NotImplementedError

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return ``(rows, 2)`` scores from 0 to 1: of being healthy, then of being a case.

        Args:
            X: ``(rows, features)``, with the columns that it was fitted to.
        """
        scores = self._scores(self._checked_rows(X))
        return np.column_stack([1 - scores, scores])

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the class with the higher score for each row.

        Args:
            X: ``(rows, features)``, with the columns that it was fitted to.
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
