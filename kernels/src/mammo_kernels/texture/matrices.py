"""The four texture matrices, at distance 1, with the four directions merged."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from mammo_kernels.texture import counting

Convention = Literal["ibsi", "vallieres"]

MAX_LEVELS = 4096
MAX_SIDE = 1 << 15  # Keeps every count and table index in 32 bits.


@dataclass(frozen=True)
class SizeMatrix:
    """The non-empty cells of a run-length or zone-size matrix, which would be huge if dense."""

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


def _bordered(levels: np.ndarray, n_levels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Validate, crop to the region and add a border of zeros. Also return the rows' extents."""
    if levels.ndim != 2 or levels.dtype.kind not in "iu" or levels.size == 0:
        raise ValueError(f"levels must be (H, W) integers, got {levels.shape} {levels.dtype}")
    if max(levels.shape) > MAX_SIDE:
        raise ValueError(f"levels may have at most {MAX_SIDE} rows and columns, got {levels.shape}")
    if not 1 <= n_levels <= MAX_LEVELS:
        raise ValueError(f"n_levels must be between 1 and {MAX_LEVELS}, got {n_levels}")
    starts, stops, lowest, highest = counting.row_extents(np.ascontiguousarray(levels))
    if lowest < 0 or highest > n_levels:
        raise ValueError(f"levels must lie in 0..{n_levels}, got {lowest}..{highest}")
    occupied = np.flatnonzero(stops)
    if not occupied.size:
        raise ValueError("the region is empty: every level is 0")
    rows, left, right = slice(occupied[0], occupied[-1] + 1), starts[occupied].min(), stops.max()
    image = np.zeros((rows.stop - rows.start + 2, right - left + 2), np.uint16)
    image[1:-1, 1:-1] = levels[rows, left:right]
    extents = np.ones((2, len(image)), np.int64)
    extents[:, 1:-1] += np.maximum(np.stack([starts[rows], stops[rows]]) - left, 0)
    return image, extents[0], extents[1]


def _cells(by_size_and_level: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    size, level = np.nonzero(by_size_and_level)
    return level + 1, size + 1, by_size_and_level[size, level].astype(np.float64)


def _pairs_and_runs(steps: np.ndarray, diagonal_weight: float) -> tuple[np.ndarray, SizeMatrix]:
    width = steps.shape[2]
    straight, diagonal = steps[0, :, 1:] + steps[1, :, 1:], steps[2, :, 1:] + steps[3, :, 1:]

    def runs_by_length(counts: np.ndarray) -> np.ndarray:
        at_least = counts[width + 1 :].astype(np.int64)
        at_least[0] = counts[:width].sum(axis=0)
        return at_least[:-1] - at_least[1:]

    pairs = straight[1:width] + diagonal_weight * diagonal[1:width]
    np.fill_diagonal(pairs, straight[width:].sum(axis=0) + diagonal_weight * diagonal[width:].sum(axis=0))
    runs = runs_by_length(straight) + diagonal_weight * runs_by_length(diagonal)
    return pairs + pairs.T, SizeMatrix(*_cells(runs))


def _zones(small: np.ndarray, large: np.ndarray) -> SizeMatrix:
    keys, counts = np.unique(large[:, 0] << 32 | large[:, 1], return_counts=True)
    large_cells = keys >> 32, keys & 0xFFFFFFFF, counts
    return SizeMatrix(*map(np.concatenate, zip(_cells(small[1:, 1:]), large_cells, strict=True)))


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
    region = (*_bordered(np.asarray(levels), n_levels), int(n_levels))
    diagonal_weight = 2**0.5 if convention == "vallieres" else 1.0
    steps = counting.count_steps(*region)
    differences, isolated = counting.sum_tone_differences(*region, 1 / diagonal_weight)
    glcm, glrlm = _pairs_and_runs(steps, diagonal_weight)
    pixels = steps[0, :, 1:].sum(axis=0, dtype=np.int64)
    return TextureMatrices(
        glcm, glrlm, _zones(*counting.count_zones(*region)), pixels - isolated, differences
    )
