"""Where the breast is."""

from typing import Literal

import cv2
import numpy as np

from mammo_io.errors import InputError
from mammo_io.mammogram import Mammogram

WORKING_SIDE = 768  # The outline is found on a reduced image about this long.
SKIN_LEVEL = 0.07  # The skin line's place between the background and the brightest tissue.
SMALLEST_BREAST = 0.01  # As a share of the frame.


def disc(radius: int) -> np.ndarray:
    """Return a round structuring element."""
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def _largest_piece(foreground: np.ndarray) -> np.ndarray:
    """Keep the largest connected region, with its holes filled."""
    outlines, _ = cv2.findContours(foreground, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    piece = np.zeros_like(foreground)
    if outlines:
        cv2.drawContours(piece, [max(outlines, key=cv2.contourArea)], -1, (255,), cv2.FILLED)
    return piece


def _skin_threshold(small: np.ndarray) -> float:
    split = int(cv2.threshold(small, 0, 1, cv2.THRESH_OTSU)[0]) + 1
    counts = np.bincount(small.ravel(), minlength=split + 1)
    dark, brighter = counts[:split], counts[split:].cumsum()
    if not (dark.any() and brighter[-1]):
        return np.inf
    background = 256 * np.add.reduceat(dark, range(0, split, 256)).argmax()
    tissue = split + np.searchsorted(brighter, 0.99 * brighter[-1])
    return float(background + SKIN_LEVEL * (tissue - background))


def breast_mask(image: Mammogram) -> np.ndarray:
    """Return the breast, with the pectoral muscle and without labels, as booleans on the source grid.

    Raises:
        InputError: The image is blank, or shows nothing as large as a breast.
    """
    rows, columns = image.pixels.shape
    step = max(1, round(max(rows, columns) / WORKING_SIDE))
    reduced = (max(1, columns // step), max(1, rows // step))
    small = cv2.blur(cv2.resize(image.pixels, reduced, interpolation=cv2.INTER_AREA), (3, 3))
    foreground = (small > _skin_threshold(small)).view(np.uint8)
    # Opening cuts the thin film borders through which labels hang on to the breast.
    brush = disc(max(small.shape) // 64)
    breast = _largest_piece(cv2.morphologyEx(foreground, cv2.MORPH_OPEN, brush))
    # It also cuts the skin where the fat behind it is black, so those notches are closed again.
    breast = _largest_piece(breast | cv2.morphologyEx(breast, cv2.MORPH_CLOSE, brush, borderValue=(0,)))
    if cv2.countNonZero(breast) < SMALLEST_BREAST * breast.size:
        raise InputError("no breast found: the image is blank or nearly so", image.path)
    return cv2.resize(breast, (columns, rows), interpolation=cv2.INTER_LINEAR) > 127


def bounding_box(mask: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns that a boolean mask occupies."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def chest_wall(mask: np.ndarray) -> Literal["left", "right"]:
    """Return the side of the image at which the breast is tallest, which need not be the frame's edge."""
    breast = mask[bounding_box(mask)]
    band = max(1, breast.shape[1] // 3)
    return "left" if np.count_nonzero(breast[:, :band]) >= np.count_nonzero(breast[:, -band:]) else "right"
