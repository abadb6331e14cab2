"""Stored values, through imagecodecs, which is fast, releases the GIL and reads 12-bit JPEG.

A *cell* is all the BitsAllocated bits of one pixel. Its stored value takes only BitsStored of them.
"""

import struct
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels import pixel_array

from mammo_io.image.dicom.jpeg import decode_jpeg, without_padding

_JPEG_FAMILY = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
_LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
_OTHER_SIZE = "the image is not of the stated size"

_START_OF_SCAN = b"\xff\xda"  # The marker before the data of JPEG and JPEG-LS.
_START_OF_DATA = b"\xff\x93"  # That of JPEG 2000.
_JPEG_2000_START = b"\xff\x4f\xff\x51"
_JPEG_2000_SIZE_OFFSET = 8  # From that start to the image's corners.


class StoredValues(NamedTuple):
    """One grey frame's ``(H, W)`` ``values``, and how many low ``bits`` of each count.

    They are integers of 8 or 16 bits, whose higher bits may hold anything. Only PixelRepresentation, and not
    their dtype, tells whether they are signed.
    """

    values: np.ndarray
    bits: int


def _jpeg_2000_shape(stream: bytes) -> tuple[int, int]:
    """Return the rows and columns that a stream's own header states."""
    offset = stream.index(_JPEG_2000_START) + _JPEG_2000_SIZE_OFFSET
    right, bottom, left, top = struct.unpack_from(">4I", stream, offset)
    return bottom - top, right - left


def _from_jpeg_family(stream: bytes, syntax: uid.UID, shape: tuple[int, int]) -> np.ndarray:
    """Decode JPEG, JPEG-LS or JPEG 2000. A stream that is not of ``shape`` raises a `ValueError`.

    ``stream`` is one frame, and ``shape`` its rows and columns. The values are integers of 8 or 16 bits.
    """
    rows, columns = shape
    buffer: Any = np.empty(2 * rows * columns, np.uint8).data  # Room for 16 bits.
    if syntax in uid.JPEG2000TransferSyntaxes:
        stream = without_padding(stream, _START_OF_DATA)
        # It states a size of its own. The other codecs take no more memory than they are given.
        if _jpeg_2000_shape(stream) != shape:
            raise ValueError(_OTHER_SIZE)
        stored = imagecodecs.jpeg2k_decode(stream, out=buffer)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        stream = without_padding(stream, _START_OF_SCAN)
        stored = imagecodecs.jpegls_decode(stream, out=buffer)
    else:
        stream = without_padding(stream, _START_OF_SCAN)
        stored = decode_jpeg(stream, lossless=syntax in _LOSSLESS_JPEG, out=buffer)
    if stored.shape != shape:
        raise ValueError(_OTHER_SIZE)
    return stored


def _run_length_cells(stream: bytes, dataset: Dataset) -> np.ndarray:
    """Return the ``(H, W)`` cells of a run-length encoded frame, unsigned even in a signed image."""
    cell = np.dtype(f"<u{dataset.BitsAllocated // 8}")
    size = dataset.Rows * dataset.Columns * cell.itemsize
    unpacked = imagecodecs.dicomrle_decode(stream, cell, out=size)
    return np.frombuffer(unpacked, cell).reshape(dataset.Rows, dataset.Columns)


def _uncompressed_cells(dataset: Dataset) -> np.ndarray:
    """Return the ``(H, W)`` cells of one uncompressed grey frame, perhaps as a read-only view of its bytes.

    A little padding is allowed. Enough for another row or column raises a `ValueError`.
    """
    spare_bytes = len(dataset.PixelData) - dataset.Rows * dataset.Columns * dataset.BitsAllocated // 8
    if spare_bytes >= max(2, min(dataset.Rows, dataset.Columns)):
        raise ValueError(_OTHER_SIZE)
    return pixel_array(dataset, samples_per_pixel=1, view_only=True, correct_unused_bits=False)


def _in_low_bits(cells: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Return cells with each value moved to the low bits, from where HighBit says that it lies.

    HighBit is ignored if no bit above BitsStored is set.
    """
    high_bit = dataset.get("HighBit") or 0
    if not dataset.BitsStored <= high_bit < dataset.BitsAllocated:
        return cells
    if not (cells >> dataset.BitsStored).any():
        return cells
    return cells >> (high_bit + 1 - dataset.BitsStored)


def _first_stream(dataset: Dataset) -> bytes:
    """Return the bytes of the first compressed frame."""
    return next(generate_frames(dataset.PixelData, number_of_frames=1))


def stored_values(dataset: Dataset) -> StoredValues:
    """Decode a data set that holds one grey frame. Damage raises errors of any type."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in _JPEG_FAMILY:
        values = _from_jpeg_family(_first_stream(dataset), syntax, (dataset.Rows, dataset.Columns))
        is_unsigned = values.dtype.kind == "u" and not dataset.get("PixelRepresentation")
        # A lossy codec may overshoot the stored range, which must stay white and not wrap round to black.
        may_overshoot = is_unsigned and syntax not in _LOSSLESS_JPEG
        return StoredValues(values, 16 if may_overshoot else dataset.BitsStored)
    if syntax == uid.RLELossless:
        cells = _run_length_cells(_first_stream(dataset), dataset)
    else:
        cells = _uncompressed_cells(dataset)
    return StoredValues(_in_low_bits(cells, dataset), dataset.BitsStored)
