"""Opening DICOM files."""

import zlib
from contextlib import AbstractContextManager
from math import ceil
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset, dcmread
from pydicom.filereader import read_dataset, read_preamble
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from mammo_io.errors import UnreachableFileError, failures_reported, require_file
from mammo_io.image.dicom.groups import lift_functional_groups
from mammo_io.image.mammogram import MAX_PIXELS
from mammo_io.image.values import check_size

_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")  # How a file without the preamble starts.
_PREAMBLE_BYTES = 128
_START_BYTES = 4096
_PIECE_BYTES = 8192
_BYTES_PER_PIXEL = 2
_META_GROUP = 2  # The tags that describe the file, and are never deflated.


def damage_reported(path: Path) -> AbstractContextManager[None]:
    """Turn any failure into an `InputError`. pydicom parses lazily, so reading any tag may fail."""
    return failures_reported(path, "damaged or unsupported DICOM", with_detail=True)


def _check_deflated(path: Path) -> None:
    """Refuse a deflated file that is too large. pydicom would inflate it whole before it reads a tag."""
    with path.open("rb") as file:
        read_preamble(file, force=True)
        meta = read_dataset(
            file,
            is_implicit_VR=False,
            is_little_endian=True,
            stop_when=lambda tag, *_: tag.group != _META_GROUP,
        )
        if meta.get("TransferSyntaxUID") != DeflatedExplicitVRLittleEndian:
            return
        size = _inflated_size(file, limit=_BYTES_PER_PIXEL * MAX_PIXELS)
    check_size(ceil(size / _BYTES_PER_PIXEL), frames=1, path=path)


def _inflated_size(file: BinaryIO, limit: int) -> int:
    """Return how many bytes the rest of a file inflates to. Counting stops soon after ``limit``.

    ``file`` must stand at the start of raw deflate data, and is read on from there. ``limit`` is in bytes.
    """
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    size = 0
    while size <= limit and not inflater.eof:
        piece = file.read(_PIECE_BYTES)
        if not piece:
            break
        size += len(inflater.decompress(piece))
    return size


def _start_of(path: Path) -> bytes:
    """Return enough of a file's first bytes to hold a DICOM's transfer syntax.

    A path that is no file, or cannot be opened, raises an `InputError`.
    """
    require_file(path)
    try:
        with path.open("rb") as file:
            return file.read(_START_BYTES)
    except OSError as error:
        raise UnreachableFileError(f"cannot be opened: {error.strerror}", path) from error


def open_dicom(path: Path) -> Dataset | None:
    """Return the file's data set, with large values left on disk; ``None`` if it is not DICOM.

    It always states a transfer syntax, and has what its functional groups say at the top level.

    A missing file or a damaged header raises an `InputError`. Tags are parsed lazily, so read them within
    `damage_reported`.
    """
    start = _start_of(path)
    has_preamble = start.startswith(b"DICM", _PREAMBLE_BYTES)
    if not has_preamble and not start.startswith(_FIRST_GROUPS):
        return None
    with damage_reported(path):
        if DeflatedExplicitVRLittleEndian.encode() in start:
            _check_deflated(path)
        dataset = dcmread(path, defer_size="1 MB", force=True)
        if "TransferSyntaxUID" not in dataset.file_meta:
            is_implicit, _ = dataset.original_encoding
            syntax = ImplicitVRLittleEndian if is_implicit else ExplicitVRLittleEndian
            dataset.file_meta.TransferSyntaxUID = syntax
        lift_functional_groups(dataset)
    return dataset
