"""From a file to a `Mammogram`."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import cv2

from mammo_io.errors import InputError
from mammo_io.image.dicom.display import display_pixels
from mammo_io.image.dicom.exam import exam_of
from mammo_io.image.dicom.files import damage_reported, open_dicom
from mammo_io.image.dicom.tags import side_of, spacing_of
from mammo_io.image.dicom.views import is_upside_down, orientation_of, view_of
from mammo_io.image.doubts import stands_upright
from mammo_io.image.mammogram import WHITE, Mammogram
from mammo_io.image.mask import Outline
from mammo_io.image.polarity import has_white_background
from mammo_io.image.rasters import is_raster, raster_pixels


class _Tagged(NamedTuple):
    """An image as its file's tags describe it, and whether they say that it lies sideways."""

    image: Mammogram
    is_sideways: bool


def is_image(path: str | Path) -> bool:
    """Return whether a path is a file for `read`, and not a folder or a table.

    Args:
        path: It need not exist. A file is judged by its content, and not by its suffix.
    """
    path = Path(path)
    return path.is_file() and (is_raster(path) or open_dicom(path) is not None)


def _as_tagged(path: Path, bits: int | None) -> _Tagged:
    """Read a DICOM or a raster file, without checking its polarity or orientation against the pixels.

    A sideways image is not yet transposed. ``bits`` is as for `read`.
    """
    dataset = open_dicom(path)
    if dataset is None:
        pixels, display = raster_pixels(path, bits)
        return _Tagged(Mammogram(pixels, path=path, display=display), is_sideways=False)
    pixels, display = display_pixels(dataset, path, bits)
    with damage_reported(path):
        side = side_of(dataset)
        view = view_of(dataset).name
        spacing = spacing_of(dataset)
        orientation = orientation_of(dataset)
    upside_down = is_upside_down(orientation.downwards, side)
    exam = exam_of(dataset)
    image = Mammogram(
        pixels,
        laterality=side,
        view=view,
        spacing_mm=spacing.mm,
        path=path,
        upside_down=upside_down,
        display=display,
        patient_id=exam.patient_id,
        exam_id=exam.study_uid,
        exam_date=exam.date,
        manufacturer=exam.manufacturer,
    )
    return _Tagged(image, orientation.sideways)


def _is_plainly_upright(image: Mammogram) -> bool:
    """Return whether the pixels show the chest wall at the left or right."""
    try:
        return stands_upright(Outline.of(image))
    except InputError:  # It shows no breast.
        return False


def _transposed(image: Mammogram) -> Mammogram:
    """Return an image with its rows and columns swapped."""
    spacing_mm = None
    if image.spacing_mm:
        between_rows, between_columns = image.spacing_mm
        spacing_mm = (between_columns, between_rows)
    return replace(image, pixels=cv2.transpose(image.pixels), spacing_mm=spacing_mm, sideways=True)


def read(
    path: str | PathLike[str],
    *,
    bits: int | None = None,
    inverted: bool | None = None,
    sideways: bool | None = None,
) -> Mammogram:
    """Read a DICOM, PNG, TIFF, JPEG or PGM file, recognised by its content.

    Args:
        path: The file, with any suffix or none.
        bits: How many bits span black to white where the file has no window. By default a DICOM's
            BitsStored; for other 16-bit files 12 if no value exceeds 4095, else 16.
        inverted: Whether the file, shown as its tags say, has a white background, so that black and white
            must be swapped. By default the pixels decide.
        sideways: Whether the file has the chest wall at its top or bottom, so that rows and columns must be
            swapped. By default PatientOrientation decides, unless the pixels plainly contradict it.

    Returns:
        The image as it is meant to be seen, with dense tissue bright, and what its tags say about it.

    Raises:
        InputError: The file is missing, damaged, or not one grey image.
    """
    image, tagged_sideways = _as_tagged(Path(path), bits)
    if inverted is None:
        inverted = has_white_background(image.pixels)
    if inverted:
        image = replace(image, pixels=WHITE - image.pixels, inverted=True)
    if sideways is None:
        sideways = tagged_sideways and not _is_plainly_upright(image)
    if sideways:
        return _transposed(image)
    if tagged_sideways:  # A tag that is wrong about the chest wall is not believed about the head.
        return replace(image, upside_down=False)
    return image
