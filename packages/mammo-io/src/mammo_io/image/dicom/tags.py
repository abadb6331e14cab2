"""Who, when and what: the tags that decide where an image belongs in a cohort."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydicom import Dataset, uid

from mammo_io.image.dicom.elements import numbers_of, says, text_of
from mammo_io.image.dicom.exam import (
    birth_date_of,
    exam_date_of,
    manufacturer_of,
    patient_id_of,
    study_uid_of,
)
from mammo_io.image.dicom.files import damage_reported
from mammo_io.image.dicom.kinds import ImageKind, is_diagnostic, is_secondary_capture, kind_of, unsuitable
from mammo_io.image.dicom.oddities import is_original, is_partial, oddities
from mammo_io.image.dicom.patient import age_on, disguised, issuer_of, name_parts, stated_age
from mammo_io.image.dicom.views import StatedView, orientation_of, view_of
from mammo_io.image.mammogram import Side

SIMULATOR = "mammo simulator"  # How the Manufacturer of a simulated image starts.

_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)
_MAY_BE_LOSSY = (uid.JPEG2000, uid.HTJ2K)


@dataclass(frozen=True)
class Tags:
    """What is absent is empty.

    Attributes:
        name: Digests of the words in PatientName.
        birthday: A digest of the birth date. It is empty for 1 January, which may stand for a whole year.
        age: PatientAge, in years.
        age_by_birth: Her age according to the birth date and ``exam_date``.
        machine: The model, and a digest of what tells one unit from another.
        sideways, chest_wall, downwards: As in `Orientation`.
        oddities: How many signs there are that it is not the whole, standard view.
        unsuitable: Why a cohort should not take the image, whatever its ``kind``.
        remarks: What someone who reviews the image should know.
    """

    patient_id: str = ""
    issuer: str = ""
    name: str = ""
    birth_year: int | None = None
    birthday: str = ""
    sex: str = ""
    age: float | None = None
    age_by_birth: float | None = None
    study_uid: str = ""
    series_uid: str = ""
    instance_uid: str = ""
    exam_date: date | None = None
    acquired: str = ""
    laterality: str | None = None
    view: str | None = None
    sideways: bool = False
    chest_wall: Side | None = None
    downwards: str = ""
    spacing_mm: tuple[float, float] | None = None
    spacing_source: str = ""
    manufacturer: str = ""
    machine: str = ""
    lossy: bool = False
    secondary: bool = False
    original: bool = False
    implant: bool = False
    oddities: int = 0
    kind: ImageKind = "conventional"
    unsuitable: str = ""
    remarks: tuple[str, ...] = ()


def _sides(dataset: Dataset) -> set[str]:
    stated = [text_of(dataset, keyword) for keyword in ("ImageLaterality", "Laterality", "FrameLaterality")]
    return {side[0].upper() for side in stated if side.upper() in ("L", "R", "B", "LEFT", "RIGHT")}


def side_of(dataset: Dataset) -> str | None:
    """Return ``"L"`` or ``"R"``, if all tags that state a side agree."""
    sides = _sides(dataset)
    return min(sides) if sides in ({"L"}, {"R"}) else None


def spacing_of(dataset: Dataset) -> tuple[tuple[float, float] | None, str]:
    """Return the distances between rows and between columns in mm, and the tag that gave them."""
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        if sides := numbers_of(dataset, keyword):
            return (sides[0], sides[-1]), keyword
    return None, ""


def _acquired(dataset: Dataset) -> str:
    """Return text that sorts by the moment of acquisition."""
    for event in ("Acquisition", "Content"):
        if time := text_of(dataset, f"{event}Time"):
            return (text_of(dataset, f"{event}Date") or text_of(dataset, "StudyDate")) + time.replace(":", "")
    return text_of(dataset, "AcquisitionDateTime")


def _lossy(dataset: Dataset) -> bool:
    syntax = dataset.file_meta.TransferSyntaxUID
    stated = text_of(dataset, "LossyImageCompression")
    if stated == "01" or syntax in _LOSSY:
        return True
    return stated != "00" and (
        syntax in _MAY_BE_LOSSY or bool(text_of(dataset, "LossyImageCompressionMethod"))
    )


def _remarks(dataset: Dataset, view: StatedView) -> tuple[str, ...]:
    shape = text_of(dataset, "PresentationLUTShape")
    is_inverse = text_of(dataset, "PhotometricInterpretation") == "MONOCHROME1"
    remarks = {
        "its tags disagree about the side": len(_sides(dataset)) > 1,
        "its tags disagree about the view": view.is_disputed,
        "its view has an unknown code": view.has_unknown_code,
        "its tags disagree about polarity": shape and (shape == "INVERSE") != is_inverse,
        "it shows only part of the breast": is_partial(dataset),
        "it is from a diagnostic exam": is_diagnostic(dataset),
    }
    return tuple(remark for remark, applies in remarks.items() if applies)


def _machine(dataset: Dataset) -> str:
    unit = text_of(dataset, "DeviceSerialNumber") or text_of(dataset, "StationName")
    return f"{text_of(dataset, 'ManufacturerModelName')} {disguised(unit) if unit else ''}".strip()


def describe(dataset: Dataset, path: Path) -> Tags:
    """Read the tags. ``path`` is for messages."""
    with damage_reported(path):
        view = view_of(dataset)
        orientation = orientation_of(dataset)
        spacing_mm, spacing_source = spacing_of(dataset)
        birth = birth_date_of(dataset)
        exam_date = exam_date_of(dataset)
        age_by_birth = age_on(exam_date, birth)
        if exam_date and not age_by_birth:
            birth = None
        return Tags(
            patient_id=patient_id_of(dataset),
            issuer=issuer_of(dataset),
            name=name_parts(dataset),
            birth_year=birth.year if birth else None,
            birthday=disguised(str(birth)) if birth and (birth.month, birth.day) != (1, 1) else "",
            sex=text_of(dataset, "PatientSex").upper(),
            age=stated_age(dataset),
            age_by_birth=age_by_birth,
            study_uid=study_uid_of(dataset),
            series_uid=text_of(dataset, "SeriesInstanceUID"),
            instance_uid=text_of(dataset, "SOPInstanceUID"),
            exam_date=exam_date,
            acquired=_acquired(dataset),
            laterality=side_of(dataset),
            view=view.name,
            sideways=orientation.sideways,
            chest_wall=orientation.chest_wall,
            downwards=orientation.downwards,
            spacing_mm=spacing_mm,
            spacing_source=spacing_source,
            manufacturer=manufacturer_of(dataset),
            machine=_machine(dataset),
            lossy=_lossy(dataset),
            secondary=is_secondary_capture(dataset),
            original=is_original(dataset),
            implant=says(dataset, "BreastImplantPresent", "YES"),
            oddities=oddities(dataset, view),
            kind=kind_of(dataset),
            unsuitable=unsuitable(dataset),
            remarks=_remarks(dataset, view),
        )
