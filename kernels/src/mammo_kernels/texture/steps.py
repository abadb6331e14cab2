"""Pairs and runs, counted together with one increment for each pixel and direction.

The table is ``steps[slot, direction, level]``. Its last axis has ``width = n_levels + 1`` entries, as level 0
is the outside. A pixel whose predecessor differs is counted in the slot of that one's level. Otherwise it is
the n-th of its run, n ≥ 2, and is counted in slot ``width + n``. A "cell" is a flat index into this table.
Each row gets passes that vectorise, then one that scatters.

A GLCM is ``(n_levels, n_levels)`` float64. There and in other results, index 0 is level 1. A diagonal pair or
run counts ``diagonal_weight`` times.
"""

import numpy as np
from numpy import uint16, uint32

from mammo_kernels.simd import compiled, flat_index, looped, unless_zero, whole_blocks

_DIRECTIONS = 4
_DOWN, _FALLING, _RISING, _ACROSS = range(_DIRECTIONS)
_SHIFTS_ABOVE = (0, -1, 1)  # For the first three directions: the predecessor's column in the row above.
_STRAIGHT, _DIAGONAL = range(2)


@looped
def _extend_runs(
    levels: np.ndarray,
    levels_above: np.ndarray,
    lengths_above: np.ndarray,
    lengths: np.ndarray,
    cells: np.ndarray,
    width: int,
) -> int:
    """Continue one direction's runs from the row above into this one, and return the longest so far.

    The arrays are 1-D, and none may be shorter than ``levels``: that is not checked.

    Args:
        levels: This row's uint16 levels.
        levels_above: At index x, the uint16 level of pixel x's predecessor.
        lengths_above: At index x, that predecessor's place in its run, as uint16.
        lengths: Filled with each pixel's place in its run, from 1, as uint16.
        cells: Filled with each pixel's cell, less the direction's offset, as uint32.
        width: ``n_levels + 1``.
    """
    longest = uint16(0)
    for x in range(len(levels)):
        level = levels[x]
        predecessor = levels_above[x]
        continued_length = np.add(lengths_above[x], uint16(1))
        continues = (level == predecessor) & (level != 0)
        length = continued_length if continues else uint16(1)
        lengths[x] = length
        longest = max(longest, length)
        slot = np.add(uint16(width), length) if continues else predecessor
        cells[x] = flat_index(slot, _DIRECTIONS * width, level)
    return int(longest)


@looped
def _begin_runs_across(row: np.ndarray, count: int, cells: np.ndarray, width: int) -> int:
    """Fill ``cells`` for the first two pixels of each run along a row, and with 0 for the later ones.

    ``row`` is uint16 levels, and starts two pixels before the first of ``count``. ``cells`` is uint32, with
    room for ``count``. Returns a bound on the length of the runs.
    """
    longest = uint16(2)
    for x in range(count):
        predecessor = row[x + 1]
        level = row[x + 2]
        continues = (level == predecessor) & (level != 0)
        is_later = continues & (row[x] == predecessor)
        slot = uint16(width + 2) if continues else predecessor
        cell = flat_index(slot, _DIRECTIONS * width, flat_index(_ACROSS, width, level))
        cells[x] = uint32(0) if is_later else cell
        longest = np.add(longest, uint16(is_later))
    return int(longest)


@looped
def _count_steps(
    image: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    width: int,
    lengths: np.ndarray,
    cells: np.ndarray,
    steps: np.ndarray,
) -> int:
    """Fill the table for a `Region`, and return how many slots are in use.

    Args:
        lengths: ``(2, 3, columns)`` uint16 zeros for `_extend_runs`: for even and odd rows, by direction.
        cells: ``(4, columns)`` uint32: room for one row's cells, by direction.
        steps: The flat uint32 table, not yet cleared. Only the slots in use are, as most images need few.
    """
    down = cells[_DOWN]
    falling = cells[_FALLING]
    rising = cells[_RISING]
    across = cells[_ACROSS]
    falling_steps = steps[_FALLING * width :]
    rising_steps = steps[_RISING * width :]
    slot_size = _DIRECTIONS * width
    cleared = 0
    for row in range(1, len(image) - 1):
        start = starts[row]
        count = stops[row] - start
        levels = image[row, start : start + whole_blocks(count)]
        longest = _begin_runs_across(image[row, start - 2 :], len(levels), across, width)
        for direction, shift in enumerate(_SHIFTS_ABOVE):
            levels_above = image[row - 1, start + shift :]
            lengths_above = lengths[(row - 1) & 1, direction, start + shift :]
            lengths_here = lengths[row & 1, direction, start:]
            length = _extend_runs(levels, levels_above, lengths_above, lengths_here, cells[direction], width)
            longest = max(longest, length)

        needed = (width + longest + 2) * slot_size  # With an empty slot after the longest run.
        steps[cleared:needed] = 0
        cleared = max(cleared, needed)

        cell = uint32(0)
        for x in range(count):
            cell = unless_zero(across[x], cell + slot_size)  # A later pixel of a run takes the next slot.
            steps[cell] += 1
            steps[down[x]] += 1
            falling_steps[falling[x]] += 1
            rising_steps[rising[x]] += 1
    return cleared // slot_size


@compiled
def _pixels_by_level(steps: np.ndarray) -> np.ndarray:
    """Return ``(n_levels,)`` counts from the table, in which each direction has every pixel once."""
    n_levels = steps.shape[2] - 1
    pixels = np.zeros(n_levels, np.int64)
    for slot in range(len(steps)):
        down = steps[slot, _DOWN, 1:]
        for level in range(n_levels):
            pixels[level] += down[level]
    return pixels


@compiled
def _unequal_pairs(steps: np.ndarray, diagonal_weight: float) -> np.ndarray:
    """Return the symmetric ``(n_levels, n_levels)`` GLCM from the table, with zeros for equal levels."""
    n_levels = steps.shape[2] - 1
    glcm = np.empty((n_levels, n_levels))
    ordered = np.empty((n_levels, n_levels | 1))  # An odd width keeps a column from crowding the cache.
    for i in range(n_levels):
        down = steps[i + 1, _DOWN, 1:]
        across = steps[i + 1, _ACROSS, 1:]
        falling = steps[i + 1, _FALLING, 1:]
        rising = steps[i + 1, _RISING, 1:]
        for j in range(n_levels):
            ordered[i, j] = np.add(down[j], across[j]) + diagonal_weight * np.add(falling[j], rising[j])
    for i in range(n_levels):
        for j in range(n_levels):
            glcm[i, j] = ordered[i, j] + ordered[j, i]
    return glcm


@compiled
def _runs(steps: np.ndarray, diagonal_weight: float, pixels: np.ndarray, glcm: np.ndarray) -> np.ndarray:
    """Return weighted run counts, ``[length - 1, level - 1]``, and fill in the equal pairs of ``glcm``.

    As many runs are at least n long as there are n-th pixels. ``pixels`` is `_pixels_by_level`.
    """
    width = steps.shape[2]
    longest = 1
    while steps[width + longest + 1].any():
        longest += 1
    runs = np.empty((longest, width - 1))
    longer_runs = np.zeros((2, width), np.int64)
    later_pixels = np.zeros((2, width), np.int64)
    for length in range(longest, 0, -1):
        nth = steps[width + length]
        for level in range(1, width):
            straight = np.int64(nth[_DOWN, level]) + np.int64(nth[_ACROSS, level])
            diagonal = np.int64(nth[_FALLING, level]) + np.int64(nth[_RISING, level])
            if length == 1:
                # A pixel either begins a run, or makes an equal pair with its predecessor.
                straight_pairs = later_pixels[_STRAIGHT, level]
                diagonal_pairs = later_pixels[_DIAGONAL, level]
                straight = 2 * pixels[level - 1] - straight_pairs
                diagonal = 2 * pixels[level - 1] - diagonal_pairs
                glcm[level - 1, level - 1] = 2 * (straight_pairs + diagonal_weight * diagonal_pairs)
            straight_runs = straight - longer_runs[_STRAIGHT, level]
            diagonal_runs = diagonal - longer_runs[_DIAGONAL, level]
            runs[length - 1, level - 1] = straight_runs + diagonal_weight * diagonal_runs
            longer_runs[_STRAIGHT, level] = straight
            longer_runs[_DIAGONAL, level] = diagonal
            later_pixels[_STRAIGHT, level] += straight
            later_pixels[_DIAGONAL, level] += diagonal
    return runs


@compiled
def pairs_and_runs(
    image: np.ndarray, starts: np.ndarray, stops: np.ndarray, n_levels: int, diagonal_weight: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a `Region`'s GLCM, its run counts as ``[length - 1, level - 1]``, and its pixels by level.

    The runs are ``(longest, n_levels)`` float64, and the pixels ``(n_levels,)`` int64.
    """
    columns = image.shape[1]
    width = n_levels + 1
    slot_size = _DIRECTIONS * width
    most_slots = width + max(image.shape) + 2
    table = np.empty(most_slots * slot_size, uint32)
    lengths = np.zeros((2, len(_SHIFTS_ABOVE), columns), uint16)
    cells = np.empty((_DIRECTIONS, columns), uint32)
    slots = _count_steps(image, starts, stops, width, lengths, cells, table)

    steps = table[: slots * slot_size].reshape(slots, _DIRECTIONS, width)
    pixels = _pixels_by_level(steps)
    glcm = _unequal_pairs(steps, diagonal_weight)
    runs = _runs(steps, diagonal_weight, pixels, glcm)
    return glcm, runs, pixels
