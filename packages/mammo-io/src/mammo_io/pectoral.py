"""The pectoral muscle: the corner of an MLO view behind the bowed line across which it darkens most.

A line is three numbers: the column where it leaves the top, the row where it meets the chest wall, and its
bow as a share of its length. Points and directions are complex: column + row·i.
"""

import cv2
import numpy as np

from mammo_io.mammogram import Mammogram
from mammo_io.mask import Outline, bounding_box, enlarged

HEIGHT = 200  # The breast is scaled to this many rows, in which lengths are given.
SKIN = 5
WEAKEST_EDGE = 0.2  # Views that show no muscle score less.

_ALONG = (np.arange(32, dtype=np.float32) + 0.5) / 32


def _downhill(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return ``(H, W, 2)`` vectors towards the dark, whose length nears 1 at a clear edge of any contrast."""
    inner = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3) > SKIN
    inner[:, :2] = False
    smooth, weight = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 1), inner.astype(np.float32)
    slope = -np.dstack([cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)]) * weight[..., None]
    # A film darkens everywhere as the breast thins, which is no edge.
    around = cv2.GaussianBlur(np.dstack([slope, weight]), (0, 0), 6)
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


def _scores(lines: np.ndarray, downhill: np.ndarray) -> np.ndarray:
    points, tangents = _curves(lines)
    met = cv2.remap(downhill, points.real, points.imag, cv2.INTER_LINEAR).view(np.complex64)[..., 0]
    length = np.abs(tangents)
    across = (met.conj() * tangents).imag / length
    return across.mean(axis=1) * (length[:, 0] / HEIGHT) ** 0.35  # A short line fits by chance more easily.


def _grid(*axes: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes)).astype(np.float32)


def _edge(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray | None:
    """Return points down the muscle's edge, if it has one."""
    downhill, widest = _downhill(pixels, mask), np.count_nonzero(mask[:SKIN].any(axis=0)) + SKIN
    lines = _grid(
        np.arange(4, widest, 2.5), np.geomspace(0.12, 0.95, 30) * HEIGHT, np.linspace(-0.06, 0.1, 7)
    )
    lines = lines[lines[:, 0] < 1.3 * lines[:, 1]]
    best, steps = lines[np.argsort(_scores(lines, downhill))[-12:]], _grid(*[np.linspace(-1, 1, 5)] * 3)
    nearby = best[:, None] * (1 + steps * [0, 0.05, 0]) + steps * [1.6, 0, 0.018]
    lines = nearby.reshape(-1, 3).astype(np.float32)
    scores = _scores(lines, downhill)
    line = lines[scores.argmax()]
    return np.r_[line[0], _curves(line[None])[0][0], 1j * line[1]] if scores.max() > WEAKEST_EDGE else None


def muscle_in(outline: Outline) -> np.ndarray:
    """Return the muscle on the outline's reduced grid."""
    muscle, box = np.zeros_like(outline.mask), bounding_box(outline.mask)
    pixels, mask = outline.pixels[box][outline.upright], outline.mask[box][outline.upright]
    rows, columns = mask.shape
    width = min(max(2, round(HEIGHT * columns / rows)), 2 * HEIGHT)
    edge = _edge(
        cv2.resize(pixels, (width, HEIGHT), interpolation=cv2.INTER_AREA), enlarged(mask, (HEIGHT, width))
    )
    if edge is not None:
        reach = np.interp((np.arange(rows) + 0.5) * HEIGHT / rows - 0.5, edge.imag, edge.real + 0.5, right=0)
        muscle[box][outline.upright] = mask & (np.arange(columns) + 0.5 < reach[:, None] * columns / width)
    return muscle


def pectoral_mask(image: Mammogram) -> np.ndarray:
    """Return the pectoral muscle as booleans on the source grid; all false in a CC view, or if none shows."""
    if image.view == "CC":
        return np.zeros(image.pixels.shape, bool)
    return enlarged(muscle_in(Outline.of(image)), image.pixels.shape)
