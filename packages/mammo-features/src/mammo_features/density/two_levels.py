"""Images with just two levels of brightness and a sharp step between them, as test objects have.

Their dense area needs no judgement, and a model of real tissue would only get it wrong. A pixel's height is 0
at the lower level, which is fat, and 1 at the upper. All arrays are ``(H, W)`` on the grid.

``pixels`` is the grid's brightness after smoothing. ``fat`` is the brightness that fat would have at each
pixel, which is positive. `Grid.core` must not be empty.
"""

import cv2
import numpy as np

from mammo_features.density.fat import Profile, brightness_by_depth
from mammo_features.density.grid import Grid
from mammo_features.density.shapes import Smoother

TOP_PERCENTILE = 97  # Of the brightness, for the upper level.
LOWEST_STEP = 0.2  # As a share of the brightness of fat.
RAISED_HEIGHT = 0.3  # A pixel above this is not fat,
UPPER_HEIGHT = 0.7  # and one below this is not at the upper level.
MOST_HALFWAY = 0.4  # The share of the raised pixels that may lie between the two levels.
# Of the step from fat to dense tissue, real breasts climb at most two thirds within this many pixels.
STEP_PIXELS = 7
SHARP_CLIMB = 0.7

_DARKEST_FAT = 1e-3  # Since it is divided by.
_FAT_PERCENTILE_OF_LAYER = 5
# For the fat beside a large gland:
_BRIGHTEST_FAT = 0.8  # As a share of the upper level.
_MOST_FAT = 0.6  # As a share of the core.
_FAT_PERCENTILE_OF_DARKER = 75


def _fat_by_thinning(grid: Grid, pixels: np.ndarray) -> np.ndarray:
    """Like `fat_level`, but for layers with no fat it relies on a breast thickening ever more slowly."""
    depths, levels = brightness_by_depth(grid, pixels, _FAT_PERCENTILE_OF_LAYER)
    for layer in range(2, len(levels)):
        slope = (levels[layer - 1] - levels[layer - 2]) / (depths[layer - 1] - depths[layer - 2])
        highest = levels[layer - 1] + max(slope, 0) * (depths[layer] - depths[layer - 1])
        levels[layer] = min(levels[layer], highest)
    return Profile(depths, levels).on(grid).clip(_DARKEST_FAT).astype(np.float32)


def _fat_beside_gland(grid: Grid, pixels: np.ndarray) -> np.ndarray | None:
    """Return one level of fat for the whole breast, or ``None`` unless a large gland has some beside it.

    The level fills an array like ``pixels``.
    """
    values = pixels[grid.core]
    darker = values[values <= _BRIGHTEST_FAT * np.percentile(values, TOP_PERCENTILE)]
    if not 0 < darker.size < _MOST_FAT * values.size:
        return None
    level = np.percentile(darker, _FAT_PERCENTILE_OF_DARKER)  # The fat next to the gland is the brightest.
    return np.full_like(pixels, max(level, _DARKEST_FAT))


def _local_range(values: np.ndarray, side: int) -> np.ndarray:
    """Return the maximum minus the minimum, in a square of ``side`` pixels around each."""
    return cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8))


def _climb(pixels: np.ndarray, fat: np.ndarray, edge: np.ndarray, side: int) -> float:
    """Return the usual rise within ``side`` pixels along the mask ``edge``, as a share of the fat's level.

    ``edge`` is boolean, and must not be empty. ``side`` is that of the square around each of its pixels.
    """
    return np.median(_local_range(pixels, side)[edge] / fat[edge])


def _height_of_step(grid: Grid, pixels: np.ndarray, fat: np.ndarray) -> np.ndarray | None:
    """Return each pixel's height above this fat, or ``None`` unless there is one high and sharp step."""
    contrast = pixels / fat - 1
    step = np.percentile(contrast[grid.core], TOP_PERCENTILE)
    if step < LOWEST_STEP:
        return None

    height = contrast / step
    raised = height[grid.core & (height > RAISED_HEIGHT)]
    if np.mean(raised < UPPER_HEIGHT) > MOST_HALFWAY:
        return None

    is_upper = (height > 0.5).view(np.uint8)
    edge = _local_range(is_upper, 2).view(bool) & grid.core
    if not edge.any():
        return None
    climb = _climb(pixels, fat, edge, STEP_PIXELS)
    wider_climb = _climb(pixels, fat, edge, 2 * STEP_PIXELS + 1)
    is_sharp = climb > SHARP_CLIMB * max(step, wider_climb)
    return height if is_sharp else None


def two_levels(grid: Grid) -> np.ndarray | None:
    """Return each pixel's height from 0 (fat) to 1 (dense) as ``(H, W)``, or None for any other image.

    Heights are not clipped, so some lie below 0 or above 1.
    """
    smooth = Smoother(grid.countable)
    pixels = smooth(grid.pixels, blur=1)
    height = _height_of_step(grid, pixels, _fat_by_thinning(grid, pixels))
    if height is not None:
        return height
    # A large gland leaves too little fat to show the thinning.
    fat = _fat_beside_gland(grid, pixels)
    if fat is None:
        return None
    return _height_of_step(grid, pixels, fat)
