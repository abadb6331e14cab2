"""The measures behind fractal dimensions and their relatives. Pixels outside the region take no part."""

from dataclasses import dataclass

import numpy as np

from mammo_kernels.roughness.edgeness import mean_differences
from mammo_kernels.roughness.extrema import measure_ranges
from mammo_kernels.roughness.gaussian import mean_residuals
from mammo_kernels.roughness.layout import Layout, lay_out
from mammo_kernels.simd import aligned_zeros, compiled

_MAX_TABLE_LENGTH = 1 << 16  # Inverted grey values must fit in uint16 too.


@dataclass(frozen=True)
class Roughness:
    """Means over the region, in the tables' units, with a row for each of the K tables.

    Attributes:
        square: ``(K, 5)``, for each of `RADII`: the range of the values within a square of that half-width.
        diamond: ``(K, 5)``: the same within ``|rows| + |columns| ≤ radius``.
        edgeness: ``(K, 5)``: the difference between pixels that far apart along a row or column; 0 if there
            are none.
        residual: ``(K, 5)``: the distance from the region's local Gaussian mean, whose σ is the radius, cut
            at 4σ.
        fluctuation: ``(K, 3)``: the mean, variance and third central moment of the largest difference
            between a pixel and the others in its 5×5 window.
    """

    square: np.ndarray
    diamond: np.ndarray
    edgeness: np.ndarray
    residual: np.ndarray
    fluctuation: np.ndarray


@compiled
def _paint(grey: np.ndarray, places: np.ndarray, table: np.ndarray, plane: np.ndarray) -> None:
    """Do ``plane[places] = table[grey[places]]`` for flat images, without the copies."""
    for place in places:
        plane[place] = table[grey[place]]


def _planes(layout: Layout, tables: np.ndarray) -> np.ndarray:
    """Return ``(1 + K, pixels)`` float32: the mask, then the region under each table, and 0 outside it.

    Measuring from the region's darkest value keeps a flat region exactly flat under blurring. ``tables`` is
    ``(K, N)``, and ``layout`` must have been made with ``highest = N - 1``.
    """
    n_greys = tables.shape[1]
    darkest = n_greys - 1 - int(layout.inverted.max())
    above_darkest = tables - tables[:, [darkest]]
    plane_tables = np.vstack([np.ones(n_greys), above_darkest]).astype(np.float32)
    planes = aligned_zeros(len(plane_tables), len(layout.grey))
    for table, plane in zip(plane_tables, planes, strict=True):
        _paint(layout.grey, layout.places, table, plane)
    return planes


def _check_tables(tables: np.ndarray, highest_grey: int) -> None:
    """Raise a ValueError unless ``tables`` is ``(K, N)``, never falls, and ``highest_grey`` < N ≤ 2¹⁶."""
    covers_image = tables.ndim == 2 and highest_grey < tables.shape[1] <= _MAX_TABLE_LENGTH
    if not covers_image or not (np.diff(tables) >= 0).all():
        raise ValueError("tables must be (K, N) and never fall, with N above every grey value")


def roughness(grey: np.ndarray, mask: np.ndarray, tables: np.ndarray) -> Roughness:
    """Measure ``table[grey]`` inside ``mask`` for each table. They share the search for extrema.

    Args:
        grey: ``(H, W)`` uint16. What a masked array hides lies outside the region.
        mask: ``(H, W)`` booleans, true in the region, and not all false.
        tables: ``(K, N)``, where N exceeds every grey value, and no row ever falls.

    Raises:
        ValueError: If an argument is not as described.

    Examples:
        >>> ramp = np.arange(40, dtype=np.uint16)[None]
        >>> roughness(ramp, ramp >= 0, 0.5 * ramp).edgeness
        array([[0.5, 1. , 2. , 4. , 8. ]])
    """
    if grey.ndim != 2 or grey.dtype != np.uint16 or mask.shape != grey.shape or mask.dtype != bool:
        raise ValueError(f"grey and mask must be (H, W) uint16 and bool, got {grey.shape} and {mask.shape}")
    if np.ma.is_masked(grey) or np.ma.is_masked(mask):
        mask = np.ma.filled(mask, False) & ~np.ma.getmaskarray(grey)
    grey = np.asarray(grey)
    tables = np.ascontiguousarray(tables, float)
    _check_tables(tables, grey.max(initial=0))

    layout = lay_out(grey, np.asarray(mask), highest=tables.shape[1] - 1)
    ranges = measure_ranges(layout, tables)
    planes = _planes(layout, tables)
    return Roughness(
        square=ranges.square,
        diamond=ranges.diamond,
        edgeness=mean_differences(layout, planes),
        residual=mean_residuals(layout, planes),
        fluctuation=ranges.fluctuation,
    )
