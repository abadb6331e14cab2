"""Fayyad and Irani's supervised discretisation, with WEKA's stopping rule.

A feature is cut where that best separates the classes, and each part again, for as long as a cut tells more
about the class than it takes to describe. Many features are worked on at once.
"""

import numpy as np
from scipy.special import xlogy
from sklearn.utils import gen_batches

CELLS_AT_ONCE = 50_000
_ROUNDING_BITS = 1e-13  # Entropies that differ by less are equal.


def entropy(counts: np.ndarray) -> np.ndarray:
    """Return the entropy in bits of the counts along the last axis.

    That axis is dropped. Counts that are all 0 give NaN.
    """
    total = counts.sum(axis=-1)
    return (xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / (total * np.log(2))


def _cost_of_cut(
    whole: np.ndarray, below: np.ndarray, above: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    """Return the bits that it takes to describe one cut in each of F columns.

    Args:
        whole: ``(F, classes)`` counts of all rows.
        below: The same for the rows below the cut.
        above: The same for the others.
        candidates: ``(F,)``, how many cuts there were to choose from. WEKA charges for those, where the
            textbook has n − 1.
    """
    parts = np.stack([whole, below, above])
    classes = np.count_nonzero(parts, axis=2)
    of_whole, of_below, of_above = classes * entropy(parts)
    choices = candidates.clip(1) * (3.0 ** classes[0] - 2)
    return np.log2(choices) + (of_below - of_whole + of_above)


def _rows_below_best_cut(values: np.ndarray, one_hot: np.ndarray) -> np.ndarray:
    """Return for each column how many rows lie below its best cut, or 0 if no cut is worth its cost.

    Args:
        values: ``(n, F)``, with each column ascending.
        one_hot: ``(n, F, classes)``, the class of each value.
    """
    rows, columns = values.shape
    if rows < 2:
        return np.zeros(columns, int)

    # Cut i lies between the rows i and i + 1.
    running = one_hot.cumsum(axis=0)
    whole = running[-1]
    below = running[:-1]
    above = whole - below
    rows_below = np.arange(1, rows)[:, None]
    entropy_left = (rows_below * entropy(below) + (rows - rows_below) * entropy(above)) / rows
    is_candidate = values[1:] > values[:-1]
    entropy_left[~is_candidate] = np.inf

    is_least = entropy_left <= entropy_left.min(axis=0) + _ROUNDING_BITS
    best = np.argmax(is_least, axis=0)  # The first of them.
    at_best = (best, np.arange(columns))
    gain = entropy(whole) - entropy_left[at_best]
    cost = _cost_of_cut(whole, below[at_best], above[at_best], is_candidate.sum(axis=0))
    return np.where(gain > np.maximum(cost / rows, _ROUNDING_BITS), best + 1, 0)


def _cuts(values: np.ndarray, one_hot: np.ndarray) -> list[list[float]]:
    """Return each column's ascending cuts. The arguments are as for `_rows_below_best_cut`."""
    cuts: list[list[float]] = [[] for _ in range(values.shape[1])]
    rows_below = _rows_below_best_cut(values, one_hot)
    for column in np.flatnonzero(rows_below):
        split = rows_below[column]
        its_values = values[:, column : column + 1]
        its_classes = one_hot[:, column : column + 1]
        lower_cuts = _cuts(its_values[:split], its_classes[:split])[0]
        upper_cuts = _cuts(its_values[split:], its_classes[split:])[0]
        midpoint = values[split - 1 : split + 1, column].mean()
        cuts[column] = [*lower_cuts, midpoint, *upper_cuts]
    return cuts


def cut_points(X: np.ndarray, classes: np.ndarray) -> list[list[float]]:
    """Return the ascending cuts of each column. A value on a cut counts as below it.

    Args:
        X: ``(rows, features)``.
        classes: ``(rows,)``, numbered from 0.
    """
    one_hot_of_class = np.eye(classes.max() + 1)
    columns_at_once = 1 + CELLS_AT_ONCE // len(X)
    cuts = []
    for columns in gen_batches(X.shape[1], columns_at_once):
        order = np.argsort(X[:, columns], axis=0)
        ascending = np.take_along_axis(X[:, columns], order, axis=0)
        cuts += _cuts(ascending, one_hot_of_class[classes[order]])
    return cuts
