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


_GREY = np.arange(GREY_VALUES, dtype=float)
GREY_VALUE = Scale("gv", _GREY, GREY_VALUES)
OPTICAL_DENSITY = Scale("od", np.log10(4095 / (4095 - np.minimum(_GREY, 4094))), np.log10(4095))
SCALES = (GREY_VALUE, OPTICAL_DENSITY)
