"""From a file to a `Mammogram`."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import cv2

from mammo_io.errors import InputError
from mammo_io.image import dicom
from mammo_io.image.dicom import display_pixels, open_dicom
from mammo_io.image.dicom.exam import exam_of
from mammo_io.image.doubts import stands_upright
from mammo_io.image.mammogram import WHITE, Mammogram
from mammo_io.image.mask import Outline
from mammo_io.image.polarity import has_white_background
from mammo_io.image.rasters import is_raster, raster_pixels


def is_image(path: Path) -> bool:
    """Return whether a path is a file for `read`, and not a folder or a table."""
    return path.is_file() and (is_raster(path) or open_dicom(path) is not None)


def _as_tagged(path: Path, bits: int | None) -> tuple[Mammogram, bool]:
    """Also return whether the tags say that it lies sideways."""
    dataset = open_dicom(path)
    if dataset is None:
        pixels, display = raster_pixels(path, bits)
        return Mammogram(pixels, path=path, display=display), False
    pixels, display = display_pixels(dataset, path, bits)
    with dicom.damage_reported(path):
        side = dicom.side_of(dataset)
        view = dicom.view_of(dataset).name
        spacing_mm, _ = dicom.spacing_of(dataset)
        orientation = dicom.orientation_of(dataset)
    upside_down = dicom.is_upside_down(orientation.downwards, side)
    exam = exam_of(dataset)
    image = Mammogram(
        pixels,
        laterality=side,
        view=view,
        spacing_mm=spacing_mm,
        path=path,
        upside_down=upside_down,
        display=display,
        patient_id=exam.patient_id,
        exam_id=exam.study_uid,
        exam_date=exam.date,
        manufacturer=exam.manufacturer,
    )
    return image, orientation.sideways


def _is_plainly_upright(image: Mammogram) -> bool:
    try:
        return stands_upright(Outline.of(image))
    except InputError:  # It shows no breast.
        return False


def _transposed(image: Mammogram) -> Mammogram:
    spacing = image.spacing_mm and (image.spacing_mm[1], image.spacing_mm[0])
    return replace(image, pixels=cv2.transpose(image.pixels), spacing_mm=spacing, sideways=True)


def read(
    path: str | PathLike[str],
    *,
    bits: int | None = None,
    inverted: bool | None = None,
    sideways: bool | None = None,
) -> Mammogram:
    """Read a DICOM, PNG, TIFF, JPEG or PGM file, recognised by its content.

    Args:
        bits: How many bits span black to white where the file has no window. By default a DICOM's
            BitsStored; for other 16-bit files 12 if no value exceeds 4095, else 16.
        inverted: Whether the file, shown as its tags say, has a white background, so that black and white
            must be swapped. By default the pixels decide.
        sideways: Whether the file has the chest wall at its top or bottom, so that rows and columns must be
            swapped. By default PatientOrientation decides, unless the pixels plainly contradict it.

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
    # A tag that is wrong about the chest wall is not believed about the head.
    return replace(image, upside_down=False) if tagged_sideways else image
