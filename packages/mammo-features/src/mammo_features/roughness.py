"""Local fluctuation and how roughness grows with scale: features 11 to 17."""

import numpy as np

from mammo_features.intensity import ratio
from mammo_features.scales import SCALES
from mammo_kernels.roughness import RADII, roughness

ROUGHNESS_NAMES = (
    "fluctuation_mean",
    "fluctuation_sd",
    "fluctuation_skewness",
    "fractal_variation",
    "fractal_morphology",
    "edgeness_slope",
    "gaussian_subtraction_slope",
)

_TABLES = np.array([scale.values for scale in SCALES])


def _slope(by_radius: np.ndarray, if_flat: float) -> float:
    """Fit log roughness on log radius, over those of `RADII` at which there is any. That needs two.

    ``by_radius`` has a roughness for each of `RADII`. The result is the slope, or ``if_flat`` with fewer than
    two above 0.
    """
    is_rough = by_radius > 0
    if is_rough.sum() < 2:
        return if_flat
    slope, _ = np.polyfit(np.log(RADII)[is_rough], np.log(by_radius[is_rough]), deg=1)
    return slope


def _fractal_dimension(ranges: np.ndarray) -> float:
    """Return 2 for a smooth surface, up to 3 for noise, from the mean range within each of `RADII`."""
    return 3 - _slope(ranges, if_flat=1)


def roughness_features(grey: np.ndarray, region: np.ndarray) -> list[list[float]]:
    """Return `ROUGHNESS_NAMES` on each of `SCALES`. A flat region has dimension 2 and slopes of 0.

    Args:
        grey: ``(H, W)`` 12-bit grey values, in uint16.
        region: ``(H, W)`` booleans, not all false.
    """
    measured = roughness(grey, region, _TABLES)
    features = []
    for scale in range(len(SCALES)):
        mean, variance, third_moment = measured.fluctuation[scale]
        features.append(
            [
                mean,
                variance**0.5,
                ratio(third_moment, variance**1.5),
                _fractal_dimension(measured.square[scale]),
                _fractal_dimension(measured.diamond[scale]),
                _slope(measured.edgeness[scale], if_flat=0),
                _slope(measured.residual[scale], if_flat=0),
            ]
        )
    return features
