"""Correlation-based feature selection, as WEKA 3.6's CfsSubsetEval with BestFirst does it."""

from collections.abc import Callable
from functools import cache

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mammo_risk.bilateral.discretise import cut_points, entropy

QUEUE_LENGTH = PATIENCE = 5

Subset = tuple[int, ...]
Redundancy = Callable[[int], np.ndarray]


def _symmetric_uncertainty(bins: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return each row's uncertainty with ``target``, 0 below 1e-6 and rounded to float32, as in WEKA."""
    result, width = np.zeros(len(bins)), target.max() + 1
    varied = np.flatnonzero(bins.any(axis=1))
    if varied.size and width > 1:
        cells = (bins.max() + 1) * width
        joint = np.array([np.bincount(bins[row] * width + target, minlength=cells) for row in varied])
        apart = entropy(joint.reshape(len(varied), -1, width).sum(axis=2)) + entropy(np.bincount(target))
        result[varied] = 2 * (apart - entropy(joint)) / apart
    return np.where(result < 1e-6, 0, result).astype(np.float32).astype(float)


def _best_first(relevance: np.ndarray, redundancy: Redundancy) -> Subset:
    queue: list[tuple[float, Subset]] = [(0.0, ())]
    (best_merit, best), stale = queue[0], 0
    while queue and stale < PATIENCE:
        _, subset = queue.pop(0)
        members = list(subset)
        overlap = sum(map(redundancy, members), np.zeros_like(relevance))
        # Each member's overlap includes a 1 with itself.
        merits = (relevance[members].sum() + relevance) / np.sqrt(overlap[members].sum() + 1 + 2 * overlap)
        stale += 1
        for column, merit in enumerate(merits.tolist()):
            if column not in subset:
                queue.append((merit, (*subset, column)))
                if merit - best_merit > 1e-5:
                    best_merit, best, stale = merit, (*subset, column), 0
        queue = sorted(queue, key=lambda entry: -entry[0])[:QUEUE_LENGTH]
    return best


class CfsSelector(SelectorMixin, BaseEstimator):
    """Keep features that predict the class and not each other.

    Attributes:
        relevance_: Each feature's symmetric uncertainty with the class. If all are 0, nothing is
            informative and, as in WEKA, the first feature is kept.
        selected_: The indices kept, ascending.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: np.ndarray, y: np.ndarray) -> "CfsSelector":
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        classes = np.unique(y, return_inverse=True)[1]
        bins = np.array(list(map(np.searchsorted, cut_points(X, classes), X.T)))
        self.relevance_ = relevance = _symmetric_uncertainty(bins, classes)

        @cache
        def redundancy(column: int) -> np.ndarray:
            uncertainty = _symmetric_uncertainty(bins, bins[column])
            return np.where(uncertainty == 0, 1, uncertainty)

        selected = list(_best_first(relevance, redundancy))
        # Add what is locally predictive: closer to the class than to anything selected.
        for column in np.argsort(-relevance, kind="stable").tolist():
            if column not in selected and all(
                redundancy(kept)[column] <= relevance[column] for kept in selected
            ):
                selected.append(column)
        self.selected_ = np.sort(selected)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)
