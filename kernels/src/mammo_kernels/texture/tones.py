"""How far each pixel lies from the mean of its neighbours.

Distances are summed by level and by the kind of neighbourhood, 5 × straight neighbours + diagonal ones, and
divided by that kind's weight only at the end. Only neighbours inside the region count.
"""

import numpy as np
from numpy import int16, uint32

from mammo_kernels.simd import compiled, flat_index, looped, sum_of_four, whole_blocks

_COUNTS = 5  # A pixel has 0 to 4 straight neighbours, and 0 to 4 diagonal ones.
_KINDS = _COUNTS * _COUNTS
_ISOLATED = 0  # The kind with no neighbour.
_COPIES = 4  # Of each sum, so that an addition need not wait for the last.
_STRAIGHT_GAP, _DIAGONAL_GAP, _KIND = range(3)  # The rows that `_compare_row` fills.


@looped
def _compare_row(above: np.ndarray, here: np.ndarray, below: np.ndarray, count: int, out: np.ndarray) -> None:
    """Fill the int16 rows of ``out`` with ``count`` pixels' straight gaps, diagonal gaps and kinds.

    The three rows of levels start one pixel early. A gap is the sum of the differences from those neighbours:
    in integers, so that a flat neighbourhood gives exactly 0. An isolated pixel gets 1, which counts it. The
    levels are uint16, and each row needs ``count + 2`` values. ``out`` is ``(3, count)`` or wider.
    """
    straight_gaps = out[_STRAIGHT_GAP]
    diagonal_gaps = out[_DIAGONAL_GAP]
    kinds = out[_KIND]
    for x in range(count):
        level = int16(here[x + 1])
        # The neighbours, by the points of the compass.
        nw, n, ne = above[x], above[x + 1], above[x + 2]
        w, e = here[x], here[x + 2]
        sw, s, se = below[x], below[x + 1], below[x + 2]
        n_straight = sum_of_four(n != 0, s != 0, w != 0, e != 0)
        n_diagonal = sum_of_four(nw != 0, ne != 0, sw != 0, se != 0)
        kind = np.add(np.multiply(n_straight, int16(_COUNTS)), n_diagonal)
        kinds[x] = kind
        straight_gap = np.subtract(np.multiply(n_straight, level), sum_of_four(n, s, w, e))
        straight_gaps[x] = int16(1) if kind == _ISOLATED else straight_gap
        diagonal_gaps[x] = np.subtract(np.multiply(n_diagonal, level), sum_of_four(nw, ne, sw, se))


@looped
def _sum_distances(
    image: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    diagonal_weight: float,
    compared: np.ndarray,
    cells: np.ndarray,
    distances: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add each pixel of a `Region` to ``sums``, which is ``[level, kind, copy]`` flattened.

    ``compared``, ``cells`` and ``distances`` are room for one row: its `_compare_row`, its indices into
    ``sums``, and what is added there. They are ``(3, columns)`` int16, ``(columns,)`` uint32 and
    ``(columns,)`` float64. ``diagonal_weight`` is as for `tone_differences`.
    """
    straight_gaps = compared[_STRAIGHT_GAP]
    diagonal_gaps = compared[_DIAGONAL_GAP]
    kinds = compared[_KIND]
    for row in range(1, len(image) - 1):
        start = starts[row]
        count = stops[row] - start
        levels = image[row, start : start + whole_blocks(count)]
        left = start - 1
        _compare_row(image[row - 1, left:], image[row, left:], image[row + 1, left:], len(levels), compared)
        for x in range(len(levels)):
            distances[x] = abs(straight_gaps[x] + diagonal_weight * diagonal_gaps[x])
        for x in range(len(levels)):
            copy = np.bitwise_and(uint32(x), uint32(_COPIES - 1))
            cells[x] = flat_index(flat_index(levels[x], _KINDS, kinds[x]), _COPIES, copy)
        for x in range(count):
            sums[cells[x]] += distances[x]


@compiled
def tone_differences(
    image: np.ndarray, starts: np.ndarray, stops: np.ndarray, n_levels: int, diagonal_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each level of a `Region`, the summed distance from the neighbours' mean, and the number
    of pixels with no neighbour.

    In that mean a straight neighbour weighs 1, and a diagonal one ``diagonal_weight``. Both results are
    ``(n_levels,)``, and index 0 is level 1. Distances are in levels.
    """
    columns = image.shape[1]
    sums = np.zeros((n_levels + 1) * _KINDS * _COPIES)
    compared = np.empty((3, columns), int16)
    cells = np.empty(columns, uint32)
    distances = np.empty(columns)
    _sum_distances(image, starts, stops, diagonal_weight, compared, cells, distances, sums)

    by_kind = sums.reshape(n_levels + 1, _KINDS, _COPIES)
    differences = np.zeros(n_levels)
    isolated = np.zeros(n_levels, np.int64)
    for level in range(n_levels):
        isolated[level] = by_kind[level + 1, _ISOLATED].sum()
        for kind in range(_ISOLATED + 1, _KINDS):
            total = 0.0
            for copy in range(_COPIES):
                total += by_kind[level + 1, kind, copy]
            n_straight = kind // _COUNTS
            n_diagonal = kind % _COUNTS
            differences[level] += total / (n_straight + diagonal_weight * n_diagonal)
    return differences, isolated
