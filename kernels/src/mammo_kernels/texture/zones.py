"""8-connected zones of one level, by union-find over two rows of labels.

A run takes its label from above, or is born if it touches a later pixel. A pixel that touches none is a zone
by itself and gets the label ``level + 1``, as the background does, so that most noise makes no label.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint16, uint32

from mammo_kernels.simd import compiled, flat_index, looped, pack_nonzero, unless_zero, whole_blocks

SMALL_ZONE = 64  # Smaller zones are tallied in a table; the few larger ones are listed.
LEVEL_BITS = 16  # A level shares an integer with a column or a size, and has these lowest bits.
LEVEL_MASK = (1 << LEVEL_BITS) - 1


class _Links(NamedTuple):
    """uint32 for each pixel of one row, 0 where it does not apply.

    As rows of one array they would seem to overlap, and loops would not vectorise.

    Attributes:
        firsts: The label, at the first pixel of a run.
        births: ``column << LEVEL_BITS | level``, at the first pixel of a run that needs a new label.
        bridged: A label above, whose zone this pixel joins to its own.
    """

    firsts: np.ndarray
    births: np.ndarray
    bridged: np.ndarray


class _Forest(NamedTuple):
    """The union-find forest, indexed by label.

    Attributes:
        parents: A lower label of the same zone, or at a root the label itself.
        sizes: The number of pixels that were given the label.
        levels: Their grey level.
    """

    parents: np.ndarray
    sizes: np.ndarray
    levels: np.ndarray


@looped
def _link_row(
    above: np.ndarray,
    here: np.ndarray,
    below: np.ndarray,
    labels_above: np.ndarray,
    count: int,
    links: _Links,
) -> None:
    """Fill ``links`` for ``count`` pixels. The rows of levels and the row of labels start one pixel early.

    ``above``, ``here`` and ``below`` are uint16 levels, and ``labels_above`` is uint32. Each needs
    ``count + 2`` values: that is not checked. Columns in ``links`` count from the first of the ``count``.
    """
    firsts, births, bridged = links
    none = uint32(0)
    for x in range(count):
        level = here[x + 1]
        inside = level != 0
        # The labels of the upper neighbours, by the points of the compass, if they have this level.
        nw, n, ne = labels_above[x], labels_above[x + 1], labels_above[x + 2]
        nw = nw if inside & (above[x] == level) else none
        n = n if inside & (above[x + 1] == level) else none
        ne = ne if inside & (above[x + 2] == level) else none
        continues = inside & (here[x] == level)
        touches_below = (below[x] == level) | (below[x + 1] == level) | (below[x + 2] == level)
        touches_later = inside & ((here[x + 2] == level) | touches_below)

        diagonal = nw if nw else ne
        inherited = n if n else diagonal
        label = inherited if inherited else np.add(uint32(level), uint32(1))
        firsts[x] = none if continues else label
        is_born = touches_later & (not continues) & (inherited == 0)
        births[x] = flat_index(x, 1 << LEVEL_BITS, level) if is_born else none
        # Only a pixel between two zones that do not touch through its upper neighbour joins them.
        is_bridge = (n == 0) & ((nw != 0) | continues)
        bridged[x] = ne if is_bridge else none


@looped
def _root(parents: np.ndarray, label: uint32) -> uint32:
    """Return the lowest label of this one's zone, and shorten the path to it."""
    label = parents[parents[label]]  # Nearly always enough, so that the loop is predicted well.
    while parents[label] != label:
        parents[label] = parents[parents[label]]
        label = parents[label]
    return label


@looped
def _label_births(births: np.ndarray, firsts: np.ndarray, forest: _Forest, next_label: int) -> int:
    """Give each birth of a row a new label in ``firsts``, and return the next unused one.

    ``births`` is whole blocks of that field of `_Links`, and is overwritten. Each label is entered in
    ``forest`` as a root of size 0.
    """
    born = pack_nonzero(births)
    new_parents = forest.parents[next_label:]
    new_sizes = forest.sizes[next_label:]
    new_levels = forest.levels[next_label:]
    for birth in range(born):
        new_parents[birth] = next_label + birth
        new_sizes[birth] = 0
        new_levels[birth] = uint16(births[birth])
    for birth in range(born):
        column = uint32(births[birth] >> LEVEL_BITS)
        firsts[column] = next_label + birth
    return next_label + born


@looped
def _join_zones(labels: np.ndarray, bridged: np.ndarray, joins: np.ndarray, parents: np.ndarray) -> None:
    """Join the zones that a row's pixels bridge. ``joins`` is uint32 room for the row, in whole blocks.

    ``labels`` and ``bridged``, that field of `_Links`, start at the row's first pixel. ``parents``, that of
    the `_Forest`, is changed: the lower root becomes the parent of the higher.
    """
    for x in range(len(joins)):
        is_join = (bridged[x] != 0) & (bridged[x] != labels[x])
        joins[x] = np.add(uint32(x), uint32(1)) if is_join else uint32(0)  # From 1, to survive packing.
    for join in range(pack_nonzero(joins)):
        column = uint32(joins[join] - 1)
        own = _root(parents, labels[column])
        other = _root(parents, bridged[column])
        parents[max(own, other)] = min(own, other)


@looped
def _label_region(
    image: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    next_label: int,
    label_rows: np.ndarray,
    links: _Links,
    forest: _Forest,
) -> int:
    """Grow the forest of a `Region` from ``next_label`` on, and return the first label that is not in use.

    ``label_rows`` is ``(2, columns)`` zeros: room for the labels of an even and an odd row. ``links`` is room
    for one row. The forest's sizes below ``next_label`` must be 0, and count the background and the single
    pixels.
    """
    firsts, births, bridged = links
    sizes = forest.sizes
    for row in range(1, len(image) - 1):
        start = starts[row]
        count = stops[row] - start
        left = start - 1
        labels = label_rows[row & 1, start:]
        labels_above = label_rows[(row - 1) & 1, left:]
        row_births = births[: whole_blocks(count)]
        above = image[row - 1, left:]
        below = image[row + 1, left:]
        _link_row(above, image[row, left:], below, labels_above, len(row_births), links)
        next_label = _label_births(row_births, firsts, forest, next_label)
        label = uint32(0)
        for x in range(count):
            label = unless_zero(firsts[x], label)
            labels[x] = label
            sizes[label] += 1
        _join_zones(labels, bridged, row_births, forest.parents)  # The births are done with.
    return next_label


@looped
def _tally(forest: _Forest, first_label: int, stop_label: int, small: np.ndarray, large: np.ndarray) -> int:
    """Enter these labels' zones in the two results of `count_zones`, and return how many are large.

    ``stop_label`` is one past the last. ``small`` is added to, and ``large`` filled from its start. The
    forest's sizes are spoilt.
    """
    parents, sizes, levels = forest
    n_large = 0
    # A parent's label is below its child's, so one descending sweep carries every size to its root.
    for descending in range(stop_label - 1, first_label - 1, -1):
        label = uint32(descending)
        size = sizes[label]
        is_root = parents[label] == label
        sizes[parents[label]] += size
        if size < SMALL_ZONE:
            small[uint32(size - 1), uint32(levels[label] - 1)] += is_root  # A branch would be slower.
        elif is_root:
            large[n_large] = np.int64(size) << LEVEL_BITS | levels[label]
            n_large += 1
    return n_large


@compiled
def count_zones(
    image: np.ndarray, starts: np.ndarray, stops: np.ndarray, n_levels: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return a `Region`'s small zones as a ``[size - 1, level - 1]`` tally, and a list of its large ones.

    Each large zone is ``size << LEVEL_BITS | level``. The list is int64, in no useful order, and has the
    zones of at least `SMALL_ZONE` pixels. The tally is ``(SMALL_ZONE - 1, n_levels)`` float64.
    """
    columns = image.shape[1]
    n_pixels = stops.sum() - starts.sum()
    first_label = n_levels + 2  # Those below are none, the background, and each level's single pixels.
    # Each birth touches a later pixel, which touches at most two births.
    most_labels = first_label + 2 * n_pixels // 3
    forest = _Forest(
        parents=np.empty(most_labels, uint32),
        sizes=np.empty(most_labels, uint32),
        levels=np.empty(most_labels, uint16),
    )
    forest.sizes[:first_label] = 0
    links = _Links(np.empty(columns, uint32), np.empty(columns, uint32), np.empty(columns, uint32))
    label_rows = np.zeros((2, columns), uint32)
    stop_label = _label_region(image, starts, stops, first_label, label_rows, links, forest)

    small = np.zeros((SMALL_ZONE - 1, n_levels))
    large = np.empty(n_pixels // SMALL_ZONE, np.int64)
    for level in range(1, n_levels + 1):
        small[0, level - 1] = forest.sizes[level + 1]
    n_large = _tally(forest, first_label, stop_label, small, large)
    return small, large[:n_large]
