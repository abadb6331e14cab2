"""The kind of texture, as evidence of dense tissue.

Fat is crossed by thin bright lines, and glandular tissue is blotchy, with dark gaps. The names of the
measures are those of ``weights.json``.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mammo_features.density.grid import Grid
from mammo_features.density.shapes import Smoother, bright_lines, coherence

BLURS = (1, 2, 4, 8, 16, 32)
_LINE_BLURS = (1, 2, 4)
# For each band of detail, the blur over which its strength is averaged. The coarsest band has none.
_REACH_BY_BAND = {1: 6, 2: 6, 4: 6, 8: 12, 16: 12}
_REGION_BLUR = 8  # At which the darker and the brighter parts of the breast are told apart,
_FAT_AND_GLAND = (35, 65)  # by these percentiles.
# These keep the logarithm of an even patch finite.
_FAINTEST_DETAIL = 0.003
_FAINTEST_POWER = 2e-5
_SPARSENESS_RANGE = (-0.5, 1)

Maps = dict[str, np.ndarray]
"""``(H, W)`` measures on the grid, by name."""

ByBlur = dict[int, np.ndarray]
"""``(H, W)`` images on the grid, by their blur in pixels."""


def blur_series(image: np.ndarray, smooth: Smoother) -> ByBlur:
    """Return the image itself under 0, and then smoothed by each of `BLURS`.

    ``image`` is ``(H, W)`` float32. The keys are in rising order, which `_bands` relies on.
    """
    return {0: image} | {blur: smooth(image, blur) for blur in BLURS}


def _bands(blurred: ByBlur) -> ByBlur:
    """Return for each of `BLURS` the detail that it takes from the blur before it in a `blur_series`.

    Each is the finer image minus the coarser. The arrays may have any one shape.
    """
    return {coarser: blurred[finer] - blurred[coarser] for finer, coarser in pairwise(blurred)}


class LocalTexture(NamedTuple):
    """The texture around each pixel.

    Attributes:
        maps: All the measures.
        strengths: The names of those that tell how strong the texture is. The others tell its kind.
    """

    maps: Maps
    strengths: set[str]


def local_texture(grid: Grid, smooth: Smoother, blurred: ByBlur) -> LocalTexture:
    """Measure each band of a `blur_series`, and the lines at its finer blurs.

    Args:
        grid: Its ``core`` must not be empty. The strength of detail is relative to the median there.
        smooth: Averages over the tissue that counts.
        blurred: The `blur_series` of an image that is 0 for fat and 1 for the brightest tissue.

    Returns:
        Maps called ``detail``, ``sparseness``, ``bright_lines`` and ``coherence``, each with its blur, as in
            ``detail_4``. Those of ``detail`` are the strengths.
    """
    maps = {}
    strengths = set()
    bands = _bands(blurred)
    for blur, reach in _REACH_BY_BAND.items():
        log_mean = np.log(smooth(np.abs(bands[blur]), reach) + _FAINTEST_DETAIL)
        log_rms = np.log(smooth(bands[blur] ** 2, reach) + _FAINTEST_POWER) / 2
        maps[f"detail_{blur}"] = log_mean - np.median(log_mean[grid.core])
        strengths.add(f"detail_{blur}")
        # A few strong lines raise the root mean square more than the mean.
        maps[f"sparseness_{blur}"] = (log_rms - log_mean).clip(*_SPARSENESS_RANGE)
    for blur in _LINE_BLURS:
        maps[f"bright_lines_{blur}"] = bright_lines(blurred[blur], smooth)
        maps[f"coherence_{blur}"] = coherence(blurred[blur], smooth)
    return LocalTexture(maps, strengths)


def overall_texture(grid: Grid, blurred: ByBlur) -> dict[str, float]:
    """Return the log strength of each band of a `blur_series`, measured in six ways over `Grid.core`.

    ``blurred`` is as for `local_texture`. The names are like ``fat_detail_4``, which ends in the band's blur.
    """
    in_core = {blur: image[grid.core] for blur, image in blurred.items()}
    regional = in_core[_REGION_BLUR]
    brightest_fat, darkest_gland = np.percentile(regional, _FAT_AND_GLAND)
    in_fat = regional <= brightest_fat
    in_gland = regional >= darkest_gland
    measures = {}
    for blur, detail in _bands(in_core).items():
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
            measures[f"{name}_detail_{blur}"] = float(np.log(max(strength, 0) + _FAINTEST_DETAIL))
    return measures
