"""Where the breast is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from heapq import nlargest

import cv2
import numpy as np

from mammo_io.errors import InputError
from mammo_io.image.borders import exposed_area
from mammo_io.image.mammogram import Mammogram, Side
from mammo_io.image.silhouette import rows_of_breast

WORKING_SIDE = 640  # The outline is found on a reduced image about this long.
SKIN_LEVEL = 0.07  # The skin line's place between the background and the brightest tissue.
FAINT_LEVEL = 0.01  # The same for fat that a digital image shows nearly black.
DARKEST_RIM = 0.03  # The least median level of a whole rim of such fat.
THINNEST_RIM = 0.03  # Such fat is ignored if it adds less than this share.
CLEAN_AIR = 0.04  # Less than this share of clean air differs from the background, as around a label.
SMALLEST_BREAST = 0.01  # As a share of the frame.
LARGEST_HOLE = 0.02
FAINTEST_BREAST = 5  # As a multiple of the noise.

# Radii, as shares of the frame's longer side.
BRIDGE = 1 / 64
LIMB = 1 / 32
WIDEST_RIM = 1 / 14
HALO = 1 / 256  # Blur and JPEG's ringing reach this far beyond the skin.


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


def _with_faint_rim(tissue: np.ndarray, exposed: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Add the nearly black fat under the skin, if the air around it is of one value.

    Elsewhere that fat cannot be told from a film's glow.

    Args:
        level: Brightness, from 0 in the background to 1 in the brightest tissue.
    """
    faint = exposed & (level > FAINT_LEVEL)
    if np.count_nonzero(faint & ~tissue) < THINNEST_RIM * np.count_nonzero(tissue):
        return tissue
    distance = _depth(~tissue)
    widest = WIDEST_RIM * max(tissue.shape)
    air = level[exposed & (distance > widest) & (distance <= 1.5 * widest)]
    if np.count_nonzero(air) >= CLEAN_AIR * air.size:
        return tissue
    rim = ~tissue & (distance <= widest) & (_depth(faint) > HALO * max(tissue.shape))
    # A narrow film in black padding has its own air here, which is darker than any fat.
    is_fat = rim.any() and np.median(level[rim]) > DARKEST_RIM
    return tissue | rim if is_fat else tissue


def _breast_in(pixels: np.ndarray) -> np.ndarray:
    smooth, exposed = cv2.blur(pixels, (3, 3)), exposed_area(pixels)
    if not exposed.any():
        return exposed
    background, brightest = _grey_range(smooth[exposed], int(smooth.min()))
    if brightest - background < FAINTEST_BREAST * cv2.norm(pixels, smooth, cv2.NORM_L1) / pixels.size:
        return np.zeros_like(exposed)
    level = (smooth.astype(np.float32) - background) / max(brightest - background, 1)
    tissue = _with_faint_rim(exposed & (level > SKIN_LEVEL), exposed, level)
    faint = exposed & (level > FAINT_LEVEL)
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


def _without_neighbours(breast: np.ndarray, image: Mammogram) -> np.ndarray:
    """Cut off the abdomen, the cleavage and the other breast."""
    downwards = -1 if image.upside_down else 1
    rows = rows_of_breast(breast[::downwards], both_ends=image.view == "CC")
    kept = np.zeros_like(breast)
    kept[::downwards][rows] = breast[::downwards][rows]
    return _largest_piece(kept)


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
        breast = _without_neighbours(breast, image)
        return cls(pixels, breast, image.chest_wall or chest_wall(breast), image.upside_down)


def enlarged(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a boolean mask of a reduced image on the source grid."""
    shares = cv2.resize(mask.astype(np.uint8) * 255, shape[::-1], interpolation=cv2.INTER_LINEAR)
    cv2.threshold(shares, 127, 1, cv2.THRESH_BINARY, dst=shares)  # In place, since the image is large.
    return shares.view(bool)


def breast_mask(image: Mammogram) -> np.ndarray:
    """Return the breast as booleans on the source grid.

    It includes the pectoral muscle, but not labels, the abdomen or the other breast.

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
