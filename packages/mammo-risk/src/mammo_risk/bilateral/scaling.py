"""The paper's scaling of each feature to 0..1."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mammo_risk.bilateral.base import sample_sd

SPAN_IN_SDS = 4


class ClippingScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Map each feature's mean ± 2 SD to 0..1, and clip the rest. A constant feature becomes 0.5.

    Attributes:
        mean_: ``(features,)``.
        scale_: ``(features,)``, four SDs. It is infinite for a constant feature.

    Examples:
        >>> ClippingScaler().fit([[1], [2], [3]]).transform([[2], [3], [9]]).ravel().tolist()
        [0.5, 0.75, 1.0]
    """

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        """Learn each feature's mean and SD.

        Args:
            X: ``(rows, features)``.
            y: Ignored.
        """
        X = validate_data(self, X, dtype=float)
        sd = sample_sd(X)
        self.mean_ = X.mean(axis=0)
        self.scale_ = np.where(sd > 0, SPAN_IN_SDS * sd, np.inf)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the features scaled to 0..1, in the same shape.

        Args:
            X: ``(rows, features)``, with the columns that it was fitted to.
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=float, reset=False)
        scaled = (X - self.mean_) / self.scale_ + 0.5
        return scaled.clip(0, 1)
