"""The skin line as evidence. Where the frame cuts the breast, the edge is not skin and is not matched."""

from dataclasses import dataclass

import cv2
import numpy as np

from mammo_register.matching.plate import CELL, Pull, node_places

_WEIGHT = 4
_CUT_NEAR_WALL = 0.1  # A first or last row that reaches this near to the chest wall is the frame's edge.


@dataclass(frozen=True)
class Skin:
    """A breast's outline, in the pixels of the search's canvas.

    Attributes:
        maps: ``(H, W, 4)``, on a coarser grid: the distance outwards from the skin, its two slopes, and 1
            inside the frame.
        pixel: The size of that grid's pixels.
        front: The (row, column) of the part furthest from the chest wall.
    """

    maps: np.ndarray
    pixel: float
    front: np.ndarray

    @classmethod
    def of(cls, breast: np.ndarray, pixel: float) -> "Skin":
        """``breast`` is a boolean mask that is not empty, with the chest wall at the left."""
        left, top, width, height = cv2.boundingRect(breast.view(np.uint8))
        whole, framed = breast.copy(), np.ones(breast.shape, np.float32)
        for edge, beyond in ((top, np.s_[:top]), (top + height - 1, np.s_[top + height :])):
            # A tilted or ragged cut shows only a little way in.
            near = breast[max(edge - 1, 0) : edge + 2].max(0)
            if near[: left + 1 + int(_CUT_NEAR_WALL * width)].any():
                whole[beyond], framed[beyond] = near, 0
        wall = left + min(2, width - 1)
        whole[:, :wall], framed[:, :left] = whole[:, wall, None], 0
        inside, outside = (
            cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE).clip(
                0, sum(side.shape)
            )
            for side in (whole, ~whole)
        )
        distance = cv2.GaussianBlur(outside - inside + (whole - np.float32(0.5)), (0, 0), 1.5)
        rows, columns = np.nonzero(breast)
        weights = (columns - left + 1.0) ** 4
        front = np.array([np.average(rows, weights=weights), np.average(columns, weights=weights)])
        return cls(
            np.dstack([distance * pixel, *np.gradient(distance), framed]), pixel, (front + 0.5) * pixel
        )

    def at(self, places: np.ndarray) -> np.ndarray:
        """Return the maps at ``(rows, columns, 2)`` places, measured from the frame's corner."""
        rows, columns = (places / self.pixel - 0.5).astype(np.float32).transpose(2, 0, 1)
        values = cv2.remap(self.maps, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        values[..., 3] *= ((places >= 0) & (places <= np.multiply(self.maps.shape[:2], self.pixel))).all(2)
        return values


def skin_pull(fixed: Skin, moving: Skin, nodes: np.ndarray, slack: float) -> Pull:
    """Pull nodes near the skin to the same depth in the prior. They may slide along it.

    A miss much larger than ``slack`` is put down to a faulty mask or a fold of skin, and pulls less.
    """
    places = node_places(nodes.shape)
    here, there = fixed.at(places), moving.at(places + nodes)
    miss, normal = there[..., 0] - here[..., 0], there[..., 1:3]
    near = np.exp(-2 * (here[..., 0] / CELL) ** 2) * here[..., 3] * there[..., 3]
    strength = _WEIGHT * near / (slack**2 + miss**2)
    outer = normal[..., :, None] * normal[..., None, :]
    return Pull(-(strength * miss)[..., None] * normal, strength[..., None, None] * outer)
