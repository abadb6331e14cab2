"""One mammogram: reading it, finding the breast, and placing it on a canvas."""

from mammo_io.image.canvas import MAX_SIDE
from mammo_io.image.doubts import why_no_breast
from mammo_io.image.mammogram import MAX_PIXELS, WHITE
from mammo_io.image.mask import Outline, bounding_box, enlarged
from mammo_io.image.pectoral import muscle_in
from mammo_io.image.polarity import has_white_background
from mammo_io.image.rasters import write_png
from mammo_io.image.reading import is_image
from mammo_io.image.silhouette import Posture

__all__ = [
    "MAX_PIXELS",
    "MAX_SIDE",
    "WHITE",
    "Outline",
    "Posture",
    "bounding_box",
    "enlarged",
    "has_white_background",
    "is_image",
    "muscle_in",
    "why_no_breast",
    "write_png",
]
