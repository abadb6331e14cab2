"""Stored values, through imagecodecs, which is fast, releases the GIL and reads 12-bit JPEG."""

import struct
from typing import Any

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels import pixel_array

from mammo_io.image.dicom.jpeg import decode_jpeg, without_padding

_JPEG_FAMILY = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
_LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
_START_OF_SCAN, _START_OF_DATA = b"\xff\xda", b"\xff\x93"
_OTHER_SIZE = "the image is not of the stated size"


def _jpeg_2000_shape(stream: bytes) -> tuple[int, int]:
    right, bottom, left, top = struct.unpack_from(">4I", stream, stream.index(b"\xff\x4f\xff\x51") + 8)
    return bottom - top, right - left


def _decoded(stream: bytes, syntax: uid.UID, shape: tuple[int, int]) -> np.ndarray:
    room: Any = np.empty(2 * shape[0] * shape[1], np.uint8).data
    if syntax in uid.JPEG2000TransferSyntaxes:
        stream = without_padding(stream, _START_OF_DATA)
        # It states a size of its own. The other codecs take no more memory than they are given.
        if _jpeg_2000_shape(stream) != shape:
            raise ValueError(_OTHER_SIZE)
        stored = imagecodecs.jpeg2k_decode(stream, out=room)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        stored = imagecodecs.jpegls_decode(without_padding(stream, _START_OF_SCAN), out=room)
    else:
        stream = without_padding(stream, _START_OF_SCAN)
        stored = decode_jpeg(stream, lossless=syntax in _LOSSLESS_JPEG, out=room)
    if stored.shape != shape:
        raise ValueError(_OTHER_SIZE)
    return stored


def _unpacked(stream: bytes, dataset: Dataset) -> np.ndarray:
    cell = np.dtype(f"<u{dataset.BitsAllocated // 8}")
    size = dataset.Rows * dataset.Columns * cell.itemsize
    unpacked = imagecodecs.dicomrle_decode(stream, cell, out=size)
    return np.frombuffer(unpacked, cell).reshape(dataset.Rows, dataset.Columns)


def _native(dataset: Dataset) -> np.ndarray:
    spare_bytes = len(dataset.PixelData) - dataset.Rows * dataset.Columns * dataset.BitsAllocated // 8
    if spare_bytes >= max(2, min(dataset.Rows, dataset.Columns)):
        raise ValueError(_OTHER_SIZE)
    return pixel_array(dataset, samples_per_pixel=1, view_only=True, correct_unused_bits=False)


def _in_low_bits(cells: np.ndarray, dataset: Dataset) -> np.ndarray:
    """HighBit says where in its cell a value lies. It is ignored if no bit above BitsStored is set."""
    high_bit = dataset.get("HighBit") or 0
    if not dataset.BitsStored <= high_bit < dataset.BitsAllocated:
        return cells
    if not (cells >> dataset.BitsStored).any():
        return cells
    return cells >> (high_bit + 1 - dataset.BitsStored)


def stored_values(dataset: Dataset) -> tuple[np.ndarray, int]:
    """Return one grey frame, and how many low bits of each value count."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in _JPEG_FAMILY and syntax != uid.RLELossless:
        return _in_low_bits(_native(dataset), dataset), dataset.BitsStored
    stream = next(generate_frames(dataset.PixelData, number_of_frames=1))
    if syntax == uid.RLELossless:
        return _in_low_bits(_unpacked(stream, dataset), dataset), dataset.BitsStored
    stored = _decoded(stream, syntax, (dataset.Rows, dataset.Columns))
    # A lossy codec may overshoot the stored range, which must stay white and not wrap round to black.
    may_overshoot = syntax not in _LOSSLESS_JPEG and stored.dtype.kind == "u"
    return stored, 16 if may_overshoot and not dataset.get("PixelRepresentation") else dataset.BitsStored
