"""Where the breast is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from heapq import nlargest

import cv2
import numpy as np

from mammo_io.borders import exposed_area
from mammo_io.errors import InputError
from mammo_io.mammogram import Mammogram, Side

WORKING_SIDE = 640  # The outline is found on a reduced image about this long.
SKIN_LEVEL = 0.07  # The skin line's place between the background and the brightest tissue.
FAINT_LEVEL = 0.01  # The same for fat that a digital image shows nearly black.
SMALLEST_BREAST = 0.01  # As a share of the frame.
LARGEST_HOLE = 0.02
FAINTEST_BREAST = 5  # As a multiple of the noise.

# Radii, as shares of the frame's longer side.
BRIDGE = 1 / 64
LIMB = 1 / 32


def _depth(region: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the outside. What lies beyond the frame counts as inside."""
    return cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, 5)


def _grown(region: np.ndarray, radius: float) -> np.ndarray:
    return _depth(~region) <= radius


def _filled(region: np.ndarray, choose: Callable[[Sequence[np.ndarray]], Iterable[np.ndarray]]) -> np.ndarray:
    """Return what lies inside the chosen ones of the outlines of a region's pieces and holes."""
    outlines, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    inside = np.zeros(region.shape, np.uint8)
    for outline in choose(outlines):
        cv2.fillPoly(inside, [outline], (1,))
    return inside.view(bool)


def _largest_piece(region: np.ndarray) -> np.ndarray:
    """Keep the largest connected piece, with its holes filled."""
    return _filled(region, lambda outlines: nlargest(1, outlines, cv2.contourArea))


def _grey_range(values: np.ndarray, darkest: int) -> tuple[int, int]:
    """Return the background's value and the tissue's 99th percentile. ``darkest`` may be padding's."""
    split = int(cv2.threshold(values, 0, 1, cv2.THRESH_OTSU)[0]) + 1
    counts = np.bincount(values, minlength=split + 1)
    dark, brighter = counts[:split], counts[split:].cumsum()
    tissue = split + int(np.searchsorted(brighter, 0.99 * brighter[-1]))
    width = max(1, (tissue - darkest) // 200)
    commonest = width * int(np.add.reduceat(dark, range(0, split, width)).argmax())
    background = commonest + int(dark[commonest : commonest + width].argmax())
    # Where the breast fills all that the padding leaves, the commonest dark value is its fat.
    return background if darkest <= background < (2 * tissue + darkest) / 3 else darkest, tissue


def _without_limbs(breast: np.ndarray, radius: float) -> np.ndarray:
    """Cut off what is narrow and long, such as the glow along a film's edge. Corners and nipples stay."""
    body = _grown(_largest_piece(_depth(np.pad(breast, 1))[1:-1, 1:-1] > radius), radius + 2)
    if np.count_nonzero(body) < np.count_nonzero(breast) / 2:  # A breast that is itself that narrow.
        return breast
    limbs = _filled(
        breast & ~body,
        lambda outlines: (one for one in outlines if max(cv2.boundingRect(one)[2:]) > 4 * radius),
    )
    return _largest_piece(breast & (body | ~limbs))


def _breast_in(pixels: np.ndarray) -> np.ndarray:
    smooth, exposed = cv2.blur(pixels, (3, 3)), exposed_area(pixels)
    if not exposed.any():
        return exposed
    background, brightest = _grey_range(smooth[exposed], int(smooth.min()))
    if brightest - background < FAINTEST_BREAST * cv2.norm(pixels, smooth, cv2.NORM_L1) / pixels.size:
        return np.zeros_like(exposed)
    tissue, faint = (
        exposed & (smooth > int(background + level * (brightest - background)))
        for level in (SKIN_LEVEL, FAINT_LEVEL)
    )
    bridge, limb = BRIDGE * max(pixels.shape), LIMB * max(pixels.shape)
    pockets = _filled(
        ~tissue,
        lambda outlines: (one for one in outlines if cv2.contourArea(one) < LARGEST_HOLE * tissue.size),
    )
    # Opening cuts the thin film borders through which labels hang on to the breast.
    breast = _largest_piece(_grown(_depth(tissue | (pockets & faint)) > bridge, bridge))
    # It also cuts the skin where the fat behind it is black, so those notches are closed again.
    margin = int(limb) + 2
    closed = _depth(_grown(np.pad(breast, margin), limb))[margin:-margin, margin:-margin] > limb
    return _without_limbs(_largest_piece(breast | (closed & faint)), limb)


@dataclass(frozen=True, eq=False)
class Outline:
    """A reduced image, the breast in it, and which way that lies."""

    pixels: np.ndarray
    mask: np.ndarray
    chest_wall: Side
    upside_down: bool

    @property
    def upright(self) -> tuple[slice, slice]:
        """The index that turns an array the right way up, with the chest wall at the left."""
        return np.s_[:: -1 if self.upside_down else 1, :: -1 if self.chest_wall == "right" else 1]

    @classmethod
    def of(cls, image: Mammogram) -> "Outline":
        rows, columns = image.pixels.shape
        step = max(1, round(max(rows, columns) / WORKING_SIDE))
        reduced = (max(1, columns // step), max(1, rows // step))
        pixels = image.pixels
        if step > 2:  # Sixteen samples for each pixel, at an eighth of the cost of them all.
            pixels = cv2.resize(pixels, (2 * reduced[0], 2 * reduced[1]), interpolation=cv2.INTER_LINEAR)
        pixels = cv2.resize(pixels, reduced, interpolation=cv2.INTER_AREA)
        breast = _breast_in(pixels)
        if np.count_nonzero(breast) < SMALLEST_BREAST * breast.size:
            raise InputError("no breast found: the image is blank or nearly so", image.path)
        return cls(pixels, breast, image.chest_wall or chest_wall(breast), image.upside_down)


def enlarged(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a boolean mask of a reduced image on the source grid."""
    return cv2.resize(mask.astype(np.uint8) * 255, shape[::-1], interpolation=cv2.INTER_LINEAR) > 127


def breast_mask(image: Mammogram) -> np.ndarray:
    """Return the breast, with the pectoral muscle and without labels, as booleans on the source grid.

    Raises:
        InputError: The image is blank, or shows nothing as large as a breast.
    """
    return enlarged(Outline.of(image).mask, image.pixels.shape)


def bounding_box(mask: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns that a boolean mask occupies."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def lean(mask: np.ndarray) -> float:
    """Return how much taller the breast is at its left than at its right, from −1 to 1."""
    breast = mask[bounding_box(mask)]
    band = max(1, breast.shape[1] // 3)
    left, right = np.count_nonzero(breast[:, :band]), np.count_nonzero(breast[:, -band:])
    return float((left - right) / (left + right or 1))


def chest_wall(mask: np.ndarray) -> Side:
    """Return the side of the image at which the breast is tallest, which need not be the frame's edge."""
    return "left" if lean(mask) >= 0 else "right"
