"""What one file's header and pixels say. Both are remembered until the file changes."""

import re
from collections.abc import Callable
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mammo_io.cache import Memo, file_stamp
from mammo_io.cohort.folder import read_row
from mammo_io.dicom import Tags, describe, is_upside_down, open_dicom
from mammo_io.doubts import CLEAR_LEAN, pixel_doubts
from mammo_io.errors import InputError
from mammo_io.mammogram import OPPOSITE
from mammo_io.mask import Outline, lean

_NO_TAGS = asdict(Tags())


def _remembered(
    memo: Memo, path: str, settings: object, compute: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """Return the findings, or the ``reason`` why there are none. A failure may pass, so it is not kept."""
    try:
        return memo.get(f"{file_stamp(path)} {settings}", compute)
    except InputError as error:
        return {"reason": error.cause}
    except FileNotFoundError:
        return {"reason": "no such file"}
    except OSError as error:
        return {"reason": f"cannot be opened: {error.strerror}"}


def _tags(path: Path, may_be_raster: bool) -> dict[str, Any]:
    if path.is_dir():
        raise InputError("a folder that could not be read")
    dataset = open_dicom(path)
    if (dataset is not None or may_be_raster) and re.search(r"[\ud800-\udfff\r]|\s$", str(path)):
        raise InputError("its path cannot be kept in a table; rename it in UTF-8, with no space at the end")
    if dataset is None and not may_be_raster:
        raise InputError("not a DICOM file" if path.stat().st_size else "an empty file")
    return {} if dataset is None else vars(describe(dataset, path))


def header_row(memo: Memo, stated: dict[str, Any]) -> dict[str, Any]:
    """Return the file's tags under the names of a manifest's columns, overridden by what is ``stated``."""
    path, listed = stated["path"], "patient_id" in stated
    found = (
        {} if "ruled_out" in stated else _remembered(memo, path, listed, lambda: _tags(Path(path), listed))
    )
    tags = _NO_TAGS | found
    # A date in the manifest outranks the study, which some data sets give each image one of.
    dated = f"{stated['exam_date']:%Y-%m-%d}" if "exam_date" in stated else None
    spacing = tags["spacing_mm"] or (np.nan, np.nan)
    return (
        tags
        | dict.fromkeys(["bits", "recalled"], np.nan)
        | {
            "damage": found.get("reason", ""),
            "exam_id": dated or tags["study_uid"] or tags["exam_date"] or "1",
            "spacing_mm": spacing[0] if abs(spacing[0] - spacing[1]) < 1e-5 else np.nan,
            "spacing_source": "manifest" if "spacing_mm" in stated else tags["spacing_source"],
            "tagged_wall": tags["chest_wall"] or "",
            "chest_wall": "",
            "upside_down": is_upside_down(tags["downwards"], tags["laterality"] or stated.get("laterality")),
            "split": "",
            "inverted": False,
        }
        | stated
    )


def _findings(row: Any) -> dict[str, Any]:
    image = read_row(row)
    outline = Outline.of(image)
    wall = outline.chest_wall
    if not row.chest_wall and abs(lean(outline.mask)) < CLEAR_LEAN:
        wall = row.tagged_wall or wall
    disputed = not (row.chest_wall or row.flip) and row.tagged_wall not in ("", wall)
    if row.flip:
        wall = OPPOSITE[wall]
    doubts = pixel_doubts(replace(outline, chest_wall=wall), image.view)
    doubts["its tags put the chest wall on the other side"] = 0.7 * disputed
    return {
        "chest_wall": wall,
        "display": image.display,
        "doubts": {cause: round(doubt, 2) for cause, doubt in doubts.items() if doubt},
        "digest": sha256(outline.pixels.tobytes()).hexdigest()[:16],
    }


def pixel_row(memo: Memo, row: Any) -> dict[str, Any]:
    """Decode the image, since some damage shows only then and must not stop a training run later."""
    bits = None if pd.isna(row.bits) else row.bits
    settings = (bits, row.view, row.chest_wall, row.upside_down, row.inverted, row.flip)
    return _remembered(memo, row.path, settings, lambda: _findings(row))
