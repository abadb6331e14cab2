"""What happened to each woman after each exam."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io.cohort.settings import IndexSettings
from mammo_io.errors import InputError
from mammo_io.tables import Table, parse_dates

EXAM_KEY = ["patient_id", "exam_id"]
OUTCOME_COLUMNS = ["years_to_event", "event", "label"]
DAYS_PER_YEAR = 365.25
LONGEST_EXAM = pd.Timedelta(days=31)  # A technical repeat may follow within weeks.
SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}
CANCER_SIDES = (
    SIDES | dict.fromkeys(["b", "both", "bilateral"], "B") | dict.fromkeys(["unknown", "u", "?"], "")
)

_DATES = ["diagnosis_date", "last_followup_date"]
_RESERVED = (
    r"^(exam_id|exam_date|split|years_to_event|event|(predicted_)?label|score|risk_\d|notes|laterality|view)$"
)

log = logging.getLogger(__name__)


def year_status(years_to_event: np.ndarray, event: np.ndarray, year: float) -> np.ndarray:
    """Return 1 for a diagnosis within ``year`` years, 0 if follow-up got that far without one, else NaN.

    Example:
        >>> year_status(np.array([1.9, 2.1, 2.0, 1.9]), np.array([1, 1, 0, 0]), 2)
        array([ 1.,  0.,  0., nan])
    """
    return np.select([(event == 1) & (years_to_event <= year), years_to_event >= year], [1.0, 0.0], np.nan)


def first_diagnoses(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of each woman's first diagnosis, and of any that follow within six months."""
    first = rows.groupby("patient_id").diagnosis_date.transform("min")
    return rows[rows.diagnosis_date <= first + pd.Timedelta(days=183)]


def cancer_sides(women: pd.Series, sides: pd.Series) -> pd.Series:
    """Return, for each woman, ``L`` or ``R``, or ``B`` if her rows name both."""
    named = sides[sides.isin(["L", "R", "B"])].groupby(women)
    return named.first().where(named.nunique() == 1, "B").astype(object)


def _some(women: list[str]) -> str:
    return ", ".join(map(repr, women[:5])) + ", …" * (len(women) > 5)


def _plain_id(woman: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", woman.removesuffix(".0")).lower()


def _key(rows: pd.DataFrame) -> list[str]:
    return [column for column in EXAM_KEY if column in rows]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Two tables, each with a row per ``patient_id``, or per exam if it also has ``exam_id``.

    Attributes:
        known: ``diagnosis_date`` and ``last_followup_date``; or ``years_to_event`` and ``event``; or
            ``label``; or none of these.
        covariates: Text.
        varying: Covariates that differed among rows of which one was kept, and so may be from after an exam.
    """

    path: Path
    known: pd.DataFrame
    covariates: pd.DataFrame
    varying: tuple[str, ...] = ()

    def unmatched(self, exams: pd.DataFrame) -> pd.DataFrame:
        """Return ``patient_id`` and ``problem`` for the women and exams that are only here, or not here."""
        listed, imaged = set(self.known.patient_id), set(exams.patient_id)
        strangers, unlisted = sorted(listed - imaged), sorted(imaged - listed)
        plain = {_plain_id(woman): woman for woman in unlisted}
        if twins := [stranger for stranger in strangers if _plain_id(stranger) in plain]:
            raise InputError(
                f"{len(strangers)} of its {len(listed)} identifiers match no image. {len(twins)} of them "
                f"({_some(twins)}) differ from an image's only in leading zeros, letter case or a final "
                f".0, as {twins[0]!r} does from {plain[_plain_id(twins[0])]!r}. Identifiers are text: "
                "write them as the images have them, in a column formatted as text",
                self.path,
            )
        if listed.isdisjoint(imaged):
            raise InputError(
                f"no patient_id matches an image: its {len(strangers)} are {_some(strangers)}, and the "
                f"images' {len(unlisted)} are {_some(unlisted)}",
                self.path,
            )
        found = self.known.merge(exams[_key(self.known)].drop_duplicates(), how="left", indicator=True)
        problems = {
            "have a row but no usable image": strangers,
            "have a row whose exam_id matches no usable image": sorted(
                imaged & set(found.patient_id[found["_merge"] == "left_only"])
            ),
            "have images but no row": unlisted,
        }
        for problem, names in problems.items():
            if names:
                log.warning("%s: %d women %s: %s", self.path, len(names), problem, _some(names))
        rows = [(name, problem) for problem, names in problems.items() for name in names]
        return pd.DataFrame(rows, columns=["patient_id", "problem"])

    def added_to(self, exams: pd.DataFrame) -> pd.DataFrame:
        """Add ``label``, or ``years_to_event`` and ``event``, and the covariates. What is unknown is NaN.

        ``years_to_event`` is negative for an exam after the diagnosis.
        """
        for rows in (self.known, self.covariates):
            if exams.merge(rows[_key(rows)]).empty:
                raise InputError(
                    f"no row belongs to an exam; an exam_id is like {exams.exam_id.iloc[0]!r}", self.path
                )
        joined = exams.merge(self.known, how="left", on=_key(self.known))
        if "diagnosis_date" in joined:
            joined = self._with_times(joined)
        if (
            "label" in self.known
            and (repeats := joined.label.notna() & joined.duplicated(_key(self.known))).any()
        ):
            woman = joined.patient_id[repeats].iloc[0]
            raise InputError(
                f"{woman!r} has several exams; add an exam_id column to say which is meant", self.path
            )
        joined = joined.merge(self.covariates, how="left", on=_key(self.covariates))
        described = self.covariates.columns.drop(_key(self.covariates))
        return joined.astype(dict.fromkeys(described, object)).fillna(dict.fromkeys(described, ""))

    def _with_times(self, exams: pd.DataFrame) -> pd.DataFrame:
        if exams.exam_date.isna().all():
            raise InputError("it gives dates, but no image has one; add exam_date to a manifest", self.path)
        diagnosed = exams.diagnosis_date.notna()
        end = exams.diagnosis_date.fillna(exams.last_followup_date)
        years = (end - exams.exam_date).dt.days / DAYS_PER_YEAR
        return exams.drop(columns=_DATES).assign(
            years_to_event=years.where(diagnosed, years.clip(lower=0)),
            event=diagnosed.astype(float).where(end.notna()),
        )


def _dates(table: Table, settings: IndexSettings) -> pd.DataFrame:
    if absent := [column for column in _DATES if column not in table]:
        raise InputError(
            f"no column called {absent[0]}; give {' and '.join(_DATES)}, or label alone. "
            f"If it has another name, pass --column {absent[0]}=YOURS",
            table.path,
        )
    dates = parse_dates(table, _DATES, settings.date_order)
    woman = dates.groupby(table.filled("patient_id")).transform("count")
    table.refuse(woman.sum(axis=1) == 0, "last_followup_date", "is needed for a woman with no diagnosis_date")
    table.refuse(
        (woman.diagnosis_date == 0) & table.words("label").isin(["1", "true", "yes"]),
        "label",
        "says cancer, but she has no diagnosis_date",
    )
    if future := (dates > pd.Timestamp.now()).any(axis=1).sum():
        log.warning(
            "%s: %d rows have a date in the future, which is wrong unless dates were shifted",
            table.path,
            future,
        )
    return dates


def _covariates(table: Table, used: list[str]) -> pd.DataFrame:
    covariates = {
        re.sub(_RESERVED, r"outcomes_\g<0>", column): table.covariate(column)
        for column in table.cells.columns.drop(used)
    }
    if "cancer_side" in table:
        covariates["cancer_side"] = table.choices("cancer_side", CANCER_SIDES, "L, R or B").fillna("")
    return pd.DataFrame(covariates, table.cells.index)


def read_outcomes(path: Path, settings: IndexSettings) -> tuple[Outcomes, Table]:
    """Read a user's table of dates for each woman, or of a label for each woman or exam."""
    table = settings.read_table(path, ["patient_id"], ["exam_id", "label", "cancer_side", *_DATES])
    dated = "label" not in table or "diagnosis_date" in table
    by_exam = "exam_id" in table and (
        not dated or table.cells.drop_duplicates(EXAM_KEY).patient_id.duplicated().any()
    )
    key = pd.concat(map(table.filled, EXAM_KEY if by_exam else ["patient_id"]), axis=1)
    known = key.join(_dates(table, settings) if dated else table.flags("label").rename("label"))
    covariates = _covariates(table, list(known))
    rows, described = known.join(covariates).drop_duplicates(), [*key, *covariates]
    if dated:
        # A registry has a row for each tumour or visit. The first diagnosis counts, else the last visit.
        rows = rows.sort_values([*_DATES, *described], ascending=[True, False] + [True] * len(described))
        known = rows.drop_duplicates("patient_id")[["patient_id", *_DATES]]
        if "cancer_side" in rows:
            first = first_diagnoses(rows)
            rows["cancer_side"] = rows.patient_id.map(cancer_sides(first.patient_id, first.cancer_side))
    else:
        table.refuse(rows.duplicated(list(key)), key.columns[-1], "already has a different row; keep one")
        known = rows[list(known)]
    varies = rows.groupby(list(key))[list(covariates)].nunique().gt(1).any()
    kept = rows.drop_duplicates(list(key))[described]
    return Outcomes(path, known, kept, tuple(varies.index[varies])), table
