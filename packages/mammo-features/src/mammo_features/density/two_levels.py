"""Images with just two levels of brightness and a sharp step between them, as test objects have.

Their dense area needs no judgement, and a model of real tissue would only get it wrong.
"""

import cv2
import numpy as np

from mammo_features.density.fat import brightness_by_depth
from mammo_features.density.grid import Grid
from mammo_features.density.shapes import Smoother

TOP_PERCENTILE = 97
LOWEST_STEP = 0.2  # As a share of the brightness of fat.
MOST_HALFWAY = 0.4  # The share of the raised pixels that may lie between the two levels.
# Of the step from fat to dense tissue, real breasts climb at most two thirds within this many pixels.
STEP_PIXELS = 7
SHARP_CLIMB = 0.7


def _thinning_alone(grid: Grid, pixels: np.ndarray) -> np.ndarray:
    """Like `fat_level`, but for layers with no fat it relies on a breast thickening ever more slowly."""
    depth, level = brightness_by_depth(grid, pixels, 5)
    for layer in range(2, len(level)):
        slope = (level[layer - 1] - level[layer - 2]) / (depth[layer - 1] - depth[layer - 2])
        highest = level[layer - 1] + max(slope, 0) * (depth[layer] - depth[layer - 1])
        level[layer] = min(level[layer], highest)
    return np.interp(grid.below_skin, depth, level).clip(1e-3).astype(np.float32)


def _local_range(values: np.ndarray, side: int) -> np.ndarray:
    return cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))


def _height_of_step(grid: Grid, pixels: np.ndarray, fat: np.ndarray) -> np.ndarray | None:
    contrast = pixels / fat - 1
    step = np.percentile(contrast[grid.core], TOP_PERCENTILE)
    if step < LOWEST_STEP:
        return None
    height = contrast / step
    raised = height[grid.core & (height > 0.3)]
    if np.mean(raised < 0.7) > MOST_HALFWAY:
        return None
    is_upper = (height > 0.5).view(np.uint8)
    edge = _local_range(is_upper, 2).view(bool) & grid.core
    if not edge.any():
        return None
    climb = np.median(_local_range(pixels, STEP_PIXELS)[edge] / fat[edge])
    wider_climb = np.median(_local_range(pixels, 2 * STEP_PIXELS + 1)[edge] / fat[edge])
    is_sharp = climb > SHARP_CLIMB * max(step, wider_climb)
    return height if is_sharp else None


def two_levels(grid: Grid) -> np.ndarray | None:
    """Return each pixel's height from 0 (fat) to 1 (dense) as ``(H, W)``, or None for any other image."""
    pixels = Smoother(grid.countable)(grid.pixels, 1)
    height = _height_of_step(grid, pixels, _thinning_alone(grid, pixels))
    if height is not None:
        return height
    # A large gland leaves too little fat to show the thinning. The fat beside it is the brightest.
    values = pixels[grid.core]
    darker = values[values <= 0.8 * np.percentile(values, TOP_PERCENTILE)]
    if not 0 < darker.size < 0.6 * values.size:
        return None
    fat = np.full_like(pixels, max(np.percentile(darker, 75), 1e-3))
    return _height_of_step(grid, pixels, fat)
