"""The highest and lowest value around each pixel, and the measures made of them.

The lowest is kept as the highest of the inverted image, so the 0 outside the region is neutral for both.
Images are flat uint16 on a `Layout`'s padded grid, and offsets and radii are in its pixels. A table has a
float64 value for each of the N grey values.
"""

from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np

from mammo_kernels.roughness.layout import RADII, Layout
from mammo_kernels.simd import compiled, looped

_FLUCTUATION_RADIUS = 2


class Ranges(NamedTuple):
    """The fields of `Roughness` that have these names."""

    square: np.ndarray
    diamond: np.ndarray
    fluctuation: np.ndarray


class _Step(NamedTuple):
    """One pass of `_spread`: its two flat offsets, and the radius of the window that it completes, if any."""

    offset: int
    other_offset: int
    radius: int | None


@looped
def _spread(source: np.ndarray, offset: int, other_offset: int, target: np.ndarray) -> None:
    """Write the maximum of each pixel of a flat image and the four at these offsets to either side.

    ``target`` is another array of the same length. Its two ends, as far as the larger offset, are left as
    they are. Both offsets must be positive.
    """
    edge = max(offset, other_offset)
    here = source[edge:-edge]
    before = source[edge - offset :]
    after = source[edge + offset :]
    other_before = source[edge - other_offset :]
    other_after = source[edge + other_offset :]
    written = target[edge:]
    for x in range(len(here)):
        around = max(max(before[x], after[x]), max(other_before[x], other_after[x]))
        written[x] = max(here[x], around)


def _square_steps(width: int) -> list[_Step]:
    """Return the passes that grow a square to each of `RADII` in turn, on a grid of this width.

    The radii must double from 1. The first square is a row of three, then a column of those. Four copies of
    a square, moved diagonally by its radius, tile the next.
    """
    steps = [_Step(1, 1, radius=None), _Step(width, width, radius=1)]
    return steps + [_Step(half * (width - 1), half * (width + 1), radius=2 * half) for half in RADII[:-1]]


def _diamond_steps(width: int) -> list[_Step]:
    """Return the passes that grow a diamond to each of `RADII` in turn, on a grid of this width.

    The radii must double from 1. A diamond and four copies, moved straight by its radius, cover the next.
    """
    steps = [_Step(1, width, radius=1)]
    return steps + [_Step(half, half * width, radius=2 * half) for half in RADII[:-1]]


def _extrema(
    layout: Layout, steps: Iterable[_Step], buffers: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield each radius, with the highest of ``layout.grey`` and of ``layout.inverted`` within it.

    The passes take turns to write to the two halves of ``buffers``, ``(2, 2, pixels)``, so use each result
    before asking for the next.
    """
    high = layout.grey
    low = layout.inverted
    for step, (next_high, next_low) in zip(steps, cycle(buffers)):
        _spread(high, step.offset, step.other_offset, next_high)
        _spread(low, step.offset, step.other_offset, next_low)
        high = next_high
        low = next_low
        if step.radius is not None:
            yield step.radius, high, low


@compiled
def _summed_range(
    high: np.ndarray, low: np.ndarray, places: np.ndarray, table: np.ndarray, inverted_table: np.ndarray
) -> float:
    """Sum highest minus lowest over ``places``. ``low`` holds inverted grey values, so has its own table.

    ``high`` and ``low`` come from `_extrema`, and ``places`` from the `Layout`. ``inverted_table`` is
    ``table`` reversed.
    """
    total = 0.0
    for place in places:
        total += table[high[place]] - inverted_table[low[place]]
    return total


@compiled
def _fluctuation_moments(
    grey: np.ndarray,
    high: np.ndarray,
    low: np.ndarray,
    places: np.ndarray,
    table: np.ndarray,
    inverted_table: np.ndarray,
) -> tuple[float, float, float]:
    """Return the mean, variance and third central moment of each pixel's distance to its farther extreme.

    ``grey`` is that of the `Layout`. The other arguments are those of `_summed_range`.
    """
    count = len(places)
    distances = np.empty(count)
    for i in range(count):
        place = places[i]
        value = table[grey[place]]
        distances[i] = max(table[high[place]] - value, value - inverted_table[low[place]])
    first = distances[0]  # Measuring from one of them keeps equal distances at a variance of exactly 0.
    shift = 0.0
    for i in range(count):
        shift += distances[i] - first
    mean = first + shift / count
    squares = cubes = 0.0
    for i in range(count):
        squares += (distances[i] - mean) ** 2
        cubes += (distances[i] - mean) ** 3
    return mean, squares / count, cubes / count


def measure_ranges(layout: Layout, tables: np.ndarray) -> Ranges:
    """Measure the region under each of the ``(K, N)`` tables. None falls, so they share their extrema.

    ``layout`` must have been made with ``highest = N - 1``.
    """
    places = layout.places
    both_ways = [(table, table[::-1].copy()) for table in tables]
    buffers = np.zeros((2, 2, len(layout.grey)), np.uint16)

    def mean_ranges(high: np.ndarray, low: np.ndarray) -> np.ndarray:
        return np.array([_summed_range(high, low, places, *pair) for pair in both_ways]) / len(places)

    squares = []
    for radius, high, low in _extrema(layout, _square_steps(layout.width), buffers):
        squares.append(mean_ranges(high, low))
        if radius == _FLUCTUATION_RADIUS:
            moments = [_fluctuation_moments(layout.grey, high, low, places, *pair) for pair in both_ways]
    diamonds = []
    for _, high, low in _extrema(layout, _diamond_steps(layout.width), buffers):
        diamonds.append(mean_ranges(high, low))
    return Ranges(np.column_stack(squares), np.column_stack(diamonds), np.array(moments))
