"""The files that a folder or a manifest offers, with what the manifest says about each."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydicom.misc import is_dicom

from mammo_io.cohort.outcomes import EXAM_KEY, LONGEST_EXAM, SIDES, Outcomes
from mammo_io.cohort.outcomes_table import OutcomesTable
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.splits import read_splits
from mammo_io.errors import InputError
from mammo_io.storage.drafts import PARTIAL
from mammo_io.tables import Table, check_aliases, parse_dates

MAX_FILES = 5_000_000
MANIFEST_COLUMNS = [
    *("path", "patient_id", "exam_id", "exam_date", "laterality", "view", "spacing_mm", "bits", "recalled"),
    *("split", "chest_wall", "upside_down", "inverted", "sideways"),
]


@dataclass(frozen=True, eq=False)
class Source:
    """What is to be indexed.

    Attributes:
        files: For each file its ``path`` and whichever of the manifest's columns are stated. A data set may
            also state an image's ``kind``, an ``implant``, or why it is ``unsuitable`` or ``ruled_out``.
        outcomes: A data set's, or the user's table of them.
        enriched: Whether cases are known to be commoner here than in screening.
        caveat: What a reader must know about the outcomes.
    """

    files: list[dict[str, Any]]
    outcomes: Outcomes | OutcomesTable | None = None
    enriched: bool = False
    caveat: str = ""


def files_under(folder: Path, skip: Path) -> Iterator[str]:
    """Follow links, since cohorts are often assembled from them, but visit each folder once.

    A folder that cannot be listed is named like a file, so that it is excluded with a reason.
    """
    unreadable: list[OSError] = []
    folder, count = folder.resolve(), 0
    visited = {skip.resolve(), (skip / "cache").resolve()} - {folder}
    for parent, folders, names in os.walk(folder, onerror=unreadable.append, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith(PARTIAL))
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        if (count := count + len(names)) > MAX_FILES:
            raise InputError(f"it holds over {MAX_FILES:,} files; index a part of it", folder)
        yield from (f"{parent.rstrip(os.sep)}{os.sep}{name}" for name in sorted(names))
    yield from (error.filename for error in unreadable)


def resolved(names: pd.Series, folder: Path) -> pd.Series:
    """Return absolute paths for those in a table, which may have been written on Windows."""
    return names.str.replace("\\", "/").map(lambda name: os.path.realpath(folder / name))


def stated_rows(stated: pd.DataFrame, unlisted: Iterable[str] = ()) -> list[dict[str, Any]]:
    """Return `Source.files`: the filled cells of each row, then the files that no row names."""
    return [
        {column: cell for column, cell in row.items() if pd.notna(cell) and cell != ""}
        for row in stated.to_dict("records")
    ] + [{"path": path, "ruled_out": "not in the data set's table"} for path in unlisted]


def chest_walls(table: Table) -> pd.Series:
    return table.choices("chest_wall", SIDES, "left or right").map({"L": "left", "R": "right"}).astype(object)


def manifest_frame(table: Table, settings: IndexSettings) -> pd.DataFrame:
    """Return the manifest's columns, checked."""
    if len(table.cells) > MAX_FILES:
        raise InputError(f"it lists over {MAX_FILES:,} files; index a part of them", table.path)
    stated = pd.DataFrame(
        {
            "path": resolved(table.filled("path"), table.path.parent),
            "patient_id": table.filled("patient_id"),
            "exam_id": table.text("exam_id"),
            "exam_date": parse_dates(table, ["exam_date"], settings.date_order)["exam_date"],
            "laterality": table.choices("laterality", SIDES, "L or R"),
            "view": table.words("view").str.upper(),
            "spacing_mm": table.numbers("spacing_mm"),
            "bits": table.numbers("bits"),
            "split": read_splits(table),
            "chest_wall": chest_walls(table),
            **{column: table.flags(column) for column in ("recalled", "upside_down", "inverted", "sideways")},
        }
    )
    spacing, bits = stated.spacing_mm, stated.bits
    table.refuse(spacing.notna() & ~spacing.between(0.01, 10), "spacing_mm", "is not between 0.01 and 10 mm")
    table.refuse(bits.notna() & ~bits.isin(range(6, 17)), "bits", "is not a whole number from 6 to 16")
    owner = stated.groupby("path").patient_id.transform("first")
    table.refuse(stated.patient_id != owner, "path", "is also listed for another woman")
    stated = stated.drop_duplicates()
    table.refuse(stated.duplicated(["path", "exam_id", "exam_date"]), "path", "already has a different row")
    first_date = stated.groupby(EXAM_KEY).exam_date.transform("min")
    apart = (stated.exam_id != "") & (stated.exam_date - first_date > LONGEST_EXAM)
    table.refuse(apart, "exam_date", "is over a month after another row of this exam_id")
    return stated


def own_source(source: Path, skip: Path, outcomes: Path | None, settings: IndexSettings) -> Source:
    """List a manifest's rows, or a folder's files except those under ``skip``."""
    known, tables = None, []
    if settings.labels and not outcomes:
        raise InputError("--label explains the words in a table of outcomes; pass that with --outcomes")
    if outcomes:
        known = OutcomesTable.read(outcomes, settings)
        tables.append(known.table)
    if source.is_dir():
        files = [{"path": path} for path in files_under(source, skip)]
    elif source.is_file() and is_dicom(source):
        raise InputError("this is one image; name its folder, or a manifest", source)
    else:
        tables.append(settings.read_table(source, MANIFEST_COLUMNS[:2], MANIFEST_COLUMNS[2:], others=False))
        files = stated_rows(manifest_frame(tables[-1], settings))
    check_aliases(settings.columns, tables)
    return Source(files, known)
