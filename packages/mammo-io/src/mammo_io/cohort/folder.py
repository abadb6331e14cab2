"""A cohort in memory and on disk."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from mammo_io.cohort.outcomes import EXAM_KEY, OUTCOME_COLUMNS
from mammo_io.cohort.splits import SPLITS
from mammo_io.errors import InputError
from mammo_io.mammogram import Mammogram
from mammo_io.outputs import OutputFolder
from mammo_io.reading import read
from mammo_io.stored import Versioned, load_description
from mammo_io.tables import DateOrder, parse_dates, read_table, write_table

COHORT_FOLDER = OutputFolder("cohort.json", ("images.csv", "exams.csv", "excluded.csv", "splits.csv"))


class IndexSettings(BaseModel, frozen=True):
    """``keep_detected`` keeps recalled exams and those in the six months before a diagnosis."""

    seed: int = 0
    keep_detected: bool = False
    date_order: DateOrder | None = None


class CohortInfo(Versioned):
    settings: IndexSettings
    fingerprint: str
    simulated: bool
    sampling: str


@dataclass(frozen=True, eq=False)
class Cohort:
    """The tables of a cohort folder. ``cache`` is where results per image may be kept."""

    info: CohortInfo
    images: pd.DataFrame
    exams: pd.DataFrame
    excluded: pd.DataFrame
    splits: pd.DataFrame
    cache: Path

    @classmethod
    def load(cls, folder: Path) -> "Cohort":
        info = load_description(folder / COHORT_FOLDER.marker, CohortInfo, "mammo index")
        tables = [_load_table(folder / name) for name in COHORT_FOLDER.others]
        return cls(info, tables[0], tables[1], tables[2], tables[3], folder / "cache")

    def save(self, folder: Path) -> None:
        with COHORT_FOLDER.write(folder) as draft:
            tables = (self.images, self.exams, self.excluded, self.splits)
            for name, table in zip(COHORT_FOLDER.others, tables, strict=True):
                write_table(table, draft / name)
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
        exams = self.exams[self.exams.split.isin(splits)].reset_index(drop=True)
        if exams.empty:
            raise InputError(f"the cohort has no {' or '.join(splits)} women; index more, or set their split")
        return replace(self, exams=exams, images=self.images.merge(exams[EXAM_KEY]))


def _load_table(path: Path) -> pd.DataFrame:
    required = ["path"] if path.stem in ("images", "excluded") else ["patient_id", "split"]
    table = read_table(path, required, allow_empty=True)
    frame = table.cells.copy()
    for column in frame.columns.intersection([*OUTCOME_COLUMNS, "spacing_mm", "bits"]):
        frame[column] = table.numbers(column)
    if "exam_date" in table:
        frame["exam_date"] = parse_dates(table, ["exam_date"], None)["exam_date"]
    return frame.reset_index(drop=True)


def read_row(row: Any) -> Mammogram:
    """Read the image of one row of ``Cohort.images``, whose columns override the file's tags."""
    image = read(row.path, bits=None if pd.isna(row.bits) else int(row.bits))
    spacing = image.spacing_mm if pd.isna(row.spacing_mm) else (row.spacing_mm, row.spacing_mm)
    return replace(image, laterality=row.laterality, view=row.view, spacing_mm=spacing)
