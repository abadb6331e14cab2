"""A breast brought to one size, shape and sharpness, whatever the detector and however the file was scaled.

Lengths in the density modules are in pixels of this grid. One is about 0.6 mm in an average breast.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mammo_features.density.implants import implant_in
from mammo_io.image import WHITE, Outline, bounding_box

AREA = 50_000  # Of the breast without the muscle.
ASPECT = 1.9  # Its height over its width.
SHARPNESS = 0.55  # The blur that every breast is brought to, as a Gaussian's standard deviation.
MARGIN = 2  # Of air, in the outline's pixels, so that the skin does not pass for the frame's edge.
SKIN = 5  # Nothing this near to the air is dense,
BORDER = 3  # nor this near to the muscle, an implant or the chest wall.
CORE = 12  # The statistics of the whole breast leave out this much at the skin.

_FARTHEST = 1000  # The distance given where there is nothing to measure from.
_LEAST_FILLED = 0.1  # Limits the size of the grid for a breast that fills little of its box.
_PIXEL_VARIANCE = 1 / 12  # The blur of averaging over one pixel.
_LEAST_VARIANCE = 0.01


def _distance_inside(region: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the nearest one outside a boolean mask.

    The result is ``(H, W)`` float32, at most `_FARTHEST`. The frame's edge does not count as outside.
    """
    return cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5).clip(0, _FARTHEST)


def _resized(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return an image or a mask as float32, with ``shape`` rows and columns."""
    rows, columns = shape
    method = cv2.INTER_AREA if values.size > rows * columns else cv2.INTER_LINEAR
    return cv2.resize(values.astype(np.float32), (columns, rows), interpolation=method)


def _crop(outline: Outline) -> tuple[slice, slice]:
    """Return the breast's box, with a margin on every side but the chest wall's.

    It is the rows, then the columns, on the outline's grid before it is turned upright.
    """
    rows, columns = bounding_box(outline.mask)
    left_margin = 0 if outline.chest_wall == "left" else MARGIN
    right_margin = MARGIN - left_margin  # Only one of the two sides has a margin.
    return (
        slice(max(rows.start - MARGIN, 0), rows.stop + MARGIN),
        slice(max(columns.start - left_margin, 0), columns.stop + right_margin),
    )


def _upright_window(values: np.ndarray, outline: Outline) -> np.ndarray:
    """Return a view of an array on the outline's grid: the breast's box, with the chest wall at the left."""
    return values[_crop(outline)][outline.upright]


def _grid_shape(tissue: np.ndarray) -> tuple[int, int]:
    """Return the rows and columns, in the ratio `ASPECT`, at which a boolean mask covers `AREA` pixels.

    ``tissue`` is cropped to the breast's box. One that fills under `_LEAST_FILLED` of it covers fewer.
    """
    filled = max(np.mean(tissue), _LEAST_FILLED)
    columns = np.sqrt(AREA / filled / ASPECT)
    return round(ASPECT * columns), round(columns)


def _at_common_sharpness(pixels: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return uint16 pixels as float32 from 0 to 1, resized to ``shape`` and blurred to `SHARPNESS`."""
    rows, columns = shape
    growth_in_area = rows * columns / pixels.size
    # An image that has to be enlarged has some of the blur already.
    variance = max(growth_in_area / 4, _PIXEL_VARIANCE)
    missing_blur = np.sqrt(max(SHARPNESS**2 - variance, _LEAST_VARIANCE))
    return cv2.GaussianBlur(_resized(pixels, shape) / WHITE, (0, 0), missing_blur)


@dataclass(frozen=True, eq=False)
class Grid:
    """An upright breast with the chest wall at the left. The arrays are ``(H, W)``, and the masks boolean.

    Attributes:
        outline: Where it came from.
        pixels: Brightness from 0 to 1.
        breast: Everything inside the skin.
        muscle: The pectoral muscle.
        implant: Implants and devices, outside the muscle.
    """

    outline: Outline
    pixels: np.ndarray
    breast: np.ndarray
    muscle: np.ndarray
    implant: np.ndarray

    @classmethod
    def of(cls, outline: Outline, muscle: np.ndarray) -> "Grid":
        """Bring an outlined breast to the grid. ``muscle`` is a boolean mask on the outline's grid."""
        breast = _upright_window(outline.mask, outline)
        muscle = _upright_window(muscle, outline)
        shape = _grid_shape(breast & ~muscle)
        pixels = _at_common_sharpness(_upright_window(outline.pixels, outline), shape)
        breast = _resized(breast, shape) > 0.5
        muscle = _resized(muscle, shape) > 0.5
        return cls(outline, pixels, breast, muscle, implant=implant_in(pixels, breast & ~muscle))

    def from_outline(self, values: np.ndarray) -> np.ndarray:
        """Bring an array from the outline's grid to this one, as ``(H, W)`` float32."""
        return _resized(_upright_window(values, self.outline), self.pixels.shape)

    def to_outline(self, values: np.ndarray) -> np.ndarray:
        """Return ``(H, W)`` values as float32 on the outline's grid, with zeros around the breast's box."""
        placed = np.zeros(self.outline.mask.shape, np.float32)
        window = _upright_window(placed, self.outline)
        window[:] = _resized(values, window.shape)
        return placed

    @cached_property
    def tissue(self) -> np.ndarray:
        """A mask of what the percentage is of: the breast without the muscle or an implant."""
        return self.breast & ~self.muscle & ~self.implant

    @cached_property
    def below_skin(self) -> np.ndarray:
        """Each pixel's distance from the air."""
        return _distance_inside(self.breast)

    @cached_property
    def from_wall(self) -> np.ndarray:
        """Each pixel's distance from the chest wall, the muscle or an implant."""
        clear = ~(self.muscle | self.implant)
        clear[:, 0] = False
        return _distance_inside(clear)

    @cached_property
    def countable(self) -> np.ndarray:
        """A mask of where dense tissue can be: beyond `SKIN` and `BORDER`. It may be empty."""
        return (self.below_skin > SKIN) & (self.from_wall > BORDER)

    @cached_property
    def core(self) -> np.ndarray:
        """A mask of what the statistics of the whole breast are taken from. It may be empty."""
        return self.countable & (self.below_skin > CORE)
