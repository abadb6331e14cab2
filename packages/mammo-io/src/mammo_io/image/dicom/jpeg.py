"""Valid JPEG streams that a strict reading would refuse, and cut ones that a decoder would accept."""

import re
from collections.abc import Iterator
from typing import Any

import imagecodecs
import numpy as np

CUT_OFF = "the compressed image is cut off"

_END = b"\xff\xd9"
_SEGMENT = re.compile(rb"\xff+([^\xff])(..)", re.DOTALL)  # A marker, after any fill bytes, and a length.
_FRAMES, _HUFFMAN_TABLES, _SCAN = b"\xc0\xc1\xc2\xc3", 0xC4, 0xDA
_LONGEST_DIFFERENCE = 16  # In bits. The symbols of a lossless table are these lengths.


def without_padding(stream: bytes, data_marker: bytes) -> bytes:
    """Return a stream of the JPEG family up to its end marker. ``data_marker`` is the one before its data."""
    if stream.endswith(_END):
        return stream
    end = stream.rfind(_END)
    # An end marker in the header, such as a thumbnail's, does not count.
    if end < 0 or stream.find(data_marker, end) > 0 or stream.find(data_marker) > end:
        raise ValueError(CUT_OFF)
    return stream[: end + len(_END)]


def _header(stream: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield the marker of each segment before the scan, and where its content starts and stops."""
    stop = 2
    while (segment := _SEGMENT.match(stream, stop)) and segment[1][0] != _SCAN:
        stop = max(segment.start(2) + int.from_bytes(segment[2], "big"), segment.end())
        yield segment[1][0], segment.end(), stop


def _with_spare_symbols_as(stream: bytes, symbol: int) -> bytes:
    mended = bytearray(stream)
    for marker, start, stop in _header(stream):
        while marker == _HUFFMAN_TABLES and start < stop:
            first = start + 17  # After the table's number, and how many codes have each length.
            start = first + sum(stream[start + 1 : first])
            mended[first:start] = (s if s <= _LONGEST_DIFFERENCE else symbol for s in stream[first:start])
    return bytes(mended)


def decode_jpeg(stream: bytes, *, lossless: bool, out: Any) -> np.ndarray:
    """Decode into the buffer ``out``."""
    try:
        stored = imagecodecs.jpeg8_decode(stream, out=out)
    except imagecodecs.Jpeg8Error:
        if not lossless:
            raise
        # libjpeg refuses a table with a symbol that no image can use. It is unused if its value is no matter.
        one = imagecodecs.jpeg8_decode(_with_spare_symbols_as(stream, 0), out=out).copy()
        stored = imagecodecs.jpeg8_decode(_with_spare_symbols_as(stream, _LONGEST_DIFFERENCE), out=out)
        if not np.array_equal(one, stored):
            raise
    # If the end marker was put back after a cut, the missing rows hold the middle of the range.
    precision = next(stream[start] for marker, start, _ in _header(stream) if marker in _FRAMES)
    if (stored[-1] == 1 << (precision - 1)).all():
        raise ValueError(CUT_OFF)
    return stored
