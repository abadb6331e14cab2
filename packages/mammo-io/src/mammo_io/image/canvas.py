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
    """The picture of a fixed size onto which a breast is fitted.

    Attributes:
        rows: Its height in pixels.
        columns: Its width in pixels.
        crop: Whether the empty background is cut away first, so that the breast comes out larger.
    """

    rows: int = Field(gt=0, le=MAX_SIDE)
    columns: int = Field(gt=0, le=MAX_SIDE)
    crop: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        """``(rows, columns)``."""
        return self.rows, self.columns


class Length(NamedTuple):
    """A length in mm or, with no known spacing, in the pixels of a file.

    Attributes:
        file_shape: That file's rows and columns, or ``None`` if ``size`` is in mm. Files of one size are
            taken to share a detector, so lengths compare if this is equal.
    """

    size: float
    file_shape: tuple[int, ...] | None


@dataclass(frozen=True)
class Breast:
    """A mammogram with everything but the breast blacked out, ready to be placed at any scale.

    Attributes:
        pixels: ``(H, W)`` uint16, on the source grid.
        box: The rows and columns that go on the canvas.
        flipped: Whether the columns must be reversed, to bring the chest wall to the left.
        upended: Whether the rows must be reversed.
        spacing_mm: As in `Mammogram`.
    """

    pixels: np.ndarray
    box: tuple[slice, slice]
    flipped: bool
    upended: bool
    spacing_mm: tuple[float, float] | None

    @classmethod
    def of(cls, image: Mammogram, canvas: Canvas) -> "Breast":
        """Find the breast. Of the canvas, only ``crop`` matters.

        An image that shows no breast raises an `InputError`.
        """
        outline = Outline.of(image)
        mask = enlarged(outline.mask, image.pixels.shape)
        rows, columns = mask.shape
        return cls(
            pixels=image.pixels * mask,
            box=bounding_box(mask) if canvas.crop else (slice(0, rows), slice(0, columns)),
            flipped=outline.chest_wall == "right",
            upended=outline.upside_down,
            spacing_mm=image.spacing_mm,
        )

    def _extent(self) -> np.ndarray:
        """Return the box's height and width, in the unit of a `Length`."""
        return np.multiply(self.pixels[self.box].shape, self.spacing_mm or 1)

    def finest_pixel(self, canvas: Canvas) -> Length:
        """Return the smallest canvas pixel with which the breast fits."""
        size = float((self._extent() / canvas.shape).max())
        return Length(size, file_shape=None if self.spacing_mm else self.pixels.shape)

    def _upright(self, height: int, width: int) -> np.ndarray:
        """Return the box resized, the right way up, and with the chest wall at the left.

        ``height`` and ``width`` are those of the uint16 result, in canvas pixels.
        """
        kept = self.pixels[self.box]
        method = cv2.INTER_AREA if height <= len(kept) else cv2.INTER_LINEAR
        resized = cv2.resize(kept, (width, height), interpolation=method)
        if self.upended:
            resized = np.flipud(resized)
        if self.flipped:
            resized = np.fliplr(resized)
        return resized

    def _geometry(self, top: int, height: int, width: int) -> Geometry:
        """Return the geometry of `_upright`, placed against the canvas's left edge from row ``top`` on."""
        scale = np.divide((height, width), self.pixels[self.box].shape)
        # The box's upper left corner, in the source and on the canvas. It lies half a pixel before a centre.
        rows, columns = self.box
        in_source = np.array([rows.start, columns.start]) - 0.5
        on_canvas = np.array([top, 0]) - 0.5
        if self.upended:
            scale[0] = -scale[0]
            on_canvas[0] += height
        if self.flipped:
            scale[1] = -scale[1]
            on_canvas[1] += width
        return Geometry(scale, shift=on_canvas - scale * in_source)

    def place(self, canvas: Canvas, pixel: float | None) -> tuple[np.ndarray, Geometry]:
        """Return the painted uint16 canvas and its geometry. The breast lies at the left, halfway down.

        Args:
            pixel: The size of a canvas pixel, at least `finest_pixel` and in its unit. If it is ``None``,
                the breast is as large as fits.
        """
        if pixel is None:
            pixel = self.finest_pixel(canvas).size
        height, width = np.rint(self._extent() / pixel).clip(1).astype(int).tolist()
        top = (canvas.rows - height) // 2
        painted = np.zeros(canvas.shape, self.pixels.dtype)
        painted[top : top + height, :width] = self._upright(height, width)
        return painted, self._geometry(top, height, width)


def shared_pixel(needs: Sequence[Length]) -> float | None:
    """Return the pixel with which all breasts fit, given each `Breast.finest_pixel`, if the units agree.

    Its size is in their unit. It is ``None`` if they differ in that, or if there are no ``needs``.
    """
    if len({need.file_shape for need in needs}) != 1:
        return None
    return max(need.size for need in needs)


def fit_on_canvas(images: Sequence[Mammogram], canvas: Canvas) -> list[tuple[np.ndarray, Geometry]]:
    """Put each breast on a canvas of its own: upright, with the chest wall at the left, and all else black.

    Args:
        images: They share one scale in mm, so that a change of size stays visible. So do files of one size
            with no known spacing. Otherwise each is as large as fits.
        canvas: Its size, and whether the images are cropped.

    Returns:
        For each image, the ``(rows, columns)`` uint16 canvas, and the geometry that maps points to it.

    Raises:
        InputError: An image shows no breast.
    """
    breasts = [Breast.of(image, canvas) for image in images]
    pixel = shared_pixel([breast.finest_pixel(canvas) for breast in breasts])
    return [breast.place(canvas, pixel) for breast in breasts]
