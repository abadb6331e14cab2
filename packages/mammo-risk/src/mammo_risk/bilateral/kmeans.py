"""WEKA 3.6's SimpleKMeans, down to its starting points, on which the RBF network's result depends."""

import numpy as np
from scipy.spatial.distance import cdist

_MOST_STEPS = 500


class JavaRandom:
    """The generator of ``java.util.Random``.

    Examples:
        >>> JavaRandom(1).below(70)
        25
    """

    _MULTIPLIER = 0x5DEECE66D
    _INCREMENT = 11
    _STATE_BITS = 48
    _DRAWN_BITS = 31

    def __init__(self, seed: int) -> None:
        self._state = (seed ^ self._MULTIPLIER) % (1 << self._STATE_BITS)

    def _draw(self) -> int:
        """Advance the state, and return its top 31 bits."""
        self._state = (self._state * self._MULTIPLIER + self._INCREMENT) % (1 << self._STATE_BITS)
        return self._state >> (self._STATE_BITS - self._DRAWN_BITS)

    def below(self, bound: int) -> int:
        """Return a number from 0 to ``bound - 1``, as ``nextInt(bound)`` does.

        ``bound`` must be positive, and fit a Java int.
        """
        is_power_of_two = bound.bit_count() == 1
        if is_power_of_two:
            return (bound * self._draw()) >> self._DRAWN_BITS
        while True:
            bits = self._draw()
            value = bits % bound
            # A draw from the last, incomplete run of `bound` numbers would favour small values.
            if bits - value + bound <= 1 << self._DRAWN_BITS:
                return value


def _starting_points(points: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Return up to ``k`` distinct rows of ``points``, drawn without replacement as WEKA draws them.

    ``points`` is ``(n, F)``. There are fewer than ``k`` only if it has fewer distinct rows.
    """
    random = JavaRandom(seed)
    undrawn = list(range(len(points)))
    centres: list[list[float]] = []
    while undrawn and len(centres) < k:
        place = random.below(len(undrawn))
        point = points[undrawn[place]].tolist()
        if point not in centres:
            centres.append(point)
        undrawn[place] = undrawn[-1]
        undrawn.pop()
    return np.array(centres)


def cluster_labels(rows: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Return the cluster of each of ``(n, F)`` rows, counted from 0. There are at most ``k``, none empty.

    Distances are measured with each column scaled by its range.
    """
    span = np.ptp(rows, axis=0)
    points = (rows - rows.min(axis=0)) / np.where(span > 0, span, 1)
    centres = _starting_points(points, k, seed)
    previous = np.full(len(rows), -1)
    for _ in range(_MOST_STEPS):
        nearest = cdist(points, centres, "sqeuclidean").argmin(axis=1)
        if (nearest == previous).all():
            break
        previous = nearest
        is_member = nearest == np.arange(len(centres))[:, None]  # (clusters, n)
        is_member = is_member[is_member.any(axis=1)]  # An empty cluster is dropped.
        centres = is_member @ points / is_member.sum(axis=1, keepdims=True)
    return is_member.argmax(axis=0)
