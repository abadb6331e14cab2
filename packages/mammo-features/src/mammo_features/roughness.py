"""Local fluctuation and how roughness grows with scale: features 11 to 17."""

import numpy as np

from mammo_features.intensity import ratio
from mammo_features.scales import SCALES
from mammo_kernels.roughness import RADII, roughness

ROUGHNESS_NAMES = (
    *("fluctuation_mean", "fluctuation_sd", "fluctuation_skewness"),
    *("fractal_variation", "fractal_morphology", "edgeness_slope", "gaussian_subtraction_slope"),
)

_TABLES = np.array([scale.values for scale in SCALES])


def _slope(by_radius: np.ndarray, otherwise: float) -> float:
    """Fit log roughness on log radius, over the radii at which there is any."""
    rough = by_radius > 0
    return np.polyfit(np.log(RADII)[rough], np.log(by_radius[rough]), 1)[0] if rough.sum() > 1 else otherwise


def roughness_features(grey: np.ndarray, region: np.ndarray) -> list[list[float]]:
    """Return the seven features on each of `SCALES`. A flat region has dimension 2 and slopes of 0."""
    found = roughness(grey, region, _TABLES)
    return [
        [
            *(mean, variance**0.5, ratio(third, variance**1.5)),
            *(3 - _slope(found.square[scale], 1), 3 - _slope(found.diamond[scale], 1)),
            *(_slope(found.edgeness[scale], 0), _slope(found.residual[scale], 0)),
        ]
        for scale, (mean, variance, third) in enumerate(found.fluctuation)
    ]
