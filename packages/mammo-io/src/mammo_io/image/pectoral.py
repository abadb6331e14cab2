"""The pectoral muscle: the corner of an MLO view behind the bowed line across which it darkens most.

A line is three numbers: the column where it leaves the top, the row where it meets the chest wall, and its
bow as a share of its length. Points and directions are complex: column + row·i.
"""

from typing import NamedTuple

import cv2
import numpy as np

from mammo_io.image.mammogram import Mammogram
from mammo_io.image.mask import Outline, bounding_box, enlarged
from mammo_io.image.silhouette import Posture

SIDE_VIEWS = ("MLO", "LMO", "ML", "LM", "SIO", "ISO", "AT")  # Those that show the muscle in a corner.
HEIGHT = 200  # The breast is scaled to this many rows, in which lengths are given.
SKIN = 5
WALL = 3  # The detector's or the film's own edge lies this near to the chest wall.
BLURS = {1.0: 0.7, 2.5: 0.3}  # The weight of the edges that show at each blur.
USUAL_WIDTH, FULL_WIDTH = 40, 60  # Of the muscle, at the top.
AREA_COST = 0.35  # What a line's score would lose by taking the whole breast.
WEAKEST_EDGE = 0.09  # Views that show no muscle score less.

_ALONG = (np.arange(32, dtype=np.float32) + 0.5) / 32


class Edge(NamedTuple):
    """The likeliest edge of the muscle: points down it, and how clear it is."""

    points: np.ndarray
    score: float


def _downhill(pixels: np.ndarray, mask: np.ndarray, blur: float) -> np.ndarray:
    """Return ``(H, W, 2)`` vectors towards the dark, whose length nears 1 at a clear edge of any contrast."""
    inner = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3) > SKIN
    inner[:, :WALL] = False
    weight = inner.astype(np.float32)
    inside = mask.astype(np.float32)
    smooth = cv2.GaussianBlur(pixels * inside, (0, 0), blur) / (cv2.GaussianBlur(inside, (0, 0), blur) + 1e-6)
    slope = -np.dstack([cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)]) * weight[..., None]
    # A film darkens everywhere as the breast thins, which is no edge.
    around = cv2.GaussianBlur(np.dstack([slope, weight]), (0, 0), 6 * blur**0.5)
    slope -= 0.7 * around[..., :2] / (around[..., 2:] + 1e-6)
    steepness = np.hypot(slope[..., 0], slope[..., 1])
    usual = np.median(steepness[inner]) if inner.any() else 0
    return slope * (weight / (steepness + 2 * usual + 1))[..., None]


def _curves(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return points along each line, and the tangents there."""
    top, bottom, bow = lines.T[..., None]
    chord = 1j * bottom - top
    points = top + chord * (_ALONG - 4j * bow * _ALONG * (1 - _ALONG))
    return points, chord * (1 - 4j * bow * (1 - 2 * _ALONG))


def _scores(lines: np.ndarray, downhill: np.ndarray, breast_area: int) -> np.ndarray:
    points, tangents = _curves(lines)
    met = cv2.remap(downhill, points.real, points.imag, cv2.INTER_LINEAR).view(np.complex64)[..., 0]
    length = np.abs(tangents)
    clarity = ((met.conj() * tangents).imag / length).mean(axis=1)
    top, bottom, bow = lines.T
    # A short line fits by chance more easily, and a narrow one may be a skin fold inside the muscle.
    credit = (length[:, 0] / HEIGHT) ** 0.45 * (top.clip(1, FULL_WIDTH) / USUAL_WIDTH) ** 0.4
    # The more a line takes, the clearer it must be, or it would cut through dense tissue.
    area = top * bottom / 2 + 2 / 3 * bow * (top**2 + bottom**2)
    return clarity * credit - AREA_COST * area / breast_area


def _grid(*axes: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes)).astype(np.float32)


def _best_edge(pixels: np.ndarray, mask: np.ndarray) -> Edge:
    downhill = np.sum([weight * _downhill(pixels, mask, blur) for blur, weight in BLURS.items()], axis=0)
    area = max(1, int(np.count_nonzero(mask)))
    widest = np.count_nonzero(mask[:SKIN].any(axis=0)) + SKIN
    lines = _grid(
        np.arange(4, widest, 2.5), np.geomspace(0.12, 0.95, 30) * HEIGHT, np.linspace(-0.06, 0.1, 7)
    )
    lines = lines[lines[:, 0] < 1.3 * lines[:, 1]]
    best = lines[np.argsort(_scores(lines, downhill, area))[-12:]]
    steps = _grid(*[np.linspace(-1, 1, 5)] * 3)
    nearby = best[:, None] * (1 + steps * [0, 0.05, 0]) + steps * [1.6, 0, 0.018]
    lines = nearby.reshape(-1, 3).astype(np.float32)
    scores = _scores(lines, downhill, area)
    line = lines[scores.argmax()]
    points, _ = _curves(line[None])
    return Edge(np.r_[line[0], points[0], 1j * line[1]], float(scores.max()))


def _scaled(outline: Outline) -> tuple[np.ndarray, np.ndarray]:
    """Return the breast's pixels and mask: cropped, upright, and `HEIGHT` rows tall."""
    box = bounding_box(outline.mask)
    pixels = outline.pixels[box][outline.upright]
    mask = outline.mask[box][outline.upright]
    rows, columns = mask.shape
    width = min(max(2, round(HEIGHT * columns / rows)), 2 * HEIGHT)
    return cv2.resize(pixels, (width, HEIGHT), interpolation=cv2.INTER_AREA), enlarged(mask, (HEIGHT, width))


def _is_side_view(mask: np.ndarray, edge: Edge) -> bool:
    """The weights are rounded from a logistic regression that tells real MLO views from CC views."""
    posture = Posture.of(mask)
    return posture.top + 1.5 * posture.nipple + edge.score > 1.3


def muscle_in(outline: Outline, view: str | None) -> np.ndarray:
    """Return the muscle on the outline's reduced grid; all false if the view has none, or none shows."""
    muscle = np.zeros_like(outline.mask)
    if view and view not in SIDE_VIEWS:
        return muscle
    pixels, mask = _scaled(outline)
    edge = _best_edge(pixels, mask)
    if edge.score <= WEAKEST_EDGE or not (view or _is_side_view(mask, edge)):
        return muscle
    corner = muscle[bounding_box(outline.mask)][outline.upright]
    rows, columns = corner.shape
    scaled_rows = (np.arange(rows) + 0.5) * HEIGHT / rows - 0.5
    reach = np.interp(scaled_rows, edge.points.imag, edge.points.real + 0.5, right=0)
    corner[:] = np.arange(columns) + 0.5 < reach[:, None] * columns / mask.shape[1]
    return muscle & outline.mask


def pectoral_mask(image: Mammogram) -> np.ndarray:
    """Return the pectoral muscle as booleans on the source grid.

    It is all false in a view from above, such as CC, and if no muscle shows. If the view is unknown, the
    breast's shape tells which kind it is.
    """
    if image.view and image.view not in SIDE_VIEWS:
        return np.zeros(image.pixels.shape, bool)
    return enlarged(muscle_in(Outline.of(image), image.view), image.pixels.shape)
