"""What tells dense tissue from fat: brightness above the fat, the texture's kind, and the place.

Every measure is a ratio, so none changes with the gain. Their names are those of ``weights.json``, which must
be fitted again if any of them changes.

``smooth`` is always the `Smoother` of `Grid.countable`, and `Grid.core` must not be empty.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from mammo_features.density.fat import fat_level
from mammo_features.density.grid import Grid
from mammo_features.density.shapes import Smoother
from mammo_features.density.texture import BLURS, Maps, blur_series, local_texture, overall_texture
from mammo_io.image import Posture

# Brightness is in multiples of the breast's median, unless it says otherwise.
_DARKEST_MEDIAN = 1e-4  # On the grid's scale of 0 to 1.
_LEAST_SPAN = 0.01  # Added to a range of brightness that is divided by.
_BRIGHTEST_TISSUE = 93  # A percentile.
_PERCENTILES = (2, 10, 25, 75, 90, 98)
_BRIGHTNESS_BLURS = (2, 16, 32)
# The limits keep a clip or a speck from dominating its surroundings.
_EXCESS_RANGE = (-1, 2)
_BRIGHTNESS_RANGE = (-2, 1.5)
_FAT_BRIGHTNESS_RANGE = (-2, 1)
# A pixel starts to count at the first value above the fat, and counts fully from the second.
_COUNTS_FROM_SHARE_OF_CONTRAST = (0.05, 0.25)
_COUNTS_FROM_BRIGHTNESS = (0.01, 0.04)
# The pixels within which these fall to 1/e.
_NEAR_SKIN = 12
_OUTER_PART = 40
_NEAR_WALL = 15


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


class _Brightness(NamedTuple):
    """A breast's brightness in multiples of its median. The arrays are ``(H, W)``.

    Attributes:
        pixels: Each pixel's.
        denoised: The same, slightly smoothed.
        fat: That of fat at each pixel's depth.
        contrast: How far the brightest tissue is above the fat.
        percentiles: Its `_PERCENTILES`.
        span: The range of those.
    """

    pixels: np.ndarray
    denoised: np.ndarray
    fat: np.ndarray
    contrast: float
    percentiles: list[float]
    span: float


def _brightness_of(grid: Grid, smooth: Smoother) -> _Brightness:
    """Measure a breast's brightness. The median, contrast and percentiles are those of `Grid.core`."""
    pixels = grid.pixels / max(np.median(grid.pixels[grid.core]), _DARKEST_MEDIAN)
    denoised = smooth(pixels, blur=1)
    fat = fat_level(grid, denoised)
    above_fat = (denoised - fat)[grid.core]
    contrast = max(float(np.percentile(above_fat, _BRIGHTEST_TISSUE)), 0) + _LEAST_SPAN
    percentiles = np.percentile(denoised[grid.core], _PERCENTILES).tolist()
    span = percentiles[-1] - percentiles[0] + _LEAST_SPAN
    return _Brightness(pixels, denoised, fat, contrast, percentiles, span)


def _plain_brightness(brightness: _Brightness, smooth: Smoother) -> Maps:
    """Measure brightness from the median, since a very dense breast has no fat at depth to compare with.

    The maps are in multiples of ``brightness.span``: ``brightness_2`` and the like for each of
    `_BRIGHTNESS_BLURS`, ``above_median`` and ``fat_brightness``.
    """
    from_median = ((brightness.denoised - 1) / brightness.span).clip(*_BRIGHTNESS_RANGE)
    maps = {f"brightness_{blur}": smooth(from_median, blur) for blur in _BRIGHTNESS_BLURS}
    maps["above_median"] = np.maximum(maps["brightness_2"], 0)
    maps["fat_brightness"] = ((brightness.fat - 1) / brightness.span).clip(*_FAT_BRIGHTNESS_RANGE)
    return maps


def _overall_brightness(brightness: _Brightness) -> dict[str, float]:
    """Return measures of the shape of the histogram, and of the contrast to fat.

    ``percentile_2`` and the like are above the median, in multiples of ``brightness.span``. ``contrast`` and
    ``range_to_contrast`` are natural logarithms.
    """
    measures = {
        f"percentile_{rank}": (level - 1) / brightness.span
        for rank, level in zip(_PERCENTILES, brightness.percentiles, strict=True)
    }
    measures["contrast"] = float(np.log(brightness.contrast))
    measures["range_to_contrast"] = float(np.log(brightness.span / brightness.contrast))
    return measures


def _place(grid: Grid) -> Maps:
    """Return measures of where each pixel lies in the breast, each from 0 to about 1."""
    rows, columns = np.indices(grid.breast.shape, np.float32)
    height, width = grid.breast.shape
    nipple_row = np.float32(Posture.of(grid.breast).nipple * height)
    off_axis = np.abs(rows - nipple_row)
    return {
        "near_skin": np.exp(-grid.below_skin / _NEAR_SKIN),
        "outer_part": np.exp(-grid.below_skin / _OUTER_PART),
        "near_wall": np.exp(-grid.from_wall / _NEAR_WALL),
        "forward": columns / width,
        "off_axis": off_axis / width,
        "from_nipple": np.hypot(off_axis, width - columns) / width,
    }


def _ramp(values: np.ndarray, start: float, stop: float) -> np.ndarray:
    """Return 0 up to ``start``, rising evenly to 1 at ``stop``."""
    return ((values - start) / (stop - start)).clip(0, 1)


def _ceiling(brightness: _Brightness) -> np.ndarray:
    """Return `Evidence.ceiling`. A pixel must stand out from the fat for this breast, and for any."""
    above_fat = brightness.denoised - brightness.fat
    for_this_breast = _ramp(above_fat / brightness.contrast, *_COUNTS_FROM_SHARE_OF_CONTRAST)
    for_any_breast = _ramp(above_fat, *_COUNTS_FROM_BRIGHTNESS)
    return for_this_breast * for_any_breast


def gather_evidence(grid: Grid) -> Evidence:
    """Measure a breast that has a `Grid.core`."""
    smooth = Smoother(grid.countable)
    brightness = _brightness_of(grid, smooth)
    # 0 for fat at the same depth, and 1 for the brightest tissue.
    excess = ((brightness.pixels - brightness.fat) / brightness.contrast).clip(*_EXCESS_RANGE)
    blurred = blur_series(excess, smooth)
    texture = local_texture(grid, smooth, blurred)

    local = {f"excess_{blur}": blurred[blur] for blur in BLURS}
    local["contrast_to_fat"] = np.tanh(2 * brightness.contrast * local["excess_2"])
    local |= _plain_brightness(brightness, smooth)
    local |= texture.maps
    local |= _place(grid)

    overall = _overall_brightness(brightness) | overall_texture(grid, blurred)
    for name, values in texture.maps.items():
        if name not in texture.strengths:  # Those are relative to the breast's own median.
            overall[f"mean_{name}"] = cv2.mean(values, mask=grid.core.view(np.uint8))[0]
    return Evidence(local, overall, _ceiling(brightness))
