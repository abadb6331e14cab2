"""How bright fat alone would be. That varies with depth, since the breast thins toward the skin."""

from itertools import pairwise

import cv2
import numpy as np

from mammo_features.density.grid import SKIN, Grid
from mammo_features.density.shapes import Smoother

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
    fat = np.zeros_like(pixels)
    for _ in range(2):  # The first pass runs low, since the shallow side of each layer is its darkest.
        fat += np.interp(grid.below_skin, *_profile(grid, pixels - fat, FAT_PERCENTILE))
    return fat


def _thinning_alone(grid: Grid, pixels: np.ndarray) -> np.ndarray:
    """Like `fat_level`, but for layers with no fat it relies on a breast thickening ever more slowly."""
    depth, level = _profile(grid, pixels, 5)
    for layer in range(2, len(level)):
        slope = (level[layer - 1] - level[layer - 2]) / (depth[layer - 1] - depth[layer - 2])
        highest = level[layer - 1] + max(slope, 0) * (depth[layer] - depth[layer - 1])
        level[layer] = min(level[layer], highest)
    return np.interp(grid.below_skin, depth, level).clip(1e-3).astype(np.float32)


def _height_of_step(grid: Grid, pixels: np.ndarray, fat: np.ndarray) -> np.ndarray | None:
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
    if not edge.any():
        return None
    climb, wider_climb = (
        np.median(
            cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))[edge] / fat[edge]
        )
        for side in (STEP_PIXELS, 2 * STEP_PIXELS + 1)
    )
    is_sharp = climb > 0.7 * max(step, wider_climb)
    return height if is_sharp else None


def two_levels(grid: Grid) -> np.ndarray | None:
    """Return each pixel's height from 0 (fat) to 1 (dense), if the image has just these two levels.

    Test objects do, with a sharp step between them. Their dense area needs no judgement, and a model of real
    tissue would only get it wrong.
    """
    pixels = Smoother(grid.countable)(grid.pixels, 1)
    height = _height_of_step(grid, pixels, _thinning_alone(grid, pixels))
    if height is not None:
        return height
    # A large gland leaves too little fat to show the thinning. The fat beside it is the brightest.
    values = pixels[grid.core]
    darker = values[values <= 0.8 * np.percentile(values, 97)]
    if not 0 < darker.size < 0.6 * values.size:
        return None
    return _height_of_step(grid, pixels, np.full_like(pixels, max(np.percentile(darker, 75), 1e-3)))
