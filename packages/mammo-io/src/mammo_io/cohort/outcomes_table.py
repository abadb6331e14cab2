"""A user's table of outcomes: dates for each woman, or a label for each woman or exam.

``dates`` is the table's `DATES` and perhaps `DEATH`, parsed, with its index and with NaT for no date.
``exams`` has a row for each exam that has images, with `EXAM_KEY` and ``exam_date``. To refuse is to raise
`InputError`.
"""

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
from mammo_io.errors import InputError, argument
from mammo_io.tables import Table, parse_dates

_OPTIONAL = ["exam_id", "exam_date", "label", "cancer_side", "split", "recalled", "age", *DATES, DEATH]
# Names that cohorts and predictions have for their own columns.
_RESERVED = re.compile(
    r"exam_date|years_to_event|event|died|(predicted_)?label|score|risk_\d|notes|laterality|view"
)


def _read_cancer_sides(table: Table) -> pd.Series:
    """Return each row's ``cancer_side``: L, R, B or empty."""
    return table.choices("cancer_side", CANCER_SIDES, "L, R or B").fillna("")


def _death_dates(table: Table, dates: pd.DataFrame) -> pd.Series:
    """Return her date of death, or NaT, on each of a woman's rows.

    Refuse two different dates, and a diagnosis more than `LONGEST_EXAM` after her death.
    """
    death = dates[DEATH].groupby(table.text("patient_id")).transform("max")
    table.refuse(dates[DEATH] < death, DEATH, "differs from this woman's other rows")
    table.refuse(dates.diagnosis_date - death > LONGEST_EXAM, "diagnosis_date", "is after her death_date")
    return death


def _check_dates_suffice(table: Table, dates: pd.DataFrame) -> None:
    """Refuse a woman who has no date at all, or a side of cancer but no date of diagnosis."""
    her_counts = dates.groupby(table.filled("patient_id")).transform("count")
    table.refuse(
        her_counts.sum(axis=1) == 0, "last_followup_date", "is needed for a woman with no diagnosis_date"
    )
    table.refuse(
        (her_counts.diagnosis_date == 0) & (_read_cancer_sides(table) != ""),
        "cancer_side",
        "says cancer, but she has no diagnosis_date; add the date, or empty this cell",
    )


def _read_dates(table: Table, settings: IndexSettings) -> pd.DataFrame:
    """Return the table's ``dates``. Refuse a missing column, and dates that are false or too few."""
    for column in DATES:
        if column not in table:
            raise InputError(
                f"no column called {column}; give {' and '.join(DATES)}, or label alone. "
                f"If it has another name, pass {argument('columns', {column: 'YOURS'})}",
                table.path,
            )
    columns = [*DATES, DEATH] if DEATH in table else DATES
    dates = parse_dates(table, columns, settings.date_order)
    if not settings.trust_dates:
        check_placeholders(table, dates)
    if DEATH in table:
        dates[DEATH] = _death_dates(table, dates)
    check_case_flags(table, dates.diagnosis_date, dict(settings.labels))
    _check_dates_suffice(table, dates)
    return dates


def _read_covariates(table: Table, outcome_columns: list[str]) -> pd.DataFrame:
    """Return as text the columns that are neither identifiers, nor the split, nor the outcome.

    They have the table's index. A name in `_RESERVED` gets the prefix ``outcomes_``.
    """
    covariates = {}
    for column in table.cells.columns.drop([*EXAM_KEY, "split", *outcome_columns], errors="ignore"):
        name = f"outcomes_{column}" if _RESERVED.fullmatch(column) else column
        covariates[name] = read_covariate(table, column)
    if "cancer_side" in table:
        covariates["cancer_side"] = _read_cancer_sides(table)
    if "recalled" in table:
        covariates["recalled"] = table.flags("recalled").map({0: "0", 1: "1"}).astype(object).fillna("")
    return pd.DataFrame(covariates, table.cells.index)


def _exams_on(women: pd.Series, days: pd.Series, exams: pd.DataFrame) -> pd.Series:
    """Return the ``exam_id`` of each woman's exam on or near a day, or else that day as text.

    ``women`` and ``days`` share an index, which the result has in order of day. No day may be NaT. The
    nearest exam within `LONGEST_EXAM` counts.
    """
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
        covariates: The other columns, as text.
        splits: Of the women whose split it states.
    """

    table: Table
    settings: IndexSettings
    known: pd.DataFrame
    covariates: pd.DataFrame
    splits: dict[str, str]

    @classmethod
    def read(cls, path: Path, settings: IndexSettings) -> "OutcomesTable":
        """Read a table of dates, or of labels. If it has both, the dates count."""
        table = settings.read_table(path, ["patient_id"], _OPTIONAL)
        if DEATH not in table:
            table = replace(table, cells=table.cells.rename(columns={"date_of_death": DEATH}))
        women = table.filled("patient_id")
        if "label" in table and "diagnosis_date" not in table:
            known = read_labels(table, dict(settings.labels)).to_frame("label")
        else:
            known = _read_dates(table, settings)
        splits = read_splits(table).groupby(women).first().dropna().to_dict()
        return cls(table, settings, known, _read_covariates(table, list(known)), splits)

    @property
    def is_dated(self) -> bool:
        """Whether the outcomes are dates, and not labels."""
        return "diagnosis_date" in self.known

    def _exam_keys(self, exams: pd.DataFrame) -> pd.DataFrame:
        """Return each row's woman, and the exam that it names by ``exam_id`` or ``exam_date``, if it does.

        The columns are `EXAM_KEY`. ``exam_id`` is empty if the row is for the woman, and not for one exam.
        """
        table = self.table
        woman = table.text("patient_id")
        exam = table.text("exam_id").astype(object)
        # A lone row for a lone exam needs no date, unless both dates are known and may differ.
        is_her_only_row = ~woman.duplicated(keep=False)
        has_one_exam = woman.map(exams.patient_id.value_counts()) == 1
        needs_no_date = is_her_only_row & has_one_exam
        if self.is_dated:
            has_dated_exam = woman.isin(exams.patient_id[exams.exam_date.notna()])
            needs_no_date &= ~has_dated_exam
        by_date = (exam == "") & (table.stated("exam_date") != "") & ~needs_no_date
        if by_date.any():
            days = parse_dates(table, ["exam_date"], self.settings.date_order).exam_date[by_date]
            exam = exam.mask(by_date, _exams_on(woman[by_date], days, exams))
        return pd.DataFrame({"patient_id": woman, "exam_id": exam})

    def _check_recalls(self, keys: pd.DataFrame, exams: pd.DataFrame) -> None:
        """Refuse a recall that could be of any of several exams. ``keys`` is from `_exam_keys`."""
        has_several = keys.patient_id.map(exams.patient_id.value_counts()) > 1
        self.table.refuse(
            (self.table.flags("recalled") == 1) & (keys.exam_id == "") & has_several,
            "recalled",
            "does not say which of her exams; add exam_id or exam_date",
        )

    def _from_labels(self, rows: pd.DataFrame) -> Outcomes:
        """Take the distinct rows, of which an exam may have only one.

        ``rows`` has `EXAM_KEY`, ``label`` and the covariates, and is indexed by line number.
        """
        named_by = "exam_id" if "exam_id" in self.table else "patient_id"
        self.table.refuse(rows.duplicated(EXAM_KEY), named_by, "already has a different row; keep one")
        return Outcomes(self.table.path, rows[[*EXAM_KEY, "label"]], rows.drop(columns="label"))

    def _from_dates(self, rows: pd.DataFrame) -> Outcomes:
        """Take the distinct rows, of which a registry has one for each tumour or visit.

        ``rows`` has `EXAM_KEY` and the columns of ``known`` and ``covariates``. A woman's first diagnosis
        counts, or else her last visit.
        """
        other_columns = [*EXAM_KEY, *self.covariates]
        # The other columns break ties, so that the order of the lines does not matter.
        order = ["diagnosis_date", "last_followup_date", *other_columns]
        rows = rows.sort_values(order, ascending=[column != "last_followup_date" for column in order])
        known = rows.drop_duplicates("patient_id")[["patient_id", *self.known]]
        if "cancer_side" in rows:
            first = first_diagnoses(rows)
            rows["cancer_side"] = rows.patient_id.map(cancer_sides(first.patient_id, first.cancer_side))
        varies = rows.groupby(EXAM_KEY)[list(self.covariates)].nunique().gt(1).any()
        covariates = rows.drop_duplicates(EXAM_KEY)[other_columns]
        return Outcomes(self.table.path, known, covariates, tuple(varies.index[varies]))

    def for_exams(self, exams: pd.DataFrame) -> Outcomes:
        """Return the outcomes, checked against ``exams``: a row with ``exam_date`` for each."""
        if self.is_dated and not self.settings.trust_dates:
            check_against_exams(self.table, self.known, exams)
        keys = self._exam_keys(exams)
        self._check_recalls(keys, exams)
        rows = keys.join(self.known).join(self.covariates).drop_duplicates()
        return self._from_dates(rows) if self.is_dated else self._from_labels(rows)
