"""What a DICOM file says, and how it is meant to look."""

from mammo_io.image.dicom.files import open_dicom
from mammo_io.image.dicom.kinds import BIOPSY, ImageKind
from mammo_io.image.dicom.tags import SIMULATOR, Tags, describe
from mammo_io.image.dicom.views import is_upside_down

__all__ = ["BIOPSY", "SIMULATOR", "ImageKind", "Tags", "describe", "is_upside_down", "open_dicom"]
