"""From a file to a `Mammogram`."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from mammo_io.dicom import describe, display_pixels, is_upside_down, open_dicom
from mammo_io.mammogram import WHITE, Mammogram
from mammo_io.polarity import has_white_background
from mammo_io.rasters import is_raster, raster_pixels


def is_image(path: Path) -> bool:
    """Return whether a path is a file for `read`, and not a folder or a table."""
    return path.is_file() and (is_raster(path) or open_dicom(path) is not None)


def _as_tagged(path: Path, bits: int | None) -> Mammogram:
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


def read(path: str | PathLike[str], *, bits: int | None = None, inverted: bool | None = None) -> Mammogram:
    """Read a DICOM, PNG, TIFF, JPEG or PGM file, recognised by its content.

    Args:
        bits: How many bits span black to white where the file has no window. By default a DICOM's
            BitsStored; for other 16-bit files 12 if no value exceeds 4095, else 16.
        inverted: Whether the file, shown as its tags say, has a white background, so that black and white
            must be swapped. By default the pixels decide.

    Raises:
        InputError: The file is missing, damaged, or not one grey image.
    """
    image = _as_tagged(Path(path), bits)
    if inverted is None:
        inverted = has_white_background(image.pixels)
    return replace(image, pixels=WHITE - image.pixels, inverted=True) if inverted else image
