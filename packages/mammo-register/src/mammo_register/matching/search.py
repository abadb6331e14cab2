"""The search, from coarse to fine.

Lengths are in the pixels of the search's canvas, which has about the area of 1024×512 whatever the size of
the real one. ``nodes`` are the plate's, as `mammo_register.matching.plate` describes them. A field has
channel 0 along rows, and points from a place in the current image to that tissue in the prior.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mammo_register.matching.plate import CELL, relax, spread, unfold
from mammo_register.matching.skin import Skin, skin_pull
from mammo_register.matching.texture import likelihoods, texture, texture_pull


class _Pass(NamedTuple):
    """Correlations are taken once, and then the plate takes a step for each blur.

    Attributes:
        pixel: The size of the pixels that are correlated.
        reach: The largest shift that is tried, in those pixels.
        blurs: How widely each step blurs the likelihoods of the shifts, in those pixels.
        bending: How strongly the plate resists bending.
    """

    pixel: int
    reach: int
    blurs: tuple[float, ...]
    bending: float


_TRIAL_PIXEL = 8
_TRIAL_PASSES = (
    _Pass(pixel=_TRIAL_PIXEL, reach=10, blurs=(5, 5, 4, 4, 3, 3, 2, 2), bending=1.2),
    _Pass(pixel=_TRIAL_PIXEL, reach=6, blurs=(3, 2, 2, 1.5, 1.5, 1), bending=0.4),
)
_FINAL_PASSES = (
    _Pass(pixel=4, reach=8, blurs=(4, 3, 3, 2, 2, 1.5, 1), bending=0.1),
    _Pass(pixel=4, reach=4, blurs=(2, 1.5, 1, 1), bending=0.06),
    _Pass(pixel=2, reach=4, blurs=(2, 1.5, 1, 0.8), bending=0.06),
)
# A smooth outline does not say how far the breast has slid along it, so the search has up to three starts.
_START_SLIDES = (0, -80, 80)
_CONVINCING_CORRELATION = 0.6  # After a start that reaches this, no other is tried.
_CHANCE_CORRELATION = {8: 0.34, 4: 0.21, 2: 0.12}  # For each size of pixel.

_CANVAS_AREA = 1024 * 512
_LEAST_CELLS = 3  # Bending needs three nodes in a line.
_FINEST_PIXEL = 0.75  # In the real canvas's pixels. A pass with finer ones would find no detail.
_SKIN_PIXEL = 4
_LEAST_SKIN_SLACK = 8
_STRETCHING = 7e-4


def _resized(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return a 2D image with these rows and columns: averaged if it shrinks, and else interpolated."""
    rows, columns = shape
    method = cv2.INTER_AREA if rows <= len(image) else cv2.INTER_LINEAR
    return cv2.resize(image, (columns, rows), interpolation=method)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Return the correlation of two textures of one shape, taking their means as zero."""
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))


class _Breast:
    """One ``(H, W)`` float32 canvas, zero outside the breast, with its texture and outline on any grid."""

    def __init__(self, canvas: np.ndarray) -> None:
        self._image = canvas / np.float32(max(canvas.max(), 1e-30))
        self._cover = (canvas > 0).astype(np.float32)
        self._textures: dict[tuple[int, int], np.ndarray] = {}

    def texture(self, shape: tuple[int, int]) -> np.ndarray:
        """Return the `texture` on a grid of this shape. It is kept for later calls, so do not modify it."""
        if shape not in self._textures:
            wholly_inside = _resized(self._cover, shape) > 0.99
            self._textures[shape] = texture(_resized(self._image, shape), wholly_inside)
        return self._textures[shape]

    def mask(self, shape: tuple[int, int]) -> np.ndarray:
        """Return which pixels of a grid of this shape are mostly breast."""
        return _resized(self._cover, shape) > 0.5


class Search:
    """The search for the field between two canvases.

    Args:
        current: ``(H, W)`` float32, with the chest wall at the left and zero outside the breast.
        prior: The same, of the same shape.
    """

    def __init__(self, current: np.ndarray, prior: np.ndarray) -> None:
        if current.ndim != 2 or current.shape != prior.shape:
            raise ValueError(f"images need one (H, W) shape, got {current.shape} and {prior.shape}")
        self._current = _Breast(current)
        self._prior = _Breast(prior)
        self._real_shape = current.shape

        zoom = (_CANVAS_AREA / current.size) ** 0.5
        cells = np.rint(np.multiply(current.shape, zoom / CELL)).clip(min=_LEAST_CELLS)
        self._search_shape = cells.astype(int) * CELL
        self._final_passes = [each for each in _FINAL_PASSES if each.pixel > _FINEST_PIXEL * zoom]

    def _grid(self, pixel: int) -> tuple[int, int]:
        """Return the rows and columns of the search's canvas in pixels of this size."""
        rows, columns = (self._search_shape // pixel).tolist()
        return rows, columns

    def _aligned_textures(self, field: np.ndarray, pixel: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the current texture, and the prior's warped by a ``(2, *self._grid(pixel))`` field.

        The field is float32, in the search's pixels whatever ``pixel`` is. Both results are on its grid.
        """
        grid = self._grid(pixel)
        rows, columns = field / pixel + np.indices(grid, np.float32)
        warped = cv2.remap(self._prior.texture(grid), columns, rows, cv2.INTER_LINEAR)
        return self._current.texture(grid), warped

    def _textures_under_plate(self, nodes: np.ndarray, pixel: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the current texture, and the prior's warped by the plate, in pixels of this size."""
        return self._aligned_textures(spread(nodes, self._grid(pixel)), pixel)

    def _refined(
        self, nodes: np.ndarray, current_skin: Skin, prior_skin: Skin, passes: Sequence[_Pass]
    ) -> np.ndarray:
        """Return the nodes after every step of these passes."""
        for pixel, reach, blurs, bending in passes:
            start = nodes
            current, prior = self._textures_under_plate(start, pixel)
            likelihood = likelihoods(current, prior, CELL // pixel, reach)
            for blur in blurs:
                by_texture = texture_pull(likelihood, nodes - start, blur, pixel)
                slack = max(_LEAST_SKIN_SLACK, blur * pixel)
                by_skin = skin_pull(current_skin, prior_skin, nodes, slack)
                nodes = relax(nodes, by_texture.plus(by_skin), bending, _STRETCHING)
        return nodes

    def _best_trial(self, current_skin: Skin, prior_skin: Skin) -> np.ndarray:
        """Return the nodes after the coarse passes, from the start whose textures then correlate best."""
        at_rest = np.zeros((*self._grid(CELL), 2))
        fronts_together = at_rest + prior_skin.front - current_skin.front
        best_nodes = fronts_together
        best_correlation = -np.inf
        for slide in _START_SLIDES:
            start = fronts_together + np.array([slide, 0])
            nodes = self._refined(start, current_skin, prior_skin, _TRIAL_PASSES)
            current, prior = self._textures_under_plate(nodes, _TRIAL_PIXEL)
            correlation = _correlation(current, prior)
            if correlation > best_correlation:
                best_nodes = nodes
                best_correlation = correlation
            if correlation > _CONVINCING_CORRELATION:
                break
        return best_nodes

    def displacement(self) -> np.ndarray:
        """Return the ``(2, H, W)`` field that warps the prior onto the current canvas, in their own pixels.

        It never folds. It is zero if either canvas is empty.
        """
        current_mask = self._current.mask(self._grid(_SKIN_PIXEL))
        prior_mask = self._prior.mask(self._grid(_SKIN_PIXEL))
        if not current_mask.any() or not prior_mask.any():
            return np.zeros((2, *self._real_shape), np.float32)
        current_skin = Skin.of(current_mask, _SKIN_PIXEL)
        prior_skin = Skin.of(prior_mask, _SKIN_PIXEL)

        nodes = self._best_trial(current_skin, prior_skin)
        nodes = self._refined(nodes, current_skin, prior_skin, self._final_passes)
        nodes = unfold(nodes)
        to_real_pixels = self._real_shape / self._search_shape
        return spread(nodes * to_real_pixels, self._real_shape)

    def agreement(self, displacement: np.ndarray) -> float:
        """Return how well the finest texture correlates under a field. Outlines play no part.

        At 1 it is as much as this search finds between one in ten pairs of unrelated breasts.

        Args:
            displacement: ``(2, H, W)`` in the canvases' own pixels, from any method.
        """
        pixel = self._final_passes[-1].pixel if self._final_passes else _TRIAL_PIXEL
        to_search_pixels = self._search_shape / self._real_shape
        planes = (displacement * to_search_pixels[:, None, None]).astype(np.float32)
        field = np.stack([_resized(plane, self._grid(pixel)) for plane in planes])
        current, prior = self._aligned_textures(field, pixel)
        prior_shows = prior != 0
        return _correlation(current * prior_shows, prior) / _CHANCE_CORRELATION[pixel]
