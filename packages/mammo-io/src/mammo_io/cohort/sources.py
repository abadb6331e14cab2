"""The files that a folder or a manifest offers, with what the manifest says about each."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydicom.misc import is_dicom

from mammo_io.cohort.outcomes import EXAM_KEY, LONGEST_EXAM, SIDES, Outcomes
from mammo_io.cohort.outcomes_table import OutcomesTable
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.splits import read_splits
from mammo_io.errors import InputError, argument
from mammo_io.storage.drafts import PARTIAL
from mammo_io.tables import Table, check_aliases, parse_dates

MAX_FILES = 5_000_000
CACHE_NAME = "cache"  # The folder, in a cohort's, that holds its cache.

_REQUIRED = ["path", "patient_id"]
_OPTIONAL = [
    "exam_id",
    "exam_date",
    "laterality",
    "view",
    "spacing_mm",
    "bits",
    "recalled",
    "split",
    "chest_wall",
    "upside_down",
    "inverted",
    "sideways",
]
MANIFEST_COLUMNS = [*_REQUIRED, *_OPTIONAL]

# A file's ``path``, and whichever of the manifest's columns are stated. A data set may also state an image's
# ``kind``, an ``implant``, or why it is ``unsuitable`` or ``ruled_out``.
StatedFile = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Source:
    """What is to be indexed.

    Attributes:
        files: What is stated about each file.
        outcomes: A public data set's.
        outcomes_table: The user's, which become `Outcomes` once the exams are known.
        enriched: Whether cases are known to be commoner here than in screening.
        caveat: What a reader must know about the outcomes.
    """

    files: list[StatedFile]
    outcomes: Outcomes | None = None
    outcomes_table: OutcomesTable | None = None
    enriched: bool = False
    caveat: str = ""


def files_under(folder: Path, skip: Path) -> Iterator[str]:
    """Yield the absolute paths of a folder's files in a fixed order, except those of the cohort in ``skip``.

    Links are followed, since cohorts are often assembled from them, but each folder is visited once.
    A folder that cannot be listed is named like a file, so that it is excluded with a reason.
    """
    folder = folder.resolve()
    visited = {skip.resolve(), (skip / CACHE_NAME).resolve()} - {folder}
    unreadable: list[OSError] = []
    count = 0
    for parent, subfolders, names in os.walk(folder, onerror=unreadable.append, followlinks=True):
        # The walk enters what is left in this list, in its order.
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(PARTIAL))
        real_parent = Path(parent).resolve()
        if real_parent in visited:
            subfolders.clear()
            continue
        visited.add(real_parent)
        count += len(names)
        if count > MAX_FILES:
            raise InputError(f"it holds over {MAX_FILES:,} files; index a part of it", folder)
        prefix = parent.rstrip(os.sep) + os.sep
        yield from (prefix + name for name in sorted(names))
    yield from (error.filename for error in unreadable)


def absolute_paths(names: pd.Series, folder: Path) -> pd.Series:
    """Resolve the paths in a table, which may have been written on Windows, from ``folder``."""
    return names.str.replace("\\", "/").map(lambda name: os.path.realpath(folder / name))


def stated_files(stated: pd.DataFrame, unlisted: Iterable[str] = ()) -> list[StatedFile]:
    """Return `Source.files`: the filled cells of each row, then the files that no row names.

    ``stated`` has the columns of `StatedFile`. The paths in ``unlisted`` are marked as ``ruled_out``.
    """
    listed = [
        {column: cell for column, cell in row.items() if pd.notna(cell) and cell != ""}
        for row in stated.to_dict("records")
    ]
    ruled_out = [{"path": path, "ruled_out": "not in the data set's table"} for path in unlisted]
    return listed + ruled_out


def chest_walls(table: Table) -> pd.Series:
    """Return each row's ``chest_wall`` as ``left``, ``right`` or NaN."""
    sides = table.choices("chest_wall", SIDES, "left or right")
    return sides.map({"L": "left", "R": "right"}).astype(object)


def _manifest_cells(table: Table, settings: IndexSettings) -> pd.DataFrame:
    """Return `MANIFEST_COLUMNS`, with each cell checked by itself.

    The rows have the table's index, and ``path`` is absolute. Numbers and flags are floats. What is not
    stated is NaN or NaT, but empty text in ``exam_id`` and ``view``.
    """
    stated = pd.DataFrame(
        {
            "path": absolute_paths(table.filled("path"), table.path.parent),
            "patient_id": table.filled("patient_id"),
            "exam_id": table.text("exam_id"),
            "exam_date": parse_dates(table, ["exam_date"], settings.date_order)["exam_date"],
            "laterality": table.choices("laterality", SIDES, "L or R"),
            "view": table.words("view").str.upper(),
            "spacing_mm": table.numbers("spacing_mm"),
            "bits": table.numbers("bits"),
            "split": read_splits(table),
            "chest_wall": chest_walls(table),
            "recalled": table.flags("recalled"),
            "upside_down": table.flags("upside_down"),
            "inverted": table.flags("inverted"),
            "sideways": table.flags("sideways"),
        }
    )
    spacing = stated.spacing_mm
    table.refuse(spacing.notna() & ~spacing.between(0.01, 10), "spacing_mm", "is not between 0.01 and 10 mm")
    bits = stated.bits
    table.refuse(bits.notna() & ~bits.isin(range(6, 17)), "bits", "is not a whole number from 6 to 16")
    return stated


def manifest_frame(table: Table, settings: IndexSettings) -> pd.DataFrame:
    """Return a manifest's distinct rows, with `MANIFEST_COLUMNS`. Rows must not contradict each other.

    The cells are as from `_manifest_cells`. A bad cell or a contradiction raises `InputError`.
    """
    if len(table.cells) > MAX_FILES:
        raise InputError(f"it lists over {MAX_FILES:,} files; index a part of them", table.path)
    stated = _manifest_cells(table, settings)
    owner = stated.groupby("path").patient_id.transform("first")
    table.refuse(stated.patient_id != owner, "path", "is also listed for another woman")
    stated = stated.drop_duplicates()
    table.refuse(stated.duplicated(["path", "exam_id", "exam_date"]), "path", "already has a different row")
    first_date = stated.groupby(EXAM_KEY).exam_date.transform("min")
    is_late = (stated.exam_id != "") & (stated.exam_date - first_date > LONGEST_EXAM)
    table.refuse(is_late, "exam_date", "is over a month after another row of this exam_id")
    return stated


def own_source(
    source: Path,
    skip: Path,
    outcomes: Path | None,
    settings: IndexSettings,
    other_tables: Sequence[Table] = (),
) -> Source:
    """List a manifest's rows, or a folder's files except those under ``skip``, and read the outcomes.

    Each of ``settings.columns`` must name a column in one of these tables, or in ``other_tables``.
    """
    if settings.labels and not outcomes:
        raise InputError(
            f"{argument('labels')} explains the words in a table of outcomes; "
            f"pass that with {argument('outcomes')}"
        )
    outcomes_table = OutcomesTable.read(outcomes, settings) if outcomes else None
    tables = [outcomes_table.table] if outcomes_table else []
    if source.is_dir():
        files = [{"path": path} for path in files_under(source, skip)]
    elif source.is_file() and is_dicom(source):
        raise InputError("this is one image; name its folder, or a manifest", source)
    else:
        manifest = settings.read_table(source, _REQUIRED, _OPTIONAL, others=False)
        tables.append(manifest)
        files = stated_files(manifest_frame(manifest, settings))
    check_aliases(settings.columns, [*tables, *other_tables])
    return Source(files, outcomes_table=outcomes_table)
