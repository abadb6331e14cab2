"""The search, from coarse to fine.

Lengths are in pixels of a canvas with the area of 1024×512, whatever the size of the real one.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from mammo_register.matching.plate import CELL, relax, spread, unfold
from mammo_register.matching.skin import Skin, skin_pull
from mammo_register.matching.texture import likelihoods, texture, texture_pull

_AREA, _SKIN_PIXEL = 1024 * 512, 4


class _Pass(NamedTuple):
    """Correlations are taken once, on pixels of size ``pixel`` and up to ``reach`` of them away.

    Then the plate takes a step for each blur.
    """

    pixel: int
    reach: int
    blurs: tuple[float, ...]
    bending: float


_TRIAL_PASSES = (_Pass(8, 10, (5, 5, 4, 4, 3, 3, 2, 2), 1.2), _Pass(8, 6, (3, 2, 2, 1.5, 1.5, 1), 0.4))
_FINAL_PASSES = (
    _Pass(4, 8, (4, 3, 3, 2, 2, 1.5, 1), 0.1),
    _Pass(4, 4, (2, 1.5, 1, 1), 0.06),
    _Pass(2, 4, (2, 1.5, 1, 0.8), 0.06),
)
# A smooth outline does not say how far the breast has slid along it, so the search has up to three starts.
_SLIDES, _CONVINCING = (0, -80, 80), 0.6
_BY_CHANCE = {8: 0.34, 4: 0.21, 2: 0.12}  # For each size of pixel.
_STRETCHING, _LEAST_SLACK = 7e-4, 8


def _shrunk(image: np.ndarray, shape: np.ndarray) -> np.ndarray:
    method = cv2.INTER_AREA if shape[0] <= len(image) else cv2.INTER_LINEAR
    return cv2.resize(image, shape[::-1].tolist(), interpolation=method)


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-12))


class Search:
    """Two canvases of one shape: the chest wall at the left, and zero outside the breast."""

    def __init__(self, fixed: np.ndarray, moving: np.ndarray) -> None:
        if fixed.ndim != 2 or fixed.shape != moving.shape:
            raise ValueError(f"images need one (H, W) shape, got {fixed.shape} and {moving.shape}")
        zoom = (_AREA / fixed.size) ** 0.5
        self._shape, self._size = (
            fixed.shape,
            np.rint(np.multiply(fixed.shape, zoom / CELL)).clip(3).astype(int) * CELL,
        )
        # A small canvas has no detail for the finest passes.
        self._passes = [step for step in _FINAL_PASSES if step.pixel > 0.75 * zoom]
        self._images = [image / np.float32(max(image.max(), 1e-30)) for image in (fixed, moving)]
        self._covers = [(image > 0).astype(np.float32) for image in (fixed, moving)]
        self._textures: dict[int, list[np.ndarray]] = {}

    def _aligned_textures(
        self, field: Callable[[tuple[int, ...]], np.ndarray], pixel: int
    ) -> tuple[np.ndarray, np.ndarray]:
        if pixel not in self._textures:
            shape, pairs = self._size // pixel, zip(self._images, self._covers, strict=True)
            self._textures[pixel] = [texture(_shrunk(i, shape), _shrunk(c, shape) > 0.99) for i, c in pairs]
        current, prior = self._textures[pixel]
        rows, columns = field(prior.shape) / pixel + np.indices(prior.shape, np.float32)
        return current, cv2.remap(prior, columns, rows, cv2.INTER_LINEAR)

    def _refined(self, nodes: np.ndarray, here: Skin, there: Skin, passes: Sequence[_Pass]) -> np.ndarray:
        for pixel, reach, blurs, bending in passes:
            aligned = self._aligned_textures(partial(spread, nodes), pixel)
            likelihood, start = likelihoods(*aligned, CELL // pixel, reach), nodes
            for blur in blurs:
                by_texture = texture_pull(likelihood, nodes - start, blur, pixel)
                by_skin = skin_pull(here, there, nodes, max(_LEAST_SLACK, blur * pixel))
                nodes = relax(nodes, by_texture.plus(by_skin), bending, _STRETCHING)
        return nodes

    def displacement(self) -> np.ndarray:
        """Return the ``(2, H, W)`` field that warps the second canvas onto the first. It never folds."""
        outlines = [_shrunk(cover, self._size // _SKIN_PIXEL) > 0.5 for cover in self._covers]
        if not all(outline.any() for outline in outlines):
            return np.zeros((2, *self._shape), np.float32)
        here, there = (Skin.of(outline, _SKIN_PIXEL) for outline in outlines)
        fronts_together = np.zeros((*self._size // CELL, 2)) + there.front - here.front
        best, highest = fronts_together, -np.inf
        for slide in _SLIDES:
            nodes = self._refined(fronts_together + np.array([slide, 0]), here, there, _TRIAL_PASSES)
            if (score := _correlation(*self._aligned_textures(partial(spread, nodes), 8))) > highest:
                best, highest = nodes, score
            if score > _CONVINCING:
                break
        nodes = unfold(self._refined(best, here, there, self._passes))
        return spread(nodes * (self._shape / self._size), self._shape)

    def agreement(self, displacement: np.ndarray) -> float:
        """Return how well the finest texture correlates under any method's field. Outlines play no part.

        At 1 it is as much as this search finds between one in ten pairs of unrelated breasts.
        """
        planes = (displacement * (self._size / self._shape)[:, None, None]).astype(np.float32)
        pixel = (self._passes or _TRIAL_PASSES)[-1].pixel
        current, prior = self._aligned_textures(
            lambda shape: np.stack([_shrunk(plane, np.array(shape)) for plane in planes]), pixel
        )
        return _correlation(current * (prior != 0), prior) / _BY_CHANCE[pixel]
