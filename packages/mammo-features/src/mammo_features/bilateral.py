"""The 592 features, in the paper's order."""

import numpy as np

from mammo_features import intensity
from mammo_features.intensity import Distribution
from mammo_features.names import BASE_NAMES, FEATURE_NAMES
from mammo_features.regions import FeatureSettings, breast_regions
from mammo_features.roughness import roughness_features
from mammo_features.scales import SCALES, grey_counts, look_up
from mammo_io import Mammogram
from mammo_io.image import bounding_box
from mammo_kernels import texture


def _uniform_levels(values: np.ndarray, region: Distribution, n_levels: int) -> np.ndarray:
    lowest = region.values[0]
    position = (values - lowest) / (region.peak - lowest or 1)
    return np.floor((n_levels - 1) * position.clip(0, 1) + 1.5).astype(np.uint16)


def _base_features(
    grey: np.ndarray, mask: np.ndarray, counts: np.ndarray, pooled_counts: np.ndarray, n_levels: int
) -> np.ndarray:
    """Return one side's features 1 to 72 on each scale; zeros if the region is empty."""
    if not counts.any():
        return np.zeros((len(SCALES), len(BASE_NAMES)))
    box = bounding_box(mask)
    grey, mask = np.ascontiguousarray(grey[box]), np.ascontiguousarray(mask[box])
    features = []
    for scale, roughness in zip(SCALES, roughness_features(grey, mask), strict=True):
        region = Distribution.of(counts, scale)
        levels = look_up(grey, _uniform_levels(scale.values, region, n_levels)) * mask
        features.append(
            [
                *intensity.histogram_features(region, scale),
                *roughness,
                *texture.texture_features(levels, n_levels, convention="vallieres").values(),
                *intensity.density_features(region, Distribution.of(pooled_counts, scale)),
            ]
        )
    return np.array(features)


def region_features(sides: list[tuple[np.ndarray, np.ndarray]], n_levels: int) -> np.ndarray:
    """Return features 1 to 148 on each scale, from each side's 12-bit grey values and boolean region."""
    counts = [grey_counts(grey, mask) for grey, mask in sides]
    left, right = (
        _base_features(grey, mask, own, counts[0] + counts[1], n_levels)
        for (grey, mask), own in zip(sides, counts, strict=True)
    )
    pair = [intensity.pair_features(*(Distribution.of(own, scale) for own in counts)) for scale in SCALES]
    return np.hstack([np.abs(left - right), pair, np.maximum(left, right)])


def bilateral_features(
    left: Mammogram, right: Mammogram, settings: FeatureSettings | None = None
) -> dict[str, float]:
    """Return the values of `FEATURE_NAMES` for the same view of both breasts. All are finite."""
    settings = settings or FeatureSettings()
    sides = breast_regions(left, right, settings)
    whole = region_features([(side.grey, side.whole) for side in sides], settings.n_levels)
    dense = region_features([(side.grey, side.dense) for side in sides], settings.n_levels)
    return dict(zip(FEATURE_NAMES, np.hstack([whole, dense]).ravel().tolist(), strict=True))
