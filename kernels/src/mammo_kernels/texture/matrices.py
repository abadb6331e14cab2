"""The four texture matrices, at distance 1, with the four directions merged."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from mammo_kernels.texture.region import region_of
from mammo_kernels.texture.steps import pairs_and_runs
from mammo_kernels.texture.tones import tone_differences
from mammo_kernels.texture.zones import LEVEL_BITS, LEVEL_MASK, count_zones

Convention = Literal["ibsi", "vallieres"]
"""Whose definitions to follow: the Image Biomarker Standardisation Initiative's, or Vallières' toolbox's."""


@dataclass(frozen=True)
class SizeMatrix:
    """The M non-empty cells of a run or zone matrix, by size and then level. It would be huge if dense.

    Attributes:
        level: ``(M,)`` grey levels, from 1.
        size: ``(M,)`` lengths of runs or areas of zones, in pixels.
        count: ``(M,)`` weighted numbers of runs or zones with that level and size.
    """

    level: np.ndarray
    size: np.ndarray
    count: np.ndarray


@dataclass(frozen=True)
class TextureMatrices:
    """Weighted counts. Index 0 of a dense array is level 1.

    Attributes:
        glcm: ``(n_levels, n_levels)``, symmetric: the pairs of neighbours with those levels, in both orders.
        glrlm: The straight and diagonal runs of one level.
        glszm: The 8-connected zones of one level.
        ngtdm_counts: ``(n_levels,)``: the pixels that have a neighbour in the region.
        ngtdm_differences: ``(n_levels,)``: their summed distance from their neighbours' mean, in levels.
    """

    glcm: np.ndarray
    glrlm: SizeMatrix
    glszm: SizeMatrix
    ngtdm_counts: np.ndarray
    ngtdm_differences: np.ndarray


def _sparse(counts: np.ndarray) -> SizeMatrix:
    """Return the non-empty cells of a dense ``[size - 1, level - 1]`` matrix."""
    occupied = (counts != 0).ravel().nonzero()[0]
    size_index, level_index = np.divmod(occupied, counts.shape[1])
    return SizeMatrix(level=level_index + 1, size=size_index + 1, count=counts.ravel()[occupied])


def _zone_matrix(small_tally: np.ndarray, large_zones: np.ndarray) -> SizeMatrix:
    """Merge the two results of `count_zones`.

    ``small_tally`` is dense, ``[size - 1, level - 1]``. ``large_zones`` has ``size << LEVEL_BITS | level``
    for each larger zone, in any order.
    """
    small = _sparse(small_tally)
    packed, large_counts = np.unique(large_zones, return_counts=True)
    large_sizes = packed >> LEVEL_BITS
    large_levels = packed & LEVEL_MASK
    return SizeMatrix(
        level=np.concatenate([small.level, large_levels]),
        size=np.concatenate([small.size, large_sizes]),
        count=np.concatenate([small.count, large_counts]),
    )


def texture_matrices(
    levels: np.ndarray, n_levels: int, *, convention: Convention = "ibsi"
) -> TextureMatrices:
    """Count co-occurrences, runs, zones and neighbourhood differences.

    Args:
        levels: ``(H, W)`` integers, 1 to ``n_levels`` inside the region and 0 outside. What a masked array
            hides lies outside.
        n_levels: The number of grey levels, occupied or not; at most 4,096.
        convention: ``"ibsi"`` weighs all directions alike. ``"vallieres"`` counts a diagonal pair or run
            √2 times, and gives a diagonal neighbour the weight 1/√2.

    Raises:
        ValueError: If the region is empty, or an argument is not as described.

    Examples:
        >>> texture_matrices(np.array([[1, 1, 2]]), 2).glcm.tolist()
        [[2.0, 1.0], [1.0, 0.0]]
    """
    if convention not in get_args(Convention):
        raise ValueError(f"convention must be 'ibsi' or 'vallieres', got {convention!r}")
    region = region_of(np.asarray(np.ma.filled(levels, 0)), n_levels)
    diagonal_weight = 2**0.5 if convention == "vallieres" else 1.0
    glcm, runs, pixels = pairs_and_runs(*region, diagonal_weight)
    differences, isolated = tone_differences(*region, 1 / diagonal_weight)
    small_tally, large_zones = count_zones(*region)
    return TextureMatrices(
        glcm=glcm,
        glrlm=_sparse(runs),
        glszm=_zone_matrix(small_tally, large_zones),
        ngtdm_counts=pixels - isolated,
        ngtdm_differences=differences,
    )
