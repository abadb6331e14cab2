"""The density of a left and a right breast, under the names of a table's columns."""

import logging
from typing import Literal, NamedTuple, get_args

import numpy as np

from mammo_features.density.measure import measure_density, pixel_area_cm2
from mammo_features.regions import FeatureSettings, Regions, Tissue, check_pair, paired_tissue, regions_of
from mammo_io import InputError, Mammogram, argument

Threshold = Literal["contrast", "paper"]


class Amounts(NamedTuple):
    """The numbers for one breast, named as its columns are.

    The areas are NaN if the spacing is unknown, and all three if the breast cannot be measured.
    """

    breast_area_cm2: float
    dense_area_cm2: float
    percent_density: float


SIDES = {"L": "left", "R": "right"}
DENSITY_COLUMNS = tuple(f"{side}_{name}" for side in SIDES.values() for name in Amounts._fields)
DECIMALS = 4

log = logging.getLogger(__name__)


def check_threshold(threshold: str) -> None:
    """Refuse anything but a `Threshold`, so that a misspelling does not choose the other method."""
    if threshold not in get_args(Threshold):
        raise InputError(f"{argument('threshold')} must be 'contrast' or 'paper', not {threshold!r}")


def check_side(image: Mammogram, laterality: str) -> None:
    """Refuse an image that is known to show the other breast than ``laterality``, L or R."""
    if image.laterality in SIDES and image.laterality != laterality:
        raise InputError(
            f"it shows the {SIDES[image.laterality]} breast, but was given as the {SIDES[laterality]} one; "
            "swap the sides",
            image.path,
        )


def _amounts_of_regions(tissue: Tissue, regions: Regions) -> Amounts:
    """Count the dense region, as a part of all the tissue with its skin.

    ``regions`` is this ``tissue``'s result of `regions_of`.
    """
    breast_pixels = np.count_nonzero(tissue.depth_mm)
    dense_pixels = np.count_nonzero(regions.dense)
    pixel_cm2 = pixel_area_cm2(tissue.image)
    return Amounts(breast_pixels * pixel_cm2, dense_pixels * pixel_cm2, 100 * dense_pixels / breast_pixels)


def _by_the_paper(left: Mammogram, right: Mammogram) -> tuple[Amounts, Amounts]:
    """Return the left's amounts, then the right's. Dense is what is brighter than the mean of both."""
    left_tissue, right_tissue = paired_tissue(left, right, spacing_mm=None)
    left_regions, right_regions = regions_of(left_tissue, right_tissue, FeatureSettings().skin_mm)
    return _amounts_of_regions(left_tissue, left_regions), _amounts_of_regions(right_tissue, right_regions)


def _by_contrast(image: Mammogram, side: str) -> Amounts:
    """Apply `measure_density`, and log any note. ``side`` names an image that has no path."""
    density = measure_density(image)
    if density.note:
        log.warning("%s: %s", image.path or f"the {side} image", density.note)
    return Amounts(density.breast_area_cm2, density.dense_area_cm2, density.percent)


def breast_density(left: Mammogram, right: Mammogram, threshold: Threshold = "contrast") -> dict[str, float]:
    """Measure the density of both breasts, without the pectoral muscle.

    Args:
        left: A woman's left breast.
        right: The same view of her right breast.
        threshold: ``"contrast"`` is `measure_density` of each image. ``"paper"`` calls dense what is brighter
            than the mean of both, as the features do. That is about half of any breast, so it only compares
            sides.

    Returns:
        ``left_breast_area_cm2``, ``left_dense_area_cm2`` and ``left_percent_density``, then the same for the
        right. The areas are NaN if the spacing is unknown. So is all of a side that cannot be measured, and
        the cause is logged.

    Raises:
        InputError: The images are of one side, the wrong way round, of different views, or blank.
    """
    check_threshold(threshold)
    check_pair(left, right)
    check_side(left, "L")
    check_side(right, "R")
    if threshold == "paper":
        of_left, of_right = _by_the_paper(left, right)
    else:
        of_left = _by_contrast(left, "left")
        of_right = _by_contrast(right, "right")
    values = np.round([*of_left, *of_right], DECIMALS).tolist()
    return dict(zip(DENSITY_COLUMNS, values, strict=True))
