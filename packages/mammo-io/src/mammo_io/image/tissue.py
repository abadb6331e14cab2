"""Telling the breast from air, labels and film borders, by brightness and shape, in a reduced image.

A *level* is a brightness from 0 in the background to 1 in the brightest tissue. Masks, such as
``region`` and ``breast``, are ``(H, W)`` booleans, and radii that are passed are in pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np

from mammo_io.image.borders import exposed_area
from mammo_io.image.morphology import closed, contours_of, depth, filled, grown, largest_piece, opened

SKIN_LEVEL = 0.07  # The skin line's level.
FAINT_LEVEL = 0.01  # That of fat which a digital image shows nearly black.
DARKEST_RIM = 0.03  # The least median level of a whole rim of such fat.
THINNEST_RIM = 0.03  # Such fat is ignored if it adds less than this share.
CLEAN_AIR = 0.04  # Less than this share of clean air differs from the background, as around a label.
LARGEST_HOLE = 0.02  # As a share of the frame.
FAINTEST_BREAST = 5  # As a multiple of the noise.
BRIGHTEST_TISSUE = 0.99  # The quantile whose level is 1.
HISTOGRAM_BINS = 200
SHORTEST_LIMB = 4  # As a multiple of its radius.

# Radii, as shares of the frame's longer side.
BRIDGE = 1 / 64
LIMB = 1 / 32
WIDEST_RIM = 1 / 14
HALO = 1 / 256  # Blur and JPEG's ringing reach this far beyond the skin.


class _GreyRange(NamedTuple):
    """The pixel values whose levels are 0 and 1."""

    background: int
    tissue: int


def _commonest(counts: np.ndarray, bin_width: int) -> int:
    """Return the commonest value in the fullest bin, given how often each value from 0 on occurs."""
    bin_counts = np.add.reduceat(counts, range(0, len(counts), bin_width))
    start = bin_width * int(bin_counts.argmax())
    return start + int(counts[start : start + bin_width].argmax())


def _grey_range(values: np.ndarray, darkest: int) -> _GreyRange:
    """Return the pixel values of the background and of the brightest tissue.

    Args:
        values: ``(N,)`` uint16: the pixels of the exposed area, at least one.
        darkest: The least value in the whole image, which may be that of padding.
    """
    otsu_threshold, _ = cv2.threshold(values, 0, 1, cv2.THRESH_OTSU)
    first_bright = int(otsu_threshold) + 1
    counts = np.bincount(values, minlength=first_bright + 1)
    bright_so_far = counts[first_bright:].cumsum()
    tissue = first_bright + int(np.searchsorted(bright_so_far, BRIGHTEST_TISSUE * bright_so_far[-1]))

    bin_width = max(1, (tissue - darkest) // HISTOGRAM_BINS)
    background = _commonest(counts[:first_bright], bin_width)
    # Where the breast fills all that the padding leaves, the commonest dark value is its fat.
    is_air = darkest <= background < (2 * tissue + darkest) / 3
    return _GreyRange(background if is_air else darkest, tissue)


def _levels(pixels: np.ndarray, exposed: np.ndarray) -> np.ndarray | None:
    """Return each pixel's level after a slight blur, or ``None`` if nothing stands out from the noise.

    ``pixels`` is ``(H, W)`` uint16, and ``exposed`` a boolean mask of that shape which is not empty.
    """
    smooth = cv2.blur(pixels, (3, 3))
    grey = _grey_range(smooth[exposed], darkest=int(smooth.min()))
    contrast = grey.tissue - grey.background
    total_noise = cv2.norm(pixels, smooth, cv2.NORM_L1)
    if contrast < FAINTEST_BREAST * total_noise / pixels.size:
        return None
    return (smooth.astype(np.float32) - grey.background) / max(contrast, 1)


def _with_faint_rim(
    tissue: np.ndarray, faint: np.ndarray, exposed: np.ndarray, level: np.ndarray
) -> np.ndarray:
    """Add the nearly black fat under the skin, if the air around it is of one value.

    Elsewhere that fat cannot be told from a film's glow. ``tissue`` is the region above `SKIN_LEVEL`, and
    ``faint`` that above `FAINT_LEVEL`. They and ``exposed`` are ``(H, W)`` boolean masks, and ``level`` is
    from `_levels`.
    """
    if np.count_nonzero(faint & ~tissue) < THINNEST_RIM * np.count_nonzero(tissue):
        return tissue
    longer_side = max(tissue.shape)
    from_tissue = depth(~tissue)
    widest = WIDEST_RIM * longer_side
    air = level[exposed & (from_tissue > widest) & (from_tissue <= 1.5 * widest)]
    if np.count_nonzero(air) >= CLEAN_AIR * air.size:
        return tissue
    rim = ~tissue & (from_tissue <= widest) & (depth(faint) > HALO * longer_side)
    # A narrow film in black padding has its own air here, which is darker than any fat.
    is_fat = rim.any() and np.median(level[rim]) > DARKEST_RIM
    return tissue | rim if is_fat else tissue


def _small_holes(region: np.ndarray) -> np.ndarray:
    """Return a mask of the pieces outside a region that are smaller than `LARGEST_HOLE` of the frame."""
    largest = LARGEST_HOLE * region.size
    small = [contour for contour in contours_of(~region) if cv2.contourArea(contour) < largest]
    return filled(small, region.shape)


def _longer_side(contour: np.ndarray) -> int:
    """Return the longer side of the box around one of `contours_of`, in pixels."""
    _, _, width, height = cv2.boundingRect(contour)
    return max(width, height)


def _without_limbs(breast: np.ndarray, radius: float) -> np.ndarray:
    """Cut off what is long and narrower than twice ``radius``, such as the glow along a film's edge.

    Corners and nipples are short, and stay.
    """
    depth_within_frame = depth(np.pad(breast, 1))[1:-1, 1:-1]
    core = largest_piece(depth_within_frame > radius)
    body = grown(core, radius + 2)
    if np.count_nonzero(body) < np.count_nonzero(breast) / 2:  # A breast that is itself that narrow.
        return breast
    narrow_parts = contours_of(breast & ~body)
    long_parts = [part for part in narrow_parts if _longer_side(part) > SHORTEST_LIMB * radius]
    limbs = filled(long_parts, breast.shape)
    return largest_piece(breast & (body | ~limbs))


def breast_in(pixels: np.ndarray) -> np.ndarray:
    """Return the breast in an ``(H, W)`` uint16 image as booleans, which are all false if it is blank."""
    exposed = exposed_area(pixels)
    level = _levels(pixels, exposed) if exposed.any() else None
    if level is None:
        return np.zeros_like(exposed)
    faint = exposed & (level > FAINT_LEVEL)
    tissue = exposed & (level > SKIN_LEVEL)
    tissue = _with_faint_rim(tissue, faint, exposed, level)
    tissue = tissue | (_small_holes(tissue) & faint)

    # Opening cuts the thin film borders through which labels hang on to the breast.
    breast = largest_piece(opened(tissue, BRIDGE * max(pixels.shape)))
    # It also cuts the skin where the fat behind it is black, so those notches are closed again.
    limb_radius = LIMB * max(pixels.shape)
    breast = largest_piece(breast | (closed(breast, limb_radius) & faint))
    return _without_limbs(breast, limb_radius)
