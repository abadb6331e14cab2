"""The whole and dense regions of two breasts."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from pydantic import BaseModel, Field

from mammo_io import InputError, Mammogram, breast_mask
from mammo_io.mammogram import MAX_PIXELS
from mammo_io.mask import bounding_box

ASSUMED_FRAME_MM = 240  # The longer side of an image whose spacing is unknown, for the skin's width.


class FeatureSettings(BaseModel, frozen=True):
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


def _without_skin(image: Mammogram, skin_mm: float) -> tuple[np.ndarray, np.ndarray]:
    mask = breast_mask(image)
    # A margin of background keeps the skin line from passing for the frame's edge, which is not eroded.
    box = tuple(slice(max(span.start - 1, 0), span.stop + 1) for span in bounding_box(mask))
    pixel_mm = image.spacing_mm[0] if image.spacing_mm else ASSUMED_FRAME_MM / max(mask.shape)
    whole = cv2.distanceTransform(mask[box].view(np.uint8), cv2.DIST_L2, 5) > skin_mm / pixel_mm
    if not whole.any():
        raise InputError(f"the breast is under {2 * skin_mm:g} mm wide; check its spacing", image.path)
    return image.pixels[box] >> 4, whole


def breast_regions(
    left: Mammogram, right: Mammogram, settings: FeatureSettings | None = None
) -> tuple[Regions, Regions]:
    """Erode the skin, and call dense what is brighter than the mean of both breasts together."""
    if left.laterality and left.laterality == right.laterality:
        raise InputError(
            f"both images show side {left.laterality}; a left and a right one are needed", right.path
        )
    if left.view and right.view and left.view != right.view:
        raise InputError(
            f"its view is {right.view} but the other's is {left.view}; they must match", right.path
        )
    settings = settings or FeatureSettings()
    spacing_mm = settings.spacing_mm or max(
        [*(left.spacing_mm or ()), *(right.spacing_mm or ())], default=None
    )
    sides = [_without_skin(_resampled(image, spacing_mm), settings.skin_mm) for image in (left, right)]
    threshold = np.concatenate([grey[whole] for grey, whole in sides]).mean()
    first, second = (Regions(grey, whole, whole & (grey > int(threshold))) for grey, whole in sides)
    return first, second
