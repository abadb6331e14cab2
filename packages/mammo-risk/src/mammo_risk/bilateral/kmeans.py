"""WEKA 3.6's SimpleKMeans, down to its starting points, on which the RBF network's result depends."""

import numpy as np
from scipy.spatial.distance import cdist


class JavaRandom:
    """The generator of ``java.util.Random``.

    Example:
        >>> JavaRandom(1).below(70)
        25
    """

    _MULTIPLIER, _MODULUS = 0x5DEECE66D, 1 << 48

    def __init__(self, seed: int) -> None:
        self._state = (seed ^ self._MULTIPLIER) % self._MODULUS

    def below(self, bound: int) -> int:
        while True:
            self._state = (self._state * self._MULTIPLIER + 11) % self._MODULUS
            bits = self._state >> 17
            if bound.bit_count() == 1:
                return bound * bits >> 31
            if bits - bits % bound + bound - 1 < 1 << 31:
                return bits % bound


def _starting_points(points: np.ndarray, k: int, seed: int) -> np.ndarray:
    random, order = JavaRandom(seed), list(range(len(points)))
    centres: list[list[float]] = []
    for last in reversed(range(len(points))):
        drawn = random.below(last + 1)
        if (point := points[order[drawn]].tolist()) not in centres:
            centres.append(point)
        if len(centres) == k:
            break
        order[drawn] = order[last]
    return np.array(centres)


def cluster_labels(rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Return each row's cluster, of at most ``k``, none empty. Each column is scaled by its range."""
    span = np.ptp(rows, axis=0)
    points = (rows - rows.min(axis=0)) / np.where(span > 0, span, 1)
    centres, nearest = _starting_points(points, k, seed), np.full(len(rows), -1)
    for _ in range(500):
        before, nearest = nearest, cdist(points, centres, "sqeuclidean").argmin(axis=1)
        if (nearest == before).all():
            break
        members = nearest == np.arange(len(centres))[:, None]
        members = members[members.any(axis=1)]
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return members.argmax(axis=0)
