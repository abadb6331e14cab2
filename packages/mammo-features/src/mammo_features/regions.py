"""The whole and dense regions of two breasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from pydantic import Field

from mammo_features.scales import GREY_VALUES, grey_counts
from mammo_io import InputError, Mammogram, Settings
from mammo_io.image import MAX_PIXELS, Outline, bounding_box, enlarged, muscle_in

ASSUMED_FRAME_MM = 240  # The longer side of an image whose spacing is unknown, for the skin's width.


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
    """One breast, cropped: 12-bit grey values and two boolean masks."""

    grey: np.ndarray
    whole: np.ndarray
    dense: np.ndarray


@dataclass(frozen=True, eq=False)
class Tissue:
    """One breast, cropped: 12-bit grey values, and the mm below the skin, or 0 in air and muscle."""

    image: Mammogram
    grey: np.ndarray
    depth_mm: np.ndarray

    def below_skin(self, skin_mm: float) -> np.ndarray:
        if not (inside := self.depth_mm > skin_mm).any():
            raise InputError(
                f"the breast is under {2 * skin_mm:g} mm wide; check its spacing", self.image.path
            )
        return inside


def _resampled(image: Mammogram, spacing_mm: float | None) -> Mammogram:
    if not (spacing_mm and image.spacing_mm) or np.allclose(image.spacing_mm, spacing_mm, rtol=0.005):
        return image
    rows, columns = (
        np.rint(np.multiply(image.pixels.shape, image.spacing_mm) / spacing_mm).clip(1).astype(int)
    )
    if rows * columns > MAX_PIXELS:
        raise InputError(f"its spacing of {image.spacing_mm[0]} mm is implausible for its size", image.path)
    method = cv2.INTER_AREA if rows < len(image.pixels) else cv2.INTER_LINEAR
    pixels = cv2.resize(image.pixels, (columns, rows), interpolation=method)
    return replace(image, pixels=pixels, spacing_mm=(spacing_mm, spacing_mm))


def _outlined(image: Mammogram) -> Tissue:
    outline = Outline.of(image)
    mask = enlarged(outline.mask, image.pixels.shape)
    # A margin of background keeps the skin line from passing for the frame's edge, which is not eroded.
    box = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in bounding_box(mask))
    depth: np.ndarray = cv2.distanceTransform(mask[box].view(np.uint8), cv2.DIST_L2, 5)
    if (muscle := muscle_in(outline, image.view)).any():
        depth[enlarged(muscle, mask.shape)[box]] = 0
    depth *= image.spacing_mm[0] if image.spacing_mm else ASSUMED_FRAME_MM / max(mask.shape)
    return Tissue(image, image.pixels[box] >> 4, depth)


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


def paired_tissue(left: Mammogram, right: Mammogram, spacing_mm: float | None) -> list[Tissue]:
    """Return both breasts at ``spacing_mm``, or else at the coarser of their spacings."""
    check_pair(left, right)
    spacing_mm = spacing_mm or max([*(left.spacing_mm or ()), *(right.spacing_mm or ())], default=None)
    return [_outlined(_resampled(image, spacing_mm)) for image in (left, right)]


def pooled_mean(sides: Sequence[Tissue], masks: Sequence[np.ndarray]) -> int:
    """Return the paper's mutual threshold, rounded down: a grey value above either is above both."""
    counts = sum(grey_counts(side.grey, mask) for side, mask in zip(sides, masks, strict=True))
    return int(np.dot(counts, np.arange(GREY_VALUES)) // np.sum(counts))


def breast_regions(
    left: Mammogram, right: Mammogram, settings: FeatureSettings | None = None
) -> tuple[Regions, Regions]:
    """Take off the skin and any muscle, and call dense what is brighter than the mean of both breasts."""
    settings = settings or FeatureSettings()
    sides = paired_tissue(left, right, settings.spacing_mm)
    wholes = [side.below_skin(settings.skin_mm) for side in sides]
    threshold = pooled_mean(sides, wholes)
    first, second = (
        Regions(side.grey, whole, whole & (side.grey > threshold))
        for side, whole in zip(sides, wholes, strict=True)
    )
    return first, second
