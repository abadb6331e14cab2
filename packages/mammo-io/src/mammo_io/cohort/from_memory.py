"""Images in memory as files and a manifest, to be indexed, cached and shared out like any others."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
from pydicom import Dataset, uid

from mammo_io.errors import InputError
from mammo_io.image.dicom import ImageKind, describe, open_dicom
from mammo_io.image.mammogram import Mammogram
from mammo_io.tables import write_table

_UNNAMED = "1"  # The woman or the exam, if no image names one.


def _name(image: Mammogram, number: int) -> str:
    """Return what a message calls the image at this position in the list."""
    return f"image {number} ({image.path})" if image.path else f"image {number}"


def _check_each(images: Sequence[Mammogram]) -> None:
    """Require one or more Mammograms, each with a side and a view, and with a ``patient_id`` if any has."""
    if not isinstance(images, Sequence) or not all(isinstance(image, Mammogram) for image in images):
        raise TypeError("source must be a Cohort, a path, or a list of Mammograms")
    if not images:
        raise InputError("the list of images is empty")
    some_are_named = any(image.patient_id for image in images)
    for number, image in enumerate(images):
        needed = ["laterality", "view"]
        if some_are_named:
            needed.append("patient_id")
        for field in needed:
            if not getattr(image, field):
                raise InputError(f"{_name(image, number)} has no {field}; set it with dataclasses.replace")
        if not isinstance(image.exam_date, date | None):
            raise InputError(f"the exam_date of {_name(image, number)} must be a datetime.date")


def _check_files(images: Sequence[Mammogram], kind: ImageKind) -> None:
    """Refuse an image whose own DICOM file says that it is no screening view of this kind."""
    for number, image in enumerate(images):
        dataset = open_dicom(image.path) if image.path and image.path.is_file() else None
        if image.path is None or dataset is None:
            continue
        tags = describe(dataset, image.path)
        if tags.unsuitable or tags.kind != kind:
            cause = tags.unsuitable or f"{tags.kind}, not {kind}"
            raise InputError(
                f"{_name(image, number)} is no screening view of the kind that is needed ({cause}). Leave it "
                "out, or pass the folder of DICOMs"
            )


def _exam_id(image: Mammogram) -> str:
    """Return the image's ``exam_id``, or else its date as YYYY-MM-DD, or else `_UNNAMED`."""
    if image.exam_id:
        return image.exam_id
    return f"{image.exam_date:%Y-%m-%d}" if image.exam_date else _UNNAMED


def _check_no_repeats(images: Sequence[Mammogram]) -> None:
    """Refuse two images of one woman, exam, side and view.

    Without their tags, nothing tells a spot view, or another woman's, from the screening view.
    """
    first_at: dict[tuple[str | None, ...], int] = {}
    for number, image in enumerate(images):
        place = (image.patient_id, _exam_id(image), image.laterality, image.view)
        first = first_at.setdefault(place, number)
        if first != number:
            raise InputError(
                f"{_name(images[first], first)} and {_name(image, number)} are both the {image.laterality} "
                f"{image.view} view of one exam. Keep one, give each its patient_id and exam_date, or pass "
                "the folder of DICOMs"
            )


def _write_dicom(image: Mammogram, path: Path) -> None:
    """Write the pixels, and what a manifest has no column for."""
    dataset = Dataset()
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.Modality = "MG"
    dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.Manufacturer = image.manufacturer or ""
    if image.spacing_mm:
        dataset.ImagerPixelSpacing = [f"{side:.10g}" for side in image.spacing_mm]
    dataset.set_pixel_data(image.pixels, "MONOCHROME2", 16)
    dataset.save_as(path, enforce_file_format=True)


def _manifest_row(image: Mammogram, file_name: str) -> dict[str, Any]:
    """Return the manifest's cells for an image that `_write_dicom` wrote beside it as ``file_name``."""
    return {
        "path": file_name,
        "patient_id": image.patient_id or _UNNAMED,
        "exam_id": _exam_id(image),
        "exam_date": f"{image.exam_date:%Y-%m-%d}" if image.exam_date else "",
        "laterality": image.laterality,
        "view": image.view,
        "chest_wall": image.chest_wall,
        "upside_down": int(image.upside_down),
        # The pixels are already as they are meant to be seen.
        "inverted": 0,
        "sideways": 0,
    }


def write_manifest(images: Sequence[Mammogram], folder: Path, kind: ImageKind) -> Path:
    """Write each image to a new folder, and return the path of the manifest that lists them.

    Args:
        images: At least one. Each needs ``laterality`` and ``view``, and ``patient_id`` if any has one. An
            exam may have only one image of each side and view.
        folder: It must not exist yet, but its parent must.
        kind: What the images must be, as far as the files that they came from can tell.

    Raises:
        InputError: The images do not meet those conditions.
    """
    _check_each(images)
    _check_files(images, kind)
    _check_no_repeats(images)
    folder.mkdir()
    rows = []
    for number, image in enumerate(images):
        file_name = f"image {number}"
        _write_dicom(image, folder / file_name)
        rows.append(_manifest_row(image, file_name))
    write_table(pd.DataFrame(rows), folder / "manifest.csv")
    return folder / "manifest.csv"
