"""The skin line as evidence. Where the frame cuts the breast, the edge is not skin and is not matched.

Lengths are in the pixels of the search's canvas, unless they are said to be a mask's.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from mammo_register.matching.plate import CELL, Pull, node_places

_WEIGHT = 4  # Of the skin against the texture.
_CUT_NEAR_WALL = 0.1  # A first or last row that comes within this share of the depth is the frame's edge.
_RAGGED_WALL = 2  # The mask's columns at the chest wall that may be incomplete.
_DISTANCE_BLUR = 1.5  # In the mask's pixels.


def _continued_past_frame(breast: np.ndarray, box: cv2.typing.Rect) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask, continued straight on wherever the frame cuts it, and a map that is 1 in the frame.

    Args:
        breast: An ``(h, w)`` boolean mask, with the chest wall at the left.
        box: Its bounding box: left, top, width, height.
    """
    left, top, width, height = box
    bottom = top + height - 1
    near_wall = slice(left + 1 + int(_CUT_NEAR_WALL * width))
    continued = breast.copy()
    in_frame = np.ones(breast.shape, np.float32)

    for edge, beyond in [(top, slice(top)), (bottom, slice(bottom + 1, None))]:
        # A tilted or ragged cut shows only a little way in.
        edge_row = breast[max(edge - 1, 0) : edge + 2].max(0)
        if edge_row[near_wall].any():
            continued[beyond] = edge_row
            in_frame[beyond] = 0

    wall = left + min(_RAGGED_WALL, width - 1)
    continued[:, :wall] = continued[:, wall, None]
    in_frame[:, :left] = 0
    return continued, in_frame


def _depth_in(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the nearest false one. It is finite even if there is none.

    ``mask`` is ``(h, w)`` boolean. The distances are float32, in its pixels.
    """
    distances = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return distances.clip(0, sum(mask.shape))


def _distance_outwards(breast: np.ndarray) -> np.ndarray:
    """Return the smoothed distance from a boolean mask's outline, in its pixels. It is negative inside."""
    between_centres = _depth_in(~breast) - _depth_in(breast)
    to_outline = breast - np.float32(0.5)  # The outline lies half a pixel short of the nearest centre.
    return cv2.GaussianBlur(between_centres + to_outline, (0, 0), _DISTANCE_BLUR)


def _front(breast: np.ndarray, wall: int) -> np.ndarray:
    """Return the (row, column) in a mask of its part that is furthest from the column ``wall``.

    It is a mean that is weighted towards that part. The mask must not be empty, and ``wall`` is its first
    column with any breast.
    """
    rows, columns = np.nonzero(breast)
    weights = (columns - wall + 1.0) ** 4  # Steadier than the one furthest pixel.
    return np.array([np.average(rows, weights=weights), np.average(columns, weights=weights)])


class _SkinValues(NamedTuple):
    """What a `Skin` says of some places.

    Attributes:
        distance: ``(rows, columns)``: outwards from the skin, so negative in the breast.
        normal: ``(rows, columns, 2)``: the slope of that distance, down and across.
        in_frame: ``(rows, columns)``: 1 where the image shows the place, and 0 where it does not.
    """

    distance: np.ndarray
    normal: np.ndarray
    in_frame: np.ndarray


@dataclass(frozen=True)
class Skin:
    """A breast's outline.

    Attributes:
        maps: ``(h, w, 4)``: the `_SkinValues` on a coarse grid, stacked so that one call samples them all.
        pixel: The size of that grid's pixels.
        front: The (row, column) of the part furthest from the chest wall, measured from the frame's corner.
    """

    maps: np.ndarray
    pixel: float
    front: np.ndarray

    @classmethod
    def of(cls, breast: np.ndarray, pixel: float) -> "Skin":
        """Find the outline of a breast.

        Args:
            breast: An ``(h, w)`` boolean mask that is not empty, with the chest wall at the left.
            pixel: The size of its pixels.
        """
        box = cv2.boundingRect(breast.view(np.uint8))
        left, *_ = box
        continued, in_frame = _continued_past_frame(breast, box)
        distance = _distance_outwards(continued)
        slope_down, slope_across = np.gradient(distance)
        maps = np.dstack([distance * pixel, slope_down, slope_across, in_frame])
        front = (_front(breast, wall=left) + 0.5) * pixel
        return cls(maps, pixel, front)

    def at(self, places: np.ndarray) -> _SkinValues:
        """Return the values at ``(rows, columns, 2)`` places, measured from the frame's corner."""
        in_maps = (places / self.pixel - 0.5).astype(np.float32)
        rows, columns = in_maps.transpose(2, 0, 1)
        values = cv2.remap(self.maps, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        far_corner = np.multiply(self.maps.shape[:2], self.pixel)
        on_canvas = ((places >= 0) & (places <= far_corner)).all(2)
        return _SkinValues(
            distance=values[..., 0],
            normal=values[..., 1:3],
            in_frame=np.where(on_canvas, values[..., 3], 0),
        )


def skin_pull(current: Skin, prior: Skin, nodes: np.ndarray, slack: float) -> Pull:
    """Return the pull on the plate's nodes near the skin, to the same depth in the prior.

    They may slide along the skin. A miss much longer than ``slack`` is put down to a faulty mask or a fold
    of skin, and pulls less.
    """
    places = node_places(nodes)
    in_current = current.at(places)
    in_prior = prior.at(places + nodes)
    miss = in_prior.distance - in_current.distance

    near_skin = np.exp(-2 * (in_current.distance / CELL) ** 2)
    relevance = near_skin * in_current.in_frame * in_prior.in_frame
    strength = _WEIGHT * relevance / (slack**2 + miss**2)
    normal = in_prior.normal
    along_normal = normal[..., :, None] * normal[..., None, :]
    return Pull(
        force=-(strength * miss)[..., None] * normal,
        stiffness=strength[..., None, None] * along_normal,
    )
