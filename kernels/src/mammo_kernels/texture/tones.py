"""How far each pixel lies from the mean of its neighbours.

Distances are summed by level and by the kind of neighbourhood, 5 × straight neighbours + diagonal ones, and
divided by that kind's weight only at the end.
"""

import numpy as np
from numpy import int16, uint32

from mammo_kernels.simd import compiled, flat_index, looped, sum_of_four, whole_blocks

_KINDS = 25
_COPIES = 4  # Of each sum, so that an addition need not wait for the last.


@looped
def _gaps(up: np.ndarray, mid: np.ndarray, low: np.ndarray, count: int, gaps: np.ndarray) -> None:
    """Integer differences make a flat neighbourhood exactly 0. A pixel with no neighbour gets a gap of 1."""
    straight_gaps, diagonal_gaps, kinds = gaps[0], gaps[1], gaps[2]
    for x in range(count):
        level, n, s, w, e = int16(mid[x + 1]), up[x + 1], low[x + 1], mid[x], mid[x + 2]
        nw, ne, sw, se = up[x], up[x + 2], low[x], low[x + 2]
        straight, diagonal = (
            sum_of_four(n != 0, s != 0, w != 0, e != 0),
            sum_of_four(nw != 0, ne != 0, sw != 0, se != 0),
        )
        kinds[x] = kind = np.add(np.multiply(straight, int16(5)), diagonal)
        gap = np.subtract(np.multiply(straight, level), sum_of_four(n, s, w, e))
        straight_gaps[x] = gap if kind else int16(1)
        diagonal_gaps[x] = np.subtract(np.multiply(diagonal, level), sum_of_four(nw, ne, sw, se))


@looped
def _sum(
    image: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    diagonal_weight: float,
    gaps: np.ndarray,
    cells: np.ndarray,
    distances: np.ndarray,
    sums: np.ndarray,
) -> None:
    straight_gaps, diagonal_gaps, kinds = gaps[0], gaps[1], gaps[2]
    for r in range(1, len(image) - 1):
        start, count = starts[r], stops[r] - starts[r]
        here = image[r, start : start + whole_blocks(count)]
        _gaps(image[r - 1, start - 1 :], image[r, start - 1 :], image[r + 1, start - 1 :], len(here), gaps)
        for x in range(len(here)):
            distances[x] = abs(straight_gaps[x] + diagonal_weight * diagonal_gaps[x])
        for x in range(len(here)):
            copy = np.bitwise_and(uint32(x), uint32(_COPIES - 1))
            cells[x] = flat_index(flat_index(here[x], _KINDS, kinds[x]), _COPIES, copy)
        for x in range(count):
            sums[cells[x]] += distances[x]


@compiled
def tone_differences(
    image: np.ndarray, starts: np.ndarray, stops: np.ndarray, n_levels: int, diagonal_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return, by level, the summed distance from the neighbours' mean and the pixels with no neighbour."""
    columns, sums = image.shape[1], np.zeros((n_levels + 1) * _KINDS * _COPIES)
    gaps, cells = np.empty((3, columns), int16), np.empty(columns, uint32)
    _sum(image, starts, stops, diagonal_weight, gaps, cells, np.empty(columns), sums)
    by_kind = sums.reshape(n_levels + 1, _KINDS, _COPIES)
    differences, isolated = np.zeros(n_levels), np.zeros(n_levels, np.int64)
    for level in range(n_levels):
        isolated[level] = by_kind[level + 1, 0].sum()
        for kind in range(1, _KINDS):
            total = 0.0
            for copy in range(_COPIES):
                total += by_kind[level + 1, kind, copy]
            differences[level] += total / (kind // 5 + diagonal_weight * (kind % 5))
    return differences, isolated
