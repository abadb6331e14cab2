"""What a DICOM file says, and how it is meant to look."""

from mammo_io.image.dicom.display import display_pixels
from mammo_io.image.dicom.files import damage_reported, open_dicom
from mammo_io.image.dicom.kinds import BIOPSY, ImageKind
from mammo_io.image.dicom.tags import SIMULATOR, Tags, describe, side_of, spacing_of
from mammo_io.image.dicom.views import is_upside_down, orientation_of, view_of

__all__ = [
    "BIOPSY",
    "SIMULATOR",
    "ImageKind",
    "Tags",
    "damage_reported",
    "describe",
    "display_pixels",
    "is_upside_down",
    "open_dicom",
    "orientation_of",
    "side_of",
    "spacing_of",
    "view_of",
]
