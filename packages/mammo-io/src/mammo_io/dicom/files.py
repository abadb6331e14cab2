"""Opening DICOM files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydicom import Dataset, dcmread
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from mammo_io.errors import InputError, require_file

_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")  # How a file without the preamble starts.


@contextmanager
def damage_reported(path: Path) -> Iterator[None]:
    """Turn any failure into an `InputError`: pydicom parses lazily, and damage raises errors of any type."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"damaged or unsupported DICOM: {' '.join(str(error).split())}", path) from error


def open_dicom(path: Path) -> Dataset | None:
    """Return the file's data set, with large values left on disk; ``None`` if it is not DICOM."""
    require_file(path)
    try:
        with path.open("rb") as file:
            start = file.read(132)
    except OSError as error:
        raise InputError(f"cannot be opened: {error.strerror}", path) from error
    if start[128:] != b"DICM" and not start.startswith(_FIRST_GROUPS):
        return None
    with damage_reported(path):
        dataset = dcmread(path, defer_size="1 MB", force=True)
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit, _ = dataset.original_encoding
            dataset.file_meta.TransferSyntaxUID = (
                ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
            )
    return dataset
