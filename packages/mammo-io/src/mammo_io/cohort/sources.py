"""The files that a folder or a manifest offers, with what the manifest says about each."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mammo_io.cohort.splits import SPLIT_SPELLINGS
from mammo_io.errors import InputError
from mammo_io.tables import DateOrder, parse_dates, read_table

_REQUIRED = ["path", "patient_id"]
_OPTIONAL = ["exam_id", "exam_date", "laterality", "view", "spacing_mm", "bits", "recalled", "split"]
MANIFEST_COLUMNS = [*_REQUIRED, *_OPTIONAL]
_SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}


@dataclass(frozen=True)
class Candidate:
    """``stated`` holds the manifest's filled cells; it is empty for a file found in a folder."""

    path: Path
    stated: dict[str, Any]


def _files(folder: Path, skip: Path) -> Iterator[Path]:
    """Follow links, since cohorts are often assembled from them, but visit each folder once."""

    def unreadable(error: OSError) -> None:
        raise InputError(f"cannot be listed: {error.strerror}", Path(error.filename))

    visited = {skip.resolve()} - {folder}
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        folders.sort()
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        yield from (Path(parent, name) for name in sorted(names))


def _manifest(path: Path, date_order: DateOrder | None) -> list[Candidate]:
    table = read_table(path, _REQUIRED, _OPTIONAL)
    stated = pd.DataFrame(
        {
            "patient_id": table.filled("patient_id"),
            "exam_id": table.text("exam_id"),
            "exam_date": parse_dates(table, ["exam_date"], date_order)["exam_date"],
            "laterality": table.choices("laterality", _SIDES, "L or R"),
            "view": table.words("view").str.upper(),
            "spacing_mm": table.numbers("spacing_mm"),
            "bits": table.numbers("bits"),
            "recalled": table.flags("recalled"),
            "split": table.choices("split", SPLIT_SPELLINGS, "train, validation or test"),
        }
    )
    spacing, bits = stated.spacing_mm, stated.bits
    table.refuse(spacing.notna() & ~spacing.between(0.01, 10), "spacing_mm", "is not between 0.01 and 10 mm")
    table.refuse(bits.notna() & ~bits.isin(range(6, 17)), "bits", "is not a whole number from 6 to 16")
    first_split = stated.groupby("patient_id").split.transform("first")
    table.refuse(
        stated.split.notna() & (stated.split != first_split), "split", "differs from this woman's other rows"
    )
    paths = table.filled("path").str.replace("\\", "/").map(lambda name: (path.parent / name).resolve())
    owner = stated.patient_id.groupby(paths).transform("first")
    table.refuse(stated.patient_id != owner, "path", "is also listed for another woman")
    return [
        Candidate(file, {column: cell for column, cell in row.items() if pd.notna(cell) and cell != ""})
        for file, row in zip(paths, stated.to_dict("records"), strict=True)
    ]


def candidates(source: Path, skip: Path, date_order: DateOrder | None) -> list[Candidate]:
    """List a manifest's rows, or a folder's files except those under ``skip``."""
    if not source.is_dir():
        return _manifest(source, date_order)
    found = [Candidate(path, {}) for path in _files(source.resolve(), skip)]
    if not found:
        raise InputError("the folder holds no files", source)
    return found
