"""The fixed-size picture that the networks see, and the way back to the source file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import BaseModel, Field

from mammo_io.image.mammogram import Mammogram
from mammo_io.image.mask import Outline, bounding_box, enlarged

MAX_SIDE = 6000


class Canvas(BaseModel, frozen=True, extra="forbid"):
    """The canvas's size, and whether empty background is cropped before the image is fitted to it."""

    rows: int = Field(gt=0, le=MAX_SIDE)
    columns: int = Field(gt=0, le=MAX_SIDE)
    crop: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns


@dataclass(frozen=True)
class Geometry:
    """The crop, flip, resize and padding that put one image on a canvas.

    Points are ``(..., 2)`` arrays of (row, column); (0, 0) is the centre of the first pixel.

    Example:
        >>> geometry = Geometry(corner=(0, 0), size=(8, 4), flipped=True, resized=(4, 2), top=1)
        >>> geometry.to_canvas(np.array([0.5, 2.5]))
        array([1., 0.])

    Attributes:
        corner: The first source pixel that is kept.
        size: The rows and columns kept.
        flipped: Whether they are mirrored, to bring the chest wall to the left.
        resized: Their size on the canvas.
        top: The empty canvas rows above them.
        upended: Whether top and bottom are swapped.
    """

    corner: tuple[int, int]
    size: tuple[int, int]
    flipped: bool
    resized: tuple[int, int]
    top: int
    upended: bool = False

    def scale_and_shift(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the map along rows and columns: ``canvas = scale * source + shift``."""
        reverse = np.array([self.upended, self.flipped])
        scale = np.divide(self.resized, self.size) * np.where(reverse, -1, 1)
        first_edge = (self.top, 0) + reverse * self.resized
        return scale, first_edge - 0.5 - scale * np.subtract(self.corner, 0.5)

    def to_canvas(self, points: np.ndarray) -> np.ndarray:
        scale, shift = self.scale_and_shift()
        return points * scale + shift

    def to_source(self, points: np.ndarray) -> np.ndarray:
        scale, shift = self.scale_and_shift()
        return (points - shift) / scale

    def paint(self, source: np.ndarray, canvas: Canvas) -> np.ndarray:
        """Return an array on the source grid as it lies on the canvas, with zeros around it."""
        (row, column), (height, width) = self.corner, self.resized
        kept = source[row : row + self.size[0], column : column + self.size[1]]
        method = cv2.INTER_AREA if height <= self.size[0] else cv2.INTER_LINEAR
        resized = cv2.resize(kept, (width, height), interpolation=method)
        painted = np.zeros(canvas.shape, source.dtype)
        painted[self.top : self.top + height, :width] = np.flip(
            resized, tuple(np.flatnonzero([self.upended, self.flipped]))
        )
        return painted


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
        """Paint the canvas at ``pixel``, or as large as fits if that is ``None``."""
        extent = self._extent()
        height, width = (
            np.rint(extent / (pixel or (extent / canvas.shape).max())).clip(1).astype(int).tolist()
        )
        corner, size = (self.box[0].start, self.box[1].start), self.pixels[self.box].shape
        top = (canvas.rows - height) // 2
        geometry = Geometry(corner, (size[0], size[1]), self.flipped, (height, width), top, self.upended)
        return geometry.paint(self.pixels, canvas), geometry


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
