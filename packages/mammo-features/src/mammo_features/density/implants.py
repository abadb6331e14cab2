"""Implants and devices such as pacemakers: nearly white, even, convex, and with a sharp edge.

Dense tissue can be as white, but it fades into the fat. Lengths are in pixels of the density grid.
"""

import cv2
import numpy as np

LEVELS = (0.6, 0.7, 0.8, 0.92)  # At which outlines are tried, between the fat and the brightest tissue.
SMALLEST = 0.005  # As a share of the breast. Clips are smaller, and robust statistics deal with them.
SMALLEST_DEVICE = 0.015  # A white nipple is smaller.
HALO = 3


def _is_implant(
    shape: np.ndarray, solidity: float, pixels: np.ndarray, inner: np.ndarray, span: float
) -> bool:
    """Judge a uint8 mask by the pixels on either side of its edge. ``span`` is the breast's grey range."""
    inside = cv2.distanceTransform(shape, cv2.DIST_L2, 3)
    outside = cv2.distanceTransform(1 - shape, cv2.DIST_L2, 3)
    body = pixels[inside > 2]
    surround = pixels[(outside > 1) & (outside <= 4) & inner]
    if min(body.size, surround.size) < 20:
        return False
    step = np.median(pixels[(inside > 1) & (inside <= 4)]) - np.median(surround)
    low, level, high = np.percentile(body, [25, 50, 75])
    # What is ragged, or fills the breast as the gland of a white film does, needs a clearer step.
    is_typical = solidity > 0.93 and body.size < 0.55 * np.count_nonzero(inner)
    is_sharp = step > span * (0.27 if is_typical else 0.55)
    is_even = high - low < 0.3 * step
    if shape[:, 0].any():  # At the chest wall, where implants lie.
        is_white = level > min(0.78, 2.6 * np.median(pixels[inner & (outside > 1)]))
    else:
        is_white = level > 0.9 and body.size > SMALLEST_DEVICE * np.count_nonzero(inner)
    return bool(is_sharp and is_even and is_white)


def implant_in(pixels: np.ndarray, breast: np.ndarray) -> np.ndarray:
    """Return a boolean mask, from ``(H, W)`` brightnesses of 0 to 1 with the chest wall at the left."""
    found = np.zeros(breast.shape, np.uint8)
    inner = cv2.distanceTransform(breast.view(np.uint8), cv2.DIST_L2, 3) > 5
    if not inner.any():
        return found.view(bool)
    fat, brightest = np.percentile(pixels[inner], [10, 99.3])
    for level in LEVELS:
        bright = breast & (pixels > fat + level * (brightest - fat))
        opened = cv2.morphologyEx(bright.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
        outlines, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        for outline in outlines:
            area = cv2.contourArea(outline)
            if area < SMALLEST * np.count_nonzero(breast):
                continue
            hull = cv2.convexHull(outline)
            solidity = area / cv2.contourArea(hull)
            shape = np.zeros_like(found)
            cv2.fillConvexPoly(shape, hull, (1,))
            if solidity > 0.85 and _is_implant(shape, solidity, pixels, inner, brightest - fat):
                found |= shape
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * HALO + 1, 2 * HALO + 1))
    return breast & cv2.dilate(found, disc).view(bool)
