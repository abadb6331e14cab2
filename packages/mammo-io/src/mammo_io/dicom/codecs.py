"""Stored values, through imagecodecs, which is fast, releases the GIL and reads 12-bit JPEG."""

import re
import struct

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels import pixel_array

_CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k_decode"),
}
_LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
_JPEG_PRECISION = re.compile(rb"\xff[\xc0-\xc3]\x00\x0b([\x02-\x10])")  # In the header of a grey frame.
_CUT_OFF, _OTHER_SIZE = "the compressed image is cut off", "the image is not of the stated size"


def _jpeg_2000_shape(stream: bytes) -> tuple[int, int]:
    right, bottom, left, top = struct.unpack_from(">4I", stream, stream.index(b"\xff\x4f\xff\x51") + 8)
    return bottom - top, right - left


def _decoded(stream: bytes, syntax: uid.UID, shape: tuple[int, int]) -> np.ndarray:
    # Lossless JPEG that stops early decodes without complaint, into wrong pixels.
    if not stream[-4096:].rstrip(b"\x00\xff").endswith(b"\xff\xd9"):
        raise ValueError(_CUT_OFF)
    # The stream states a size of its own. The other codecs take no more memory than they are given.
    if syntax in uid.JPEG2000TransferSyntaxes and _jpeg_2000_shape(stream) != shape:
        raise ValueError(_OTHER_SIZE)
    stored = getattr(imagecodecs, _CODECS[syntax])(
        stream, out=np.empty(2 * shape[0] * shape[1], np.uint8).data
    )
    if stored.shape != shape:
        raise ValueError(_OTHER_SIZE)
    # If the end marker was put back after the cut, the missing rows hold the middle of the range.
    frame = syntax in uid.JPEGTransferSyntaxes and _JPEG_PRECISION.search(stream)
    if frame and (stored[-1] == 1 << (frame[1][0] - 1)).all():
        raise ValueError(_CUT_OFF)
    return stored


def stored_values(dataset: Dataset) -> tuple[np.ndarray, int]:
    """Return one grey frame, and how many low bits of each value count."""
    syntax, shape = dataset.file_meta.TransferSyntaxUID, (dataset.Rows, dataset.Columns)
    if syntax not in _CODECS and syntax != uid.RLELossless:
        if len(dataset.PixelData) - shape[0] * shape[1] * dataset.BitsAllocated // 8 >= max(2, min(shape)):
            raise ValueError(_OTHER_SIZE)
        return pixel_array(
            dataset, samples_per_pixel=1, view_only=True, correct_unused_bits=False
        ), dataset.BitsStored
    stream = next(generate_frames(dataset.PixelData, number_of_frames=1))
    if syntax == uid.RLELossless:
        stored_type = np.dtype(f"<u{dataset.BitsAllocated // 8}")
        unpacked = imagecodecs.dicomrle_decode(
            stream, stored_type, out=shape[0] * shape[1] * stored_type.itemsize
        )
        return np.frombuffer(unpacked, stored_type).reshape(shape), dataset.BitsStored
    stored = _decoded(stream, syntax, shape)
    # A lossy codec may overshoot the stored range, which must stay white and not wrap round to black.
    may_overshoot = syntax not in _LOSSLESS_JPEG and stored.dtype.kind == "u"
    return stored, 16 if may_overshoot and not dataset.get("PixelRepresentation") else dataset.BitsStored
