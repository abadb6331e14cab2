"""The highest and lowest value around each pixel, on flattened images with a margin.

The lowest is kept as the highest of the reversed image, so 0 is neutral for both.
"""

import numpy as np

from mammo_kernels.simd import compiled, looped


@looped
def spread(source: np.ndarray, one: int, other: int, target: np.ndarray) -> None:
    """Take the maximum of each pixel and the four that lie ``one`` and ``other`` places to either side."""
    edge = max(one, other)
    here, written = source[edge:-edge], target[edge:]
    a, b, c, d = source[edge - one :], source[edge + one :], source[edge - other :], source[edge + other :]
    for x in range(len(here)):
        written[x] = max(here[x], max(max(a[x], b[x]), max(c[x], d[x])))


@compiled
def summed_range(
    high: np.ndarray, low: np.ndarray, places: np.ndarray, table: np.ndarray, reverse: np.ndarray
) -> float:
    total = 0.0
    for place in places:
        total += table[high[place]] - reverse[low[place]]
    return total


@compiled
def fluctuation_moments(
    grey: np.ndarray,
    high: np.ndarray,
    low: np.ndarray,
    places: np.ndarray,
    table: np.ndarray,
    reverse: np.ndarray,
) -> tuple[float, float, float]:
    """Return the mean, variance and third central moment of the distance to the farther extreme."""
    distances = np.empty(len(places))
    for i in range(len(places)):
        place = places[i]
        value = table[grey[place]]
        distances[i] = max(table[high[place]] - value, value - reverse[low[place]])
    first = distances[0]  # Measuring from one of them keeps equal distances at a variance of exactly 0.
    shift = second = third = 0.0
    for i in range(len(places)):
        shift += distances[i] - first
    mean = first + shift / len(places)
    for i in range(len(places)):
        second += (distances[i] - mean) ** 2
        third += (distances[i] - mean) ** 3
    return mean, second / len(places), third / len(places)
