"""Smoothing within a mask, and two measures of line-like texture. Images are ``(H, W)`` float32."""

import cv2
import numpy as np

_WIDEST_DIRECT_BLUR = 3
_RIDGE_REACH = 8  # The blurs over which a pixel's surroundings are judged.
_DIRECTION_REACH = 4
_COHERENCE_REACH = 6
# These keep a ratio finite where there is no mask, no ridge or no edge.
_LEAST_COVER = 1e-4
_LEAST_RIDGE = 1e-6
_LEAST_EDGE = 1e-5


def _blurred(values: np.ndarray, blur: float) -> np.ndarray:
    """Blur with an SD of ``blur`` pixels. A wide blur is as good, and far quicker, on a reduced image."""
    if blur <= _WIDEST_DIRECT_BLUR:
        return cv2.GaussianBlur(values, (0, 0), blur)
    rows, columns = values.shape
    step = int(blur // 2)
    reduced = cv2.resize(values, (columns // step, rows // step), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(reduced, (0, 0), blur / step), (columns, rows))


class Smoother:
    """Gaussian means over a boolean mask alone, so that the air and the muscle do not leak in."""

    def __init__(self, mask: np.ndarray) -> None:
        self._inside = mask.astype(np.float32)
        self._gain_by_blur: dict[float, np.ndarray] = {}

    def __call__(self, values: np.ndarray, blur: float) -> np.ndarray:
        """Smooth ``(H, W)`` float32 values, with a standard deviation of ``blur`` pixels.

        The values have the mask's shape, and must be finite outside it too. The result fades to 0 far from
        the mask.
        """
        if blur not in self._gain_by_blur:
            cover = _blurred(self._inside, blur)
            self._gain_by_blur[blur] = 1 / (cover + _LEAST_COVER)
        return _blurred(values * self._inside, blur) * self._gain_by_blur[blur]


def bright_lines(image: np.ndarray, smooth: Smoother) -> np.ndarray:
    """Return 1 where the lines around a pixel are all bright ridges, and −1 where they are dark valleys."""
    curvature_across = cv2.Sobel(image, cv2.CV_32F, dx=2, dy=0)
    curvature_down = cv2.Sobel(image, cv2.CV_32F, dx=0, dy=2)
    twist = cv2.Sobel(image, cv2.CV_32F, dx=1, dy=1)
    elongation = cv2.magnitude(curvature_across - curvature_down, 2 * twist)  # 0 on a round spot.
    ridge = -elongation * (curvature_across + curvature_down)
    return smooth(ridge, _RIDGE_REACH) / (smooth(np.abs(ridge), _RIDGE_REACH) + _LEAST_RIDGE)


def coherence(image: np.ndarray, smooth: Smoother) -> np.ndarray:
    """Return 1 where the edges around a pixel are parallel, and 0 where they have no direction."""
    across = cv2.Sobel(image, cv2.CV_32F, dx=1, dy=0)
    down = cv2.Sobel(image, cv2.CV_32F, dx=0, dy=1)
    # The gradient at twice its angle, so that the two sides of a line add up instead of cancelling.
    cosine = smooth(across**2 - down**2, _DIRECTION_REACH)
    sine = smooth(2 * across * down, _DIRECTION_REACH)
    energy = smooth(across**2 + down**2, _DIRECTION_REACH)
    return smooth(cv2.magnitude(cosine, sine) / (energy + _LEAST_EDGE), _COHERENCE_REACH)
