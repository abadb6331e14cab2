"""Signs in the pixels that an image was read or outlined wrongly.

``breast`` is a boolean mask, cropped to its bounding box. ``pixels`` are those of the same box.
"""

from typing import NamedTuple

import cv2
import numpy as np

from mammo_io.image.mammogram import WHITE
from mammo_io.image.mask import Outline, bounding_box, lean
from mammo_io.image.polarity import has_white_background
from mammo_io.image.silhouette import Posture

DOUBTFUL = 0.5  # From this doubt on, its cause is named.
CLEAR_LEAN = 0.08  # Below this, the outline hardly says where the chest wall is.

# What no breast's outline goes beyond.
FULLEST_BOX = 0.98
LEAST_SOLIDITY = 0.65
LEAST_WALL_COVERAGE = 0.45

CLEARLY_STRAIGHTER = 0.25  # A difference in wall coverage.
SAMPLE_STEP = 7  # Percentiles are those of every seventh pixel.


class _Coverages(NamedTuple):
    """The `_wall_coverage` of each side."""

    left: float
    top: float
    right: float
    bottom: float


def _doubt(value: float, *, usual: float, wrong: float) -> float:
    """Return where a value lies between ``usual`` (0) and ``wrong`` (1), clipped to that range.

    ``wrong`` may be less than ``usual``, and then the doubt grows as the value falls.
    """
    return float(np.clip((value - usual) / (wrong - usual), 0, 1))


def _percentiles(pixels: np.ndarray, breast: np.ndarray, percents: list[int]) -> np.ndarray:
    """Return the breast's values at these percentiles, several times as fast as `numpy.percentile`.

    ``percents`` run from 0 to 100, and each gives a float. ``breast`` must not be empty.
    """
    ordered = np.sort(pixels[breast][::SAMPLE_STEP])
    ranks = (len(ordered) - 1) * np.array(percents) // 100
    return ordered[ranks].astype(float)


def _solidity(mask: np.ndarray) -> float:
    """Return the share of its convex hull that a boolean mask fills. It must not be empty."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(np.concatenate(contours))
    return np.count_nonzero(mask) / max(cv2.contourArea(hull), 1)


def _wall_coverage(breast: np.ndarray) -> float:
    """Return the share of a breast's rows that reach its left side. It nears 1 at a chest wall."""
    near_side = 1 + breast.shape[1] // 30
    return breast[:, :near_side].any(axis=1).mean()


def _wall_coverages(breast: np.ndarray) -> _Coverages:
    return _Coverages(
        left=_wall_coverage(breast),
        top=_wall_coverage(breast.T),
        right=_wall_coverage(np.fliplr(breast)),
        bottom=_wall_coverage(np.flipud(breast).T),
    )


def _mean_within(pixels: np.ndarray, breast: np.ndarray, box: tuple[slice, slice]) -> float:
    """Return the breast's mean brightness in a part of it, or 0 if it has no pixel there."""
    return cv2.mean(pixels[box], breast[box].astype(np.uint8))[0]


def _upended_log_odds(pixels: np.ndarray, breast: np.ndarray) -> float:
    """Return the log odds that an MLO view, with its chest wall at the left, is upside down.

    An upright one is wide at the top, has its nipple low, and has the bright muscle above. The weights are
    rounded from a logistic regression on real views and the same ones turned over.
    """
    rows, columns = breast.shape
    corner_rows = 1 + rows // 4
    corner_columns = 1 + columns // 6
    upper_corner = _mean_within(pixels, breast, np.s_[:corner_rows, :corner_columns])
    lower_corner = _mean_within(pixels, breast, np.s_[-corner_rows:, :corner_columns])
    dark, bright = _percentiles(pixels, breast, [10, 90])
    brighter_below = np.clip((lower_corner - upper_corner) / (bright - dark + 1), -2, 2)
    posture = Posture.of(breast)
    return 11 * (posture.bottom - posture.top) + 23 * (0.5 - posture.nipple) + 3 * brighter_below


def why_no_breast(outline: Outline) -> str:
    """Return why an outline cannot be a breast's, in words, or an empty string if it can.

    Args:
        outline: Only its mask's shape is judged, and it may lie any way round.
    """
    breast = outline.mask[bounding_box(outline.mask)]
    if breast.mean() > FULLEST_BOX:
        return "its outline cannot be a breast: it is a rectangle, with no skin line"
    if _solidity(outline.mask) < LEAST_SOLIDITY:
        return "its outline cannot be a breast: it is hollow or ragged"
    if max(_wall_coverages(breast)) < LEAST_WALL_COVERAGE:
        return "its outline cannot be a breast: no side of it is a straight chest wall"
    return ""


def stands_upright(outline: Outline) -> bool:
    """Return whether the chest wall is plainly at the left or right, and not at the top or bottom."""
    coverage = _wall_coverages(outline.mask[bounding_box(outline.mask)])
    return max(coverage.left, coverage.right) > max(coverage.top, coverage.bottom) + CLEARLY_STRAIGHTER


def pixel_doubts(outline: Outline, view: str | None, *, air_checked: bool = False) -> dict[str, float]:
    """Return possible faults, each with a doubt from 0 (looks usual) to 1, which is not a probability.

    The keys are the faults in words, and are the same for every image.

    Args:
        outline: The breast. Its ``chest_wall`` and ``upside_down`` are believed.
        view: Such as ``"CC"``, or ``None`` if unknown. Only ``"MLO"`` can be found to be upside down.
        air_checked: `read` has already found that the background is not white.
    """
    breast = outline.crop_upright(outline.mask)
    pixels = outline.crop_upright(outline.pixels)
    median, upper_quartile, brightest = _percentiles(pixels, breast, [50, 75, 99])
    share_of_frame = outline.mask.mean()

    # Air has no texture, and fills the mask of a negative.
    flatness = 1 - (brightest - median) / max(median - outline.pixels.min(), 1)
    inverted = _doubt(flatness, usual=0.88, wrong=0.97)
    if not air_checked and has_white_background(outline.pixels):
        inverted = 1.0

    upended = 0.0
    if view == "MLO":
        upended = 0.9 * _doubt(_upended_log_odds(pixels, breast), usual=-1, wrong=4.6)
    washed_out = 0.8 * _doubt(upper_quartile / WHITE, usual=0.96, wrong=1)
    return {
        "it may be inverted": inverted,
        "it may be upside down": upended,
        "no straight chest wall is at its side": _doubt(_wall_coverage(breast), usual=0.8, wrong=0.4),
        "the chest wall's side is unclear": _doubt(abs(lean(breast)), usual=2 * CLEAR_LEAN, wrong=0),
        "the outline is not a breast's": _doubt(_solidity(outline.mask), usual=0.9, wrong=0.7),
        "the breast is very small": _doubt(share_of_frame, usual=0.08, wrong=0.02),
        "the breast fills the frame": _doubt(share_of_frame, usual=0.8, wrong=0.98),
        "it is very dark; check the window or bits": _doubt(brightest / WHITE, usual=0.35, wrong=0.17),
        "it is washed out; check the window or bits": washed_out,
    }
