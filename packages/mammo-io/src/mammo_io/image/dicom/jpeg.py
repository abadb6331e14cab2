"""Valid JPEG streams that a strict reading would refuse, and cut ones that a decoder would accept."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import imagecodecs
import numpy as np

CUT_OFF = "the compressed image is cut off"

_START = b"\xff\xd8"
_END = b"\xff\xd9"
_SEGMENT = re.compile(rb"\xff+(?P<marker>[^\xff])(?P<length>..)", re.DOTALL)  # Fill bytes may come first.

# Markers of segments.
_FRAMES = (0xC0, 0xC1, 0xC2, 0xC3)
_HUFFMAN_TABLES = 0xC4
_SCAN = 0xDA

_CODE_LENGTHS = 16  # A Huffman table says how many codes have each length from 1 to this.
_LONGEST_DIFFERENCE = 16  # In bits. The symbols of a lossless table are these lengths.


class _Segment(NamedTuple):
    """A part of a stream's header: its marker, and the positions where its content starts and stops."""

    marker: int
    start: int
    stop: int


def without_padding(stream: bytes, data_marker: bytes) -> bytes:
    """Return a stream of the JPEG family up to its end marker. ``data_marker`` is the one before its data.

    Raises:
        ValueError: No end marker follows the data.
    """
    if stream.endswith(_END):
        return stream
    end = stream.rfind(_END)
    # An end marker in the header, such as a thumbnail's, does not count.
    if end < 0 or stream.find(data_marker, end) > 0:
        raise ValueError(CUT_OFF)
    return stream[: end + len(_END)]


def _header_segments(stream: bytes) -> Iterator[_Segment]:
    """Yield each segment before the scan."""
    position = len(_START)
    while match := _SEGMENT.match(stream, position):
        marker = ord(match["marker"])
        if marker == _SCAN:
            return
        length = int.from_bytes(match["length"], "big")  # It counts its own two bytes.
        position = max(match.start("length") + length, match.end())
        yield _Segment(marker, start=match.end(), stop=position)


def _huffman_symbols(stream: bytes) -> Iterator[slice]:
    """Yield where the symbols of each Huffman table lie in a stream."""
    for segment in _header_segments(stream):
        if segment.marker != _HUFFMAN_TABLES:
            continue
        table_start = segment.start
        while table_start < segment.stop:
            counts_start = table_start + 1  # After the table's number.
            symbols_start = counts_start + _CODE_LENGTHS
            symbols_stop = symbols_start + sum(stream[counts_start:symbols_start])
            yield slice(symbols_start, symbols_stop)
            table_start = symbols_stop


def _with_spare_symbols_as(stream: bytes, stand_in: int) -> bytes:
    """Return a lossless stream in which ``stand_in`` replaces each symbol that no image can use."""
    mended = bytearray(stream)
    for symbols in _huffman_symbols(stream):
        mended[symbols] = [
            symbol if symbol <= _LONGEST_DIFFERENCE else stand_in for symbol in stream[symbols]
        ]
    return bytes(mended)


def _check_complete(stored: np.ndarray, stream: bytes) -> None:
    """Refuse a stream that was cut and given a new end marker. Its last rows decode as mid-grey.

    ``stored`` is the ``(H, W)`` values that ``stream`` decoded to. It raises a `ValueError`.
    """
    frame = next(segment for segment in _header_segments(stream) if segment.marker in _FRAMES)
    bits = stream[frame.start]
    mid_grey = 1 << (bits - 1)
    if (stored[-1] == mid_grey).all():
        raise ValueError(CUT_OFF)


def decode_jpeg(stream: bytes, *, lossless: bool, out: Any) -> np.ndarray:
    """Return a stream's ``(H, W)`` values, which lie in the buffer ``out``.

    ``out`` must be writable, with room for them all. ``lossless`` says that the stream is lossless JPEG,
    whose tables may then be mended. A cut stream raises a `ValueError`, and other damage the codec's error.
    """
    try:
        stored = imagecodecs.jpeg8_decode(stream, out=out)
    except imagecodecs.Jpeg8Error:
        if not lossless:
            raise
        # libjpeg refuses a table with a symbol that no image can use. If two different stand-ins for it give
        # the same picture, it was indeed not used.
        with_zero = imagecodecs.jpeg8_decode(_with_spare_symbols_as(stream, 0), out=out).copy()
        stored = imagecodecs.jpeg8_decode(_with_spare_symbols_as(stream, _LONGEST_DIFFERENCE), out=out)
        if not np.array_equal(with_zero, stored):
            raise
    _check_complete(stored, stream)
    return stored
