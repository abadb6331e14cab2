"""Telling screening mammograms from everything else in a hospital's export."""

import re
from typing import Literal

from pydicom import Dataset, uid

from mammo_io.dicom.files import numbers_of, text_of

ImageKind = Literal["conventional", "synthetic", "raw"]

SMALLEST_SCAN = 1000  # A secondary capture with a shorter longer side is a screenshot or a thumbnail.
MAGNIFIED = 1.3  # Contact views state up to 1.1, magnification stands 1.5 or more.

_REPORTS, _TOMOSYNTHESIS = "1.2.840.10008.5.1.4.1.1.88.", "1.2.840.10008.5.1.4.1.1.13.1."
_RADIOGRAPHS = ("CR", "DX", "RG", "OT", "SC")
_PROCEDURES = "STEREO|PREFIRE|POSTFIRE|POSTBIOPSY|POSTMARKER|CONTRAST"
# SNOMED RT code, SNOMED CT code, and a word of the meaning.
_MODIFIERS = {
    "spot view": "R-102D7|399055006|SPOT",
    "magnified view": "R-102D6|399163009|MAGNIF",
    "implant-displaced view": "R-102D5|399209000|DISPLACED",
    "cleavage view": "R-102D2|399161006|CLEAVAGE",
    "rolled or otherwise modified view": r"\w",
}


def _says(dataset: Dataset, keyword: str, pattern: str) -> bool:
    return bool(re.search(pattern, text_of(dataset, keyword).upper()))


def is_raw(dataset: Dataset) -> bool:
    return text_of(dataset, "SOPClassUID") == uid.DigitalMammographyXRayImageStorageForProcessing or _says(
        dataset, "PresentationIntentType", "PROCESSING"
    )


def is_secondary_capture(dataset: Dataset) -> bool:
    return f"{text_of(dataset, 'SOPClassUID')}.".startswith(f"{uid.SecondaryCaptureImageStorage}.")


def kind_of(dataset: Dataset) -> ImageKind:
    """Synthetic 2D has no class of its own, and may come in that of tomosynthesis."""
    if _says(dataset, "ImageType", "GENERATED_2D|TOMO_2D") or _says(
        dataset, "SeriesDescription", r"(?<![A-Z])[CSV][-_ ]?(PRE)?VIEW|INTELLIGENT.2D"
    ):
        return "synthetic"
    return "raw" if is_raw(dataset) else "conventional"


def unsuitable(dataset: Dataset) -> str:
    """Return why the file is no whole, standard view of any `ImageKind`; empty if it is one."""
    sop_class, modality = text_of(dataset, "SOPClassUID"), text_of(dataset, "Modality").upper()
    breast = _says(dataset, "BodyPartExamined", "BREAST")
    captured = is_secondary_capture(dataset)
    modifiers = " ".join(
        text_of(modifier, keyword).upper()
        for holder in (dataset, *dataset.get("ViewCodeSequence", []))
        for modifier in holder.get("ViewModifierCodeSequence", [])
        for keyword in ("CodeValue", "CodeMeaning")
    )
    layered = (
        sop_class.startswith(_TOMOSYNTHESIS)
        or _says(dataset, "ImageType", "TOMO")
        or (captured and _says(dataset, "SeriesDescription", "TOMO|PROJECTION"))
    )
    longer_side = max([*numbers_of(dataset, "Rows"), *numbers_of(dataset, "Columns")], default=0)
    magnification = max(numbers_of(dataset, "EstimatedRadiographicMagnificationFactor"), default=1)
    reasons = {
        "a CAD or other report": sop_class.startswith(_REPORTS) or modality == "SR",
        "it holds no image, or is cut off": not longer_side,
        "not a mammogram": modality not in ("MG", "") and not (modality in _RADIOGRAPHS and breast),
        "tomosynthesis": layered and kind_of(dataset) != "synthetic",
        "a screenshot or thumbnail": (captured and longer_side < SMALLEST_SCAN)
        or _says(dataset, "ImageType", "SCREEN ?(SAVE|SHOT)"),
        "biopsy or contrast image": _says(dataset, "ImageType", _PROCEDURES),
        **{reason: re.search(words, modifiers) for reason, words in _MODIFIERS.items()},
        "spot or magnification paddle": _says(dataset, "PaddleDescription", "SPOT|SPT|(?<!I)MAG"),
        "magnified by its geometry": magnification >= MAGNIFIED,
    }
    return next((reason for reason, applies in reasons.items() if applies), "")
