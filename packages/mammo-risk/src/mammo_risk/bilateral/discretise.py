"""Fayyad and Irani's supervised discretisation, with WEKA's stopping rule."""

import numpy as np
from scipy.special import xlogy


def entropy(counts: np.ndarray) -> np.ndarray:
    """Return the entropy in bits of the counts along the last axis."""
    total = counts.sum(axis=-1)
    return (xlogy(total, total) - xlogy(counts, counts).sum(axis=-1)) / (total * np.log(2))


def _cuts(values: np.ndarray, one_hot: np.ndarray) -> list[float]:
    sizes = np.flatnonzero(values[1:] > values[:-1]) + 1
    if not sizes.size:
        return []
    n, running = len(values), one_hot.cumsum(axis=0)
    below, above = running[sizes - 1], running[-1] - running[sizes - 1]
    remaining = (sizes * entropy(below) + (n - sizes) * entropy(above)) / n
    best = np.argmax(remaining <= remaining.min() + 1e-13)  # The first, whatever the rounding.
    parts = np.stack([running[-1], below[best], above[best]])
    classes, entropies = np.count_nonzero(parts, axis=1), entropy(parts)
    # WEKA charges for the candidate cuts, where the textbook has n − 1.
    cost = np.log2(len(sizes) * (3.0 ** classes[0] - 2)) + (classes * entropies) @ [-1, 1, 1]
    if entropies[0] - remaining[best] <= max(cost / n, 1e-13):
        return []
    size = sizes[best]
    cut = (values[size - 1] + values[size]) / 2
    return [*_cuts(values[:size], one_hot[:size]), cut, *_cuts(values[size:], one_hot[size:])]


def cut_points(column: np.ndarray, classes: np.ndarray) -> list[float]:
    """Return the ascending cuts that tell the classes (0, 1, …) apart. A value on a cut lies below it."""
    order = np.argsort(column)
    return _cuts(column[order], np.eye(classes.max() + 1)[classes[order]])
