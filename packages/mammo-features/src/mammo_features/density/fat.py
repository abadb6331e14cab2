"""How bright fat alone would be. That varies with depth, since the breast thins toward the skin."""

from itertools import pairwise

import numpy as np

from mammo_features.density.grid import SKIN, Grid

LAYERS = (SKIN, 8, 12, 17, 24, 33, 45, 60, 80, 110, np.inf)  # Their limits, in pixels below the skin.
FEWEST_PIXELS = 60
FAT_PERCENTILE = 15  # Of a layer.
# The share of the brighter pixels that lie between fat and dense tissue: it is about 0.75 in most breasts.
PLAINLY_TWO_LEVELS, PLAINLY_MIXED = 0.2, 0.3


def _profile(grid: Grid, pixels: np.ndarray, percentile: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each layer's depth, and that percentile of its brightness."""
    depths = grid.below_skin[grid.countable][::2]
    values = pixels[grid.countable][::2]
    points = []
    for start, stop in pairwise(LAYERS):
        layer = (depths > start) & (depths <= stop)
        if np.count_nonzero(layer) > FEWEST_PIXELS:
            points.append((depths[layer].mean(), np.percentile(values[layer], percentile)))
    depth, level = np.transpose(points)
    return depth, level


def fat_level(grid: Grid, pixels: np.ndarray) -> np.ndarray:
    """Return the brightness of fat as ``(H, W)`` float32, from a smoothed image on the grid."""
    return np.interp(grid.below_skin, *_profile(grid, pixels, FAT_PERCENTILE)).astype(np.float32)


def two_levels(grid: Grid, pixels: np.ndarray) -> tuple[float, np.ndarray]:
    """Return how plainly the tissue has just two levels of brightness, from 0 to 1, and each pixel's level.

    That level is 0 for fat and 1 for the brightest tissue. With nothing between them, as in a test object,
    the dense area needs no judgement.
    """
    depth, level = _profile(grid, pixels, 5)
    # A breast thickens ever more slowly. A layer that is brighter than that allows holds no fat.
    for layer in range(2, len(level)):
        slope = (level[layer - 1] - level[layer - 2]) / (depth[layer - 1] - depth[layer - 2])
        level[layer] = min(level[layer], level[layer - 1] + max(slope, 0) * (depth[layer] - depth[layer - 1]))
    contrast = pixels / np.interp(grid.below_skin, depth, level).clip(1e-3) - 1
    greatest = np.percentile(contrast[grid.core], 97)
    if greatest < 0.2:
        return 0.0, np.zeros_like(pixels)
    height = contrast / greatest
    raised = height[grid.core & (height > 0.3)]
    between = np.mean(raised < 0.7)
    return float(np.interp(between, [PLAINLY_TWO_LEVELS, PLAINLY_MIXED], [1, 0])), height
