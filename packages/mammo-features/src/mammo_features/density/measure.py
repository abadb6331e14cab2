"""The density of one image."""

from dataclasses import dataclass

import numpy as np

from mammo_features.density.evidence import gather_evidence
from mammo_features.density.grid import AREA, Grid
from mammo_features.density.model import DensityModel, fitted_model
from mammo_features.density.two_levels import two_levels
from mammo_io import Mammogram
from mammo_io.image import Outline, enlarged, has_white_background, muscle_in, why_no_breast

LARGEST_IMPLANT = 0.2  # As a share of the breast. A larger one hides the gland, or squeezes it into a rim.
FEWEST_PIXELS = 250  # Of the breast in the source image.
SMALLEST_CORE = AREA / 10  # In pixels of the grid.
SATURATED = 0.999  # The brightness of pure white,
MOST_SATURATED = 0.6  # and the share of the breast that may have it.


@dataclass(frozen=True, eq=False)
class Density:
    """One image's density. If it cannot be measured, the numbers are NaN and ``note`` gives the cause.

    Attributes:
        percent: The dense area as a percentage of the breast's.
        density_class: ``"a"`` (almost all fat) to ``"d"`` (extremely dense), or ``None``.
        breast_area_cm2: With the skin, and without the muscle or an implant. NaN if the spacing is unknown.
        dense_area_cm2: Likewise NaN if the spacing is unknown.
        breast: ``(H, W)`` boolean mask on the source grid of what ``breast_area_cm2`` measures.
        dense: The same for the pixels that were counted as dense.
        note: Why there is no value, or what was left out of it. Otherwise empty.
    """

    percent: float
    density_class: str | None
    breast_area_cm2: float
    dense_area_cm2: float
    breast: np.ndarray
    dense: np.ndarray
    note: str = ""


def pixel_area_cm2(image: Mammogram) -> float:
    """Return the area of one pixel, or NaN if the spacing is unknown."""
    if not image.spacing_mm:
        return np.nan
    row_mm, column_mm = image.spacing_mm
    return float(row_mm * column_mm) / 100


def why_unmeasurable(grid: Grid) -> str:
    """Return why a breast's density would mean nothing, or an empty string if it can be measured."""
    if has_white_background(grid.outline.pixels):
        return "its background is white; correct `inverted`, or index it again"
    cause = why_no_breast(grid.outline)
    if cause:
        return cause
    if np.count_nonzero(grid.implant) > LARGEST_IMPLANT * np.count_nonzero(grid.breast):
        return "an implant hides much of the tissue; use an implant-displaced view"
    if np.count_nonzero(grid.outline.mask) < FEWEST_PIXELS or np.count_nonzero(grid.core) < SMALLEST_CORE:
        return "too little of the breast shows"
    if np.mean(grid.pixels[grid.core] > SATURATED) > MOST_SATURATED:
        return "the breast is washed out; check the window or bits"
    return ""


def _highest(scores: np.ndarray, among: np.ndarray, count: int) -> np.ndarray:
    """Return a mask of the ``count`` highest scores within the mask ``among``.

    All are ``(H, W)``, and the masks boolean. Scores that tie across the cut are all left out, so there may
    be fewer. If ``among`` has no more than ``count`` pixels, it is returned itself.
    """
    candidates = scores[among]
    if count >= len(candidates):
        return among
    last_left_out = len(candidates) - count - 1  # In ascending order.
    threshold = np.partition(candidates, last_left_out)[last_left_out]
    return among & (scores > threshold)


def _dense_tissue(grid: Grid, tissue: np.ndarray, model: DensityModel) -> np.ndarray:
    """Return the dense part of ``tissue``. Both are masks on the outline's grid.

    They are boolean. ``grid`` must have passed `why_unmeasurable`. An image with `two_levels` is cut halfway
    between them, without ``model``.
    """
    countable = tissue & (grid.to_outline(grid.countable) > 0.5)
    height = two_levels(grid)
    if height is not None:
        return countable & (grid.to_outline(height) > 0.5)
    judgement = model.judge(grid, gather_evidence(grid))
    dense_pixels = round(judgement.share * np.count_nonzero(tissue))
    return _highest(grid.to_outline(judgement.scores), countable, dense_pixels)


def _without_value(breast: np.ndarray, cause: str) -> Density:
    """Return the result for a breast that cannot be measured, given its mask on the source grid."""
    return Density(
        percent=np.nan,
        density_class=None,
        breast_area_cm2=np.nan,
        dense_area_cm2=np.nan,
        breast=breast,
        dense=np.zeros_like(breast),
        note=cause,
    )


def measure_density(image: Mammogram, *, model: DensityModel | None = None) -> Density:
    """Return the dense tissue of one image, with its area, percentage and class.

    Args:
        image: A film, or a digital image as processed for display, in any view.
        model: Weights of your own, instead of those that come with mammo.

    Raises:
        InputError: The image is blank.
    """
    model = model or fitted_model()
    outline = Outline.of(image)
    muscle = muscle_in(outline, image.view)
    grid = Grid.of(outline, muscle)
    tissue = outline.mask & ~muscle & (grid.to_outline(grid.implant) < 0.5)
    breast = enlarged(tissue, image.pixels.shape)
    cause = why_unmeasurable(grid)
    if cause:
        return _without_value(breast, cause)

    dense = enlarged(_dense_tissue(grid, tissue, model), image.pixels.shape)
    breast_pixels = int(np.count_nonzero(breast))
    dense_pixels = int(np.count_nonzero(dense))
    pixel_cm2 = pixel_area_cm2(image)
    percent = 100 * dense_pixels / breast_pixels
    return Density(
        percent=percent,
        density_class=model.density_class(percent),
        breast_area_cm2=breast_pixels * pixel_cm2,
        dense_area_cm2=dense_pixels * pixel_cm2,
        breast=breast,
        dense=dense,
        note="an implant, a device or a similar white patch was left out" if grid.implant.any() else "",
    )
