"""Signs in the pixels that an image was read or outlined wrongly."""

import cv2
import numpy as np

from mammo_io.image.mammogram import WHITE
from mammo_io.image.mask import Outline, bounding_box, lean
from mammo_io.image.polarity import has_white_background
from mammo_io.image.silhouette import Posture

DOUBTFUL = 0.5  # From this doubt on, its cause is named.
CLEAR_LEAN = 0.08  # Below this, the outline hardly says where the chest wall is.


def _between(value: float, usual: float, wrong: float) -> float:
    return float(np.clip((value - usual) / (wrong - usual), 0, 1))


def _percentiles(pixels: np.ndarray, breast: np.ndarray, percents: list[int]) -> np.ndarray:
    """Sorting a sample of 16-bit values is several times as fast as `numpy.percentile`."""
    ordered = np.sort(pixels[breast][::7])
    return ordered[(len(ordered) - 1) * np.array(percents) // 100].astype(float)


def _solidity(mask: np.ndarray) -> float:
    outline = np.concatenate(
        cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    )
    return np.count_nonzero(mask) / max(cv2.contourArea(cv2.convexHull(outline)), 1)


def _wall_coverage(breast: np.ndarray) -> float:
    """Return the share of a cropped mask's rows that reach its left side."""
    return breast[:, : 1 + breast.shape[1] // 30].any(axis=1).mean()


def _upended_log_odds(pixels: np.ndarray, breast: np.ndarray) -> float:
    """An upright MLO view is wide at the top, has its nipple low, and has the bright muscle above.

    The weights are rounded from a logistic regression on real views and the same ones turned over.
    """
    rows, columns = breast.shape
    wall = slice(1 + columns // 6)
    corners = [(slice(1 + rows // 4), wall), (slice(-1 - rows // 4, None), wall)]
    top, bottom = (cv2.mean(pixels[corner], breast[corner].astype(np.uint8))[0] for corner in corners)
    dark, bright = _percentiles(pixels, breast, [10, 90])
    brighter_below = np.clip((bottom - top) / (bright - dark + 1), -2, 2)
    posture = Posture.of(breast)
    return 11 * (posture.bottom - posture.top) + 23 * (0.5 - posture.nipple) + 3 * brighter_below


def why_no_breast(outline: Outline) -> str:
    """Return why an outline cannot be a breast's, or nothing if it can."""
    box = bounding_box(outline.mask)
    breast = outline.mask[box]
    if breast.mean() > 0.98:
        return "its outline cannot be a breast: it is a rectangle, with no skin line"
    if _solidity(outline.mask) < 0.65:
        return "its outline cannot be a breast: it is hollow or ragged"
    if max(_wall_coverage(np.rot90(breast, turns)) for turns in range(4)) < 0.45:
        return "its outline cannot be a breast: no side of it is a straight chest wall"
    return ""


def stands_upright(outline: Outline) -> bool:
    """Return whether the chest wall is plainly at the left or right, and not at the top or bottom."""
    breast = outline.mask[bounding_box(outline.mask)]
    left, top, right, bottom = (_wall_coverage(np.rot90(breast, turns)) for turns in range(4))
    return max(left, right) > max(top, bottom) + 0.25


def pixel_doubts(outline: Outline, view: str | None, *, air_checked: bool = False) -> dict[str, float]:
    """Return possible faults, each with a doubt from 0 (looks usual) to 1, which is not a probability.

    Args:
        air_checked: `read` has already found that the background is not white.
    """
    box = bounding_box(outline.mask)
    breast, pixels = outline.mask[box][outline.upright], outline.pixels[box][outline.upright]
    middle, brighter, brightest = _percentiles(pixels, breast, [50, 75, 99])
    # Air has no texture, and fills the mask of a negative.
    flatness = 1 - (brightest - middle) / max(middle - outline.pixels.min(), 1)
    upended = _between(_upended_log_odds(pixels, breast), -1, 4.6) if view == "MLO" else 0
    has_white_air = not air_checked and has_white_background(outline.pixels)
    return {
        "it may be inverted": max(_between(flatness, 0.88, 0.97), has_white_air),
        "it may be upside down": 0.9 * upended,
        "no straight chest wall is at its side": _between(_wall_coverage(breast), 0.8, 0.4),
        "the chest wall's side is unclear": _between(abs(lean(breast)), 2 * CLEAR_LEAN, 0),
        "the outline is not a breast's": _between(_solidity(outline.mask), 0.9, 0.7),
        "the breast is very small": _between(outline.mask.mean(), 0.08, 0.02),
        "the breast fills the frame": _between(outline.mask.mean(), 0.8, 0.98),
        "it is very dark; check the window or bits": _between(brightest / WHITE, 0.35, 0.17),
        "it is washed out; check the window or bits": 0.8 * _between(brighter / WHITE, 0.96, 1),
    }
