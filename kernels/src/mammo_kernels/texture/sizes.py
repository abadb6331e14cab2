"""The features of the run-length matrix (GLRLM) and the size-zone matrix (GLSZM), which share formulas."""

import numpy as np

from mammo_kernels.simd import compiled

# The names of what `size_features` returns, for runs and for zones.
GLRLM_NAMES = (
    "sre", "lre", "gln", "rln", "rp", "lgre", "hgre", "srlge", "srhge", "lrlge", "lrhge", "glv", "rlv"
)  # fmt: skip
GLSZM_NAMES = (
    "sze", "lze", "gln", "zsn", "zp", "lgze", "hgze", "szlge", "szhge", "lzlge", "lzhge", "glv", "zsv"
)  # fmt: skip

# An emphasis is the mean of levelᵃ × sizeᵇ. The powers −2, 0 and 2 stress low, any and high values.
_LOW, _ANY, _HIGH = range(3)


@compiled
def size_features(
    levels: np.ndarray, sizes: np.ndarray, counts: np.ndarray, n_levels: int, vallieres: bool
) -> tuple[float, ...]:
    """Return the 13 features of a `SizeMatrix`, given its fields, by Vallières' definitions or IBSI's.

    They are in the order of `GLRLM_NAMES` and `GLSZM_NAMES`. There must be at least one cell, the cells must
    be sorted by size, and no level may exceed ``n_levels``.
    """
    n_cells = len(counts)
    total = counts.sum()
    share_by_level = np.zeros(n_levels + 1)
    emphasis = np.zeros((3, 3))  # By the power of the level, then of the size.
    mean_level = mean_size = share_of_size = size_uniformity = 0.0
    for cell in range(n_cells):
        level = float(levels[cell])
        size = float(sizes[cell])
        share = counts[cell] / total
        for level_power, by_level in enumerate((share / (level * level), share, share * level * level)):
            for size_power, by_size in enumerate((1 / (size * size), 1.0, size * size)):
                emphasis[level_power, size_power] += by_level * by_size
        mean_level += share * level
        mean_size += share * size
        share_by_level[levels[cell]] += share
        share_of_size += share
        if cell + 1 == n_cells or sizes[cell + 1] != sizes[cell]:  # The last cell of this size.
            size_uniformity += share_of_size**2
            share_of_size = 0.0

    level_variance = size_variance = level_uniformity = 0.0
    for cell in range(n_cells):
        level = float(levels[cell])
        size = float(sizes[cell])
        share = counts[cell] / total
        level_uniformity += share * share_by_level[levels[cell]]
        level_variance += (level * share) ** 2 if vallieres else share * (level - mean_level) ** 2
        size_variance += (size * share) ** 2 if vallieres else share * (size - mean_size) ** 2
    if vallieres:  # A variance over all cells of the dense matrix, the empty ones too.
        n_dense_cells = n_levels * sizes[-1]
        level_variance = level_variance / n_dense_cells - (mean_level / n_dense_cells) ** 2
        size_variance = size_variance / n_dense_cells - (mean_size / n_dense_cells) ** 2

    return (
        emphasis[_ANY, _LOW],  # Short runs, or small zones.
        emphasis[_ANY, _HIGH],  # Long runs, or large zones.
        level_uniformity,
        size_uniformity,
        1 / mean_size,  # Runs or zones for each pixel.
        emphasis[_LOW, _ANY],  # Low grey levels.
        emphasis[_HIGH, _ANY],  # High grey levels.
        emphasis[_LOW, _LOW],
        emphasis[_HIGH, _LOW],
        emphasis[_LOW, _HIGH],
        emphasis[_HIGH, _HIGH],
        level_variance,
        size_variance,
    )
