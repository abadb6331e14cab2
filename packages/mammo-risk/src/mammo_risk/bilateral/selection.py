"""Correlation-based feature selection, as WEKA 3.6's CfsSubsetEval with BestFirst does it.

A feature's relevance is its symmetric uncertainty with the class, and its redundancy is that with another
feature. Both run from 0, if one tells nothing about the other, to 1.

As an argument, ``relevance`` is ``(features,)``.
"""

from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mammo_risk.bilateral.discretise import cut_points, entropy

QUEUE_LENGTH = 5
PATIENCE = 5  # How many subsets in a row may be extended with no improvement.
_LEAST_IMPROVEMENT = 1e-5
_LEAST_UNCERTAINTY = 1e-6

Subset = tuple[int, ...]
"""Column numbers, in the order in which they were added."""

Redundancy = Callable[[int], np.ndarray]
"""Returns every column's redundancy with the given one."""


def _binned(X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return ``(features, rows)``: the bin, from 0, of each value between its feature's `cut_points`.

    ``X`` is ``(rows, features)``, and ``classes`` is ``(rows,)``, numbered from 0.
    """
    cuts_by_feature = cut_points(X, classes)
    return np.array(
        [np.searchsorted(cuts, values) for cuts, values in zip(cuts_by_feature, X.T, strict=True)]
    )


def _symmetric_uncertainty(bins: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return each feature's symmetric uncertainty with ``target``, rounded as in WEKA.

    Args:
        bins: ``(features, rows)``, from `_binned`.
        target: ``(rows,)`` classes or bins, numbered from 0.
    """
    uncertainty = np.zeros(len(bins))
    target_values = target.max() + 1
    varied = np.flatnonzero(bins.any(axis=1))
    if varied.size and target_values > 1:
        cells = (bins.max() + 1) * target_values
        joint_counts = np.array(
            [np.bincount(bins[feature] * target_values + target, minlength=cells) for feature in varied]
        )
        bin_counts = joint_counts.reshape(len(varied), -1, target_values).sum(axis=2)
        entropy_apart = entropy(bin_counts) + entropy(np.bincount(target))
        uncertainty[varied] = 2 * (entropy_apart - entropy(joint_counts)) / entropy_apart
    uncertainty[uncertainty < _LEAST_UNCERTAINTY] = 0
    return uncertainty.astype(np.float32).astype(float)


def _merits_of_extending(subset: Subset, relevance: np.ndarray, redundancy: Redundancy) -> np.ndarray:
    """Return the merit of the subset with each column added, which means nothing for its own members.

    Merit is the summed relevance, over the root of the redundancy summed over all ordered pairs. Each column
    is paired with itself too, which counts 1.
    """
    members = list(subset)
    with_members = np.zeros_like(relevance)
    for member in members:
        with_members += redundancy(member)
    among_members = with_members[members].sum()
    return (relevance[members].sum() + relevance) / np.sqrt(among_members + 1 + 2 * with_members)


def _best_first(relevance: np.ndarray, redundancy: Redundancy) -> Subset:
    """Return the subset of highest merit that is found by always extending the best one still queued.

    It is empty if no column is relevant.
    """
    best: Subset = ()
    best_merit = 0.0
    queue = [(best_merit, best)]  # The highest merit first.
    without_improvement = 0
    while queue and without_improvement < PATIENCE:
        _, subset = queue.pop(0)
        without_improvement += 1
        merits = _merits_of_extending(subset, relevance, redundancy)
        for column, merit in enumerate(merits.tolist()):
            if column in subset:
                continue
            extended = (*subset, column)
            queue.append((merit, extended))
            if merit - best_merit > _LEAST_IMPROVEMENT:
                best = extended
                best_merit = merit
                without_improvement = 0
        queue.sort(key=itemgetter(0), reverse=True)
        del queue[QUEUE_LENGTH:]
    return best


def _with_locally_predictive(subset: Subset, relevance: np.ndarray, redundancy: Redundancy) -> list[int]:
    """Return the subset, then each column that is at least as close to the class as to anything selected.

    The most relevant are tried first. An empty subset always gains one column.
    """
    selected = list(subset)
    for column in np.argsort(-relevance, kind="stable").tolist():
        if column in selected:
            continue
        if all(redundancy(kept)[column] <= relevance[column] for kept in selected):
            selected.append(column)
    return selected


class CfsSelector(SelectorMixin, BaseEstimator):
    """Keep features that predict the class and not each other, as a scikit-learn transformer.

    Attributes:
        relevance_: Each feature's symmetric uncertainty with the class, from 0 to 1. If all are 0, nothing is
            informative and, as in WEKA, the first feature is kept.
        selected_: The indices kept, ascending.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Choose the features.

        Args:
            X: ``(rows, features)``.
            y: ``(rows,)``, each row's class.
        """
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        _, classes = np.unique(y, return_inverse=True)
        bins = _binned(X, classes)

        @cache
        def redundancy(column: int) -> np.ndarray:
            """A `Redundancy`. As in WEKA, two features with nothing in common count as 1."""
            uncertainty = _symmetric_uncertainty(bins, bins[column])
            return np.where(uncertainty == 0, 1, uncertainty)

        self.relevance_ = _symmetric_uncertainty(bins, classes)
        best = _best_first(self.relevance_, redundancy)
        self.selected_ = np.sort(_with_locally_predictive(best, self.relevance_, redundancy))
        return self

    def _get_support_mask(self) -> np.ndarray:
        """Return whether each feature is kept, for scikit-learn's ``transform`` and ``get_support``."""
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selected_)
