"""Opening DICOM files."""

import zlib
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset, dcmread
from pydicom.filereader import read_dataset, read_preamble
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from mammo_io.errors import UnreachableFileError, failures_reported, require_file
from mammo_io.image.dicom.groups import lift_functional_groups
from mammo_io.image.mammogram import MAX_PIXELS, check_size

_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")  # How a file without the preamble starts.


def damage_reported(path: Path) -> AbstractContextManager[None]:
    """Turn any failure into an `InputError`. pydicom parses lazily, so reading any tag may fail."""
    return failures_reported(path, "damaged or unsupported DICOM", with_detail=True)


def _check_deflated(file: BinaryIO, path: Path) -> None:
    """pydicom inflates a file whole before it reads a tag, so measure it first, in pieces."""
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian:
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while size <= 2 * MAX_PIXELS and not inflater.eof and (piece := file.read(1 << 13)):
            size += len(inflater.decompress(piece))
        check_size((size + 1) // 2, 1, path)


def open_dicom(path: Path) -> Dataset | None:
    """Return the file's data set, with large values left on disk; ``None`` if it is not DICOM."""
    require_file(path)
    try:
        with path.open("rb") as file:
            start = file.read(4096)
    except OSError as error:
        raise UnreachableFileError(f"cannot be opened: {error.strerror}", path) from error
    if start[128:132] != b"DICM" and not start.startswith(_FIRST_GROUPS):
        return None
    with damage_reported(path):
        if DeflatedExplicitVRLittleEndian.encode() in start:
            with path.open("rb") as file:
                _check_deflated(file, path)
        dataset = dcmread(path, defer_size="1 MB", force=True)
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit, _ = dataset.original_encoding
            dataset.file_meta.TransferSyntaxUID = (
                ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
            )
        lift_functional_groups(dataset)
    return dataset
