"""Where the breast is, and which way it lies."""

from dataclasses import dataclass

import cv2
import numpy as np

from mammo_io.errors import InputError
from mammo_io.image.mammogram import Mammogram, Side
from mammo_io.image.morphology import largest_piece
from mammo_io.image.silhouette import rows_of_breast
from mammo_io.image.tissue import breast_in

WORKING_SIDE = 640  # The outline is found on a reduced image about this long.
SMALLEST_BREAST = 0.01  # As a share of the frame.

_FORWARDS = slice(None)
_BACKWARDS = slice(None, None, -1)


def _reduced(pixels: np.ndarray) -> np.ndarray:
    """Return an image that is smaller by a whole factor, and about `WORKING_SIDE` long.

    It stays ``(h, w)`` uint16. An image less than 1.5 times that long keeps its size.
    """
    factor = max(1, round(max(pixels.shape) / WORKING_SIDE))
    rows = max(1, pixels.shape[0] // factor)
    columns = max(1, pixels.shape[1] // factor)
    if factor > 2:  # Sixteen samples for each pixel, at an eighth of the cost of them all.
        pixels = cv2.resize(pixels, (2 * columns, 2 * rows), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)


def _without_neighbours(breast: np.ndarray, image: Mammogram) -> np.ndarray:
    """Cut the abdomen, the cleavage and the other breast off a mask of the reduced ``image``.

    ``breast`` is ``(h, w)`` booleans, not all false. It lies as the image does, and so does the result.
    """
    upright = np.flipud(breast) if image.upside_down else breast
    rows = rows_of_breast(upright, both_ends=image.view == "CC")
    kept = np.zeros(breast.shape, bool)
    kept[rows] = upright[rows]
    if image.upside_down:
        kept = np.flipud(kept).copy()
    return largest_piece(kept)


@dataclass(frozen=True, eq=False)
class Outline:
    """A reduced image, the breast in it, and which way that lies.

    Attributes:
        pixels: ``(h, w)`` uint16. The image is reduced to about 640 pixels in length, and is not turned.
        mask: ``(h, w)`` booleans, true on the breast and the pectoral muscle.
        chest_wall: The side of the image at which it lies, ``"left"`` or ``"right"``.
        upside_down: As in `Mammogram`.
    """

    pixels: np.ndarray
    mask: np.ndarray
    chest_wall: Side
    upside_down: bool

    @property
    def upright(self) -> tuple[slice, slice]:
        """The index that turns an array the right way up, with the chest wall at the left."""
        rows = _BACKWARDS if self.upside_down else _FORWARDS
        columns = _BACKWARDS if self.chest_wall == "right" else _FORWARDS
        return rows, columns

    def crop_upright(self, array: np.ndarray) -> np.ndarray:
        """Return a view of an array within the breast's bounding box, turned `upright`.

        Args:
            array: ``(h, w)``, on the outline's grid.
        """
        return array[bounding_box(self.mask)][self.upright]

    @classmethod
    def of(cls, image: Mammogram) -> "Outline":
        """Find the breast.

        Args:
            image: If it states its chest wall's side, that is believed.

        Raises:
            InputError: The image is blank, or shows nothing as large as a breast.
        """
        pixels = _reduced(image.pixels)
        breast = breast_in(pixels)
        if np.count_nonzero(breast) < SMALLEST_BREAST * breast.size:
            raise InputError("no breast found: the image is blank or nearly so", image.path)
        breast = _without_neighbours(breast, image)
        return cls(pixels, breast, image.chest_wall or chest_wall(breast), image.upside_down)


def enlarged(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a boolean mask resized to another grid, with a smooth edge.

    Args:
        mask: ``(h, w)`` booleans, such as `Outline.mask`.
        shape: The rows and columns of the result.
    """
    rows, columns = shape
    shares = cv2.resize(mask.astype(np.uint8) * 255, (columns, rows), interpolation=cv2.INTER_LINEAR)
    cv2.threshold(shares, 127, 1, cv2.THRESH_BINARY, dst=shares)  # In place, since the image is large.
    return shares.view(bool)


def breast_mask(image: Mammogram) -> np.ndarray:
    """Return where the breast is. That includes the muscle, but not labels, the abdomen or the other breast.

    Args:
        image: In any view, and lying either way.

    Returns:
        ``(H, W)`` booleans, like ``image.pixels``.

    Raises:
        InputError: The image is blank, or shows nothing as large as a breast.
    """
    return enlarged(Outline.of(image).mask, image.pixels.shape)


def bounding_box(mask: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and the columns that a mask occupies, as an index. They are empty if it is.

    Args:
        mask: ``(H, W)`` booleans.
    """
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def lean(mask: np.ndarray) -> float:
    """Return how much taller a boolean mask is in its left third than in its right, from −1 to 1."""
    breast = mask[bounding_box(mask)]
    third = max(1, breast.shape[1] // 3)
    left = int(np.count_nonzero(breast[:, :third]))
    right = int(np.count_nonzero(breast[:, -third:]))
    return (left - right) / max(left + right, 1)


def chest_wall(mask: np.ndarray) -> Side:
    """Return ``"left"`` or ``"right"``: the side of the image at which the breast is tallest.

    Args:
        mask: ``(H, W)`` booleans, as from `breast_mask`. The breast need not touch the frame's edge.
    """
    return "left" if lean(mask) >= 0 else "right"
