"""Weighted ridge regression from running sums, with its penalty chosen by cross-validation.

It takes its rows a batch at a time, so its memory depends on the features alone.
"""

from typing import NamedTuple

import numpy as np

FOLDS = 5
# On features whose squares sum to about 1 in each row. The weakest penalty still guards against a lucky fold.
_PENALTIES = np.logspace(-0.5, 3, 15)
_HELD_ROWS = 256


class RidgeFit(NamedTuple):
    """The fit to all rows: ``target ≈ intercept + features @ weights``, at the chosen ``penalty``."""

    weights: np.ndarray
    intercept: float
    penalty: float


def _solutions(sums: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Return ``(F + 1, penalties)``: the weights, then the intercept, which has no penalty.

    ``sums`` is ``(F + 2, F + 2)``: the weighted products of rows of F features, a 1 and the target.
    """
    total_weight = sums[-2, -2]
    means = sums[-2] / total_weight
    centred = sums - total_weight * np.outer(means, means)
    variances, axes = np.linalg.eigh(centred[:-2, :-2])
    along_axes = axes.T @ centred[:-2, -1]
    weights = axes @ (along_axes[:, None] / (variances.clip(0)[:, None] + penalties))
    return np.vstack([weights, means[-1] - means[:-2] @ weights])


def _squared_errors(sums: np.ndarray, solutions: np.ndarray) -> np.ndarray:
    """Return the weighted sum of squared errors of each of `_solutions`, on the rows behind ``sums``."""
    residual = np.vstack([solutions, -np.ones(solutions.shape[1])])
    return (residual * (sums @ residual)).sum(0)


class Ridge:
    """Collects rows of ``width`` features, each in one of `FOLDS` folds."""

    def __init__(self, width: int) -> None:
        self._sums = np.zeros((FOLDS, width + 2, width + 2))
        self._held: list[list[np.ndarray]] = [[] for _ in range(FOLDS)]

    def add(self, features: np.ndarray, targets: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> None:
        """Add N rows: ``(N, width)`` features, and for each a target, a weight of 0 or more, and its fold."""
        rows = np.column_stack([features, np.ones(len(targets)), targets]) * np.sqrt(weights)[:, None]
        for row, fold in zip(rows, folds, strict=True):
            self._held[fold].append(row)
            if len(self._held[fold]) == _HELD_ROWS:
                self._sum_up(fold)

    def _sum_up(self, fold: int) -> None:
        """Move a fold's held rows into its sums. Many at once cost little more than one."""
        if self._held[fold]:
            rows = np.array(self._held[fold])
            self._sums[fold] += rows.T @ rows
            self._held[fold] = []

    def fit(self) -> RidgeFit:
        """Return the fit whose penalty predicts the held-out folds best. Some row must have had weight."""
        for fold in range(FOLDS):
            self._sum_up(fold)
        total = self._sums.sum(0)
        # A kind of evidence that no row has would only cost time.
        is_used = np.r_[np.diag(total)[:-2] > 0, True, True]
        used = np.ix_(is_used, is_used)
        total = total[used]
        fold_weights = self._sums[:, -2, -2]
        errors = np.zeros(len(_PENALTIES))
        if (fold_weights > 0).sum() > 1:
            for held_out in (sums[used] for sums in self._sums if sums[-2, -2] > 0):
                errors += _squared_errors(held_out, _solutions(total - held_out, _PENALTIES))
        penalty = _PENALTIES[errors == errors.min()].max()

        solution = _solutions(total, np.array([penalty]))[:, 0]
        weights = np.zeros(len(is_used) - 2)
        weights[is_used[:-2]] = solution[:-1]
        return RidgeFit(weights, float(solution[-1]), float(penalty))
