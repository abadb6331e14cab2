"""The fixed-size picture that the networks see, and the way back to the source file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import Field

from mammo_io.image.geometry import Geometry
from mammo_io.image.mammogram import Mammogram
from mammo_io.image.mask import Outline, bounding_box, enlarged
from mammo_io.settings import Settings

MAX_SIDE = 6000
"""The most rows or columns that a canvas or a simulated image may have."""


class Canvas(Settings):
    """The canvas's size, and whether empty background is cropped before the image is fitted to it."""

    rows: int = Field(gt=0, le=MAX_SIDE)
    columns: int = Field(gt=0, le=MAX_SIDE)
    crop: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns


class Length(NamedTuple):
    """With no known spacing, the unit is a pixel. Files of one size are taken to share a detector."""

    size: float
    unit: str


@dataclass(frozen=True)
class Breast:
    """A mammogram with everything but the breast blacked out, ready to be placed at any scale."""

    pixels: np.ndarray
    box: tuple[slice, slice]
    flipped: bool
    upended: bool
    spacing_mm: tuple[float, float] | None

    @classmethod
    def of(cls, image: Mammogram, canvas: Canvas) -> "Breast":
        outline = Outline.of(image)
        mask = enlarged(outline.mask, image.pixels.shape)
        box = bounding_box(mask) if canvas.crop else (slice(0, mask.shape[0]), slice(0, mask.shape[1]))
        return cls(
            image.pixels * mask, box, outline.chest_wall == "right", outline.upside_down, image.spacing_mm
        )

    def finest_pixel(self, canvas: Canvas) -> Length:
        """Return the smallest canvas pixel with which the breast fits."""
        unit = "mm" if self.spacing_mm else f"pixels of {self.pixels.shape}"
        return Length(float((self._extent() / canvas.shape).max()), unit)

    def _extent(self) -> np.ndarray:
        return np.multiply(self.pixels[self.box].shape, self.spacing_mm or 1)

    def place(self, canvas: Canvas, pixel: float | None) -> tuple[np.ndarray, Geometry]:
        """Paint the canvas with pixels of size ``pixel``, or as large as fits if that is ``None``.

        The breast lies against the left edge, halfway down.
        """
        if pixel is None:
            pixel = self.finest_pixel(canvas).size
        height, width = np.rint(self._extent() / pixel).clip(1).astype(int).tolist()
        top = (canvas.rows - height) // 2
        kept = self.pixels[self.box]
        reversed_axes = np.array([self.upended, self.flipped])

        method = cv2.INTER_AREA if height <= len(kept) else cv2.INTER_LINEAR
        resized = cv2.resize(kept, (width, height), interpolation=method)
        painted = np.zeros(canvas.shape, kept.dtype)
        painted[top : top + height, :width] = np.flip(resized, tuple(np.flatnonzero(reversed_axes)))

        # A pixel's edge lies half a pixel before its centre.
        source_edge = np.array([self.box[0].start, self.box[1].start]) - 0.5
        canvas_edge = np.array([top, 0]) + reversed_axes * resized.shape - 0.5
        scale = np.divide(resized.shape, kept.shape) * np.where(reversed_axes, -1, 1)
        return painted, Geometry(scale, canvas_edge - scale * source_edge)


def shared_pixel(needs: Sequence[Length]) -> float | None:
    """Return the scale at which all breasts fit, given each one's `Breast.finest_pixel`, if they compare."""
    return max(needs).size if len({need.unit for need in needs}) == 1 else None


def fit_on_canvas(images: Sequence[Mammogram], canvas: Canvas) -> list[tuple[np.ndarray, Geometry]]:
    """Return each breast on a uint16 canvas, upright with the chest wall at the left, and its geometry.

    The images share one scale in mm, so that a change of size stays visible. So do files of one size with no
    known spacing. Otherwise each is as large as fits.
    """
    breasts = [Breast.of(image, canvas) for image in images]
    pixel = shared_pixel([breast.finest_pixel(canvas) for breast in breasts])
    return [breast.place(canvas, pixel) for breast in breasts]
