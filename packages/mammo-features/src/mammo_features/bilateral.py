"""The 592 features, in the paper's order."""

from typing import NamedTuple

import numpy as np

from mammo_features import intensity
from mammo_features.intensity import Distribution
from mammo_features.names import BASE_NAMES, FEATURE_NAMES
from mammo_features.regions import FeatureSettings, breast_regions
from mammo_features.roughness import roughness_features
from mammo_features.scales import SCALES, Scale, grey_counts, look_up
from mammo_io import Mammogram
from mammo_io.image import bounding_box
from mammo_kernels import texture


class Region(NamedTuple):
    """A part of one breast: ``(H, W)`` 12-bit grey values in uint16, and a boolean mask of that part."""

    grey: np.ndarray
    mask: np.ndarray


def _level_table(scale: Scale, distribution: Distribution, n_levels: int) -> np.ndarray:
    """Return each grey value's nearest level, with 1 to ``n_levels`` spread evenly over a region's range.

    The result is ``(4096,)`` uint16. ``distribution`` is the region's on ``scale``, and must not be empty.
    Values outside its range get the level of the nearer end.
    """
    lowest = distribution.values[0]
    span = distribution.peak - lowest
    if span == 0:
        span = 1
    position = ((scale.values - lowest) / span).clip(0, 1)
    return np.floor((n_levels - 1) * position + 1.5).astype(np.uint16)  # Rounds, and counts from 1.


def _base_features(
    region: Region, counts: np.ndarray, pooled_counts: np.ndarray, n_levels: int
) -> np.ndarray:
    """Return ``(scales, 72)``: one side's `BASE_NAMES`, or zeros if its region is empty.

    Args:
        region: What to measure.
        counts: Its `grey_counts`.
        pooled_counts: The sum of those and the other side's.
        n_levels: Grey levels for texture.
    """
    if not counts.any():
        return np.zeros((len(SCALES), len(BASE_NAMES)))
    box = bounding_box(region.mask)
    grey = np.ascontiguousarray(region.grey[box])
    mask = np.ascontiguousarray(region.mask[box])
    features = []
    for scale, roughness in zip(SCALES, roughness_features(grey, mask), strict=True):
        own = Distribution.of(counts, scale)
        pooled = Distribution.of(pooled_counts, scale)
        levels = look_up(grey, _level_table(scale, own, n_levels))
        levels *= mask  # Level 0 means outside the region. This is far quicker than indexing.
        features.append(
            [
                *intensity.histogram_features(own, scale),
                *roughness,
                *texture.texture_features(levels, n_levels, convention="vallieres").values(),
                *intensity.density_features(own, pooled),
            ]
        )
    return np.array(features)


def region_features(left: Region, right: Region, n_levels: int) -> np.ndarray:
    """Return ``(scales, 148)``: the sides' differences, the features of the pair, and the sides' maxima.

    The rows follow `SCALES`. The columns are 72 absolute differences of `BASE_NAMES`, the 4 `PAIR_NAMES`, and
    72 maxima. An empty region measures 0 in each base feature. ``n_levels`` is the grey levels for texture.
    """
    left_counts = grey_counts(left.grey, left.mask)
    right_counts = grey_counts(right.grey, right.mask)
    pooled_counts = left_counts + right_counts
    of_left = _base_features(left, left_counts, pooled_counts, n_levels)
    of_right = _base_features(right, right_counts, pooled_counts, n_levels)
    of_pair = [
        intensity.pair_features(Distribution.of(left_counts, scale), Distribution.of(right_counts, scale))
        for scale in SCALES
    ]
    return np.hstack([np.abs(of_left - of_right), of_pair, np.maximum(of_left, of_right)])


def bilateral_features(
    left: Mammogram, right: Mammogram, settings: FeatureSettings | None = None
) -> dict[str, float]:
    """Measure how a woman's two breasts differ, in the 592 features of the optical-density paper.

    Args:
        left: Her left breast. Swapping the sides changes nothing.
        right: The same view of her right breast.
        settings: By default ``FeatureSettings()``.

    Returns:
        The value of each of `FEATURE_NAMES`, in that order. All are finite.

    Raises:
        InputError: The images are of one side or of different views, or one is blank.
    """
    settings = settings or FeatureSettings()
    left_breast, right_breast = breast_regions(left, right, settings)
    whole = region_features(
        Region(left_breast.grey, left_breast.whole),
        Region(right_breast.grey, right_breast.whole),
        settings.n_levels,
    )
    dense = region_features(
        Region(left_breast.grey, left_breast.dense),
        Region(right_breast.grey, right_breast.dense),
        settings.n_levels,
    )
    values = np.hstack([whole, dense]).ravel().tolist()
    return dict(zip(FEATURE_NAMES, values, strict=True))
