"""How bright fat alone would be. That varies with depth, since the breast thins toward the skin."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mammo_features.density.grid import SKIN, Grid

LAYERS = (SKIN, 8, 12, 17, 24, 33, 45, 60, 80, 110, np.inf)  # Their limits, in pixels below the skin.
FEWEST_PIXELS = 60
FAT_PERCENTILE = 15  # Of a layer.


class Profile(NamedTuple):
    """For each of `LAYERS` that has enough pixels, from the skin inward: its mean depth and a brightness."""

    depths: np.ndarray
    levels: np.ndarray

    def on(self, grid: Grid) -> np.ndarray:
        """Return the ``(H, W)`` brightness at each pixel's depth."""
        return np.interp(grid.below_skin, self.depths, self.levels)


def brightness_by_depth(grid: Grid, pixels: np.ndarray, percentile: float) -> Profile:
    """Return that percentile of ``(H, W)`` pixels in each layer. Every second pixel is enough.

    ``percentile`` runs from 0 to 100. Only `Grid.countable` is used, and at least one layer must have enough
    pixels.
    """
    depths = grid.below_skin[grid.countable][::2]
    values = pixels[grid.countable][::2]
    points = []
    for start, stop in pairwise(LAYERS):
        layer = (depths > start) & (depths <= stop)
        if np.count_nonzero(layer) > FEWEST_PIXELS:
            points.append((depths[layer].mean(), np.percentile(values[layer], percentile)))
    layer_depths, layer_levels = np.transpose(points)
    return Profile(layer_depths, layer_levels)


def fat_level(grid: Grid, pixels: np.ndarray) -> np.ndarray:
    """Return the brightness of fat as ``(H, W)`` float32, from a smoothed image on the grid.

    ``pixels`` is ``(H, W)`` float32, and the result is in its units.
    """
    fat = np.zeros_like(pixels)
    for _ in range(2):  # The first pass runs low, since the shallow side of each layer is its darkest.
        fat += brightness_by_depth(grid, pixels - fat, FAT_PERCENTILE).on(grid)
    return fat
