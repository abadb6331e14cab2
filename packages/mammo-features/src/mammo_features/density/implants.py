"""Implants and devices such as pacemakers: nearly white, even, convex, and with a sharp edge.

Dense tissue can be as white, but it fades into the fat. Lengths are in pixels of the density grid, arrays are
``(H, W)``, and brightness runs from 0 to 1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

# Finding shapes.
LEVELS = (0.6, 0.7, 0.8, 0.92)  # At which outlines are tried, between the fat and the brightest tissue.
FAT_AND_BRIGHTEST = (10, 99.3)  # Their percentiles.
RIM = 5  # Of the breast, which is darker because it is thinner.
THINNEST = 5  # Anything bright that is thinner is a strand of tissue.
SMALLEST = 0.005  # As a share of the breast. Clips are smaller, and robust statistics deal with them.
LEAST_SOLIDITY = 0.85

# Judging a shape's edge. It is blurred over a pixel, so the bands on either side begin after that.
BAND = (1, 4)
BODY_DEPTH = 2
FEWEST_PIXELS = 20
TYPICAL_SOLIDITY = 0.93
TYPICAL_LARGEST = 0.55  # As a share of the breast.
LEAST_STEP = 0.27  # As a share of the breast's range of brightness.
LEAST_STEP_IF_UNUSUAL = 0.55
MOST_UNEVEN = 0.3  # The interquartile range within it, as a share of the step.

# Judging its brightness.
IMPLANT_WHITE = 0.78
IMPLANT_OVER_TISSUE = 2.6  # In a dim image it is enough to be this many times as bright as the tissue.
DEVICE_WHITE = 0.9
SMALLEST_DEVICE = 0.015  # As a share of the breast. A white nipple is smaller.

HALO = 3  # This much around an implant is left out with it.


class _Shape(NamedTuple):
    """The convex hull of a bright patch as a uint8 mask, and the share of the hull that the patch fills."""

    mask: np.ndarray
    solidity: float


def _depth_within(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the nearest 0 of a uint8 mask."""
    return cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_3)


def _in_band(distance: np.ndarray) -> np.ndarray:
    """Return whether each distance from an edge lies within `BAND`."""
    nearest, farthest = BAND
    return (distance > nearest) & (distance <= farthest)


def _convex_shapes(bright: np.ndarray, least_area: float) -> Iterator[_Shape]:
    """Yield the patches of a boolean mask that are nearly convex, and have ``least_area`` pixels.

    Parts thinner than `THINNEST` are removed first. ``least_area`` is a minimum, and must be positive.
    """
    square = np.ones((THINNEST, THINNEST), np.uint8)
    opened = cv2.morphologyEx(bright.view(np.uint8), cv2.MORPH_OPEN, square)
    outlines, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines:
        area = cv2.contourArea(outline)
        if area < least_area:
            continue
        hull = cv2.convexHull(outline)
        solidity = area / cv2.contourArea(hull)
        if solidity > LEAST_SOLIDITY:
            mask = np.zeros(bright.shape, np.uint8)
            cv2.fillConvexPoly(mask, hull, color=(1,))
            yield _Shape(mask, solidity)


def _is_implant(shape: _Shape, pixels: np.ndarray, inner: np.ndarray, span: float) -> bool:
    """Judge a shape by the pixels on either side of its edge.

    Args:
        shape: What might be an implant or a device.
        pixels: The image.
        inner: A boolean mask of the breast without its `RIM`.
        span: The brightest tissue's brightness, minus the fat's.
    """
    inside = _depth_within(shape.mask)
    outside = _depth_within(1 - shape.mask)
    body = pixels[inside > BODY_DEPTH]
    surround = pixels[_in_band(outside) & inner]
    if min(body.size, surround.size) < FEWEST_PIXELS:
        return False
    breast_area = np.count_nonzero(inner)
    step = np.median(pixels[_in_band(inside)]) - np.median(surround)
    lower_quartile, level, upper_quartile = np.percentile(body, [25, 50, 75])

    # What is ragged, or fills the breast as the gland of a white film does, needs a clearer step.
    is_typical = shape.solidity > TYPICAL_SOLIDITY and body.size < TYPICAL_LARGEST * breast_area
    least_step = LEAST_STEP if is_typical else LEAST_STEP_IF_UNUSUAL
    is_sharp = step > span * least_step
    is_even = upper_quartile - lower_quartile < MOST_UNEVEN * step

    is_at_chest_wall = shape.mask[:, 0].any()  # Where implants lie.
    if is_at_chest_wall:
        tissue_level = np.median(pixels[inner & (outside > 1)])
        is_white = level > min(IMPLANT_WHITE, IMPLANT_OVER_TISSUE * tissue_level)
    else:
        is_white = level > DEVICE_WHITE and body.size > SMALLEST_DEVICE * breast_area
    return bool(is_sharp and is_even and is_white)


def implant_in(pixels: np.ndarray, breast: np.ndarray) -> np.ndarray:
    """Return a boolean mask of the implants and devices in a breast whose chest wall is at the left.

    ``breast`` is a boolean mask, without the muscle. The result lies within it, includes a `HALO`, and is all
    false if there are none.
    """
    inner = _depth_within(breast.view(np.uint8)) > RIM
    if not inner.any():
        return np.zeros(breast.shape, bool)
    fat, brightest = np.percentile(pixels[inner], FAT_AND_BRIGHTEST)
    span = brightest - fat
    least_area = SMALLEST * np.count_nonzero(breast)

    found = np.zeros(breast.shape, np.uint8)
    for level in LEVELS:
        bright = breast & (pixels > fat + level * span)
        for shape in _convex_shapes(bright, least_area):
            if _is_implant(shape, pixels, inner, span):
                found |= shape.mask
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * HALO + 1, 2 * HALO + 1))
    return breast & cv2.dilate(found, disc).view(bool)
