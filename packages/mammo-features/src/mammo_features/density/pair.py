"""The density of a left and a right breast, under the names of a table's columns."""

import logging
from typing import Literal

import numpy as np

from mammo_features.density.measure import measure_density
from mammo_features.regions import FeatureSettings, check_pair, paired_tissue, pooled_mean
from mammo_io import InputError, Mammogram

Threshold = Literal["contrast", "paper"]

SIDES = {"L": "left", "R": "right"}
MEASURES = ("breast_area_cm2", "dense_area_cm2", "percent_density")
DENSITY_COLUMNS = tuple(f"{side}_{measure}" for side in SIDES.values() for measure in MEASURES)

log = logging.getLogger(__name__)


def check_side(image: Mammogram, laterality: str) -> None:
    """Refuse an image that is known to show the other breast than ``laterality``, L or R."""
    if image.laterality in SIDES and image.laterality != laterality:
        raise InputError(
            f"it shows the {SIDES[image.laterality]} breast, but was given as the {SIDES[laterality]} one; "
            "swap the sides",
            image.path,
        )


def _by_the_paper(left: Mammogram, right: Mammogram) -> list[float]:
    sides = paired_tissue(left, right, None)
    wholes = [side.below_skin(FeatureSettings().skin_mm) for side in sides]
    level = pooled_mean(sides, wholes)
    values = []
    for side, whole in zip(sides, wholes, strict=True):
        breast = np.count_nonzero(side.depth_mm)
        dense = np.count_nonzero(whole & (side.grey > level))
        pixel_cm2 = np.prod(side.image.spacing_mm or np.nan) / 100
        values += [breast * pixel_cm2, dense * pixel_cm2, 100 * dense / breast]
    return values


def _each_alone(left: Mammogram, right: Mammogram) -> list[float]:
    values = []
    for side, image in zip(SIDES.values(), (left, right), strict=True):
        density = measure_density(image)
        if density.note:
            log.warning("%s: %s", image.path or f"the {side} image", density.note)
        values += [density.breast_area_cm2, density.dense_area_cm2, density.percent]
    return values


def breast_density(left: Mammogram, right: Mammogram, threshold: Threshold = "contrast") -> dict[str, float]:
    """Return `DENSITY_COLUMNS` for the same view of both breasts, without the pectoral muscle.

    The areas are NaN if the spacing is unknown. So is all of a side that cannot be measured, and the
    cause is logged.

    Args:
        threshold: ``"contrast"`` is `measure_density` of each image. ``"paper"`` calls dense what is brighter
            than the mean of both, as the features do. That is about half of any breast, so it only compares
            sides.

    Raises:
        InputError: The images are of one side, the wrong way round, of different views, or blank.
    """
    check_pair(left, right)
    check_side(left, "L")
    check_side(right, "R")
    values = _by_the_paper(left, right) if threshold == "paper" else _each_alone(left, right)
    return dict(zip(DENSITY_COLUMNS, np.round(values, 4).tolist(), strict=True))
