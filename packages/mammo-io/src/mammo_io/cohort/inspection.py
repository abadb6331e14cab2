"""What one file's header and pixels say. Both are remembered until the file changes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from hashlib import sha256
from itertools import islice
from pathlib import Path
from sys import intern
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from mammo_io.cohort.image_keys import READING_VERSION
from mammo_io.cohort.image_rows import read_row
from mammo_io.cohort.sources import StatedFile
from mammo_io.errors import InputError
from mammo_io.image.dicom import Tags, describe, is_upside_down, open_dicom
from mammo_io.image.digests import pixel_digest
from mammo_io.image.doubts import CLEAR_LEAN, pixel_doubts, why_no_breast
from mammo_io.image.mammogram import OPPOSITE, Side
from mammo_io.image.mask import Outline, lean
from mammo_io.parallel import Work
from mammo_io.storage.cache import Cache
from mammo_io.storage.cache.findings import Failure
from mammo_io.storage.cache.producers import FileStamp, Findings, FindingsProducer, Key

_NO_TAGS = asdict(Tags())
_ROWS_AT_A_TIME = 10_000
_SQUARE_WITHIN_MM = 1e-5
_DISPUTED_WALL_DOUBT = 0.7
# Bytes that are not UTF-8, a carriage return, or space at the end.
_UNFIT_FOR_TABLE = re.compile(r"[\ud800-\udfff\r]|\s$")
_PIXEL_COLUMNS = [
    "reason",
    "chest_wall",
    "inverted",
    "sideways",
    "display",
    "doubts",
    "digest",
    "pixel_digest",
    "rows",
    "columns",
]


class _HeaderRequest(NamedTuple):
    """A file whose tags are wanted. It ``may_be_raster``, such as a PNG, if a table says whose it is."""

    path: str
    may_be_raster: bool


class _PixelRequest(NamedTuple):
    """A file to decode, as a row for `read_row`. Numbers are NaN, and texts empty, where nothing is stated.

    Attributes:
        chest_wall: As a manifest or an override states it.
        tagged_wall: As the file's tags state it.
        flip: An override says that the chest wall is opposite to where it is found.
        insisted: An override says to keep the image, whatever its outline.
    """

    path: str
    bits: float
    laterality: None
    view: str
    spacing_mm: float
    chest_wall: str
    tagged_wall: Side | Literal[""]
    upside_down: int
    inverted: float
    sideways: float
    flip: bool
    insisted: bool


def _request_key(request: _HeaderRequest | _PixelRequest) -> Key:
    """Return a cache key that changes with the file, and with all else that the request says."""
    _, *how_to_read = request
    return [FileStamp.of(request.path), how_to_read]


def _with_reason(found: Findings | Failure) -> Findings:
    """Return findings as they are, and a failure as findings that have only its ``reason``."""
    return {"reason": found.reason} if isinstance(found, Failure) else found


def _with_shared_texts(row: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the row whose texts are interned, to save memory."""
    return {name: intern(value) if type(value) is str else value for name, value in row.items()}


def _compact_table(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Make a table of one or more rows in little memory, a part at a time, with equal texts held once."""
    remaining = map(_with_shared_texts, rows)
    parts = []
    while some := list(islice(remaining, _ROWS_AT_A_TIME)):
        parts.append(pd.DataFrame(some, dtype=object))
    return pd.concat(parts, ignore_index=True).infer_objects()


def _read_tags(request: _HeaderRequest) -> Findings:
    """Return the fields of the file's `Tags` that differ from their defaults. A raster has none.

    Raises `InputError` if the file cannot be used, with the reason as its message.
    """
    path = Path(request.path)
    if path.is_dir():
        raise InputError("a folder that could not be read")
    dataset = open_dicom(path)
    if dataset is None and not request.may_be_raster:
        raise InputError("not a DICOM file" if path.stat().st_size else "an empty file")
    if _UNFIT_FOR_TABLE.search(str(path)):
        raise InputError("its path cannot be kept in a table; rename it in UTF-8, with no space at the end")
    if dataset is None:
        return {}
    tags = vars(describe(dataset, path))
    return {name: value for name, value in tags.items() if value != _NO_TAGS[name]}


_HEADERS = FindingsProducer(
    "headers", READING_VERSION, _request_key, _read_tags, Work("Reading headers", processes_from=1500)
)


def _square_spacing(spacing_mm: tuple[float, float] | None) -> float:
    """Take the spacing of rows and columns. Return a square pixel's side in mm, NaN if oblong or unknown."""
    if not spacing_mm:
        return np.nan
    row_mm, column_mm = spacing_mm
    return row_mm if abs(row_mm - column_mm) < _SQUARE_WITHIN_MM else np.nan


def _header_row(stated: StatedFile, found: Findings) -> dict[str, Any]:
    """Return the file's tags under the names of a manifest's columns, overridden by what is ``stated``.

    ``found`` is from `_read_tags`, or has only the ``reason`` why that failed. See `header_table` for the
    row.
    """
    tags = _NO_TAGS | found
    stated_day = f"{stated['exam_date']:%Y-%m-%d}" if "exam_date" in stated else None
    is_tagged_day = stated_day in (None, tags["exam_date"])
    laterality = tags["laterality"] or stated.get("laterality")
    only_in_manifests = dict.fromkeys(["bits", "recalled", "inverted", "sideways"], np.nan)
    derived = {
        "damage": found.get("reason", ""),
        # A date in the manifest outranks the study, which some data sets give each image one of.
        "exam_id": stated_day or tags["study_uid"] or tags["exam_date"] or "1",
        "spacing_mm": _square_spacing(tags["spacing_mm"]),
        "spacing_source": "manifest" if "spacing_mm" in stated else tags["spacing_source"],
        "from_manifest": "patient_id" in stated,
        "tagged_id": tags["patient_id"],
        "tagged_sideways": tags["sideways"],
        "age_by_birth": tags["age_by_birth"] if is_tagged_day else None,
        "tagged_wall": tags["chest_wall"] or "",
        "chest_wall": "",
        "upside_down": is_upside_down(tags["downwards"], laterality),
        "split": "",
    }
    return tags | only_in_manifests | derived | stated


def _header_rows(cache: Cache, files: list[StatedFile]) -> Iterator[dict[str, Any]]:
    """Yield a `_header_row` for each file, in order. Those that a data set has ruled out are not opened."""
    requests = [
        _HeaderRequest(file["path"], may_be_raster="patient_id" in file)
        for file in files
        if "ruled_out" not in file
    ]
    findings = map(_with_reason, cache.results(_HEADERS, requests))
    for file in files:
        found = {} if "ruled_out" in file else next(findings)
        yield _header_row(file, found)


def header_table(cache: Cache, files: list[StatedFile]) -> pd.DataFrame:
    """Return a header row for each file: the fields of `Tags`, a manifest's columns, and any ``damage``.

    The rows are in the order of ``files``, which must not be empty, and are numbered from 0. What a manifest
    states outranks the tags. ``exam_date`` is not yet parsed. The other columns are:

    - ``damage``: why the header cannot be used, or empty text.
    - ``from_manifest``: whether a table states the ``patient_id``.
    - ``tagged_id``, ``tagged_sideways`` and ``tagged_wall``: the tags' own ``patient_id``, ``sideways`` and
      ``chest_wall``.
    - ``ruled_out``, only if a data set rules out any file: its reason, or NaN.
    """
    headers = _compact_table(_header_rows(cache, files))
    return headers.astype(dict.fromkeys(["birth_year", "age", "age_by_birth"], float))


def _chest_wall(request: _PixelRequest, outline: Outline) -> Side:
    """Return the side of the chest wall, before any flip. Tags decide only where the outline is unclear."""
    if request.tagged_wall and not request.chest_wall and abs(lean(outline.mask)) < CLEAR_LEAN:
        return request.tagged_wall
    return outline.chest_wall


def _read_pixels(request: _PixelRequest) -> Findings:
    """Decode a file, and return its cells for `pixel_table`. An image with no breast is refused."""
    image = read_row(request)
    outline = Outline.of(image)
    if not request.insisted:
        cause = why_no_breast(outline)
        if cause:
            raise InputError(cause)
    wall = _chest_wall(request, outline)
    is_wall_stated = request.chest_wall or request.flip
    is_wall_disputed = not is_wall_stated and request.tagged_wall not in ("", wall)
    if request.flip:
        wall = OPPOSITE[wall]
    air_checked = pd.isna(request.inverted) and not image.inverted
    doubts = pixel_doubts(replace(outline, chest_wall=wall), image.view, air_checked=air_checked)
    if is_wall_disputed:
        doubts["its tags put the chest wall on the other side"] = _DISPUTED_WALL_DOUBT
    rows, columns = image.pixels.shape
    return {
        "chest_wall": wall,
        "inverted": int(image.inverted),
        "sideways": int(image.sideways),
        "display": image.display,
        "doubts": {cause: round(doubt, 2) for cause, doubt in doubts.items() if doubt},
        "digest": sha256(outline.pixels.tobytes()).hexdigest()[:16],
        "pixel_digest": pixel_digest(image.pixels),
        "rows": rows,
        "columns": columns,
    }


_PIXELS = FindingsProducer(
    "pixels", READING_VERSION, _request_key, _read_pixels, Work("Reading images", processes_from=1000)
)


def pixel_table(cache: Cache, files: pd.DataFrame) -> pd.DataFrame:
    """Decode each image, since some damage shows only then and must not stop a training run later.

    Args:
        cache: Keeps what is found.
        files: One or more header rows, from `overridden`.

    Returns:
        `_PIXEL_COLUMNS` as objects, for each file under its label. A file that cannot be used has only a
            ``reason``, which is NaN for the others. ``doubts`` maps causes to doubts from 0 to 1. ``digest``
            is of the pixels of the `Outline`, and ``pixel_digest`` of the whole image's.
    """
    # The side and the spacing do not affect what is found.
    rows = files.assign(laterality=None, spacing_mm=np.nan)[list(_PixelRequest._fields)]
    rows = rows.astype(dict.fromkeys(["bits", "inverted", "sideways"], float))
    requests = [_PixelRequest(*row) for row in rows.itertuples(index=False, name=None)]
    findings = _compact_table(map(_with_reason, cache.results(_PIXELS, requests)))
    return findings.reindex(columns=_PIXEL_COLUMNS).astype(object).set_axis(files.index)
