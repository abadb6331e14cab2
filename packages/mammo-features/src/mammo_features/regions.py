"""The whole and dense regions of two breasts."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from pydantic import Field

from mammo_features.scales import GREY_VALUES, grey_counts
from mammo_io import InputError, Mammogram, Settings
from mammo_io.image import MAX_PIXELS, Outline, bounding_box, enlarged, muscle_in

ASSUMED_FRAME_MM = 240  # The longer side of an image whose spacing is unknown, for the skin's width.
_SAME_SPACING = 0.005  # Spacings that differ by a smaller share are not resampled.
_DROPPED_BITS = 4  # From the 16 of `Mammogram.pixels` to the paper's 12.


class FeatureSettings(Settings):
    """What the paper leaves open.

    Attributes:
        n_levels: Grey levels for texture, spread evenly over each region's range.
        skin_mm: How much of the outline is eroded.
        spacing_mm: The pixel size to resample to. By default the coarser of the two images'.
    """

    n_levels: int = Field(default=32, ge=2, le=4096)
    skin_mm: float = Field(default=2, ge=0)
    spacing_mm: float | None = Field(default=None, gt=0)


@dataclass(frozen=True, eq=False)
class Regions:
    """What is measured of one breast. The arrays are resampled, and cropped to the breast, but not turned.

    Attributes:
        grey: ``(H, W)`` uint16 grey values, from 0 to 4095.
        whole: ``(H, W)`` boolean mask of the breast, without the skin or the pectoral muscle.
        dense: The part of ``whole`` that is brighter than the mean of both breasts.
    """

    grey: np.ndarray
    whole: np.ndarray
    dense: np.ndarray


@dataclass(frozen=True, eq=False)
class Tissue:
    """One breast, before it is divided into regions.

    Attributes:
        image: The whole image, resampled.
        grey: ``(H, W)`` 12-bit grey values, cropped to the breast.
        depth_mm: ``(H, W)``, each pixel's distance below the skin, or 0 in air and muscle.
    """

    image: Mammogram
    grey: np.ndarray
    depth_mm: np.ndarray

    def below_skin(self, skin_mm: float) -> np.ndarray:
        """Return a boolean mask of what lies deeper than this. It is an error if nothing does."""
        inside = self.depth_mm > skin_mm
        if not inside.any():
            raise InputError(
                f"the breast is under {2 * skin_mm:g} mm wide; check its spacing", self.image.path
            )
        return inside


def _resampled(image: Mammogram, spacing_mm: float | None) -> Mammogram:
    """Return the image with square pixels of this size, or as it is if either spacing is unknown.

    An image whose spacing is within `_SAME_SPACING` of this is returned as it is too.

    Raises:
        InputError: The result would have over `MAX_PIXELS`.
    """
    if not spacing_mm or not image.spacing_mm:
        return image
    if np.allclose(image.spacing_mm, spacing_mm, rtol=_SAME_SPACING):
        return image
    size_mm = np.multiply(image.pixels.shape, image.spacing_mm)
    rows, columns = np.rint(size_mm / spacing_mm).clip(1).astype(int)
    if rows * columns > MAX_PIXELS:
        raise InputError(f"its spacing of {image.spacing_mm[0]} mm is implausible for its size", image.path)
    method = cv2.INTER_AREA if rows < len(image.pixels) else cv2.INTER_LINEAR
    pixels = cv2.resize(image.pixels, (columns, rows), interpolation=method)
    return replace(image, pixels=pixels, spacing_mm=(spacing_mm, spacing_mm))


def _pixel_mm(image: Mammogram) -> float:
    """Return the distance between rows, or a guess if the image does not state it."""
    if image.spacing_mm:
        return image.spacing_mm[0]
    return ASSUMED_FRAME_MM / max(image.pixels.shape)


def _tissue_of(image: Mammogram) -> Tissue:
    """Find the breast and the muscle in an image whose pixels are square."""
    outline = Outline.of(image)
    mask = enlarged(outline.mask, image.pixels.shape)
    # A margin of background keeps the skin line from passing for the frame's edge, which is not eroded.
    box = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in bounding_box(mask))
    depth: np.ndarray = cv2.distanceTransform(mask[box].view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    muscle = muscle_in(outline, image.view)
    if muscle.any():
        depth[enlarged(muscle, mask.shape)[box]] = 0
    depth *= _pixel_mm(image)
    return Tissue(image, grey=image.pixels[box] >> _DROPPED_BITS, depth_mm=depth)


def check_pair(left: Mammogram, right: Mammogram) -> None:
    """Refuse two images that are known not to be one view of both breasts."""
    if left.laterality and left.laterality == right.laterality:
        raise InputError(
            f"both images show side {left.laterality}; a left and a right one are needed", right.path
        )
    if left.view and right.view and left.view != right.view:
        raise InputError(
            f"its view is {right.view} but the other's is {left.view}; they must match", right.path
        )


def _coarsest_spacing_mm(left: Mammogram, right: Mammogram) -> float | None:
    """Return the largest distance between rows or columns that either image states.

    It is ``None`` if neither states any.
    """
    stated: list[float] = []
    for image in (left, right):
        if image.spacing_mm:
            stated += image.spacing_mm
    return max(stated, default=None)


def paired_tissue(left: Mammogram, right: Mammogram, spacing_mm: float | None) -> tuple[Tissue, Tissue]:
    """Return both breasts at ``spacing_mm``, or else at the coarser of their spacings.

    The left comes first. An image that states no spacing is not resampled.

    Raises:
        InputError: The images fail `check_pair`, or one is blank or has an implausible spacing.
    """
    check_pair(left, right)
    spacing_mm = spacing_mm or _coarsest_spacing_mm(left, right)
    return _tissue_of(_resampled(left, spacing_mm)), _tissue_of(_resampled(right, spacing_mm))


def regions_of(left: Tissue, right: Tissue, skin_mm: float) -> tuple[Regions, Regions]:
    """Take off the skin, and call dense what is above the paper's mutual threshold: the mean of both.

    The left comes first in the result.

    Raises:
        InputError: Nothing of a breast lies deeper than ``skin_mm``.
    """
    left_whole = left.below_skin(skin_mm)
    right_whole = right.below_skin(skin_mm)
    counts = grey_counts(left.grey, left_whole) + grey_counts(right.grey, right_whole)
    # Rounding the mean down leaves the same grey values above it.
    threshold = int(np.dot(counts, np.arange(GREY_VALUES)) // counts.sum())
    return (
        Regions(left.grey, left_whole, dense=left_whole & (left.grey > threshold)),
        Regions(right.grey, right_whole, dense=right_whole & (right.grey > threshold)),
    )


def breast_regions(
    left: Mammogram, right: Mammogram, settings: FeatureSettings | None = None
) -> tuple[Regions, Regions]:
    """Take off the skin and any muscle, and call dense what is brighter than the mean of both breasts.

    Args:
        left: A woman's left breast.
        right: The same view of her right breast.
        settings: By default ``FeatureSettings()``.

    Returns:
        The regions of the left breast, then those of the right.

    Raises:
        InputError: The images are of one side or of different views, or one is blank.
    """
    settings = settings or FeatureSettings()
    left_tissue, right_tissue = paired_tissue(left, right, settings.spacing_mm)
    return regions_of(left_tissue, right_tissue, settings.skin_mm)
