"""The measures behind fractal dimensions and their relatives. Pixels outside the region take no part."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy import float32, uint16, uint32

from mammo_kernels.roughness.extrema import fluctuation_moments, spread, summed_range
from mammo_kernels.roughness.gaussian import REACH, add_residuals, half_kernel
from mammo_kernels.simd import STRIP, aligned_zeros, compiled

RADII = (1, 2, 4, 8, 16)
_MARGIN = REACH * RADII[-1]
_KERNELS = tuple(map(half_kernel, RADII))
_FLUCTUATION_RADIUS = 2


@dataclass(frozen=True)
class Roughness:
    """Means over the region, with a row for each table and a column for each of `RADII`.

    Attributes:
        square: The range of the values within a square of that half-width.
        diamond: The same within ``|rows| + |columns| ≤ radius``.
        edgeness: The difference between pixels that far apart along a row or column; 0 if there are none.
        residual: The distance from the region's local Gaussian mean, whose σ is the radius, cut at 4σ.
        fluctuation: Instead the mean, variance and third central moment of the largest difference between a
            pixel and the others in its 5×5 window.
    """

    square: np.ndarray
    diamond: np.ndarray
    edgeness: np.ndarray
    residual: np.ndarray
    fluctuation: np.ndarray


@compiled
def _lay_out(
    grey: np.ndarray,
    mask: np.ndarray,
    top: int,
    width: int,
    ends: np.ndarray,
    occupied: np.ndarray,
    places: np.ndarray,
) -> None:
    """Fill in the masked image and its reverse, which strips the region occupies, and its flat indices."""
    count = np.uint64(0)
    for r in range(len(grey)):
        values, inside, start = grey[r], mask[r], (r + _MARGIN) * width + _MARGIN
        high, low = ends[0, start:], ends[1, start:]
        for x in range(len(values)):
            high[x] = values[x] * inside[x]
            low[x] = (top - values[x]) * inside[x]
        for left in range(0, len(values), STRIP):
            part, before = inside[left : left + STRIP], count
            for x in range(len(part)):
                places[count] = start + left + x
                count += np.uint64(part[x])
            occupied[(left + _MARGIN) // STRIP, r + _MARGIN] = count > before


@compiled
def _paint(grey: np.ndarray, places: np.ndarray, table: np.ndarray, plane: np.ndarray) -> None:
    for place in places:
        plane[place] = table[grey[place]]


@compiled
def _add_gaps(
    plane: np.ndarray, inside: np.ndarray, width: int, occupied: np.ndarray, sums: np.ndarray
) -> None:
    """Add, for each radius, the differences along rows and columns, and how many there are."""
    for row in range(occupied.shape[1]):
        strips = occupied[:, row].nonzero()[0]
        if not len(strips):
            continue
        start, stop = row * width + strips[0] * STRIP, row * width + (strips[-1] + 1) * STRIP
        here, is_here = plane[start:stop], inside[start:stop]
        for scale, radius in enumerate(RADII):
            for offset in (radius, radius * width):
                there, is_there = plane[start + offset :], inside[start + offset :]
                total = pairs = float32(0)
                for x in range(len(here)):
                    both = is_here[x] * is_there[x]
                    total += both * abs(here[x] - there[x])
                    pairs += both
                sums[0, scale] += total
                sums[1, scale] += pairs


def _extrema(ends: np.ndarray, width: int, square: bool, room: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the image and its reverse, spread to each radius. Four copies of a shape tile its double."""
    steps = [(1, width)] + [
        (r * (width - 1), r * (width + 1)) if square else (r, r * width) for r in RADII[:-1]
    ]
    if square:  # The first square is a row of three, then a column of those.
        steps[:1] = [(1, 1), (width, width)]
    for turn, step in enumerate(steps):
        for source, target in zip(ends, room[turn & 1], strict=True):
            spread(source, *step, target)
        ends = room[turn & 1]
        if turn >= len(steps) - len(RADII):
            yield ends


def roughness(grey: np.ndarray, mask: np.ndarray, tables: np.ndarray) -> Roughness:
    """Measure ``table[grey]`` inside ``mask`` for each table. They share the search for extrema.

    Args:
        grey: ``(H, W)`` uint16.
        mask: ``(H, W)`` booleans, not all false.
        tables: ``(K, N)``, where N exceeds every grey value, and no row ever falls.

    Example:
        >>> ramp = np.arange(40, dtype=np.uint16)[None]
        >>> roughness(ramp, ramp >= 0, 0.5 * ramp).edgeness
        array([[0.5, 1. , 2. , 4. , 8. ]])
    """
    if grey.ndim != 2 or grey.dtype != uint16 or mask.shape != grey.shape or mask.dtype != bool:
        raise ValueError(f"grey and mask must be (H, W) uint16 and bool, got {grey.shape} and {mask.shape}")
    if np.ma.is_masked(grey) or np.ma.is_masked(mask):
        mask = np.ma.filled(mask, False) & ~np.ma.getmaskarray(grey)
    grey, mask = np.asarray(grey), np.asarray(mask)
    rows, width = len(grey) + 2 * _MARGIN, -(-(grey.shape[1] + 2 * _MARGIN) // STRIP) * STRIP
    if not (count := np.count_nonzero(mask)) or rows * width >> 32:
        raise ValueError("the region is empty, or its image has over 2³² pixels")
    tables = np.ascontiguousarray(tables, float)
    if tables.ndim != 2 or not grey.max() < tables.shape[1] <= 1 << 16 or (np.diff(tables) < 0).any():
        raise ValueError("tables must be (K, N) and never fall, with N above every grey value")
    ends, room = np.zeros((2, rows * width), uint16), np.zeros((2, 2, rows * width), uint16)
    occupied, places = np.zeros((width // STRIP, rows), bool), np.empty(count + 1, uint32)
    _lay_out(
        np.ascontiguousarray(grey),
        np.ascontiguousarray(mask),
        tables.shape[1] - 1,
        width,
        ends,
        occupied,
        places,
    )
    places, both_ways = places[:count], [(table, table[::-1].copy()) for table in tables]

    ranges = np.empty((2, len(tables), len(RADII)))
    for shape, square in enumerate((True, False)):
        for scale, (high, low) in enumerate(_extrema(ends, width, square, room)):
            ranges[shape, :, scale] = [summed_range(high, low, places, *pair) for pair in both_ways]
            if square and RADII[scale] == _FLUCTUATION_RADIUS:
                moments = [fluctuation_moments(ends[0], high, low, places, *pair) for pair in both_ways]

    # Measuring from the region's darkest value keeps a flat region exactly flat under blurring.
    raised = np.vstack([np.ones(tables.shape[1]), tables - tables[:, [-1 - int(ends[1].max())]]]).astype(
        float32
    )
    planes = aligned_zeros(len(raised), rows * width)
    for table, plane in zip(raised, planes, strict=True):
        _paint(ends[0], places, table, plane)
    gaps, residuals = np.zeros((len(tables), 2, len(RADII))), np.zeros((len(tables), len(RADII)))
    for plane, sums in zip(planes[1:], gaps, strict=True):
        _add_gaps(plane, planes[0], width, occupied, sums)
    across, both = aligned_zeros(len(RADII) * len(planes), rows * STRIP), aligned_zeros(len(planes), STRIP)
    add_residuals(planes, width, occupied, _KERNELS, across, both, residuals)
    edgeness = gaps[:, 0] / gaps[:, 1].clip(1)
    return Roughness(ranges[0] / count, ranges[1] / count, edgeness, residuals / count, np.array(moments))
