"""A cohort in memory and on disk."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from mammo_io.cache import file_stamp
from mammo_io.cohort.outcomes import EXAM_KEY, OUTCOME_COLUMNS
from mammo_io.cohort.overrides import OVERRIDE_COLUMNS
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.sources import MANIFEST_COLUMNS
from mammo_io.cohort.splits import SPLITS
from mammo_io.errors import InputError
from mammo_io.mammogram import Mammogram
from mammo_io.outputs import OutputFolder
from mammo_io.reading import read
from mammo_io.stored import Versioned, load_description
from mammo_io.tables import parse_dates, read_table, write_table

IMAGE_COLUMNS = [
    *MANIFEST_COLUMNS,
    *("manufacturer", "prior_exam_id", "display", "spacing_source", "doubt", "doubts"),
]
# Each table's required columns.
_TABLES = {
    "images": ["path", "patient_id"],
    "exams": ["patient_id", "split"],
    "excluded": ["path", "reason"],
    "splits": ["patient_id", "split"],
    "unmatched": ["patient_id", "problem"],
    "applied_overrides": ["path", "action"],
}
_ALL_COLUMNS = {"images": IMAGE_COLUMNS, "applied_overrides": OVERRIDE_COLUMNS}
_OPTIONAL_TABLES = ("unmatched", "applied_overrides")
_NUMBERS = {
    "images": ["spacing_mm", "bits", "recalled", "upside_down", "inverted", "sideways", "doubt"],
    "exams": OUTCOME_COLUMNS,
}
COHORT_FOLDER = OutputFolder("cohort.json", (*(f"{name}.csv" for name in _TABLES), "cohort.html"))


class Step(BaseModel):
    """What remains after one step of the selection, and how many files it left out for each reason."""

    name: str
    files: int
    women: int | None = None
    left_out: dict[str, int] = {}


class CohortInfo(Versioned):
    settings: IndexSettings
    fingerprint: str
    simulated: bool
    sampling: str
    caveat: str = ""
    flow: tuple[Step, ...] = ()
    varying_covariates: tuple[str, ...] = ()


def reason_counts(reasons: pd.Series) -> dict[str, int]:
    """Count reasons, commonest first, without the details that follow a colon."""
    counts = Counter(reason.partition(":")[0] for reason in sorted(reasons))
    return dict(counts.most_common())


@dataclass(frozen=True, eq=False)
class Cohort:
    """The tables of a cohort folder. ``cache`` is where results per image may be kept."""

    info: CohortInfo
    images: pd.DataFrame
    exams: pd.DataFrame
    excluded: pd.DataFrame
    splits: pd.DataFrame
    unmatched: pd.DataFrame
    applied_overrides: pd.DataFrame
    cache: Path

    @classmethod
    def load(cls, folder: Path) -> "Cohort":
        marker = folder / COHORT_FOLDER.marker
        before = marker.exists() and file_stamp(str(marker))
        info = load_description(marker, CohortInfo, "mammo index")
        tables = {name: load_table(folder / f"{name}.csv") for name in _TABLES}
        if before != (marker.exists() and file_stamp(str(marker))):
            raise InputError("it was indexed again while it was being read; repeat the command", folder)
        return cls(info, **tables, cache=folder / "cache")

    def write_tables(self, draft: Path) -> None:
        """Fill the draft of a `COHORT_FOLDER` with all that `load` reads."""
        for name in _TABLES:
            if name not in _OPTIONAL_TABLES or len(getattr(self, name)):
                write_table(getattr(self, name), draft / f"{name}.csv")
        self.info.save(draft / COHORT_FOLDER.marker)

    def summary(self) -> pd.DataFrame:
        """Return how many women, exams, images and women with cancer each split has."""
        exams, outcome = self.exams, self.exams.get("event", self.exams.get("label"))
        counted = {"women": exams.drop_duplicates("patient_id"), "exams": exams, "images": self.images}
        if outcome is not None:
            counted["cases"] = exams[outcome == 1].drop_duplicates("patient_id")
        counts = {
            name: rows.split.value_counts().reindex(SPLITS, fill_value=0) for name, rows in counted.items()
        }
        return pd.DataFrame(counts).reset_index()

    def only(self, *splits: str) -> "Cohort":
        """Return the women of these splits."""
        exams = self.exams[self.exams.split.isin(splits)]
        if exams.empty:
            raise InputError(f"the cohort has no {' or '.join(splits)} women; index more, or set their split")
        return self.of_exams(exams)

    def of_exams(self, exams: pd.DataFrame) -> "Cohort":
        """Return the exams that these rows name."""
        return replace(
            self, exams=self.exams.merge(exams[EXAM_KEY]), images=self.images.merge(exams[EXAM_KEY])
        )


def load_table(path: Path) -> pd.DataFrame:
    name = path.stem
    if name in _OPTIONAL_TABLES and not path.exists():
        return pd.DataFrame(columns=_ALL_COLUMNS.get(name, _TABLES[name]))
    table = read_table(path, _TABLES[name], allow_empty=True, ours=True)
    frame = pd.DataFrame({column: table.text(column) for column in _ALL_COLUMNS.get(name, table.cells)})
    for column in frame.columns.intersection(_NUMBERS.get(name, [])):
        frame[column] = table.numbers(column)
    if "exam_date" in table:
        frame["exam_date"] = parse_dates(table, ["exam_date"], None)["exam_date"]
    return frame.reset_index(drop=True)


def read_row(row: Any) -> Mammogram:
    """Read the image of one row of ``Cohort.images``, whose filled columns override the file's tags."""
    bits = None if pd.isna(row.bits) else int(row.bits)
    inverted = None if pd.isna(row.inverted) else bool(row.inverted)
    sideways = None if pd.isna(row.sideways) else bool(row.sideways)
    image = read(row.path, bits=bits, inverted=inverted, sideways=sideways)
    return replace(
        image,
        laterality=row.laterality,
        view=row.view,
        spacing_mm=image.spacing_mm if pd.isna(row.spacing_mm) else (row.spacing_mm, row.spacing_mm),
        upside_down=image.upside_down if pd.isna(row.upside_down) else bool(row.upside_down),
        chest_wall=row.chest_wall or None,
    )
