"""Signs that an image may not be the whole, standard view, though none of them rules it out.

Among repeats, an image with no such sign is preferred. So a term that we do not know never wins.
"""

import re

from pydicom import Dataset, uid

from mammo_io.image.dicom.elements import codes_in, items_of, numbers_of, says, text_of, values_of
from mammo_io.image.dicom.views import StatedView, labelled_views

_STANDARD_CLASSES = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
)
_STANDARD_TYPES = {"ORIGINAL", "DERIVED", "PRIMARY", "", "NONE", "LEFT", "RIGHT"}
_SYNTHETIC_TYPES = {"TOMOSYNTHESIS", "GENERATED_2D", "TOMO_2D"}
_OTHER_IMAGE = re.compile(
    r"SPOT|MAGNIF|EXAGGER|DISPLACED|CLEAVAGE|ROLLED|TANGENT|AXILLA|NIPPLE|TILE|MOSAIC|PARTIAL|REJECT|SLICE|SLAB"
    r"|(?<![A-Z])(MAG|CAD|DBT|3D|TOMO)(?![A-Z])"
)
_BREAST = "BREAST|T-04000|76752008|MAMM"
# Derivations that keep the picture: lossy compression, uncompressed predecessor, and full fidelity.
_SAME_PICTURE = {"", "113040", "121320", "121327"}


def is_partial(dataset: Dataset) -> bool:
    """Return whether the tags say that the image shows only part of the breast."""
    stated = text_of(dataset, "PartialView").upper()
    if stated:
        return stated == "YES"
    return bool(text_of(dataset, "PartialViewDescription") or items_of(dataset, "PartialViewCodeSequence"))


def is_original(dataset: Dataset) -> bool:
    """Return whether ImageType says that the image was not derived from another."""
    return says(dataset, "ImageType", "^ORIGINAL")


def _has_other_type(dataset: Dataset) -> bool:
    """Return whether ImageType has a term that standard views do not have."""
    terms = {str(term).strip().upper() for term in values_of(dataset, "ImageType")}
    return bool(terms - _STANDARD_TYPES - _SYNTHETIC_TYPES)


def _is_described_otherwise(dataset: Dataset, view: str | None) -> bool:
    """Return whether a free text names a special kind of image, or only views other than ``view``.

    ``view`` is such as ``"CC"``. If it is ``None``, any view that is named counts as another.
    """
    for keyword in ("SeriesDescription", "ImageComments", "DerivationDescription"):
        description = text_of(dataset, keyword).upper()
        labelled = labelled_views(description)
        if _OTHER_IMAGE.search(description) or (labelled and view not in labelled):
            return True
    return False


def _shows_other_anatomy(dataset: Dataset) -> bool:
    """Return whether a tag names a part of the body that is not the breast."""
    named = (
        text_of(dataset, "BodyPartExamined").upper(),
        text_of(dataset, "OrganExposed").upper(),
        codes_in(items_of(dataset, "AnatomicRegionSequence")),
    )
    return any(name and not re.search(_BREAST, name) for name in named)


def _is_reworked(dataset: Dataset) -> bool:
    """Return whether the picture was drawn, or made from another in a way that changes it."""
    derivations = {text_of(item, "CodeValue") for item in items_of(dataset, "DerivationCodeSequence")}
    return bool(derivations - _SAME_PICTURE) or says(dataset, "ConversionType", "SYN|DRW")


def _has_slice_position(dataset: Dataset) -> bool:
    """Return whether it has the thickness or the place of a slice through a volume."""
    return bool(numbers_of(dataset, "SliceThickness") or text_of(dataset, "SliceLocation"))


def oddities(dataset: Dataset, view: StatedView) -> int:
    """Count the signs: two for each about the picture's content, and one if there is any about its form."""
    position = text_of(dataset, "ViewPosition").upper()
    signs_in_content = (
        is_partial(dataset),
        view.has_unknown_code,
        view.is_disputed or position not in ("", view.name),
        _has_other_type(dataset),
        _is_described_otherwise(dataset, view.name),
        _shows_other_anatomy(dataset),
        _is_reworked(dataset),
        _has_slice_position(dataset),
        says(dataset, "QualityControlImage", "BOTH"),
        says(dataset, "ScanOptions", "TOMO"),
    )
    signs_in_form = (
        text_of(dataset, "SOPClassUID") not in _STANDARD_CLASSES,
        text_of(dataset, "PositionerType").upper() not in ("", "MAMMOGRAPHIC"),
        says(dataset, "BurnedInAnnotation", "YES"),
    )
    count = 2 * signs_in_content.count(True)
    if any(signs_in_form):
        count += 1
    return count
