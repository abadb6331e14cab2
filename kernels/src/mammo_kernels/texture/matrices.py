"""The four texture matrices, at distance 1, with the four directions merged."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from mammo_kernels.texture.region import region_of
from mammo_kernels.texture.steps import pairs_and_runs
from mammo_kernels.texture.tones import tone_differences
from mammo_kernels.texture.zones import count_zones

Convention = Literal["ibsi", "vallieres"]


@dataclass(frozen=True)
class SizeMatrix:
    """The non-empty cells of a run or zone matrix, by size and then level. It would be huge if dense."""

    level: np.ndarray
    size: np.ndarray
    count: np.ndarray


@dataclass(frozen=True)
class TextureMatrices:
    """Weighted counts. Index 0 of a dense array is level 1."""

    glcm: np.ndarray
    glrlm: SizeMatrix
    glszm: SizeMatrix
    ngtdm_counts: np.ndarray
    ngtdm_differences: np.ndarray


def _cells(by_size_and_level: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    occupied = (by_size_and_level != 0).ravel().nonzero()[0]
    size, level = np.divmod(occupied, by_size_and_level.shape[1])
    return level + 1, size + 1, by_size_and_level.ravel()[occupied]


def _zones(small: np.ndarray, large: np.ndarray) -> SizeMatrix:
    keys, counts = np.unique(large, return_counts=True)
    return SizeMatrix(
        *map(np.concatenate, zip(_cells(small), (keys & 0xFFFF, keys >> 16, counts), strict=True))
    )


def texture_matrices(
    levels: np.ndarray, n_levels: int, *, convention: Convention = "ibsi"
) -> TextureMatrices:
    """Count co-occurrences, runs, zones and neighbourhood differences.

    Args:
        levels: ``(H, W)`` integers, 1 to ``n_levels`` inside the region and 0 outside.
        n_levels: The number of grey levels, occupied or not.
        convention: ``"ibsi"`` weighs all directions alike. ``"vallieres"`` counts a diagonal pair or run
            √2 times, and gives a diagonal neighbour the weight 1/√2.
    """
    if convention not in get_args(Convention):
        raise ValueError(f"convention must be 'ibsi' or 'vallieres', got {convention!r}")
    region = region_of(np.asarray(np.ma.filled(levels, 0)), n_levels)  # What is masked lies outside it.
    diagonal_weight = 2**0.5 if convention == "vallieres" else 1.0
    glcm, runs, pixels = pairs_and_runs(*region, diagonal_weight)
    differences, isolated = tone_differences(*region, 1 / diagonal_weight)
    return TextureMatrices(
        glcm, SizeMatrix(*_cells(runs)), _zones(*count_zones(*region)), pixels - isolated, differences
    )
