"""The Numba loops behind the texture matrices.

They take a uint16 level image with a border of zeros, and each row's first and past-the-end column
inside the region. Each row gets a pass that vectorises, then one that scatters. Indices are unsigned,
because Numba checks every signed one for wrapping.
"""

import numpy as np
from numba import njit
from numpy import uint32

SMALL_ZONE = 64  # Smaller zones are tallied in a table; the few larger ones are listed.

compiled = njit(cache=True, nogil=True, error_model="numpy")


@compiled
def row_extents(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Return each row's start and stop (0, 0 if it is empty), and the lowest and highest value."""
    rows, columns = levels.shape
    starts, stops = np.zeros(rows, np.int64), np.zeros(rows, np.int64)
    lowest = highest = levels[0, 0]
    for r in range(rows):
        row = levels[r]
        first, last = uint32(columns), uint32(0)
        for x in range(columns):
            lowest, highest = min(lowest, row[x]), max(highest, row[x])
            first = min(first, uint32(x) if row[x] else uint32(columns))
            last = max(last, uint32(x + 1) if row[x] else uint32(0))
        if last:
            starts[r], stops[r] = first, last
    return starts, stops, int(lowest), int(highest)


@compiled
def _extend_runs(
    here: np.ndarray, behind: np.ndarray, before: np.ndarray, after: np.ndarray, slots: np.ndarray, width: int
) -> int:
    longest = uint32(0)
    for x in range(len(here)):
        same = (here[x] == behind[x]) & (here[x] != 0)
        continued = uint32(before[x] + 1)
        length = continued if same else uint32(1)
        after[x] = length
        longest = max(longest, length)
        slots[x] = uint32(uint32(width + length) if same else uint32(behind[x])) * uint32(width) + here[x]
    return int(longest)


@compiled
def count_steps(image: np.ndarray, starts: np.ndarray, stops: np.ndarray, n_levels: int) -> np.ndarray:
    """Count pairs and runs together, with one increment per pixel and direction.

    Returns ``steps[direction, slot, level]`` for horizontal, vertical and the two diagonals. A pixel whose
    predecessor differs is counted in the slot of that predecessor's level. Otherwise it is the n-th of its
    run, n ≥ 2, and is counted in slot ``n_levels + 1 + n``.
    """
    rows, columns = image.shape
    width = n_levels + 1
    steps = np.zeros((4, (width + max(rows, columns) + 1) * width), np.uint32)
    across, down, falling, rising = steps[0], steps[1], steps[2], steps[3]
    lengths = np.zeros((2, 3, columns), np.uint32)
    slots = np.empty((3, columns), np.uint32)
    down_slots, falling_slots, rising_slots = slots[0], slots[1], slots[2]
    longest = 1
    for r in range(1, rows - 1):
        start, stop = starts[r], stops[r]
        here = image[r, start:stop]
        for direction in range(3):
            shift = (0, -1, 1)[direction]
            behind = image[r - 1, start + shift : stop + shift]
            before = lengths[(r - 1) & 1, direction, start + shift : stop + shift]
            after = lengths[r & 1, direction, start:stop]
            longest = max(longest, _extend_runs(here, behind, before, after, slots[direction], width))
        previous, length, longest_across = uint32(0), uint32(0), uint32(0)
        for x in range(len(here)):
            level = uint32(here[x])
            same = uint32(-np.int32(level == previous))  # All bits set or none: noise defeats a branch.
            length = uint32((length & same) + 1)
            longest_across = max(longest_across, length)
            slot = uint32(((width + length) & same) | (previous & ~same))
            across[uint32(slot * width + level)] += 1
            down[down_slots[x]] += 1
            falling[falling_slots[x]] += 1
            rising[rising_slots[x]] += 1
            previous = level
        longest = max(longest, int(longest_across))
    return steps.reshape(4, -1, width)[:, : width + longest + 2]


@compiled
def sum_tone_differences(
    image: np.ndarray, starts: np.ndarray, stops: np.ndarray, n_levels: int, diagonal_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return, by level, the summed distance from the neighbours' mean and the pixels with no neighbour."""
    rows, columns = image.shape
    sums = np.zeros((n_levels + 1) * 8)  # Eight per level, so that an addition need not wait for the last.
    isolated = np.zeros(n_levels + 1, np.int64)
    distances = np.empty(columns)
    for r in range(1, rows - 1):
        start, stop = starts[r], stops[r]
        if start == stop:
            continue
        up, mid = image[r - 1, start - 1 : stop + 1], image[r, start - 1 : stop + 1]
        low = image[r + 1, start - 1 : stop + 1]
        here = image[r, start:stop]
        any_isolated = False
        for x in range(len(here)):
            n, s, w, e = up[x + 1], low[x + 1], mid[x], mid[x + 2]
            nw, ne, sw, se = up[x], up[x + 2], low[x], low[x + 2]
            straight = np.int32((n != 0) + (s != 0) + (w != 0) + (e != 0))
            diagonal = np.int32((nw != 0) + (ne != 0) + (sw != 0) + (se != 0))
            level = np.int32(here[x])
            # Integer differences make a flat neighbourhood exactly 0.
            straight_gap = np.int32(straight * level - np.int32(n + s + w + e))
            diagonal_gap = np.int32(diagonal * level - np.int32(nw + ne + sw + se))
            weight = straight + diagonal_weight * diagonal
            distances[x] = abs(straight_gap + diagonal_weight * diagonal_gap) / (weight if weight else 1.0)
            any_isolated |= (weight == 0) & (level != 0)
        for x in range(len(here)):
            sums[uint32(here[x] * 8 + (x & 7))] += distances[x]
        if any_isolated:
            for x in range(len(here)):
                around = (
                    up[x] | up[x + 1] | up[x + 2] | mid[x] | mid[x + 2] | low[x] | low[x + 1] | low[x + 2]
                )
                isolated[here[x]] += around == 0
    return sums.reshape(-1, 8).sum(axis=1)[1:], isolated[1:]


@compiled
def _root(parent: np.ndarray, label: np.uint32) -> np.uint32:
    while parent[label] != label:
        parent[label] = parent[parent[label]]
        label = parent[label]
    return label


@compiled
def count_zones(
    image: np.ndarray, starts: np.ndarray, stops: np.ndarray, n_levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return 8-connected zones: a ``[size, level]`` tally of small ones, and (level, size) of large ones."""
    rows, columns = image.shape
    n_pixels = (stops - starts).sum()
    parent, sizes = np.empty(n_pixels + 2, np.uint32), np.empty(n_pixels + 2, np.uint32)
    zone_levels = np.empty(n_pixels + 2, np.uint16)
    labels = np.zeros((2, columns), np.uint32)
    inherited, bridged = np.empty(columns, np.uint32), np.empty(columns, np.uint32)
    bridges = np.empty(columns + 1, np.uint32)
    fresh = uint32(1)
    for r in range(1, rows - 1):
        start, stop = starts[r], stops[r]
        if start == stop:
            continue
        here, west = image[r, start:stop], image[r, start - 1 : stop - 1]
        up, above = image[r - 1, start - 1 : stop + 1], labels[(r - 1) & 1, start - 1 : stop + 1]
        current = labels[r & 1, start:stop]
        for x in range(len(here)):
            level, inside = here[x], here[x] != 0
            above_west, above_here, above_east = above[x], above[x + 1], above[x + 2]
            nw = above_west if inside & (up[x] == level) else uint32(0)
            n = above_here if inside & (up[x + 1] == level) else uint32(0)
            ne = above_east if inside & (up[x + 2] == level) else uint32(0)
            inherited[x] = n if n else (nw if nw else ne)
            # Only a pixel between two zones that do not touch through its upper neighbour joins them.
            bridged[x] = ne if (n == 0) & ((nw != 0) | (west[x] == level)) else uint32(0)
        first_fresh, label, n_bridges = fresh, uint32(0), uint32(0)
        sizes[fresh : fresh + len(here)] = 0
        for x in range(len(here)):
            continues = uint32(-np.int32(here[x] == west[x]))
            is_new = uint32((here[x] != west[x]) & (inherited[x] == 0))
            zone_levels[fresh] = here[x]
            label = uint32((label & continues) | (inherited[x] & ~continues) | (fresh * is_new))
            fresh = uint32(fresh + is_new)
            current[x] = label
            sizes[label] += 1
            bridges[n_bridges] = x
            n_bridges = uint32(n_bridges + (bridged[x] != 0))
        for new_label in range(first_fresh, fresh):
            parent[new_label] = new_label
        for x in bridges[:n_bridges]:
            a, b = _root(parent, current[x]), _root(parent, bridged[x])
            parent[max(a, b)] = min(a, b)

    small = np.zeros((SMALL_ZONE, n_levels + 1), np.int64)
    large = np.empty((n_pixels // SMALL_ZONE + 1, 2), np.int64)
    n_large = 0
    # A parent's label is below its child's, so one descending sweep carries every size to its root.
    for descending in range(fresh - 1, 0, -1):
        label = uint32(descending)
        size, is_root = sizes[label], parent[label] == label
        sizes[parent[label]] += size
        if size < SMALL_ZONE:
            small[size, zone_levels[label]] += is_root
        elif is_root and zone_levels[label]:
            large[n_large, 0], large[n_large, 1] = zone_levels[label], size
            n_large += 1
    return small, large[:n_large]
