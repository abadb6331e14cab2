"""Who, when and what: the tags that decide where an image belongs in a cohort."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import NamedTuple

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
_STATED_LOSSY = "01"
_STATED_LOSSLESS = "00"


@dataclass(frozen=True)
class Tags:
    """What indexing needs of a DICOM header. What is absent is empty or ``None``.

    Attributes:
        name: Digests of the words in PatientName.
        birthday: A digest of the birth date. It is empty for 1 January, which may stand for a whole year.
        age: PatientAge, in years.
        age_by_birth: Her age according to the birth date and ``exam_date``.
        acquired: Text that sorts by the moment of acquisition.
        spacing_mm, spacing_source: As in `Spacing`.
        lossy: Whether it was, or may have been, compressed with loss.
        secondary: Whether it is a secondary capture, such as a scan.
        original: Whether it was not derived from another image.
        machine: The model, and a digest of what tells one unit from another.
        sideways, chest_wall, downwards: As in `Orientation`.
        oddities: A weighted count of the signs that it is not the whole, standard view. 0 for none.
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


class Spacing(NamedTuple):
    """The distances between rows and between columns in ``mm``, and the keyword of the tag that gave them."""

    mm: tuple[float, float] | None
    source: str


def _sides(dataset: Dataset) -> set[str]:
    """Return the sides that any tag states: ``"L"``, ``"R"``, or ``"B"`` for both."""
    stated = [text_of(dataset, keyword) for keyword in ("ImageLaterality", "Laterality", "FrameLaterality")]
    return {side[0].upper() for side in stated if side.upper() in ("L", "R", "B", "LEFT", "RIGHT")}


def side_of(dataset: Dataset) -> str | None:
    """Return ``"L"`` or ``"R"``, if all tags that state a side agree."""
    sides = _sides(dataset)
    return sides.pop() if sides in ({"L"}, {"R"}) else None


def spacing_of(dataset: Dataset) -> Spacing:
    """Return the spacing in the breast if that is stated, or else that at the detector.

    With neither, ``mm`` is ``None`` and ``source`` is empty.
    """
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        distances = numbers_of(dataset, keyword)
        if distances:  # A single number stands for both.
            return Spacing((distances[0], distances[-1]), keyword)
    return Spacing(None, "")


def _acquired(dataset: Dataset) -> str:
    """Return text that sorts by the moment of acquisition, such as ``20200131093000``.

    It is empty if no tag gives the time, and is the time alone if none gives the day.
    """
    for event in ("Acquisition", "Content"):
        time = text_of(dataset, f"{event}Time")
        if time:
            day = text_of(dataset, f"{event}Date") or text_of(dataset, "StudyDate")
            return day + time.replace(":", "")
    return text_of(dataset, "AcquisitionDateTime")


def _is_lossy(dataset: Dataset) -> bool:
    """Return whether the image was compressed with loss, now or earlier, or may have been."""
    syntax = dataset.file_meta.TransferSyntaxUID
    stated = text_of(dataset, "LossyImageCompression")
    if stated == _STATED_LOSSY or syntax in _LOSSY:
        return True
    if stated == _STATED_LOSSLESS:
        return False
    return syntax in _MAY_BE_LOSSY or bool(text_of(dataset, "LossyImageCompressionMethod"))


def _is_polarity_disputed(dataset: Dataset) -> bool:
    """Return whether PresentationLUTShape and PhotometricInterpretation disagree about what is white."""
    shape = text_of(dataset, "PresentationLUTShape")
    if not shape:
        return False
    zero_is_white = text_of(dataset, "PhotometricInterpretation") == "MONOCHROME1"
    return (shape == "INVERSE") != zero_is_white


def _remarks(dataset: Dataset, view: StatedView) -> tuple[str, ...]:
    """Return `Tags.remarks`."""
    remarks = {
        "its tags disagree about the side": len(_sides(dataset)) > 1,
        "its tags disagree about the view": view.is_disputed,
        "its view has an unknown code": view.has_unknown_code,
        "its tags disagree about polarity": _is_polarity_disputed(dataset),
        "it shows only part of the breast": is_partial(dataset),
        "it is from a diagnostic exam": is_diagnostic(dataset),
    }
    return tuple(remark for remark, applies in remarks.items() if applies)


def _machine(dataset: Dataset) -> str:
    """Return the model's name, and a digest of the unit's serial number or station.

    A part that no tag gives is left out, so the text may be empty.
    """
    unit = text_of(dataset, "DeviceSerialNumber") or text_of(dataset, "StationName")
    model = text_of(dataset, "ManufacturerModelName")
    return f"{model} {disguised(unit)}".strip()


def _birthday(birth: date | None) -> str:
    """Return `Tags.birthday`."""
    if birth is None or (birth.month, birth.day) == (1, 1):
        return ""
    return disguised(str(birth))


def describe(dataset: Dataset, path: Path) -> Tags:
    """Read the tags of a data set from `open_dicom`. Damage raises an `InputError` about ``path``."""
    with damage_reported(path):
        view = view_of(dataset)
        orientation = orientation_of(dataset)
        spacing = spacing_of(dataset)
        birth = birth_date_of(dataset)
        exam_date = exam_date_of(dataset)
        age_by_birth = age_on(exam_date, birth)
        if exam_date and not age_by_birth:  # An impossible age, so the birth date is a placeholder.
            birth = None
        return Tags(
            patient_id=patient_id_of(dataset),
            issuer=issuer_of(dataset),
            name=name_parts(dataset),
            birth_year=birth.year if birth else None,
            birthday=_birthday(birth),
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
            spacing_mm=spacing.mm,
            spacing_source=spacing.source,
            manufacturer=manufacturer_of(dataset),
            machine=_machine(dataset),
            lossy=_is_lossy(dataset),
            secondary=is_secondary_capture(dataset),
            original=is_original(dataset),
            implant=says(dataset, "BreastImplantPresent", "YES"),
            oddities=oddities(dataset, view),
            kind=kind_of(dataset),
            unsuitable=unsuitable(dataset),
            remarks=_remarks(dataset, view),
        )
