"""From a file to a `Mammogram`."""

from os import PathLike
from pathlib import Path

from mammo_io.dicom import describe, display_pixels, is_upside_down, open_dicom
from mammo_io.mammogram import Mammogram
from mammo_io.rasters import raster_pixels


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
        pixels, display = raster_pixels(path, bits)
        return Mammogram(pixels, path=path, display=display)
    tags = describe(dataset, path)
    pixels, display = display_pixels(dataset, path, bits)
    return Mammogram(
        pixels,
        tags.laterality,
        tags.view,
        tags.spacing_mm,
        path,
        is_upside_down(tags.downwards, tags.laterality),
        display=display,
    )
