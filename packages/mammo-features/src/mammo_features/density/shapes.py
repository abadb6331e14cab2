"""Smoothing within a mask, and two measures of line-like texture."""

import cv2
import numpy as np


def _blurred(values: np.ndarray, blur: float) -> np.ndarray:
    """A wide blur is done on a reduced image, which is as good and far quicker."""
    if blur <= 3:
        return cv2.GaussianBlur(values, (0, 0), blur)
    rows, columns = values.shape
    step = int(blur // 2)
    reduced = cv2.resize(values, (columns // step, rows // step), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(reduced, (0, 0), blur / step), (columns, rows))


class Smoother:
    """Gaussian means over a boolean mask alone, so that the air and the muscle do not leak in."""

    def __init__(self, mask: np.ndarray) -> None:
        self._inside = mask.astype(np.float32)
        self._weights: dict[float, np.ndarray] = {}

    def __call__(self, values: np.ndarray, blur: float) -> np.ndarray:
        """Smooth ``(H, W)`` float32 values, with a standard deviation of ``blur`` pixels."""
        if blur not in self._weights:
            self._weights[blur] = 1 / (_blurred(self._inside, blur) + 1e-4)
        return _blurred(values * self._inside, blur) * self._weights[blur]


def bright_lines(image: np.ndarray, smooth: Smoother) -> np.ndarray:
    """Return 1 where the lines around a pixel are all bright ridges, and −1 where they are dark valleys."""
    across = cv2.Sobel(image, -1, 2, 0)
    down = cv2.Sobel(image, -1, 0, 2)
    elongation = cv2.magnitude(across - down, 2 * cv2.Sobel(image, -1, 1, 1))
    ridge = -elongation * (across + down)
    return smooth(ridge, 8) / (smooth(np.abs(ridge), 8) + 1e-6)


def coherence(image: np.ndarray, smooth: Smoother) -> np.ndarray:
    """Return 1 where the edges around a pixel are parallel, and 0 where they have no direction."""
    across = cv2.Sobel(image, -1, 1, 0)
    down = cv2.Sobel(image, -1, 0, 1)
    directed = cv2.magnitude(smooth(across**2 - down**2, 4), smooth(2 * across * down, 4))
    return smooth(directed / (smooth(across**2 + down**2, 4) + 1e-5), 6)
