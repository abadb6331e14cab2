"""How bright fat alone would be. That varies with depth, since the breast thins toward the skin."""

from itertools import pairwise

import numpy as np

from mammo_features.density.grid import SKIN, Grid

LAYERS = (SKIN, 8, 12, 17, 24, 33, 45, 60, 80, 110, np.inf)  # Their limits, in pixels below the skin.
FEWEST_PIXELS = 60
FAT_PERCENTILE = 15  # Of a layer.


def brightness_by_depth(grid: Grid, pixels: np.ndarray, percentile: float) -> tuple[np.ndarray, np.ndarray]:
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
    fat = np.zeros_like(pixels)
    for _ in range(2):  # The first pass runs low, since the shallow side of each layer is its darkest.
        depth, level = brightness_by_depth(grid, pixels - fat, FAT_PERCENTILE)
        fat += np.interp(grid.below_skin, depth, level)
    return fat
