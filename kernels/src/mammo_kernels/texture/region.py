"""A level image in the form that the counting loops take."""

from typing import NamedTuple

import numpy as np
from numpy import uint16

from mammo_kernels.simd import BLOCK, compiled

MAX_LEVELS = 4096
MAX_SIDE = 1 << 15  # Keeps every count and table index in 32 bits, and every column in 16.
LEFT_BORDER = 2
_RIGHT_BORDER = BLOCK + 1


class Region(NamedTuple):
    """The box around a region. The compiled functions take these four fields as their first arguments.

    Attributes:
        image: uint16 levels, 0 outside the region. Zeros surround the box: a row above and below, two
            columns at the left and over a `BLOCK` at the right.
        starts: For each row of ``image``, its first column inside the region.
        stops: For each row, the column after its last. In an empty row it equals the start.
        n_levels: The number of grey levels, occupied or not.
    """

    image: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    n_levels: int


@compiled
def _row_extents(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Return each row's start and stop (the width and 0 if it is empty), and the lowest and highest value.

    ``levels`` is ``(H, W)`` integers, with at least one pixel and W ≤ `MAX_SIDE`. A start is the first column
    that is not 0, and a stop the column after the last.
    """
    rows, columns = levels.shape
    starts = np.full(rows, columns)
    stops = np.zeros(rows, np.int64)
    lowest = highest = levels[0, 0]
    for row in range(rows):
        start = uint16(columns)
        stop = uint16(0)
        for x in range(columns):
            level = levels[row, x]
            lowest = min(lowest, level)
            highest = max(highest, level)
            start = min(start, uint16(x) if level else uint16(columns))
            stop = max(stop, uint16(x + 1) if level else uint16(0))
        starts[row] = start
        stops[row] = stop
    return starts, stops, int(lowest), int(highest)


def _crop(levels: np.ndarray, starts: np.ndarray, stops: np.ndarray, n_levels: int) -> Region:
    """Cut out the box around a region that is not empty, given its `_row_extents`, and add the borders."""
    occupied_rows = stops.nonzero()[0]
    rows = slice(occupied_rows[0], occupied_rows[-1] + 1)
    left = starts.min()
    box = levels[rows, left : stops.max()]
    height, width = box.shape
    image = np.zeros((height + 2, LEFT_BORDER + width + _RIGHT_BORDER), uint16)
    image[1:-1, LEFT_BORDER : LEFT_BORDER + width] = box

    new_starts, new_stops = np.full((2, len(image)), LEFT_BORDER)
    stops_in_box = np.maximum(stops[rows] - left, 0)
    starts_in_box = np.minimum(starts[rows] - left, stops_in_box)  # An empty row starts and stops at 0.
    new_starts[1:-1] += starts_in_box
    new_stops[1:-1] += stops_in_box
    return Region(image, new_starts, new_stops, n_levels)


def region_of(levels: np.ndarray, n_levels: int) -> Region:
    """Check ``(H, W)`` integers, 1 to ``n_levels`` inside the region and 0 outside, and crop them to it.

    Raises:
        ValueError: If they are not as described, are all 0, or exceed `MAX_SIDE` or `MAX_LEVELS`.
    """
    if levels.ndim != 2 or levels.dtype.kind not in "iu" or levels.size == 0:
        raise ValueError(f"levels must be (H, W) integers, got {levels.shape} {levels.dtype}")
    if max(levels.shape) > MAX_SIDE:
        raise ValueError(f"levels may have at most {MAX_SIDE} rows and columns, got {levels.shape}")
    if not 1 <= n_levels <= MAX_LEVELS:
        raise ValueError(f"n_levels must be between 1 and {MAX_LEVELS}, got {n_levels}")
    in_native_byte_order = np.ascontiguousarray(levels, levels.dtype.newbyteorder("="))
    starts, stops, lowest, highest = _row_extents(in_native_byte_order)
    if lowest < 0 or highest > n_levels:
        raise ValueError(f"levels must lie in 0..{n_levels}, got {lowest}..{highest}")
    if not highest:
        raise ValueError("the region is empty: every level is 0")
    return _crop(levels, starts, stops, int(n_levels))
