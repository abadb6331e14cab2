"""Local fluctuation and how roughness grows with scale: features 11 to 17.

Pixels outside the region take no part. Both scales rise with the grey value, so they share the extrema.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from mammo_features.intensity import ratio
from mammo_features.scales import GREY_VALUES, SCALES, look_up

ROUGHNESS_NAMES = (
    *("fluctuation_mean", "fluctuation_sd", "fluctuation_skewness"),
    *("fractal_variation", "fractal_morphology", "edgeness_slope", "gaussian_subtraction_slope"),
)
RADII = (1, 2, 4, 8, 16)

_TABLES = [scale.values.astype(np.float32) for scale in SCALES]
_SQUARE, _CROSS = (cv2.getStructuringElement(shape, (3, 3)) for shape in (cv2.MORPH_RECT, cv2.MORPH_CROSS))


def _extrema(
    grey: np.ndarray, mask: np.ndarray, element: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the highest and lowest grey value within each of the radii."""
    high, low = grey * mask, np.where(mask, grey, GREY_VALUES - 1)
    for steps in np.diff(RADII, prepend=0).tolist():
        high, low = cv2.dilate(high, element, iterations=steps), cv2.erode(low, element, iterations=steps)
        yield high, low


def _mean_gap(a: np.ndarray, b: np.ndarray, mask: np.ndarray) -> float:
    return ratio(cv2.norm(a, b, cv2.NORM_L1, mask), cv2.countNonZero(mask))


def _mean_ranges(high: np.ndarray, low: np.ndarray, mask: np.ndarray) -> list[float]:
    return [_mean_gap(look_up(high, table), look_up(low, table), mask) for table in _TABLES]


def _edgeness(images: Sequence[np.ndarray], mask: np.ndarray, radius: int) -> list[float]:
    sums, pairs = np.zeros(len(images)), 0
    for here, there in ((np.s_[radius:], np.s_[:-radius]), (np.s_[:, radius:], np.s_[:, :-radius])):
        if (both := mask[here] & mask[there]).size:
            sums += [cv2.norm(image[here], image[there], cv2.NORM_L1, both) for image in images]
            pairs += cv2.countNonZero(both)
    return [ratio(total, pairs) for total in sums]


def _gaussian_residuals(images: Sequence[np.ndarray], mask: np.ndarray, radius: int) -> list[float]:
    def blurred(image: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(
            image, (8 * radius + 1, 8 * radius + 1), radius, borderType=cv2.BORDER_CONSTANT
        )

    weight = np.maximum(blurred(mask.astype(np.float32)), 1e-30)
    return [_mean_gap(image, blurred(image) / weight, mask) for image in images]


def _slope(roughness: np.ndarray, otherwise: float) -> float:
    """Fit log roughness on log radius, over the radii at which there is any."""
    rough = roughness > 0
    return np.polyfit(np.log(RADII)[rough], np.log(roughness[rough]), 1)[0] if rough.sum() > 1 else otherwise


def _moments(values: np.ndarray) -> list[float]:
    mean = values.mean(dtype=float)
    centred = values.astype(float) - mean
    squares = centred * centred
    return [mean, squares.mean() ** 0.5, ratio((squares * centred).mean(), squares.mean() ** 1.5)]


def roughness_features(grey: np.ndarray, region: np.ndarray) -> list[list[float]]:
    """Return the seven features on each of `SCALES`. A flat region has dimension 2 and slopes of 0."""
    mask = region.view(np.uint8)
    images = [look_up(grey, table) for table in _TABLES]
    # Measuring from the region's darkest value keeps a flat region exactly flat under blurring.
    raised = [(image - cv2.minMaxLoc(image, mask)[0]) * region for image in images]
    squares = list(_extrema(grey, mask, _SQUARE))
    by_method = np.array(
        [
            [_mean_ranges(high, low, mask) for high, low in squares],
            [_mean_ranges(high, low, mask) for high, low in _extrema(grey, mask, _CROSS)],
            [_edgeness(images, mask, radius) for radius in RADII],
            [_gaussian_residuals(raised, mask, radius) for radius in RADII],
        ]
    )
    high, low = squares[RADII.index(2)]
    features = []
    for image, table, (square, diamond, edges, residuals) in zip(
        images, _TABLES, by_method.transpose(2, 0, 1), strict=True
    ):
        fluctuation = np.maximum(look_up(high, table) - image, image - look_up(low, table))[region]
        slopes = [3 - _slope(square, 1), 3 - _slope(diamond, 1), _slope(edges, 0), _slope(residuals, 0)]
        features.append(_moments(fluctuation) + slopes)
    return features
