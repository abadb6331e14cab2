"""A user's table of outcomes: dates for each woman, or a label for each woman or exam."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from mammo_io.cohort.covariates import read_covariate
from mammo_io.cohort.false_dates import check_against_exams, check_placeholders
from mammo_io.cohort.labels import check_case_flags, read_labels
from mammo_io.cohort.outcomes import (
    CANCER_SIDES,
    DATES,
    DEATH,
    EXAM_KEY,
    LONGEST_EXAM,
    Outcomes,
    cancer_sides,
    first_diagnoses,
)
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.splits import read_splits
from mammo_io.errors import InputError
from mammo_io.tables import Table, parse_dates

_OPTIONAL = ["exam_id", "exam_date", "label", "cancer_side", "split", "recalled", "age", *DATES, DEATH]
_RESERVED = r"^(exam_date|years_to_event|event|died|(predicted_)?label|score|risk_\d|notes|laterality|view)$"


def _death_dates(table: Table, dates: pd.DataFrame) -> pd.Series:
    """Return her date of death on each of a woman's rows."""
    death = dates[DEATH].groupby(table.text("patient_id")).transform("max")
    table.refuse(dates[DEATH] < death, DEATH, "differs from this woman's other rows")
    table.refuse(dates.diagnosis_date - death > LONGEST_EXAM, "diagnosis_date", "is after her death_date")
    return death


def _dates(table: Table, settings: IndexSettings) -> pd.DataFrame:
    if absent := [column for column in DATES if column not in table]:
        raise InputError(
            f"no column called {absent[0]}; give {' and '.join(DATES)}, or label alone. "
            f"If it has another name, pass --column {absent[0]}=YOURS",
            table.path,
        )
    dates = parse_dates(table, [*DATES, DEATH] if DEATH in table else DATES, settings.date_order)
    if not settings.trust_dates:
        check_placeholders(table, dates)
    if DEATH in table:
        dates[DEATH] = _death_dates(table, dates)
    check_case_flags(table, dates.diagnosis_date, dict(settings.labels))
    counts = dates.groupby(table.filled("patient_id")).transform("count")
    table.refuse(
        counts.sum(axis=1) == 0, "last_followup_date", "is needed for a woman with no diagnosis_date"
    )
    table.refuse(
        (counts.diagnosis_date == 0) & (_cancer_sides(table) != ""),
        "cancer_side",
        "says cancer, but she has no diagnosis_date; add the date, or empty this cell",
    )
    return dates


def _cancer_sides(table: Table) -> pd.Series:
    return table.choices("cancer_side", CANCER_SIDES, "L, R or B").fillna("")


def _covariates(table: Table, used: list[str]) -> pd.DataFrame:
    covariates = {
        re.sub(_RESERVED, r"outcomes_\g<0>", column): read_covariate(table, column)
        for column in table.cells.columns.drop([*EXAM_KEY, "split", *used], errors="ignore")
    }
    if "cancer_side" in table:
        covariates["cancer_side"] = _cancer_sides(table)
    if "recalled" in table:
        covariates["recalled"] = table.flags("recalled").map({0: "0", 1: "1"}).astype(object).fillna("")
    return pd.DataFrame(covariates, table.cells.index)


def _exams_on(women: pd.Series, days: pd.Series, exams: pd.DataFrame) -> pd.Series:
    """Return the ``exam_id`` of each woman's exam on or near a day, or else that day as text."""
    asked = pd.DataFrame({"patient_id": women.astype(object), "exam_date": days.dt.as_unit("s")})
    asked = asked.sort_values("exam_date")
    dated = exams[[*EXAM_KEY, "exam_date"]].dropna().sort_values(["exam_date", "exam_id"])
    dated = dated.astype({"patient_id": object, "exam_date": "datetime64[s]"})
    found = pd.merge_asof(
        asked, dated, on="exam_date", by="patient_id", direction="nearest", tolerance=LONGEST_EXAM
    )
    return found.exam_id.set_axis(asked.index).astype(object).fillna(days.dt.strftime("%Y-%m-%d"))


@dataclass(frozen=True, eq=False)
class OutcomesTable:
    """The table, checked as far as it can be without the images. Each frame has a row for each of its lines.

    Attributes:
        known: ``diagnosis_date``, ``last_followup_date`` and perhaps ``death_date``; or ``label``.
        splits: Of the women whose split it states.
    """

    table: Table
    settings: IndexSettings
    known: pd.DataFrame
    covariates: pd.DataFrame
    splits: dict[str, str]

    @classmethod
    def read(cls, path: Path, settings: IndexSettings) -> "OutcomesTable":
        table = settings.read_table(path, ["patient_id"], _OPTIONAL)
        if DEATH not in table:
            table = replace(table, cells=table.cells.rename(columns={"date_of_death": DEATH}))
        women = table.filled("patient_id")
        if "label" in table and "diagnosis_date" not in table:
            known = read_labels(table, dict(settings.labels)).to_frame("label")
        else:
            known = _dates(table, settings)
        splits = read_splits(table).groupby(women).first().dropna().to_dict()
        return cls(table, settings, known, _covariates(table, list(known)), splits)

    @property
    def is_dated(self) -> bool:
        return "diagnosis_date" in self.known

    def _named_exams(self, exams: pd.DataFrame) -> pd.DataFrame:
        """Return each row's woman, and the exam that it names by ``exam_id`` or ``exam_date``, if it does."""
        table = self.table
        woman, exam = table.text("patient_id"), table.text("exam_id").astype(object)
        by_date = (exam == "") & (table.stated("exam_date") != "")
        # A lone row for a lone exam needs no date, unless both dates are known and may differ.
        is_lone = ~woman.duplicated(keep=False) & (woman.map(exams.patient_id.value_counts()) == 1)
        is_undated = ~woman.isin(exams.patient_id[exams.exam_date.notna()])
        by_date &= ~(is_lone & (is_undated | (not self.is_dated)))
        if by_date.any():
            days = parse_dates(table, ["exam_date"], self.settings.date_order).exam_date[by_date]
            exam = exam.mask(by_date, _exams_on(woman[by_date], days, exams))
        return pd.DataFrame({"patient_id": woman, "exam_id": exam})

    def _check_recalls(self, key: pd.DataFrame, exams: pd.DataFrame) -> None:
        has_several = key.patient_id.map(exams.patient_id.value_counts()) > 1
        self.table.refuse(
            (self.table.flags("recalled") == 1) & (key.exam_id == "") & has_several,
            "recalled",
            "does not say which of her exams; add exam_id or exam_date",
        )

    def _labelled(self, key: pd.DataFrame) -> Outcomes:
        rows = key.join(self.known).join(self.covariates).drop_duplicates()
        named = "exam_id" if "exam_id" in self.table else "patient_id"
        self.table.refuse(rows.duplicated(EXAM_KEY), named, "already has a different row; keep one")
        return Outcomes(self.table.path, rows[[*EXAM_KEY, "label"]], rows.drop(columns="label"))

    def _dated(self, key: pd.DataFrame) -> Outcomes:
        """A registry has a row for each tumour or visit. The first diagnosis counts, else the last visit."""
        described = [*EXAM_KEY, *self.covariates]
        rows = key.join(self.known).join(self.covariates).drop_duplicates()
        rows = rows.sort_values([*DATES, *described], ascending=[True, False] + [True] * len(described))
        known = rows.drop_duplicates("patient_id")[["patient_id", *self.known]]
        if "cancer_side" in rows:
            first = first_diagnoses(rows)
            rows["cancer_side"] = rows.patient_id.map(cancer_sides(first.patient_id, first.cancer_side))
        varies = rows.groupby(EXAM_KEY)[list(self.covariates)].nunique().gt(1).any()
        covariates = rows.drop_duplicates(EXAM_KEY)[described]
        return Outcomes(self.table.path, known, covariates, tuple(varies.index[varies]))

    def for_exams(self, exams: pd.DataFrame) -> Outcomes:
        """Return the outcomes, checked against ``exams``: a row with ``exam_date`` for each."""
        if self.is_dated and not self.settings.trust_dates:
            check_against_exams(self.table, self.known, exams)
        key = self._named_exams(exams)
        self._check_recalls(key, exams)
        return self._dated(key) if self.is_dated else self._labelled(key)
