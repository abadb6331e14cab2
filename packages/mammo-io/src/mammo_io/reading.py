"""From a file to a `Mammogram`."""

from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from mammo_io.dicom import describe, display_pixels, open_dicom
from mammo_io.errors import InputError
from mammo_io.mammogram import WHITE, Mammogram, apply_brightness
from mammo_io.outputs import new_file


def read(path: str | PathLike[str], *, bits: int | None = None) -> Mammogram:
    """Read a DICOM, PNG, TIFF, JPEG or PGM file, recognised by its content.

    Args:
        bits: How many bits span black to white where the file has no window. By default a DICOM's
            BitsStored; for other 16-bit files 12 if no value exceeds 4095, else 16.

    Raises:
        InputError: The file is missing, damaged, or not one grey image.
    """
    path = Path(path)
    dataset = open_dicom(path)
    if dataset is None:
        return Mammogram(raster_pixels(path, bits), path=path)
    tags = describe(dataset, path)
    return Mammogram(display_pixels(dataset, path, bits), tags.laterality, tags.view, tags.spacing_mm, path)


def raster_pixels(path: Path, bits: int | None) -> np.ndarray:
    """Return `Mammogram.pixels` of a file that is not DICOM."""
    try:
        stored = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        stored = None
    if stored is None:
        raise InputError("not a readable DICOM, PNG, TIFF, JPEG or PGM image", path)
    if stored.dtype not in (np.uint8, np.uint16):
        raise InputError(f"its values are {stored.dtype}; save it with 8 or 16 unsigned bits", path)
    if stored.ndim == 3:
        if (stored[..., 1:3] != stored[..., :1]).any():
            raise InputError("a colour image; a mammogram is grey", path)
        stored = stored[..., 0]
    brightest = int(stored.max())
    bits = bits or (8 if stored.dtype == np.uint8 else 12 if brightest < 4096 else 16)
    if brightest >> bits:
        raise InputError(
            f"it holds the value {brightest}, which needs more than the stated {bits} bits", path
        )
    return apply_brightness(stored, np.arange(WHITE + 1) / (2**bits - 1))


def write_png(path: Path, pixels: np.ndarray) -> None:
    """Save 8- or 16-bit grey values."""
    with new_file(path) as draft:
        cv2.imencode(".png", pixels)[1].tofile(draft)
