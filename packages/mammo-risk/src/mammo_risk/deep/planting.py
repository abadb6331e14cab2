"""Drawing masses into a real breast, to learn without any outcome what an encoder makes of one."""

from typing import NamedTuple

import cv2
import numpy as np

_MASSES = 4  # In each image.
_SPICULATED_SHARE = 0.6
# Lengths are shares of the canvas's rows. On a typical breast, masses are 7 to 17 mm across.
_RADII = (0.0143, 0.0366)
_SKIN_MARGIN = 0.045
_LEAST_APART = 0.16
_LEAST_RADIUS = 1.5  # Pixels.
_CONTRASTS = (0.25, 0.7)  # Shares of the breast's range of brightness.
# In radii.
_CORE = 0.8
_HALO = 2
_REACH = 3


class Planted(NamedTuple):
    """A canvas with masses. All three are ``(H, W)``.

    Attributes:
        canvas: Float32 in 0..1, with a background of 0.
        core: True in the middle of a mass.
        halo: True in and around a mass, where tissue is neither plainly that nor ordinary.
    """

    canvas: np.ndarray
    core: np.ndarray
    halo: np.ndarray


def _smooth_noise(rng: np.random.Generator, side: int, scale: float) -> np.ndarray:
    """Return a square of noise with an SD of 1, smoothed over ``scale`` pixels."""
    noise = cv2.GaussianBlur(rng.standard_normal((side, side), np.float32), (0, 0), scale)
    return noise / noise.std()


def _spicules(rng: np.random.Generator, distance: np.ndarray, radius: float) -> np.ndarray:
    """Return thin lines that fade outwards from a mass. ``distance`` is each pixel's from the centre."""
    centre = len(distance) // 2
    spicules = np.zeros_like(distance)
    for _ in range(rng.integers(12, 30)):
        angle = rng.uniform(0, 2 * np.pi)
        end_angle = angle + rng.normal(0, 0.15)
        length = radius * rng.uniform(1.5, _REACH)
        start = centre + 0.4 * radius * np.array([np.cos(angle), np.sin(angle)])
        end = centre + length * np.array([np.cos(end_angle), np.sin(end_angle)])
        line = np.zeros(distance.shape, np.uint8)
        cv2.line(line, start.astype(int).tolist(), end.astype(int).tolist(), (255,), 1, cv2.LINE_AA)
        fading = (1 - distance / length).clip(0) ** 0.7
        spicules += line / 255 * rng.uniform(0.2, 0.6) * fading
    return cv2.GaussianBlur(spicules, (0, 0), 0.6)


def _draw_mass(rng: np.random.Generator, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Return two squares: a lumpy mass's thickness in 0..1, and each pixel's distance from it in radii."""
    reach = int(_REACH * radius) + 1
    rows, columns = np.indices((2 * reach + 1, 2 * reach + 1), np.float32) - reach
    angle = rng.uniform(0, np.pi)
    stretch = rng.uniform(1, 1.4)
    along = (columns * np.cos(angle) + rows * np.sin(angle)) / stretch
    across = (rows * np.cos(angle) - columns * np.sin(angle)) * stretch**0.5
    radii = np.hypot(along, across) / radius

    lumps = 0.22 * _smooth_noise(rng, len(radii), radius / 3.5) * np.minimum(radii, 1)
    ball = np.sqrt((1 - (radii + lumps) ** 2).clip(0, 1)).astype(np.float32)
    thickness = cv2.GaussianBlur(ball, (0, 0), rng.uniform(0.08, 0.22) * radius)
    if rng.random() < _SPICULATED_SHARE:
        thickness = np.maximum(thickness, 0.6 * thickness + _spicules(rng, np.hypot(rows, columns), radius))
    return thickness, radii


def _places(rng: np.random.Generator, is_breast: np.ndarray) -> list[np.ndarray]:
    """Return up to `_MASSES` (row, column) places that are well inside an ``(H, W)`` breast, and apart."""
    rows = len(is_breast)
    depth = cv2.distanceTransform(np.pad(is_breast, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    free = np.argwhere(depth >= min(_SKIN_MARGIN * rows, depth.max()))
    places: list[np.ndarray] = []
    while len(free) and len(places) < _MASSES:
        places.append(free[rng.integers(len(free))])
        free = free[np.linalg.norm(free - places[-1], axis=1) > _LEAST_APART * rows]
    return places


def plant_masses(canvas: np.ndarray, rng: np.random.Generator) -> Planted:
    """Add a few irregular and spiculated masses to a breast.

    Args:
        canvas: ``(H, W)`` float32 in 0..1, with a background of 0. It is not changed.
        rng: Decides their places, sizes, shapes and contrasts.
    """
    is_breast = canvas > 0
    dark, bright = np.percentile(canvas[is_breast] if is_breast.any() else canvas, [1, 99.8])
    span = max(bright - dark, 1e-4)
    least_radius, greatest_radius = np.maximum(np.multiply(_RADII, len(canvas)), _LEAST_RADIUS)
    border = int(_REACH * greatest_radius) + 1  # A mass near the edge is drawn whole, and then cut.
    padded = np.pad(canvas, border)
    nearest = np.full(padded.shape, np.inf)

    for row, column in _places(rng, is_breast) + np.array(border):
        radius = np.exp(rng.uniform(np.log(least_radius), np.log(greatest_radius)))
        thickness, radii = _draw_mass(rng, radius)
        reach = len(radii) // 2
        square = np.s_[row - reach : row + reach + 1, column - reach : column + reach + 1]
        # A display's curve flattens towards white, so a mass adds less to dense tissue.
        headroom = ((bright - padded[square]) / span + 0.1).clip(0.2, 1)
        padded[square] += thickness * rng.uniform(*_CONTRASTS) * span * headroom
        nearest[square] = np.minimum(nearest[square], radii)

    inner = np.s_[border:-border, border:-border]
    planted = np.where(is_breast, padded[inner], 0)
    return Planted(planted / max(1, planted.max()), nearest[inner] < _CORE, nearest[inner] < _HALO)
