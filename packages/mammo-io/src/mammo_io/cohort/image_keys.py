"""What a cached result knows of the image that it was computed from."""

from collections.abc import Sequence
from math import isnan
from typing import NamedTuple

from mammo_io.errors import InputError
from mammo_io.storage.cache.producers import FileStamp, Key
from mammo_io.tables.records import Record

# Raise this when a change to reading, masks or doubts alters a result. It is part of every image's key.
READING_VERSION = 9


class _ImageKey(NamedTuple):
    """All that `read_row` depends on."""

    file: FileStamp
    pixel_digest: str
    laterality: str
    view: str
    chest_wall: str
    spacing_mm: float | None
    bits: float | None
    upside_down: float | None
    inverted: float | None
    sideways: float | None
    version: int = READING_VERSION


def _number(value: float) -> float | None:
    return None if isnan(value) else float(value)


def image_key(row: Record) -> Key:
    """Return a cache key that changes with an image's file, and with how it is read.

    Args:
        row: A row of ``Cohort.images``.

    Raises:
        InputError: The file cannot be found.
    """
    try:
        file = FileStamp.of(row.path)
    except OSError as error:
        cause = f"{error.strerror}; if the images have moved, index them again"
        raise InputError(cause, error.filename) from error
    return _ImageKey(
        file,
        row.pixel_digest,
        row.laterality,
        row.view,
        row.chest_wall,
        _number(row.spacing_mm),
        _number(row.bits),
        _number(row.upside_down),
        _number(row.inverted),
        _number(row.sideways),
    )


def image_keys(rows: Sequence[Record]) -> Key:
    """Return a cache key that changes with any of the images' files, and with how they are read.

    Args:
        rows: Rows of ``Cohort.images``.

    Raises:
        InputError: A file cannot be found.
    """
    return [image_key(row) for row in rows]
