"""The files of a cohort's folder: which tables there are, and how they are read and written."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mammo_io.cohort.info import CohortInfo
from mammo_io.cohort.outcomes import OUTCOME_COLUMNS
from mammo_io.cohort.overrides import OVERRIDE_COLUMNS
from mammo_io.cohort.sources import MANIFEST_COLUMNS
from mammo_io.errors import InputError
from mammo_io.storage.cache.producers import FileStamp
from mammo_io.storage.descriptions import load_description
from mammo_io.storage.migrations import migrate_cohort_tables
from mammo_io.storage.outputs import OutputFolder
from mammo_io.tables import Table, parse_dates, read_table, write_table

IMAGE_COLUMNS = [
    *MANIFEST_COLUMNS,
    "manufacturer",
    "prior_exam_id",
    "display",
    "spacing_source",
    "doubt",
    "doubts",
    "machine",
    "rows",
    "columns",
    "pixel_digest",
]
_IMAGE_NUMBERS = [
    "spacing_mm",
    "bits",
    "recalled",
    "upside_down",
    "inverted",
    "sideways",
    "doubt",
    "rows",
    "columns",
]


class _Layout(NamedTuple):
    """One table of the folder.

    Attributes:
        required: The columns that its file must have.
        columns: All that it has once read, of which absent ones are empty. By default, those of its file.
        numbers: The columns that are read as floats. All others but ``exam_date`` are text.
        is_optional: Whether it has no file when it has no rows.
    """

    required: Sequence[str]
    columns: Sequence[str] = ()
    numbers: Sequence[str] = ()
    is_optional: bool = False


_TABLES = {
    "images": _Layout(["path", "patient_id"], columns=IMAGE_COLUMNS, numbers=_IMAGE_NUMBERS),
    "exams": _Layout(["patient_id", "split"], numbers=OUTCOME_COLUMNS),
    "excluded": _Layout(["path", "reason"]),
    "splits": _Layout(["patient_id", "split"]),
    "unmatched": _Layout(["patient_id", "problem"], is_optional=True),
    "applied_overrides": _Layout(["path", "action"], columns=OVERRIDE_COLUMNS, is_optional=True),
}
TABLE_NAMES = tuple(_TABLES)
PAGE_NAME = "cohort.html"

COHORT_FOLDER = OutputFolder(
    "cohort.json",
    (*(f"{name}.csv" for name in _TABLES), PAGE_NAME),
    rb'"format_version".*"keep_detected"',
)
"""The files that `index` writes. A folder is a cohort if it has the marker, ``cohort.json``."""


def _cells(path: Path, layout: _Layout) -> pd.DataFrame:
    """Return a stored table as text, indexed by line number. An optional one with no file has no rows."""
    if layout.is_optional and not path.exists():
        return pd.DataFrame(columns=layout.required, dtype=str)
    return read_table(path, layout.required, allow_empty=True, ours=True).cells


def _typed(table: Table, layout: _Layout) -> pd.DataFrame:
    """Return a stored table with its numbers and dates parsed, and its rows numbered from 0."""
    columns = layout.columns or table.cells.columns
    frame = pd.DataFrame({column: table.text(column) for column in columns})
    for column in frame.columns.intersection(layout.numbers):
        frame[column] = table.numbers(column)
    if "exam_date" in table:
        frame["exam_date"] = parse_dates(table, ["exam_date"], None)["exam_date"]
    return frame.reset_index(drop=True)


def load_info(marker: Path) -> CohortInfo:
    """Read a cohort's ``cohort.json``."""
    return load_description(marker, CohortInfo, "mammo index")


def load_tables(folder: Path, version: int) -> dict[str, pd.DataFrame]:
    """Return the tables of a cohort folder with that format version, by name, in today's format."""
    paths = {name: folder / f"{name}.csv" for name in _TABLES}
    stored = {name: _cells(paths[name], layout) for name, layout in _TABLES.items()}
    current = migrate_cohort_tables(version, stored)
    return {name: _typed(Table(paths[name], cells), _TABLES[name]) for name, cells in current.items()}


def _stamp(path: Path) -> FileStamp | None:
    """Return what changes when the file does, or None if there is no such file."""
    return FileStamp.of(str(path)) if path.exists() else None


def load_folder(folder: Path) -> tuple[CohortInfo, dict[str, pd.DataFrame]]:
    """Return a cohort's description and its tables by name, all from one run of `index`.

    Raises `InputError` if the folder holds no cohort or a damaged one, or is indexed again meanwhile.
    """
    marker = folder / COHORT_FOLDER.marker
    stamp_before = _stamp(marker)
    info = load_info(marker)
    tables = load_tables(folder, info.format_version)
    if _stamp(marker) != stamp_before:
        raise InputError("it was indexed again while it was being read; repeat the command", folder)
    return info, tables


def write_folder(draft: Path, info: CohortInfo, tables: Mapping[str, pd.DataFrame]) -> None:
    """Write all that `load_folder` reads. ``tables`` has one for each of `TABLE_NAMES`."""
    for name, layout in _TABLES.items():
        if len(tables[name]) or not layout.is_optional:
            write_table(tables[name], draft / f"{name}.csv")
    info.save(draft / COHORT_FOLDER.marker)
