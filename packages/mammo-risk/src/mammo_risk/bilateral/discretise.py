"""Fayyad and Irani's supervised discretisation, with WEKA's stopping rule."""

import numpy as np
from scipy.special import xlogy
from sklearn.utils import gen_batches

CELLS_AT_ONCE = 50_000


def entropy(counts: np.ndarray) -> np.ndarray:
    """Return the entropy in bits of the counts along the last axis."""
    total = counts.sum(axis=-1)
    return (xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / (total * np.log(2))


def _best_splits(values: np.ndarray, one_hot: np.ndarray) -> np.ndarray:
    """Return for each sorted column of ``(n, F)`` how many rows lie below its best cut; 0 if none pays."""
    n, running = len(values), one_hot.cumsum(axis=0)
    if n < 2:
        return np.zeros(values.shape[1], int)
    candidate, sizes = values[1:] > values[:-1], np.arange(1, n)[:, None]
    below, above = running[:-1], running[-1] - running[:-1]
    remaining = np.where(candidate, (sizes * entropy(below) + (n - sizes) * entropy(above)) / n, np.inf)
    best = np.argmax(remaining <= remaining.min(axis=0) + 1e-13, axis=0)  # The first, whatever the rounding.
    at_best = best, np.arange(len(best))
    parts = np.stack([running[-1], below[at_best], above[at_best]])
    classes, entropies = np.count_nonzero(parts, axis=2), entropy(parts)
    # WEKA charges for the candidate cuts, where the textbook has n − 1.
    cost = np.log2(candidate.sum(axis=0).clip(1) * (3.0 ** classes[0] - 2)) + [-1, 1, 1] @ (
        classes * entropies
    )
    return np.where(entropies[0] - remaining[at_best] > np.maximum(cost / n, 1e-13), best + 1, 0)


def _cuts(values: np.ndarray, one_hot: np.ndarray) -> list[list[float]]:
    cuts: list[list[float]] = [[] for _ in values.T]
    sizes = _best_splits(values, one_hot)
    for column in np.flatnonzero(sizes):
        size = sizes[column]
        [lower], [upper] = (
            _cuts(values[rows, column, None], one_hot[rows, column, None])
            for rows in (np.s_[:size], np.s_[size:])
        )
        cuts[column] = [*lower, values[size - 1 : size + 1, column].mean(), *upper]
    return cuts


def cut_points(X: np.ndarray, classes: np.ndarray) -> list[list[float]]:
    """Return each column's ascending cuts between the classes (0, 1, …). A value on a cut is below it."""
    cuts = []
    for columns in gen_batches(X.shape[1], 1 + CELLS_AT_ONCE // len(X)):
        order = np.argsort(X[:, columns], axis=0)
        cuts += _cuts(np.take_along_axis(X[:, columns], order, 0), np.eye(classes.max() + 1)[classes[order]])
    return cuts
