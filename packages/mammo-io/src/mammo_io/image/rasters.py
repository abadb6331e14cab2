"""PNG, TIFF, JPEG and PGM files."""

import re
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from mammo_io.errors import InputError, failures_reported
from mammo_io.image.mammogram import MAX_PIXELS, WHITE
from mammo_io.image.values import Displayed, apply_brightness, check_bits, check_size
from mammo_io.storage.drafts import new_file

_FORMATS = ("PNG", "TIFF", "JPEG", "PPM")
_SIGNATURE = re.compile(rb"\x89PNG|II[*+]\0|MM\0[*+]|\xff\xd8\xff|P[25]\s")
# The last of its three numbers is the value for white. Comments may come between them.
_PGM_HEADER = re.compile(rb"P(?P<kind>[25])(?:(?:\s|#.*\n)+(?P<white>\d+)){3}")
_PGM_AS_TEXT = b"2"
_TIFF_PHOTOMETRIC = 262  # A tag.
_WHITE_IS_ZERO = 0  # One of its values.
_WHITE_IN_8_BITS = 255
_WHITE_IN_12_BITS = 4095


class _Header(NamedTuple):
    """What a file claims before it is decoded."""

    pixel_count: int
    frames: int
    white_is_zero: bool


def is_raster(path: Path) -> bool:
    """Return whether a file starts as a PNG, TIFF, JPEG or PGM image does."""
    with path.open("rb") as file:
        return bool(_SIGNATURE.match(file.read(4)))


def _header_of(path: Path) -> _Header:
    """Read a header, or raise an `InputError`. Beyond Pillow's limit, it just exceeds `MAX_PIXELS`."""
    with failures_reported(path, "not a readable DICOM, PNG, TIFF, JPEG or PGM image"):
        try:
            with Image.open(path, formats=_FORMATS) as image:
                is_tiff = image.format == "TIFF"
                return _Header(
                    pixel_count=image.width * image.height,
                    frames=getattr(image, "n_frames", 1),
                    white_is_zero=is_tiff and image.getexif().get(_TIFF_PHOTOMETRIC) == _WHITE_IS_ZERO,
                )
        except Image.DecompressionBombError:  # Pillow's own limit is above ours.
            return _Header(pixel_count=MAX_PIXELS + 1, frames=1, white_is_zero=False)


def _grey_values(content: bytes, path: Path) -> np.ndarray:
    """Decode a file's bytes to ``(H, W)`` uint8 or uint16 values.

    Damage, colour or another type of value raises an `InputError` about ``path``.
    """
    # OpenCV decodes, because Pillow cuts 16-bit RGB to 8 bits.
    try:
        stored = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        stored = None
    if stored is None:
        raise InputError("damaged or cut off", path)
    if stored.dtype not in (np.uint8, np.uint16):
        raise InputError(f"unsupported values: {stored.dtype}; save it with 8 or 16 unsigned bits", path)
    if stored.ndim == 2:
        return stored
    if (stored[..., 1:3] != stored[..., :1]).any():  # A fourth channel is transparency, and is ignored.
        raise InputError("a colour image; a mammogram is grey", path)
    return stored[..., 0]


def _white(stored: np.ndarray, brightest: int, content: bytes) -> int:
    """Return the value that stands for white, given a file's values, their maximum, and its bytes."""
    pgm = _PGM_HEADER.match(content)
    if pgm and int(pgm["white"]) < WHITE:  # The largest that 16 bits can hold says nothing.
        if pgm["kind"] == _PGM_AS_TEXT:  # OpenCV stretches that to 8 bits itself.
            return max(int(pgm["white"]), _WHITE_IN_8_BITS)
        return int(pgm["white"])
    if stored.dtype == np.uint8:
        return _WHITE_IN_8_BITS
    return _WHITE_IN_12_BITS if brightest <= _WHITE_IN_12_BITS else WHITE


def raster_pixels(path: Path, bits: int | None) -> Displayed:
    """Read a file, and scale its values so that ``bits`` span black to white. By default the file decides.

    Anything but one grey frame that fits into ``bits`` raises an `InputError`.
    """
    header = _header_of(path)
    check_size(header.pixel_count, header.frames, path)
    content = path.read_bytes()
    stored = _grey_values(content, path)
    brightest = int(stored.max())
    check_bits(brightest, bits or 16, path)
    white = 2**bits - 1 if bits else _white(stored, brightest, content)
    brightness = np.arange(WHITE + 1) / white
    if header.white_is_zero and stored.dtype == np.uint16:  # OpenCV inverts 8 bits itself.
        brightness = 1 - brightness
    return Displayed(apply_brightness(stored, brightness), f"{white.bit_length()}-bit range")


def write_png(path: str | Path, pixels: np.ndarray) -> None:
    """Save an image as PNG. The write is atomic: the file is either complete or absent.

    Args:
        path: The file. Its folder is made if need be.
        pixels: uint8 or uint16. Either ``(H, W)`` grey, or ``(H, W, 3)`` in the order blue, green, red.
    """
    with new_file(path) as draft:
        _, encoded = cv2.imencode(".png", pixels)
        draft.write_bytes(encoded.data)
