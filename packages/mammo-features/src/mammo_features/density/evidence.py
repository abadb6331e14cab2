"""What tells dense tissue from fat: brightness above the fat, the texture's kind, and the place.

Fat is crossed by thin bright lines, and glandular tissue is blotchy, with dark gaps. Every measure is a
ratio, so none changes with the gain.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from mammo_features.density.fat import fat_level
from mammo_features.density.grid import Grid
from mammo_features.density.shapes import Smoother, bright_lines, coherence
from mammo_io.image import Posture

BLURS = (1, 2, 4, 8, 16, 32)  # Each band of detail lies between one blur and the next.
FAINTEST_DETAIL = 0.003  # Keeps the logarithm of an even patch finite.

Maps = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Evidence:
    """The maps are ``(H, W)`` on the grid, and mean something only where it is `Grid.countable`.

    Attributes:
        local: Measures of each pixel's surroundings.
        overall: Measures of the whole breast.
        ceiling: The most that a pixel can count: 0 if it is no brighter than fat, rising to 1.
    """

    local: Maps
    overall: dict[str, float]
    ceiling: np.ndarray


def _ramp(values: np.ndarray, start: float, stop: float) -> np.ndarray:
    return ((values - start) / (stop - start)).clip(0, 1)


def _place(grid: Grid) -> Maps:
    rows, columns = np.indices(grid.breast.shape, np.float32)
    height, width = grid.breast.shape
    off_axis = np.abs(rows - np.float32(Posture.of(grid.breast).nipple * height))
    return {
        "near_skin": np.exp(-grid.below_skin / 12),
        "outer_part": np.exp(-grid.below_skin / 40),
        "near_wall": np.exp(-grid.from_wall / 15),
        "forward": columns / width,
        "off_axis": off_axis / width,
        "from_nipple": np.hypot(off_axis, width - columns) / width,
    }


def _local_texture(grid: Grid, smooth: Smoother, blurred: list[np.ndarray]) -> Maps:
    maps = {}
    for finer, coarser, blur in zip(blurred, blurred[1:], BLURS[:5], strict=False):
        detail = finer - coarser
        reach = 6 if blur <= 4 else 12
        strength = np.log(smooth(np.abs(detail), reach) + FAINTEST_DETAIL)
        power = np.log(smooth(detail**2, reach) + 2e-5) / 2
        maps[f"detail_{blur}"] = strength - np.median(strength[grid.core])
        maps[f"sparseness_{blur}"] = (power - strength).clip(-0.5, 1)
    for image, blur in zip(blurred[1:], BLURS[:3], strict=False):
        maps[f"bright_lines_{blur}"] = bright_lines(image, smooth)
        maps[f"coherence_{blur}"] = coherence(image, smooth)
    return maps


def _overall_texture(grid: Grid, blurred: list[np.ndarray]) -> dict[str, float]:
    values = [image[grid.core] for image in blurred]
    regional = values[1 + BLURS.index(8)]
    darker, brighter = np.percentile(regional, [35, 65])
    in_fat = regional <= darker
    in_gland = regional >= brighter
    measures = {}
    for finer, coarser, blur in zip(values, values[1:], BLURS, strict=False):
        detail = finer - coarser
        darkest, dark, bright, brightest = np.percentile(detail, [2, 10, 90, 98])
        strengths = {
            "darkest": -darkest,
            "dark": -dark,
            "bright": bright,
            "brightest": brightest,
            "fat": np.abs(detail[in_fat]).mean(),
            "gland": np.abs(detail[in_gland]).mean(),
        }
        for name, strength in strengths.items():
            measures[f"{name}_detail_{blur}"] = float(np.log(max(strength, 0) + FAINTEST_DETAIL))
    return measures


def gather_evidence(grid: Grid) -> Evidence:
    """Measure a breast that has a `Grid.core`."""
    smooth = Smoother(grid.countable)
    pixels = grid.pixels / max(np.median(grid.pixels[grid.core]), 1e-4)
    denoised = smooth(pixels, 1)

    # Brightness above the fat at the same depth, as a share of that of its brightest tissue.
    fat = fat_level(grid, denoised)
    above_fat = denoised - fat
    contrast = max(float(np.percentile(above_fat[grid.core], 93)), 0) + 0.01
    excess = ((pixels - fat) / contrast).clip(-1, 2)
    blurred = [excess, *(smooth(excess, blur) for blur in BLURS)]
    local = {f"excess_{blur}": image for blur, image in zip(BLURS, blurred[1:], strict=True)}
    local["contrast_to_fat"] = np.tanh(2 * contrast * local["excess_2"])

    # Plain brightness too, since a very dense breast has no fat at depth to compare with.
    ranks = (2, 10, 25, 75, 90, 98)
    levels = np.percentile(denoised[grid.core], ranks).tolist()
    span = levels[-1] - levels[0] + 0.01
    brightness = ((denoised - 1) / span).clip(-2, 1.5)
    local |= {f"brightness_{blur}": smooth(brightness, blur) for blur in (2, 16, 32)}
    local["above_median"] = np.maximum(local["brightness_2"], 0)
    local["fat_brightness"] = ((fat - 1) / span).clip(-2, 1)

    texture = _local_texture(grid, smooth, blurred)
    overall = {f"percentile_{rank}": (level - 1) / span for rank, level in zip(ranks, levels, strict=True)}
    overall["contrast"] = float(np.log(contrast))
    overall["range_to_contrast"] = float(np.log(span / contrast))
    overall |= _overall_texture(grid, blurred)
    for name, values in texture.items():
        if not name.startswith("detail"):
            overall[f"mean_{name}"] = cv2.mean(values, grid.core.view(np.uint8))[0]

    ceiling = _ramp(above_fat / contrast, 0.05, 0.25) * _ramp(above_fat, 0.01, 0.04)
    return Evidence(local | texture | _place(grid), overall, ceiling)
