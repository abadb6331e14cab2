"""The paper's two images of a breast, each as a table over the 4,096 grey values."""

from dataclasses import dataclass

import cv2
import numpy as np

GREY_VALUES = 4096
_WHITE = GREY_VALUES - 1
_EXACT_COUNT = 1 << 24  # OpenCV counts in float32, which is exact this far.


@dataclass(frozen=True, eq=False)
class Scale:
    """One way to express a pixel's brightness.

    Attributes:
        name: What the names of its features begin with.
        values: ``(4096,)``, the value of each grey value. It never falls.
        top: Histograms span 0 to this.
    """

    name: str
    values: np.ndarray
    top: float


def look_up(grey: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Return ``table[grey]`` for 12-bit grey values in uint16, several times faster.

    ``grey`` is ``(H, W)`` and ``table`` ``(4096,)``. The result is a new array of the table's dtype.
    """
    padded = np.zeros(1 << 16, table.dtype)  # OpenCV wants an entry for every uint16.
    padded[:GREY_VALUES] = table
    return cv2.LUT(grey, padded)


def grey_counts(grey: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return ``(4096,)``: how often each 12-bit value of ``(H, W)`` ``grey`` occurs in a boolean mask.

    ``grey`` is uint16, and ``mask`` has its shape. The counts are int64.
    """
    counts = np.zeros(GREY_VALUES, np.int64)
    rows_at_once = max(1, _EXACT_COUNT // grey.shape[1])
    for top in range(0, len(grey), rows_at_once):
        rows = slice(top, top + rows_at_once)
        band = cv2.calcHist([grey[rows]], [0], mask[rows].view(np.uint8), [GREY_VALUES], [0, GREY_VALUES])
        counts += band.ravel().astype(np.int64)
    return counts


def _optical_density(grey: np.ndarray) -> np.ndarray:
    """Return the paper's optical density of 12-bit grey values. White, where it is infinite, is capped.

    It is log₁₀(4095 / (4095 − grey)), so it is 0 for black and rises with brightness.
    """
    below_white = np.minimum(grey, _WHITE - 1)
    return np.log10(_WHITE / (_WHITE - below_white))


_ALL_GREYS = np.arange(GREY_VALUES, dtype=float)
GREY_VALUE = Scale("gv", _ALL_GREYS, top=GREY_VALUES)
OPTICAL_DENSITY = Scale("od", _optical_density(_ALL_GREYS), top=np.log10(_WHITE))
SCALES = (GREY_VALUE, OPTICAL_DENSITY)
