"""Telling screening mammograms from everything else in a hospital's export."""

import re
from typing import Literal

from pydicom import Dataset, uid

from mammo_io.image.dicom.elements import codes_in, items_of, numbers_of, says, text_of

ImageKind = Literal["conventional", "synthetic", "raw"]

SMALLEST_SCAN = 1000  # Pixels along the longer side. A smaller secondary capture is a screenshot.
MAGNIFIED = 1.3  # Contact views state up to 1.1, magnification stands 1.5 or more.
BIOPSY = "biopsy or contrast image"

# How the identifiers of classes of file start.
_STORAGE = "1.2.840.10008.5.1.4.1.1."
_REPORTS = f"{_STORAGE}88."
_TOMOSYNTHESIS = f"{_STORAGE}13.1."
_RAW_CLASSES = (uid.DigitalMammographyXRayImageStorageForProcessing, uid.DigitalXRayImageStorageForProcessing)
# Computed, digital and breast radiographs, secondary captures, and tomosynthesis for its synthetic 2D.
_MAY_BE_MAMMOGRAM = re.compile(rf"{re.escape(_STORAGE)}(1|1\.[12](\.1)?|7(\.\d)?|13\.1\.\d)")
_RADIOGRAPHS = ("CR", "DX", "RG", "OT", "SC")
_SYNTHETIC_TYPES = "GENERATED_2D|TOMO_2D|INSIGHT.?2D"
_SYNTHETIC_TRADE_NAMES = r"(?<![A-Z])[CSV][-_ ]?(PRE)?VIEW|INTELLIGENT.2D|INSIGHT.?2D|(?<![A-Z])SYNTHE[ST]"
_PROCEDURE_TYPES = "STEREO|PREFIRE|POSTFIRE|BIOPSY|POSTMARKER|CONTRAST|SUBTRACTION|ADDITION|(LOW|HIGH).ENERGY"
_PROCEDURE_WORDS = re.compile(
    r"BIOPS|STEREO|STÉRÉO|ESTEREO|MAMMOTOM|VACUUM|NEEDLE|LOCALI[SZ]ATION|DUCTOGRA|GALA[CK]TOGRA|(PRE|POST).?FIRE"
    r"|POST.?(CLIP|MARKER|PROCEDURE)|(CLIP|MARKER|SEED).?(PLACE|CHECK|INSERT|LOC)"
    r"|(WITH|W/|\bW|PRE|POST|IV).?CONTRAST|CONTRAST.?(ENH|MAMM|SPECTRAL)"
    r"|(?<![A-Z])(BX|VAB|VABB|(HOOK|GUIDE)?WIRE|CESM|CEDM|CEM)(?![A-Z])"
)
# As in "without contrast" and "history of biopsy".
_DENIED = re.compile(r"(?<![A-Z])(NO|NON|WITHOUT|W/O|WO|PRIOR|PREVIOUS|HISTORY|HX)[-_ ]+(IV |OF )?[A-Z]+")
_DESCRIPTIONS = (
    "StudyDescription",
    "SeriesDescription",
    "ProtocolName",
    "RequestedProcedureDescription",
    "PerformedProcedureStepDescription",
)
_PROCEDURE_CODES = ("ProcedureCodeSequence", "PerformedProtocolCodeSequence")
# SNOMED RT code, SNOMED CT code, and a word of the meaning.
_MODIFIERS = {
    "spot view": "R-102D7|399055006|SPOT",
    "magnified view": "R-102D6|399163009|MAGNIF",
    "implant-displaced view": "R-102D5|399209000|DISPLACED",
    "cleavage view": "R-102D2|399161006|CLEAVAGE",
    "rolled or otherwise modified view": r"\w",
}
_MODIFIER_WORDS = "SPOT|MAG|ID|EKLUND|IMPLANT.DISPLACED|CV|CLEAVAGE|ROLLED|R[LMSI]|TAN|TANGENTIAL|AT"
# One view's label with a modifier, such as "L CC Spot", "RMLOID" or "LMCC".
_MODIFIED_LABEL = (
    rf"^[LR]?[-_ ]?((CC|MLO)[-_ ]?({_MODIFIER_WORDS})"
    r"|(SPOT|MAG)[-_ ][LR]?[-_ ]?(CC|MLO)|[MS](CC|MLO))(?![A-Z])"
)


def is_raw(dataset: Dataset) -> bool:
    """Return whether the image holds the detector's values, before the vendor prepared them for viewing."""
    has_raw_class = text_of(dataset, "SOPClassUID") in _RAW_CLASSES
    return has_raw_class or says(dataset, "PresentationIntentType", "PROCESSING")


def is_secondary_capture(dataset: Dataset) -> bool:
    """Return whether the file is of a class for scans and screenshots, and not for a machine's own images."""
    sop_class = text_of(dataset, "SOPClassUID")
    single_frame = uid.SecondaryCaptureImageStorage
    return sop_class == single_frame or sop_class.startswith(f"{single_frame}.")


def _is_typed(dataset: Dataset, pattern: str) -> bool:
    """Return whether ImageType or FrameType, in upper case, holds a match of a regular expression."""
    return says(dataset, "ImageType", pattern) or says(dataset, "FrameType", pattern)


def kind_of(dataset: Dataset) -> ImageKind:
    """Return its kind. Synthetic 2D has no class of its own, and may come in that of tomosynthesis."""
    if _is_typed(dataset, _SYNTHETIC_TYPES) or says(dataset, "SeriesDescription", _SYNTHETIC_TRADE_NAMES):
        return "synthetic"
    return "raw" if is_raw(dataset) else "conventional"


def _is_other_modality(dataset: Dataset) -> bool:
    """Return whether it is no X-ray image, or a general one that is not said to show a breast."""
    sop_class = text_of(dataset, "SOPClassUID")
    if sop_class.startswith(_STORAGE) and not _MAY_BE_MAMMOGRAM.fullmatch(sop_class):
        return True
    modality = text_of(dataset, "Modality").upper()
    if modality not in _RADIOGRAPHS:
        return modality not in ("MG", "")
    region = codes_in(items_of(dataset, "AnatomicRegionSequence"))
    return not (says(dataset, "BodyPartExamined", "BREAST") or "BREAST" in region)


def _is_tomosynthesis(dataset: Dataset) -> bool:
    """Return whether it is from tomosynthesis. Some vendors store each slice as a plain mammogram."""
    tomosynthesis_numbers = ("NumberOfTomosynthesisSourceImages", "TomoAngle", "TomoLayerHeight")
    return (
        text_of(dataset, "SOPClassUID").startswith(_TOMOSYNTHESIS)
        or _is_typed(dataset, "TOMO|VOLUME")
        or says(dataset, "VolumetricProperties", "VOLUME|SAMPLED|MIXED")
        or says(dataset, "TomoClass", "TOMO|MOTION")
        or bool(text_of(dataset, "ConcatenationUID"))
        or any(numbers_of(dataset, keyword) for keyword in tomosynthesis_numbers)
        or says(dataset, "SeriesDescription", r"(TOMO|DBT|3D).*(SLICE|SLAB|PLANE|RECON|PROJ)")
        or (is_secondary_capture(dataset) and says(dataset, "SeriesDescription", "TOMO|PROJECTION"))
    )


def _descriptions(dataset: Dataset) -> str:
    """Return what the study, the series and the procedure are called, in upper case."""
    texts = [text_of(dataset, keyword).upper() for keyword in _DESCRIPTIONS]
    texts += [codes_in(items_of(dataset, keyword)) for keyword in _PROCEDURE_CODES]
    return "; ".join(filter(None, texts))


def is_diagnostic(dataset: Dataset) -> bool:
    """Return whether the study is described as diagnostic, and not as screening."""
    description = text_of(dataset, "StudyDescription").upper()
    return "DIAG" in description and "SCREEN" not in description


def _is_procedure(dataset: Dataset, descriptions: str) -> bool:
    """Return whether it is from a biopsy or a contrast exam. ``descriptions`` is from `_descriptions`."""
    agent = text_of(dataset, "ContrastBolusAgent").upper()
    affirmed = _DENIED.sub("", descriptions)
    return (
        _is_typed(dataset, _PROCEDURE_TYPES)
        or bool(_PROCEDURE_WORDS.search(affirmed))
        or any(items_of(dataset, "BiopsyTargetSequence"))
        or any(items_of(dataset, "ContrastBolusAgentSequence"))
        or agent not in ("", "NO", "NONE")
        or says(dataset, "PaddleDescription", "BIOPS|STEREO|LOCALI")
    )


def _is_specimen(dataset: Dataset, descriptions: str) -> bool:
    """Return whether it shows removed tissue. ``descriptions`` is from `_descriptions`."""
    return (
        "SPECIMEN" in descriptions
        or any(items_of(dataset, "SpecimenDescriptionSequence"))
        or says(dataset, "BodyPartExamined", "SPECIMEN")
    )


def _is_test_object(dataset: Dataset, descriptions: str) -> bool:
    """Return whether it was taken to test the machine. ``descriptions`` is from `_descriptions`."""
    flags = ("QualityControlImage", "QualityControlSubject", "CalibrationImage")
    return (
        any(says(dataset, keyword, "^YES") for keyword in flags)
        or says(dataset, "BodyPartExamined", "PHANTOM")
        or bool(re.search("PHANTOM|FLAT.?FIELD", descriptions))
    )


def _view_modifiers(dataset: Dataset) -> str:
    """Return the codes and meanings of the view's modifiers, which some writers put at the top level."""
    items = items_of(dataset, "ViewModifierCodeSequence")
    for view in items_of(dataset, "ViewCodeSequence"):
        items += items_of(view, "ViewModifierCodeSequence")
    return codes_in(items)


def _modification(dataset: Dataset) -> str:
    """Return how a standard view was modified, in words, or an empty string if it was not."""
    modifiers = _view_modifiers(dataset)
    if modifiers:
        return next((reason for reason, words in _MODIFIERS.items() if re.search(words, modifiers)), "")
    if says(dataset, "PaddleDescription", "SPOT|SPT|(?<!I)MAG"):
        return "spot or magnification paddle"
    magnification = max(numbers_of(dataset, "EstimatedRadiographicMagnificationFactor"), default=1)
    if magnification >= MAGNIFIED:
        return "magnified by its geometry"
    if any(says(dataset, keyword, _MODIFIED_LABEL) for keyword in ("SeriesDescription", "ProtocolName")):
        return "modified view, by its description"
    return ""


def unsuitable(dataset: Dataset) -> str:
    """Return why the file is no standard view of any `ImageKind`; empty if nothing says so."""
    if text_of(dataset, "SOPClassUID").startswith(_REPORTS) or says(dataset, "Modality", "^SR$"):
        return "a CAD or other report"
    longer_side = max([*numbers_of(dataset, "Rows"), *numbers_of(dataset, "Columns")], default=0)
    if not longer_side:
        return "it holds no image, or is cut off"
    if _is_other_modality(dataset):
        return "not a mammogram"
    if _is_tomosynthesis(dataset) and kind_of(dataset) != "synthetic":
        return "tomosynthesis"
    is_thumbnail = is_secondary_capture(dataset) and longer_side < SMALLEST_SCAN
    if is_thumbnail or _is_typed(dataset, "SCREEN ?(SAVE|SHOT)|THUMBNAIL"):
        return "a screenshot or thumbnail"
    descriptions = _descriptions(dataset)
    if _is_procedure(dataset, descriptions):
        return BIOPSY
    if _is_specimen(dataset, descriptions):
        return "a specimen"
    if _is_test_object(dataset, descriptions):
        return "a quality control or calibration image"
    return _modification(dataset)
