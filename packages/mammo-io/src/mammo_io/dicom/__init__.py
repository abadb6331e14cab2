"""What a DICOM file says, and how it is meant to look."""

from mammo_io.dicom.display import display_pixels
from mammo_io.dicom.files import open_dicom
from mammo_io.dicom.kinds import ImageKind
from mammo_io.dicom.tags import SIMULATOR, Tags, describe, is_upside_down

__all__ = ["SIMULATOR", "ImageKind", "Tags", "describe", "display_pixels", "is_upside_down", "open_dicom"]
