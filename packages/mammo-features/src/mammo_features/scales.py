"""The paper's two images of a breast, each as a table over the 4,096 grey values."""

from dataclasses import dataclass

import cv2
import numpy as np

GREY_VALUES = 4096


@dataclass(frozen=True, eq=False)
class Scale:
    """``values`` never falls as the grey value rises. Histograms span 0 to ``top``."""

    name: str
    values: np.ndarray
    top: float


def look_up(grey: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Return ``table[grey]`` for 12-bit grey values, several times faster."""
    padded = np.zeros(1 << 16, table.dtype)
    padded[:GREY_VALUES] = table
    return cv2.LUT(grey, padded)


def grey_counts(grey: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return how often each grey value occurs in a boolean mask."""
    band = max(1, (1 << 24) // grey.shape[1])  # OpenCV counts in float32, which is exact this far.
    counts = (
        cv2.calcHist(
            [grey[top : top + band]],
            [0],
            mask[top : top + band].view(np.uint8),
            [GREY_VALUES],
            [0, GREY_VALUES],
        )
        for top in range(0, len(grey), band)
    )
    return np.array([part.ravel() for part in counts], np.int64).sum(axis=0)


_GREY = np.arange(GREY_VALUES, dtype=float)
GREY_VALUE = Scale("gv", _GREY, GREY_VALUES)
OPTICAL_DENSITY = Scale("od", np.log10(4095 / (4095 - np.minimum(_GREY, 4094))), np.log10(4095))
SCALES = (GREY_VALUE, OPTICAL_DENSITY)
