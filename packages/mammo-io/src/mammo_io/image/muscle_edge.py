"""The search for the pectoral muscle's edge: the bowed line across which a breast darkens most.

The breast is upright with its chest wall at the left, and is scaled to `HEIGHT` rows. Lengths are in those
pixels. A line is three numbers: the column where it leaves the top, the row where it meets the chest wall,
and its bow as a share of its length. Points and directions are complex: column + row·i.
"""

from typing import NamedTuple

import cv2
import numpy as np

HEIGHT = 200
SKIN = 5  # Edges this near to the outline are ignored.
WALL = 3  # The detector's or the film's own edge lies this near to the chest wall.
BLURS = {1.0: 0.7, 2.5: 0.3}  # The weight of the edges that show at each blur.
TREND_REMOVED = 0.7  # The share of the surroundings' mean slope that is taken from each slope.

# Of the muscle, at the top.
USUAL_WIDTH = 40
FULL_WIDTH = 60
FLATTEST = 1.3  # The greatest width for each unit of its height.

# The powers of a line's length and width by which its clarity is multiplied.
LENGTH_POWER = 0.45
WIDTH_POWER = 0.4
AREA_COST = 0.35  # What a line's score would lose by taking the whole breast.

LINES_REFINED = 12
POINTS_ON_LINE = 32

_ALONG = (np.arange(POINTS_ON_LINE, dtype=np.float32) + 0.5) / POINTS_ON_LINE  # From 0 at the top to 1.
_TINY = 1e-6  # Keeps a divisor above zero.


class Edge(NamedTuple):
    """The likeliest edge of the muscle: complex ``points`` from the top to the chest wall, and its score."""

    points: np.ndarray
    score: float


class _Curves(NamedTuple):
    """``(N, POINTS_ON_LINE)`` points along lines, and tangents that are about as long as their line."""

    points: np.ndarray
    tangents: np.ndarray


def _blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    """Blur an ``(H, W)`` image, or each channel of an ``(H, W, C)`` one, by a Gaussian."""
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _downhill(pixels: np.ndarray, mask: np.ndarray, blur: float) -> np.ndarray:
    """Return ``(H, W, 2)`` vectors towards the dark, whose length nears 1 at a clear edge of any contrast.

    Their parts are (column, row). They are zero outside the breast, at the skin and at the chest wall.

    ``pixels`` and ``mask`` are as for `best_edge`, and ``blur`` is a Gaussian's standard deviation.
    """
    inner = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3) > SKIN
    inner[:, :WALL] = False
    weight = inner.astype(np.float32)

    inside = mask.astype(np.float32)
    smooth = _blurred(pixels * inside, blur) / (_blurred(inside, blur) + _TINY)  # No air is blurred in.
    rightwards = cv2.Sobel(smooth, cv2.CV_32F, dx=1, dy=0)
    downwards = cv2.Sobel(smooth, cv2.CV_32F, dx=0, dy=1)
    slope = -np.dstack([rightwards, downwards]) * weight[..., None]

    # A film darkens everywhere as the breast thins, which is no edge.
    around = _blurred(np.dstack([slope, weight]), 6 * blur**0.5)
    slope_around = around[..., :2]
    weight_around = around[..., 2:]
    slope -= TREND_REMOVED * slope_around / (weight_around + _TINY)

    steepness = np.hypot(slope[..., 0], slope[..., 1])
    usual_steepness = np.median(steepness[inner]) if inner.any() else 0
    return slope * (weight / (steepness + 2 * usual_steepness + 1))[..., None]


def _curves(lines: np.ndarray) -> _Curves:
    """Return the parabolas for ``(N, 3)`` lines."""
    top, bottom, bow = lines.T[..., None]
    chord = 1j * bottom - top
    bulge = 4j * bow * _ALONG * (1 - _ALONG)  # A factor of i turns the chord by a right angle.
    bulge_slope = 4j * bow * (1 - 2 * _ALONG)
    return _Curves(points=top + chord * (_ALONG - bulge), tangents=chord * (1 - bulge_slope))


def _scores(lines: np.ndarray, downhill: np.ndarray, breast_area: int) -> np.ndarray:
    """Return how well each of ``(N, 3)`` lines fits the vectors from `_downhill`. Higher is better.

    ``lines`` and ``downhill`` must be float32. ``breast_area`` is in pixels, and positive.
    """
    points, tangents = _curves(lines)
    downhill_at_points = cv2.remap(downhill, points.real, points.imag, cv2.INTER_LINEAR)
    directions = downhill_at_points.view(np.complex64)[..., 0]
    length = np.abs(tangents)
    darkening_across = (directions.conj() * tangents).imag / length
    clarity = darkening_across.mean(axis=1)

    top, bottom, bow = lines.T
    # A short line fits by chance more easily, and a narrow one may be a skin fold inside the muscle.
    length_credit = (length[:, 0] / HEIGHT) ** LENGTH_POWER
    width_credit = (top.clip(1, FULL_WIDTH) / USUAL_WIDTH) ** WIDTH_POWER
    # The more a line takes, the clearer it must be, or it would cut through dense tissue.
    triangle = top * bottom / 2
    bulge = 2 / 3 * bow * (top**2 + bottom**2)
    return clarity * (length_credit * width_credit) - AREA_COST * (triangle + bulge) / breast_area


def _combinations(*axes: np.ndarray) -> np.ndarray:
    """Return every combination of one value from each axis, as ``(N, len(axes))`` float32."""
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes)).astype(np.float32)


def _coarse_lines(mask: np.ndarray) -> np.ndarray:
    """Return ``(N, 3)`` float32 lines that cover all plausible edges in a ``(HEIGHT, W)`` boolean mask."""
    breast_width_at_top = np.count_nonzero(mask[:SKIN].any(axis=0))
    tops = np.arange(4, breast_width_at_top + SKIN, 2.5)
    bottoms = np.geomspace(0.12, 0.95, 30) * HEIGHT
    bows = np.linspace(-0.06, 0.1, 7)
    lines = _combinations(tops, bottoms, bows)
    top, bottom, _ = lines.T
    return lines[top < FLATTEST * bottom]


def _lines_near(lines: np.ndarray) -> np.ndarray:
    """Return 125 lines around each of the coarse ones, which fill the gaps to its neighbours.

    ``(N, 3)`` lines give ``(125 * N, 3)`` float32.
    """
    offsets = np.linspace(-1, 1, 5)
    steps = _combinations(offsets, offsets, offsets)
    stretch = 1 + steps * [0, 0.05, 0]  # The coarse bottoms are spaced by a factor.
    shift = steps * [1.6, 0, 0.018]
    nearby = lines[:, None] * stretch + shift
    return nearby.reshape(-1, 3).astype(np.float32)


def best_edge(pixels: np.ndarray, mask: np.ndarray) -> Edge:
    """Return the likeliest edge in ``(HEIGHT, W)`` uint16 pixels and their boolean breast mask."""
    downhill = np.sum([weight * _downhill(pixels, mask, blur) for blur, weight in BLURS.items()], axis=0)
    breast_area = max(1, int(np.count_nonzero(mask)))

    coarse = _coarse_lines(mask)
    worst_to_best = np.argsort(_scores(coarse, downhill, breast_area))
    fine = _lines_near(coarse[worst_to_best[-LINES_REFINED:]])
    scores = _scores(fine, downhill, breast_area)

    line = fine[scores.argmax()]
    top, bottom, _ = line
    between = _curves(line[None]).points[0]
    return Edge(np.r_[top, between, 1j * bottom], float(scores.max()))
