"""The pectoral muscle: the corner of an MLO view behind the bowed line across which it darkens most."""

import cv2
import numpy as np

from mammo_io.image.mammogram import Mammogram
from mammo_io.image.mask import Outline, enlarged
from mammo_io.image.muscle_edge import HEIGHT, Edge, best_edge
from mammo_io.image.silhouette import Posture

SIDE_VIEWS = ("MLO", "LMO", "ML", "LM", "SIO", "ISO", "AT")  # Those that show the muscle in a corner.
WEAKEST_EDGE = 0.09  # Views that show no muscle score less.


def _scaled(outline: Outline) -> tuple[np.ndarray, np.ndarray]:
    """Return the breast's pixels and mask: cropped, upright, and `HEIGHT` rows tall.

    Both are ``(HEIGHT, W)``: uint16, and booleans. They keep their proportions, up to a W of ``2 * HEIGHT``.
    """
    pixels = outline.crop_upright(outline.pixels)
    mask = outline.crop_upright(outline.mask)
    rows, columns = mask.shape
    width = min(max(2, round(HEIGHT * columns / rows)), 2 * HEIGHT)
    scaled_pixels = cv2.resize(pixels, (width, HEIGHT), interpolation=cv2.INTER_AREA)
    return scaled_pixels, enlarged(mask, (HEIGHT, width))


def _is_side_view(mask: np.ndarray, edge: Edge) -> bool:
    """Return whether a cropped, upright breast looks like an MLO view.

    The weights are rounded from a logistic regression that tells real MLO views from CC views.

    ``mask`` is from `_scaled`, and ``edge`` is the `best_edge` in it.
    """
    posture = Posture.of(mask)
    return posture.top + 1.5 * posture.nipple + edge.score > 1.3


def _behind(edge: Edge, scaled_width: int, shape: tuple[int, ...]) -> np.ndarray:
    """Return, as booleans of ``shape``, what lies behind an edge that was found on the scaled breast.

    ``scaled_width`` is that breast's number of columns. ``shape`` is its rows and columns before `_scaled`
    resized it, so the result is cropped and upright too.
    """
    rows, columns = shape
    scaled_rows = (np.arange(rows) + 0.5) * HEIGHT / rows - 0.5
    scaled_reach = np.interp(scaled_rows, edge.points.imag, edge.points.real + 0.5, right=0)
    reach = scaled_reach * columns / scaled_width
    return np.arange(columns) + 0.5 < reach[:, None]


def muscle_in(outline: Outline, view: str | None) -> np.ndarray:
    """Return the pectoral muscle on an outline's reduced grid.

    Args:
        outline: The breast.
        view: Such as ``"MLO"``. If it is ``None``, the breast's shape tells whether to look for a muscle.

    Returns:
        Booleans like ``outline.mask``, all false if the view has no muscle or none shows.
    """
    muscle = np.zeros_like(outline.mask)
    if view and view not in SIDE_VIEWS:
        return muscle
    pixels, mask = _scaled(outline)
    edge = best_edge(pixels, mask)
    if edge.score <= WEAKEST_EDGE:
        return muscle
    if not view and not _is_side_view(mask, edge):
        return muscle
    within_breast = outline.crop_upright(muscle)  # A view, so filling it fills `muscle`.
    within_breast[:] = _behind(edge, mask.shape[1], within_breast.shape)
    return muscle & outline.mask


def pectoral_mask(image: Mammogram) -> np.ndarray:
    """Return where the pectoral muscle is.

    Args:
        image: If its view is unknown, the breast's shape tells which kind it is.

    Returns:
        ``(H, W)`` booleans, like ``image.pixels``. They are all false in a view from above, such as CC, and
        if no muscle shows.

    Raises:
        InputError: A view that may have a muscle shows no breast.
    """
    if image.view and image.view not in SIDE_VIEWS:
        return np.zeros(image.pixels.shape, bool)
    muscle = muscle_in(Outline.of(image), image.view)
    return enlarged(muscle, image.pixels.shape)
