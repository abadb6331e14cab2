"""Breast area, dense area and percent density."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from mammo_features.regions import FeatureSettings, Tissue, paired_tissue, pooled_mean
from mammo_features.scales import grey_counts
from mammo_io import Mammogram

Threshold = Literal["contrast", "paper"]

DENSITY_COLUMNS = tuple(
    f"{side}_{measure}"
    for side in ("left", "right")
    for measure in ("breast_area_cm2", "dense_area_cm2", "percent_density")
)
FULL_THICKNESS_MM = 15  # Nearer to the skin, the breast is darker because it is thinner.
LEAST_CONTRAST = 0.2  # Of dense tissue over fat, as a share of the brightest tissue.


def _contrast_threshold(sides: Sequence[Tissue]) -> float:
    """Return the value halfway from fat to the brightest tissue, or higher if all is nearly alike."""
    counts = np.cumsum(
        sum(
            grey_counts(side.grey, side.depth_mm > min(FULL_THICKNESS_MM, side.depth_mm.max() / 2))
            for side in sides
        )
    )
    fat, brightest = np.searchsorted(counts, np.array([0.15, 0.995]) * counts[-1])
    return float(fat + max((brightest - fat) / 2, LEAST_CONTRAST * brightest))


def breast_density(left: Mammogram, right: Mammogram, threshold: Threshold = "contrast") -> dict[str, float]:
    """Return `DENSITY_COLUMNS`, without the pectoral muscle. The areas are NaN if the spacing is unknown.

    Args:
        threshold: What counts as dense, in both breasts alike. ``"paper"`` is the mean of the two, as for the
            features' dense region. That makes about half of any breast dense, so it only compares sides.
    """
    sides = paired_tissue(left, right, None)
    wholes = [side.below_skin(FeatureSettings().skin_mm) for side in sides]
    level = pooled_mean(sides, wholes) if threshold == "paper" else int(_contrast_threshold(sides))
    values = []
    for side, whole in zip(sides, wholes, strict=True):
        breast, dense = np.count_nonzero(side.depth_mm), np.count_nonzero(whole & (side.grey > level))
        pixel_cm2 = np.prod(side.image.spacing_mm or np.nan) / 100
        values += [breast * pixel_cm2, dense * pixel_cm2, 100 * dense / breast]
    return dict(zip(DENSITY_COLUMNS, np.round(values, 4).tolist(), strict=True))
