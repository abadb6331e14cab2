"""PNG, TIFF, JPEG and PGM files."""

import re
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from mammo_io.errors import InputError
from mammo_io.image.mammogram import WHITE, apply_brightness, check_bits, check_size
from mammo_io.storage.drafts import new_file

_FORMATS = ("PNG", "TIFF", "JPEG", "PPM")
_UNREADABLE = "not a readable DICOM, PNG, TIFF, JPEG or PGM image"
_SIGNATURE = re.compile(rb"\x89PNG|II[*+]\0|MM\0[*+]|\xff\xd8\xff|P[25]\s")
_PGM_HEADER = re.compile(rb"P([25])(?:(?:\s|#.*\n)+(\d+)){3}")
_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0  # A TIFF tag, and one of its values.


def is_raster(path: Path) -> bool:
    """Return whether a file starts as a PNG, TIFF, JPEG or PGM image does."""
    with path.open("rb") as file:
        return bool(_SIGNATURE.match(file.read(4)))


def _white_is_zero(path: Path) -> bool:
    """Check the header, so that nothing absurd is decoded, and return the polarity that it states."""
    try:
        with Image.open(path, formats=_FORMATS) as header:
            pixels, frames = header.width * header.height, getattr(header, "n_frames", 1)
            reversed_grey = header.format == "TIFF" and header.getexif().get(_PHOTOMETRIC) == _WHITE_IS_ZERO
    except Image.DecompressionBombError:
        pixels, frames, reversed_grey = np.iinfo(int).max, 1, False
    except Exception as error:  # Damage raises errors of many types.
        raise InputError(_UNREADABLE, path) from error
    check_size(pixels, frames, path)
    return reversed_grey


def _grey_values(content: bytes, path: Path) -> np.ndarray:
    # OpenCV decodes, because Pillow cuts 16-bit RGB to 8 bits.
    try:
        stored = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        stored = None
    if stored is None:
        raise InputError("damaged or cut off", path)
    if stored.dtype not in (np.uint8, np.uint16):
        raise InputError(f"unsupported values: {stored.dtype}; save it with 8 or 16 unsigned bits", path)
    if stored.ndim == 3 and (stored[..., 1:3] != stored[..., :1]).any():
        raise InputError("a colour image; a mammogram is grey", path)
    return stored[..., 0] if stored.ndim == 3 else stored


def _white(stored: np.ndarray, brightest: int, content: bytes) -> int:
    """Return the value that stands for white. The largest that 16 bits can hold says nothing."""
    if (pgm := _PGM_HEADER.match(content)) and int(pgm[2]) < WHITE:
        return max(int(pgm[2]), 255 * (pgm[1] == b"2"))  # OpenCV stretches a text file to 8 bits itself.
    return 255 if stored.dtype == np.uint8 else 4095 if brightest <= 4095 else WHITE


def raster_pixels(path: Path, bits: int | None) -> tuple[np.ndarray, str]:
    """Return `Mammogram.pixels`, and in words how the stored values were scaled."""
    reversed_grey = _white_is_zero(path)
    stored = _grey_values(content := path.read_bytes(), path)
    brightest = int(stored.max())
    check_bits(brightest, bits or 16, path)
    white = 2**bits - 1 if bits else _white(stored, brightest, content)
    brightness = np.arange(WHITE + 1) / white
    if reversed_grey and stored.dtype == np.uint16:  # OpenCV inverts 8 bits itself.
        brightness = 1 - brightness
    return apply_brightness(stored, brightness), f"{white.bit_length()}-bit range"


def write_png(path: Path, pixels: np.ndarray) -> None:
    """Save 8- or 16-bit grey values, or blue, green and red."""
    with new_file(path) as draft:
        draft.write_bytes(cv2.imencode(".png", pixels)[1].data)
