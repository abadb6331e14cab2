"""Who, when and what: the tags that decide where an image belongs in a cohort."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from unicodedata import normalize

from pydicom import Dataset, uid

from mammo_io.dicom.files import damage_reported, numbers_of, text_of
from mammo_io.dicom.kinds import ImageKind, is_secondary_capture, kind_of, unsuitable
from mammo_io.mammogram import Side

SIMULATOR = "mammo simulator"  # How the Manufacturer of a simulated image starts.

# SNOMED RT code, SNOMED CT code, then meanings in letters only.
_VIEWS = {
    "CC": ("R-10242", "399162004", "craniocaudal", "cc"),
    "MLO": ("R-10226", "399368009", "mediolateraloblique", "mlo"),
    "ML": ("R-10224", "399260004", "mediolateral"),
    "LM": ("R-10228", "399352003", "lateromedial"),
    "LMO": ("R-10230", "399099002", "lateromedialoblique"),
    "XCCL": ("R-1024A", "399192008", "Y-X1770", "craniocaudalexaggeratedlaterally"),
    "XCCM": ("R-1024B", "399101009", "Y-X1771", "craniocaudalexaggeratedmedially"),
    "FB": ("R-10244", "399196006", "caudocranial"),
    "SIO": ("R-102D0", "399188001", "superolateraltoinferomedialoblique"),
    "ISO": ("R-40AAA", "441555000", "inferomedialtosuperolateraloblique"),
    "SPECIMEN": ("G-8310", "127457009", "tissuespecimenfrombreast"),
}
_VIEW_OF = {code: view for view, codes in _VIEWS.items() for code in codes}
_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)
_MAY_BE_LOSSY = (uid.JPEG2000, uid.HTJ2K)


@dataclass(frozen=True)
class Tags:
    """What is absent is empty.

    Attributes:
        chest_wall: Its side of the image according to PatientOrientation.
        downwards: The direction from top to bottom, in the letters of PatientOrientation.
        unsuitable: Why a cohort should not take the image, whatever its ``kind``.
        remarks: What someone who reviews the image should know.
    """

    patient_id: str = ""
    study_uid: str = ""
    instance_uid: str = ""
    exam_date: date | None = None
    acquired: str = ""
    laterality: str | None = None
    view: str | None = None
    chest_wall: Side | None = None
    downwards: str = ""
    spacing_mm: tuple[float, float] | None = None
    spacing_source: str = ""
    manufacturer: str = ""
    lossy: bool = False
    secondary: bool = False
    kind: ImageKind = "conventional"
    unsuitable: str = ""
    remarks: tuple[str, ...] = ()


def is_upside_down(downwards: str, side: str | None) -> bool:
    """Return whether down is towards the head or, as in a CC view, straight towards the armpit."""
    return "H" in downwards or downwards == side


def _sides(dataset: Dataset) -> set[str]:
    stated = [text_of(dataset, "ImageLaterality"), text_of(dataset, "Laterality")]
    for group in dataset.get("SharedFunctionalGroupsSequence", []):
        stated += [text_of(item, "FrameLaterality") for item in group.get("FrameAnatomySequence", [])]
    return {side[0].upper() for side in stated if side.upper() in ("L", "R", "B", "LEFT", "RIGHT")}


def _coded_view(dataset: Dataset) -> str:
    for item in dataset.get("ViewCodeSequence", []):
        meaning = text_of(item, "CodeMeaning")
        letters = "".join(filter(str.isalpha, meaning)).lower()
        if view := _VIEW_OF.get(text_of(item, "CodeValue")) or _VIEW_OF.get(letters):
            return view
    return ""


def _spacing(dataset: Dataset) -> tuple[tuple[float, float] | None, str]:
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        if sides := numbers_of(dataset, keyword):
            return (sides[0], sides[-1]), keyword
    return None, ""


def _exam_date(dataset: Dataset) -> date | None:
    for keyword in ("StudyDate", "AcquisitionDate", "ContentDate"):
        with suppress(ValueError):
            day = date.fromisoformat(text_of(dataset, keyword).replace(".", ""))
            if 1900 < day.year <= 2200:  # Others are an anonymiser's placeholders.
                return day
    return None


def _acquired(dataset: Dataset) -> str:
    """Return text that sorts by the moment of acquisition."""
    for event in ("Acquisition", "Content"):
        if time := text_of(dataset, f"{event}Time"):
            return (text_of(dataset, f"{event}Date") or text_of(dataset, "StudyDate")) + time.replace(":", "")
    return text_of(dataset, "AcquisitionDateTime")


def _lossy(dataset: Dataset) -> bool:
    syntax, stated = dataset.file_meta.TransferSyntaxUID, text_of(dataset, "LossyImageCompression")
    return stated == "01" or syntax in _LOSSY or (syntax in _MAY_BE_LOSSY and stated != "00")


def _remarks(dataset: Dataset, sides: set[str], views: set[str]) -> tuple[str, ...]:
    shape, inverse = (
        text_of(dataset, "PresentationLUTShape"),
        text_of(dataset, "PhotometricInterpretation") == "MONOCHROME1",
    )
    remarks = {
        "its tags disagree about the side": len(sides) > 1,
        "its tags disagree about the view": len(views) > 1,
        "its tags disagree about polarity": shape and (shape == "INVERSE") != inverse,
        "it shows only part of the breast": text_of(dataset, "PartialView") == "YES",
        "the breast has an implant": text_of(dataset, "BreastImplantPresent") == "YES",
    }
    return tuple(remark for remark, applies in remarks.items() if applies)


def describe(dataset: Dataset, path: Path) -> Tags:
    """Read the tags. A side is given only if all tags that state one agree."""
    with damage_reported(path):
        sides, orientation = _sides(dataset), text_of(dataset, "PatientOrientation").upper()
        side = min(sides) if sides in ({"L"}, {"R"}) else None
        # CBIS-DDSM keeps the view in PatientOrientation.
        views = [
            _coded_view(dataset),
            text_of(dataset, "ViewPosition").upper(),
            orientation * (orientation in _VIEWS),
        ]
        view = next(filter(None, views), None)
        rightwards, _, downwards = orientation.partition("\\")
        walls: dict[str, Side] = {"A": "left", "P": "right"}
        spacing_mm, spacing_source = _spacing(dataset)
        return Tags(
            patient_id=normalize("NFC", text_of(dataset, "PatientID")),
            study_uid=text_of(dataset, "StudyInstanceUID"),
            instance_uid=text_of(dataset, "SOPInstanceUID"),
            exam_date=_exam_date(dataset),
            acquired=_acquired(dataset),
            laterality=side,
            view=view,
            chest_wall=walls.get(rightwards[:1]),
            downwards=downwards,
            spacing_mm=spacing_mm,
            spacing_source=spacing_source,
            manufacturer=text_of(dataset, "Manufacturer"),
            lossy=_lossy(dataset),
            secondary=is_secondary_capture(dataset),
            kind=kind_of(dataset),
            unsuitable=unsuitable(dataset),
            remarks=_remarks(dataset, sides, set(views) & _VIEWS.keys()),
        )
