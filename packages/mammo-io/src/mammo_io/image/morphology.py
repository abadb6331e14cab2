"""Operations on regions, which are contiguous ``(H, W)`` boolean arrays. Lengths are in pixels."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np


def depth(region: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the outside. What lies beyond the frame counts as inside.

    It is float32, and 0 outside the region.
    """
    return cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def grown(region: np.ndarray, radius: float) -> np.ndarray:
    """Return all that lies within ``radius`` of the region."""
    return depth(~region) <= radius


def opened(region: np.ndarray, radius: float) -> np.ndarray:
    """Return the region without its parts that are narrower than twice ``radius``."""
    return grown(depth(region) > radius, radius)


def closed(region: np.ndarray, radius: float) -> np.ndarray:
    """Return the region with the gaps filled that are narrower than twice ``radius``."""
    margin = int(radius) + 2  # So that a gap between the region and the frame stays open.
    padded = grown(np.pad(region, margin), radius)
    return depth(padded)[margin:-margin, margin:-margin] > radius


def contours_of(region: np.ndarray) -> Sequence[np.ndarray]:
    """Return the outlines of a region's pieces and of their holes, as OpenCV's lists of points.

    Each is ``(N, 1, 2)`` int32, and a point is (column, row).
    """
    contours, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return contours


def filled(contours: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Return the region of ``shape`` that lies on or inside any of the contours from `contours_of`."""
    inside = np.zeros(shape, np.uint8)
    for contour in contours:
        cv2.fillPoly(inside, [contour], (1,))
    return inside.view(bool)


def largest_piece(region: np.ndarray) -> np.ndarray:
    """Return the largest connected piece, with its holes filled. An empty region stays empty."""
    contours = contours_of(region)
    if not contours:
        return np.zeros(region.shape, bool)
    return filled([max(contours, key=cv2.contourArea)], region.shape)
