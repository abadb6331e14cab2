"""8-connected zones of one level, by union-find over two rows of labels.

A run takes its label from above, or is born if it touches a later pixel. A pixel that touches none is a zone
by itself and gets the label ``level + 1``, as the background does, so that most noise makes no label.
"""

import numpy as np
from numpy import uint16, uint32

from mammo_kernels.simd import compiled, flat_index, looped, pack_nonzero, unless_zero, whole_blocks

SMALL_ZONE = 64  # Smaller zones are tallied in a table; the few larger ones are listed.

# As rows of one array they would seem to overlap, and loops would not vectorise.
Three = tuple[np.ndarray, np.ndarray, np.ndarray]


@looped
def _links(
    up: np.ndarray, mid: np.ndarray, low: np.ndarray, above: np.ndarray, count: int, links: Three
) -> None:
    """Find each run's first label (0 within it), the births as column and level, and labels to join with."""
    firsts, births, bridged, none = links[0], links[1], links[2], uint32(0)
    for x in range(count):
        level, inside = mid[x + 1], mid[x + 1] != 0
        above_west, above_here, above_east = above[x], above[x + 1], above[x + 2]
        nw = above_west if inside & (up[x] == level) else none
        n = above_here if inside & (up[x + 1] == level) else none
        ne = above_east if inside & (up[x + 2] == level) else none
        continues = inside & (mid[x] == level)
        grows = inside & (
            (mid[x + 2] == level) | (low[x] == level) | (low[x + 1] == level) | (low[x + 2] == level)
        )
        inherited = n if n else (nw if nw else ne)
        firsts[x] = none if continues else (inherited if inherited else np.add(uint32(level), uint32(1)))
        births[x] = flat_index(x, 1 << 16, level) if grows & (not continues) & (inherited == 0) else none
        # Only a pixel between two zones that do not touch through its upper neighbour joins them.
        bridged[x] = ne if (n == 0) & ((nw != 0) | continues) else none


@looped
def _root(parent: np.ndarray, label: uint32) -> uint32:
    label = parent[parent[label]]  # Nearly always enough, so that the loop is predicted well.
    while parent[label] != label:
        parent[label] = parent[parent[label]]
        label = parent[label]
    return label


@looped
def _label(
    image: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    fresh: int,
    rows: np.ndarray,
    links: Three,
    zones: Three,
) -> int:
    """Return the first label that is not in use."""
    parent, sizes, levels = zones
    firsts, births, bridged = links
    for r in range(1, len(image) - 1):
        start, count = starts[r], stops[r] - starts[r]
        labels, events = rows[r & 1, start:], births[: whole_blocks(count)]
        up, mid, low = image[r - 1, start - 1 :], image[r, start - 1 :], image[r + 1, start - 1 :]
        _links(up, mid, low, rows[(r - 1) & 1, start - 1 :], len(events), links)
        born = pack_nonzero(events)
        new_parents, new_sizes, new_levels = parent[fresh:], sizes[fresh:], levels[fresh:]
        for birth in range(born):
            new_parents[birth], new_sizes[birth], new_levels[birth] = fresh + birth, 0, uint16(events[birth])
        for birth in range(born):
            firsts[uint32(events[birth] >> 16)] = fresh + birth
        fresh += born
        label = uint32(0)
        for x in range(count):
            labels[x] = label = unless_zero(firsts[x], label)
            sizes[label] += 1
        for x in range(len(events)):
            events[x] = flat_index(x, 1, 1) if (bridged[x] != 0) & (bridged[x] != labels[x]) else uint32(0)
        for join in range(pack_nonzero(events)):
            column = uint32(events[join] - 1)
            a, b = _root(parent, labels[column]), _root(parent, bridged[column])
            parent[max(a, b)] = min(a, b)
    return fresh


@compiled
def count_zones(
    image: np.ndarray, starts: np.ndarray, stops: np.ndarray, n_levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a ``[size - 1, level - 1]`` tally of small zones, and ``size << 16 | level`` of large ones."""
    columns, n_pixels, first = image.shape[1], stops.sum() - starts.sum(), n_levels + 2
    most = first + 2 * n_pixels // 3  # Each birth touches a later pixel, which touches at most two births.
    zones = np.empty(most, uint32), np.empty(most, uint32), np.empty(most, uint16)
    parent, sizes, levels = zones
    sizes[:first] = 0
    links = np.empty(columns, uint32), np.empty(columns, uint32), np.empty(columns, uint32)
    fresh = _label(image, starts, stops, first, np.zeros((2, columns), uint32), links, zones)
    small, large, n_large = (
        np.zeros((SMALL_ZONE - 1, n_levels)),
        np.empty(n_pixels // SMALL_ZONE, np.int64),
        0,
    )
    for level in range(n_levels):
        small[0, level] = sizes[level + 2]
    # A parent's label is below its child's, so one descending sweep carries every size to its root.
    for descending in range(fresh - 1, first - 1, -1):
        label = uint32(descending)
        size, is_root = sizes[label], parent[label] == label
        sizes[parent[label]] += size
        if size < SMALL_ZONE:
            small[uint32(size - 1), uint32(levels[label] - 1)] += is_root
        elif is_root:
            large[n_large] = np.int64(size) << 16 | levels[label]
            n_large += 1
    return small, large[:n_large]
