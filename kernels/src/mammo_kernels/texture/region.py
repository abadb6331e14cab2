"""A level image in the form that the counting loops take."""

from typing import NamedTuple

import numpy as np
from numpy import uint16

from mammo_kernels.simd import BLOCK, compiled

MAX_LEVELS = 4096
MAX_SIDE = 1 << 15  # Keeps every count and table index in 32 bits, and every column in 16.
LEFT_BORDER = 2


class Region(NamedTuple):
    """A cropped uint16 image, and each row's first and past-the-end column inside the region.

    Zeros surround it: a row above and below, two columns at the left and over a `BLOCK` at the right.
    """

    image: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    n_levels: int


@compiled
def _row_extents(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Return each row's start and stop (the width and 0 if it is empty), and the lowest and highest value."""
    rows, columns = levels.shape
    starts, stops = np.full(rows, columns), np.zeros(rows, np.int64)
    lowest = highest = levels[0, 0]
    for r in range(rows):
        first, last = uint16(columns), uint16(0)
        for x in range(columns):
            level = levels[r, x]
            lowest, highest = min(lowest, level), max(highest, level)
            first = min(first, uint16(x) if level else uint16(columns))
            last = max(last, uint16(x + 1) if level else uint16(0))
        starts[r], stops[r] = first, last
    return starts, stops, int(lowest), int(highest)


def region_of(levels: np.ndarray, n_levels: int) -> Region:
    if levels.ndim != 2 or levels.dtype.kind not in "iu" or levels.size == 0:
        raise ValueError(f"levels must be (H, W) integers, got {levels.shape} {levels.dtype}")
    if max(levels.shape) > MAX_SIDE:
        raise ValueError(f"levels may have at most {MAX_SIDE} rows and columns, got {levels.shape}")
    if not 1 <= n_levels <= MAX_LEVELS:
        raise ValueError(f"n_levels must be between 1 and {MAX_LEVELS}, got {n_levels}")
    starts, stops, lowest, highest = _row_extents(
        np.ascontiguousarray(levels, levels.dtype.newbyteorder("="))
    )
    if lowest < 0 or highest > n_levels:
        raise ValueError(f"levels must lie in 0..{n_levels}, got {lowest}..{highest}")
    if not highest:
        raise ValueError("the region is empty: every level is 0")
    occupied = stops.nonzero()[0]
    rows, left, right = slice(occupied[0], occupied[-1] + 1), starts.min(), stops.max()
    image = np.zeros((rows.stop - rows.start + 2, LEFT_BORDER + right - left + BLOCK + 1), uint16)
    image[1:-1, LEFT_BORDER : LEFT_BORDER + right - left] = levels[rows, left:right]
    extents = np.full((2, len(image)), LEFT_BORDER)
    extents[0, 1:-1] += (starts[rows] - left) * (stops[rows] > 0)
    extents[1, 1:-1] += np.maximum(stops[rows] - left, 0)
    return Region(image, extents[0], extents[1], int(n_levels))
