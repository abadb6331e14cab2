"""How bright fat alone would be. That varies with depth, since the breast thins toward the skin."""

from itertools import pairwise

import cv2
import numpy as np

from mammo_features.density.grid import SKIN, Grid

LAYERS = (SKIN, 8, 12, 17, 24, 33, 45, 60, 80, 110, np.inf)  # Their limits, in pixels below the skin.
FEWEST_PIXELS = 60
FAT_PERCENTILE = 15  # Of a layer.
# Of the step from fat to dense tissue, real breasts climb at most two thirds within this many pixels.
STEP_PIXELS = 7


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


def _thinning_alone(grid: Grid, pixels: np.ndarray) -> np.ndarray:
    """Like `fat_level`, but for layers with no fat it relies on a breast thickening ever more slowly."""
    depth, level = _profile(grid, pixels, 5)
    for layer in range(2, len(level)):
        slope = (level[layer - 1] - level[layer - 2]) / (depth[layer - 1] - depth[layer - 2])
        highest = level[layer - 1] + max(slope, 0) * (depth[layer] - depth[layer - 1])
        level[layer] = min(level[layer], highest)
    return np.interp(grid.below_skin, depth, level).clip(1e-3).astype(np.float32)


def two_levels(grid: Grid, pixels: np.ndarray) -> np.ndarray | None:
    """Return each pixel's height from 0 (fat) to 1 (dense), if the image has just these two levels.

    Test objects do, with a sharp step between them. Their dense area needs no judgement, and a model of real
    tissue would only get it wrong.
    """
    fat = _thinning_alone(grid, pixels)
    contrast = pixels / fat - 1
    step = np.percentile(contrast[grid.core], 97)
    if step < 0.2:
        return None
    height = contrast / step
    raised = height[grid.core & (height > 0.3)]
    if np.mean(raised < 0.7) > 0.4:
        return None
    edge = cv2.morphologyEx((height > 0.5).view(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    edge = edge.view(bool) & grid.core
    climb = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((STEP_PIXELS, STEP_PIXELS), np.uint8))
    is_sharp = edge.any() and np.median(climb[edge] / fat[edge]) > 0.7 * step
    return height if is_sharp else None
