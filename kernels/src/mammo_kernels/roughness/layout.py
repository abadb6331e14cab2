"""A masked image in the form that the loops take: flattened, with a margin of zeros on every side."""

from math import ceil
from typing import NamedTuple

import numpy as np
from numpy import uint16, uint32

from mammo_kernels.simd import STRIP, compiled

RADII = (1, 2, 4, 8, 16)
"""The scales at which roughness is measured, in pixels. Each is twice the one before."""

REACH = 4  # Of a Gaussian kernel, in standard deviations.
_MARGIN = REACH * RADII[-1]
_MAX_PIXELS = 1 << 32  # Flat indices have 32 bits.


class Layout(NamedTuple):
    """A region of an image, on a padded grid whose width is a whole number of strips.

    Attributes:
        grey: ``(rows * width,)`` uint16, 0 outside the region.
        inverted: Likewise, the highest possible grey value minus ``grey``.
        places: uint32 flat indices of the region's pixels, in rising order.
        occupied: ``(width // STRIP, rows)``: whether that strip of that row has a pixel of the region.
        rows: The height of the padded grid.
        width: Its width.
    """

    grey: np.ndarray
    inverted: np.ndarray
    places: np.ndarray
    occupied: np.ndarray
    rows: int
    width: int


@compiled
def _fill(
    image: np.ndarray,
    mask: np.ndarray,
    highest: int,
    width: int,
    grey: np.ndarray,
    inverted: np.ndarray,
    places: np.ndarray,
    occupied: np.ndarray,
) -> None:
    """Fill the zeroed arrays of a `Layout` from an ``(H, W)`` image and mask.

    ``places`` needs one spare element: to avoid a branch, every pixel is written and only some are kept. The
    image is uint16 and the mask boolean. ``highest`` is as for `lay_out`, and ``width`` is the padded one.
    """
    count = np.uint64(0)
    for row in range(len(image)):
        values = image[row]
        inside = mask[row]
        start = (row + _MARGIN) * width + _MARGIN
        grey_row = grey[start:]
        inverted_row = inverted[start:]
        for x in range(len(values)):
            value = values[x]
            grey_row[x] = value if inside[x] else 0
            inverted_row[x] = highest - value if inside[x] else 0
        for left in range(0, len(values), STRIP):
            strip = inside[left : left + STRIP]
            count_before = count
            for x in range(len(strip)):
                places[count] = start + left + x
                count += np.uint64(strip[x])
            occupied[(left + _MARGIN) // STRIP, row + _MARGIN] = count > count_before


def lay_out(image: np.ndarray, mask: np.ndarray, highest: int) -> Layout:
    """Lay out the ``(H, W)`` uint16 values inside a boolean mask. None may exceed ``highest``.

    Raises:
        ValueError: If the mask is empty, or the padded grid has 2³² pixels or more.
    """
    rows = len(image) + 2 * _MARGIN
    strips = ceil((image.shape[1] + 2 * _MARGIN) / STRIP)
    width = strips * STRIP
    count = np.count_nonzero(mask)
    if not count or rows * width >= _MAX_PIXELS:
        raise ValueError("the region is empty, or its image has over 2³² pixels")
    grey, inverted = np.zeros((2, rows * width), uint16)
    places = np.empty(count + 1, uint32)
    occupied = np.zeros((strips, rows), bool)
    image = np.ascontiguousarray(image)
    mask = np.ascontiguousarray(mask)
    _fill(image, mask, highest, width, grey, inverted, places, occupied)
    return Layout(grey, inverted, places[:count], occupied, rows, width)
