"""Who, when and what: the tags that decide where an image belongs in a cohort."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from pydicom import Dataset, uid
from pydicom.multival import MultiValue

from mammo_io.dicom.files import damage_reported

SIMULATOR = "mammo simulator"  # The Manufacturer of simulated images.

# SNOMED RT code, SNOMED CT code, then meanings in letters only.
_VIEWS = {
    "CC": ("R-10242", "399162004", "craniocaudal"),
    "MLO": ("R-10226", "399368009", "mediolateraloblique"),
    "ML": ("R-10224", "399260004", "mediolateral"),
    "LM": ("R-10228", "399352003", "lateromedial"),
    "LMO": ("R-10230", "399099002", "lateromedialoblique"),
    "XCCL": ("R-1024A", "399192008", "Y-X1770"),
    "XCCM": ("R-1024B", "399101009", "Y-X1771"),
    "FB": ("R-10244", "399196006", "caudocranial"),
    "SPECIMEN": ("G-8310", "127457009"),
}
_VIEW_OF = {code: view for view, codes in _VIEWS.items() for code in codes}
_MODIFIED_VIEWS = {
    "spot view": ("R-102D7", "399055006"),
    "magnified view": ("R-102D6", "399163009"),
    "implant-displaced view": ("R-102D5", "399209000"),
    "cleavage view": ("R-102D2", "399161006"),
}
_PROCEDURES = ("STEREO", "PREFIRE", "POSTFIRE", "POSTBIOPSY", "POSTMARKER", "CONTRAST")
_TOMOSYNTHESIS = "1.2.840.10008.5.1.4.1.1.13.1."


@dataclass(frozen=True)
class Tags:
    """What is absent is empty. ``unsuitable`` says why a cohort should not take the image."""

    patient_id: str = ""
    study_uid: str = ""
    instance_uid: str = ""
    exam_date: date | None = None
    acquired: str = ""
    laterality: str | None = None
    view: str | None = None
    spacing_mm: tuple[float, float] | None = None
    manufacturer: str = ""
    lossy: bool = False
    unsuitable: str = ""


def values_of(dataset: Dataset, keyword: str) -> list[Any]:
    """Return an element's values as a list, whether it has none, one or several."""
    value = dataset.get(keyword)
    if isinstance(value, MultiValue | list):
        return list(value)
    return [] if value is None or value == "" else [value]


def _text(dataset: Dataset, keyword: str) -> str:
    return "\\".join(map(str, values_of(dataset, keyword))).strip()


def _sides(dataset: Dataset) -> list[str]:
    stated = [_text(dataset, "ImageLaterality"), _text(dataset, "Laterality")]
    for group in dataset.get("SharedFunctionalGroupsSequence", []):
        stated += [_text(item, "FrameLaterality") for item in group.get("FrameAnatomySequence", [])]
    return [side[0].upper() for side in stated if side.upper() in ("L", "R", "LEFT", "RIGHT")]


def _view(dataset: Dataset) -> str | None:
    for item in dataset.get("ViewCodeSequence", []):
        meaning = "".join(filter(str.isalpha, _text(item, "CodeMeaning"))).lower()
        if view := _VIEW_OF.get(_text(item, "CodeValue")) or _VIEW_OF.get(meaning):
            return view
    orientation = _text(dataset, "PatientOrientation")  # Where CBIS-DDSM keeps the view.
    return _text(dataset, "ViewPosition").upper() or (orientation if orientation in ("CC", "MLO") else None)


def _spacing(dataset: Dataset) -> tuple[float, float] | None:
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        sides = [float(side) for side in values_of(dataset, keyword)]
        if sides and min(sides) > 0:
            return sides[0], sides[-1]
    return None


def _exam_date(dataset: Dataset) -> date | None:
    for keyword in ("StudyDate", "AcquisitionDate", "ContentDate"):
        with suppress(ValueError):
            return date.fromisoformat(_text(dataset, keyword).replace(".", ""))
    return None


def _unsuitable(dataset: Dataset) -> str:
    sop_class, image_type = _text(dataset, "SOPClassUID"), _text(dataset, "ImageType").upper()
    series = _text(dataset, "SeriesDescription").upper()
    paddle = _text(dataset, "PaddleDescription").upper()
    modifiers = {
        _text(modifier, "CodeValue")
        for holder in (dataset, *dataset.get("ViewCodeSequence", []))
        for modifier in holder.get("ViewModifierCodeSequence", [])
    }
    reasons = {
        "no image in the file": "Rows" not in dataset,
        "not a mammogram": _text(dataset, "Modality") not in ("MG", "")
        and not (
            _text(dataset, "Modality") in ("CR", "DX", "RG", "OT", "SC")
            and "BREAST" in _text(dataset, "BodyPartExamined").upper()
        ),
        "synthetic 2D image": any(word in image_type for word in ("GENERATED_2D", "TOMO_2D"))
        or any(word in series for word in ("C-VIEW", "S-VIEW")),
        "tomosynthesis": sop_class.startswith(_TOMOSYNTHESIS) or "TOMO" in image_type,
        "raw image, for processing": sop_class == uid.DigitalMammographyXRayImageStorageForProcessing
        or _text(dataset, "PresentationIntentType") == "FOR PROCESSING",
        "biopsy or contrast image": any(word in image_type for word in _PROCEDURES),
        **{reason: not modifiers.isdisjoint(codes) for reason, codes in _MODIFIED_VIEWS.items()},
        "spot or magnification paddle": any(word in paddle for word in ("SPOT", "SPT", "MAG")),
    }
    return next((reason for reason, applies in reasons.items() if applies), "")


def describe(dataset: Dataset, path: Path) -> Tags:
    """Read the tags. A side is given only if all tags that state one agree."""
    with damage_reported(path):
        sides = set(_sides(dataset))
        return Tags(
            patient_id=_text(dataset, "PatientID"),
            study_uid=_text(dataset, "StudyInstanceUID"),
            instance_uid=_text(dataset, "SOPInstanceUID"),
            exam_date=_exam_date(dataset),
            acquired=_text(dataset, "AcquisitionTime") or _text(dataset, "ContentTime"),
            laterality=sides.pop() if len(sides) == 1 else None,
            view=_view(dataset),
            spacing_mm=_spacing(dataset),
            manufacturer=_text(dataset, "Manufacturer"),
            lossy=_text(dataset, "LossyImageCompression") == "01",
            unsuitable=_unsuitable(dataset),
        )
