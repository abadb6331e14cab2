"""What one file's header and pixels say. Both are remembered until the file changes."""

import re
from collections.abc import Iterable
from dataclasses import asdict, replace
from hashlib import sha256
from itertools import islice
from pathlib import Path
from sys import intern
from typing import Any

import numpy as np
import pandas as pd

from mammo_io.cohort.folder import read_row
from mammo_io.cohort.image_keys import READING_VERSION
from mammo_io.errors import InputError
from mammo_io.image.dicom import Tags, describe, is_upside_down, open_dicom
from mammo_io.image.digests import pixel_digest
from mammo_io.image.doubts import CLEAR_LEAN, pixel_doubts, why_no_breast
from mammo_io.image.mammogram import OPPOSITE
from mammo_io.image.mask import Outline, lean
from mammo_io.parallel import Work
from mammo_io.storage.cache import Cache
from mammo_io.storage.cache.findings import Failure
from mammo_io.storage.cache.producers import FileStamp, Findings, FindingsProducer, Key
from mammo_io.tables.records import Record

_NO_TAGS = asdict(Tags())
_DECODED_WITH = [
    *("path", "bits", "laterality", "view", "spacing_mm"),
    *("chest_wall", "tagged_wall", "upside_down", "inverted", "sideways", "flip", "insisted"),
]


def _table(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Equal texts are held once, and only a few rows are dictionaries at a time."""
    lean = ({k: intern(v) if type(v) is str else v for k, v in row.items()} for row in rows)
    parts = [pd.DataFrame(part, dtype=object) for part in iter(lambda: list(islice(lean, 10_000)), [])]
    return pd.concat(parts, ignore_index=True).infer_objects()


def _file_key(asked: tuple[Any, ...]) -> Key:
    """Take a path, followed by all that is stated about how to read it."""
    path, *settings = asked
    return [FileStamp.of(path), settings]


def _with_reason(found: Findings | Failure) -> Findings:
    return {"reason": found.reason} if isinstance(found, Failure) else found


def _tags(asked: tuple[str, bool]) -> Findings:
    path, may_be_raster = Path(asked[0]), asked[1]
    if path.is_dir():
        raise InputError("a folder that could not be read")
    dataset = open_dicom(path)
    if (dataset is not None or may_be_raster) and re.search(r"[\ud800-\udfff\r]|\s$", str(path)):
        raise InputError("its path cannot be kept in a table; rename it in UTF-8, with no space at the end")
    if dataset is None and not may_be_raster:
        raise InputError("not a DICOM file" if path.stat().st_size else "an empty file")
    if dataset is None:
        return {}
    return {name: value for name, value in vars(describe(dataset, path)).items() if value != _NO_TAGS[name]}


def _header_row(stated: dict[str, Any], found: Findings) -> dict[str, Any]:
    """Return the file's tags under the names of a manifest's columns, overridden by what is ``stated``."""
    tags = _NO_TAGS | found
    # A date in the manifest outranks the study, which some data sets give each image one of.
    dated = f"{stated['exam_date']:%Y-%m-%d}" if "exam_date" in stated else None
    spacing = tags["spacing_mm"] or (np.nan, np.nan)
    return (
        tags
        | dict.fromkeys(["bits", "recalled", "inverted", "sideways"], np.nan)
        | {
            "damage": found.get("reason", ""),
            "exam_id": dated or tags["study_uid"] or tags["exam_date"] or "1",
            "spacing_mm": spacing[0] if abs(spacing[0] - spacing[1]) < 1e-5 else np.nan,
            "spacing_source": "manifest" if "spacing_mm" in stated else tags["spacing_source"],
            "from_manifest": "patient_id" in stated,
            "tagged_id": tags["patient_id"],
            "tagged_sideways": tags["sideways"],
            "age_by_birth": tags["age_by_birth"] if dated in (None, tags["exam_date"]) else None,
            "tagged_wall": tags["chest_wall"] or "",
            "chest_wall": "",
            "upside_down": is_upside_down(tags["downwards"], tags["laterality"] or stated.get("laterality")),
            "split": "",
        }
        | stated
    )


_HEADERS = FindingsProducer(
    "headers", READING_VERSION, _file_key, _tags, Work("Reading headers", processes_from=1500)
)


def header_table(cache: Cache, files: list[dict[str, Any]]) -> pd.DataFrame:
    """Return a row for each of `Source.files`."""
    asked = [(file["path"], "patient_id" in file) for file in files if "ruled_out" not in file]
    found = map(_with_reason, cache.results(_HEADERS, asked))
    headers = _table(_header_row(file, {} if "ruled_out" in file else next(found)) for file in files)
    return headers.astype(dict.fromkeys(["birth_year", "age", "age_by_birth"], float))


def _findings(asked: tuple[Any, ...]) -> Findings:
    row = Record(**dict(zip(_DECODED_WITH, asked, strict=True)))
    image = read_row(row)
    outline = Outline.of(image)
    if not row.insisted and (cause := why_no_breast(outline)):
        raise InputError(cause)
    wall = outline.chest_wall
    if not row.chest_wall and abs(lean(outline.mask)) < CLEAR_LEAN:
        wall = row.tagged_wall or wall
    disputed = not (row.chest_wall or row.flip) and row.tagged_wall not in ("", wall)
    if row.flip:
        wall = OPPOSITE[wall]
    air_checked = pd.isna(row.inverted) and not image.inverted
    doubts = pixel_doubts(replace(outline, chest_wall=wall), image.view, air_checked=air_checked)
    doubts["its tags put the chest wall on the other side"] = 0.7 * disputed
    return {
        "chest_wall": wall,
        "inverted": int(image.inverted),
        "sideways": int(image.sideways),
        "display": image.display,
        "doubts": {cause: round(doubt, 2) for cause, doubt in doubts.items() if doubt},
        "digest": sha256(outline.pixels.tobytes()).hexdigest()[:16],
        "pixel_digest": pixel_digest(image.pixels),
        "rows": image.pixels.shape[0],
        "columns": image.pixels.shape[1],
    }


_PIXELS = FindingsProducer(
    "pixels", READING_VERSION, _file_key, _findings, Work("Reading images", processes_from=1000)
)


def pixel_table(cache: Cache, files: pd.DataFrame) -> pd.DataFrame:
    """Decode each image, since some damage shows only then and must not stop a training run later."""
    # The side and the spacing do not affect what is found.
    rows = files.assign(laterality=None, spacing_mm=np.nan)[_DECODED_WITH]
    rows = rows.astype(dict.fromkeys(["bits", "inverted", "sideways"], float))
    found = map(_with_reason, cache.results(_PIXELS, list(rows.itertuples(index=False, name=None))))
    columns = ["reason", "chest_wall", "inverted", "sideways", "display", "doubts", "digest"]
    columns += ["pixel_digest", "rows", "columns"]
    return _table(found).reindex(columns=columns).astype(object).set_axis(files.index)
