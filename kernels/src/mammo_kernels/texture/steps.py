"""Pairs and runs, counted together with one increment for each pixel and direction.

The table is ``steps[slot, direction, level]``. A pixel whose predecessor differs is counted in the slot of
that one's level. Otherwise it is the n-th of its run, n ≥ 2, and is counted in slot ``n_levels + 1 + n``.
Each row gets passes that vectorise, then one that scatters.
"""

import numpy as np
from numpy import uint16, uint32

from mammo_kernels.simd import compiled, flat_index, looped, unless_zero, whole_blocks

_DOWN, _FALLING, _RISING, _ACROSS = range(4)


@looped
def _extend_runs(
    here: np.ndarray, behind: np.ndarray, before: np.ndarray, after: np.ndarray, cells: np.ndarray, width: int
) -> int:
    longest = uint16(0)
    for x in range(len(here)):
        level, other, continued = here[x], behind[x], np.add(before[x], uint16(1))
        same = (level == other) & (level != 0)
        length = continued if same else uint16(1)
        after[x], longest = length, max(longest, length)
        cells[x] = flat_index(np.add(uint16(width), length) if same else other, 4 * width, level)
    return int(longest)


@looped
def _begin_runs_across(row: np.ndarray, count: int, cells: np.ndarray, width: int) -> int:
    """Give the first two pixels of each run their cell, and the others 0. Return a bound on their length."""
    longest = uint16(2)
    for x in range(count):
        other, level = row[x + 1], row[x + 2]
        same = (level == other) & (level != 0)
        later = same & (row[x] == other)
        cell = flat_index(uint16(width + 2) if same else other, 4 * width, flat_index(_ACROSS, width, level))
        cells[x] = uint32(0) if later else cell
        longest = np.add(longest, uint16(later))
    return int(longest)


@looped
def _count(
    image: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    width: int,
    lengths: np.ndarray,
    cells: np.ndarray,
    steps: np.ndarray,
) -> int:
    """Return how many slots are in use. Only those are cleared, since most images need few of them."""
    down, falling, rising, across = cells[_DOWN], cells[_FALLING], cells[_RISING], cells[_ACROSS]
    falling_steps, rising_steps, slot, cleared = (
        steps[_FALLING * width :],
        steps[_RISING * width :],
        4 * width,
        0,
    )
    for r in range(1, len(image) - 1):
        start, count = starts[r], stops[r] - starts[r]
        here = image[r, start : start + whole_blocks(count)]
        longest = _begin_runs_across(image[r, start - 2 :], len(here), across, width)
        for direction, shift in enumerate((0, -1, 1)):
            before, after = (
                lengths[(r - 1) & 1, direction, start + shift :],
                lengths[r & 1, direction, start:],
            )
            longest = max(
                longest,
                _extend_runs(here, image[r - 1, start + shift :], before, after, cells[direction], width),
            )
        needed = (width + longest + 2) * slot
        steps[cleared:needed] = 0
        cleared = max(cleared, needed)
        cell = uint32(0)
        for x in range(count):
            cell = unless_zero(across[x], cell + slot)
            steps[cell] += 1
            steps[down[x]] += 1
            falling_steps[falling[x]] += 1
            rising_steps[rising[x]] += 1
    return cleared // slot


@compiled
def _runs(steps: np.ndarray, diagonal_weight: float, pixels: np.ndarray, glcm: np.ndarray) -> np.ndarray:
    """Return ``[length - 1, level - 1]`` weighted counts. Add the pairs within runs to ``glcm``."""
    width = steps.shape[2]
    longest = 1
    while steps[width + longest + 1].any():
        longest += 1
    runs = np.empty((longest, width - 1))
    longer, within = np.zeros((2, width), np.int64), np.zeros((2, width), np.int64)
    for length in range(longest, 0, -1):
        nth = steps[width + length]
        for level in range(1, width):
            straight = np.int64(nth[_DOWN, level]) + np.int64(nth[_ACROSS, level])
            diagonal = np.int64(nth[_FALLING, level]) + np.int64(nth[_RISING, level])
            if length == 1:
                straight, diagonal = (
                    2 * pixels[level - 1] - within[0, level],
                    2 * pixels[level - 1] - within[1, level],
                )
                glcm[level - 1, level - 1] = 2 * (within[0, level] + diagonal_weight * within[1, level])
            runs[length - 1, level - 1] = (straight - longer[0, level]) + diagonal_weight * (
                diagonal - longer[1, level]
            )
            longer[0, level], longer[1, level] = straight, diagonal
            within[0, level] += straight
            within[1, level] += diagonal
    return runs


@compiled
def pairs_and_runs(
    image: np.ndarray, starts: np.ndarray, stops: np.ndarray, n_levels: int, diagonal_weight: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the GLCM, the run counts as ``[length - 1, level - 1]``, and the pixels of each level."""
    columns, width = image.shape[1], n_levels + 1
    table = np.empty((width + max(image.shape) + 2) * 4 * width, uint32)
    slots = _count(
        image, starts, stops, width, np.zeros((2, 3, columns), uint16), np.empty((4, columns), uint32), table
    )
    steps = table[: slots * 4 * width].reshape(slots, 4, width)
    glcm, pixels = np.empty((n_levels, n_levels)), np.zeros(n_levels, np.int64)
    ordered = np.empty((n_levels, n_levels | 1))  # An odd width keeps a column from crowding the cache.
    for slot in range(slots):
        down = steps[slot, _DOWN, 1:]
        for level in range(n_levels):
            pixels[level] += down[level]
    for i in range(n_levels):
        down, across = steps[i + 1, _DOWN, 1:], steps[i + 1, _ACROSS, 1:]
        falling, rising = steps[i + 1, _FALLING, 1:], steps[i + 1, _RISING, 1:]
        for j in range(n_levels):
            ordered[i, j] = np.add(down[j], across[j]) + diagonal_weight * np.add(falling[j], rising[j])
    for i in range(n_levels):
        for j in range(n_levels):
            glcm[i, j] = ordered[i, j] + ordered[j, i]
    return glcm, _runs(steps, diagonal_weight, pixels, glcm), pixels
