"""What happened to each woman after each exam."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io.cohort.ages import with_ages
from mammo_io.errors import InputError

EXAM_KEY = ["patient_id", "exam_id"]
OUTCOME_COLUMNS = ["years_to_event", "event", "died", "label"]
DAYS_PER_YEAR = 365.25
LONGEST_EXAM = pd.Timedelta(days=31)  # A technical repeat may follow within weeks.
SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}
CANCER_SIDES = (
    SIDES | dict.fromkeys(["b", "both", "bilateral"], "B") | dict.fromkeys(["unknown", "u", "?"], "")
)

DATES = ["diagnosis_date", "last_followup_date"]
DEATH = "death_date"
LONGEST_SILENCE = pd.Timedelta(days=2 * 365)  # A woman who dies later than this after follow-up was lost.

log = logging.getLogger(__name__)


def year_status(
    years_to_event: np.ndarray, event: np.ndarray, year: float, died: np.ndarray | bool = False
) -> np.ndarray:
    """Return 1 for a diagnosis within ``year`` years, 0 if follow-up got that far without one, else NaN.

    A woman who ``died`` with no diagnosis will never have one, so she gets 0 for every year.

    Example:
        >>> year_status(np.array([1.9, 2.1, 2.0, 1.9]), np.array([1, 1, 0, 0]), 2)
        array([ 1.,  0.,  0., nan])
    """
    is_case = (event == 1) & (years_to_event <= year)
    is_free = (years_to_event >= year) | (died & np.isfinite(years_to_event))
    return np.select([is_case, is_free], [1.0, 0.0], np.nan)


def deaths_in(rows: pd.DataFrame) -> np.ndarray:
    """Return whether each row's follow-up ended in death with no diagnosis."""
    if "died" not in rows or "event" not in rows:
        return np.zeros(len(rows), bool)
    return (rows.died.to_numpy(float, na_value=0) == 1) & (rows.event.to_numpy(float, na_value=1) == 0)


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


def _keyed(rows: pd.DataFrame) -> pd.DataFrame:
    return rows if "exam_id" in rows else rows.assign(exam_id="")


def _named_exams(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the exams about which the rows say something."""
    rows = _keyed(rows)
    says_something = len(rows.columns) > len(EXAM_KEY)
    return rows.loc[(rows.exam_id != "") & says_something, EXAM_KEY]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Two tables, each with a row per ``patient_id``. A row that has an ``exam_id`` is for that exam alone.

    Attributes:
        known: ``diagnosis_date`` and ``last_followup_date``, perhaps with ``death_date``; or
            ``years_to_event`` and ``event``; or ``label``; or none of these.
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
        named = pd.concat(_named_exams(rows) for rows in (self.known, self.covariates))
        found = named.merge(exams[EXAM_KEY].drop_duplicates(), how="left", indicator=True)
        problems = {
            "have a row but no usable image": strangers,
            "have a row whose exam matches no usable image": sorted(
                imaged & set(found.patient_id[found["_merge"] == "left_only"])
            ),
            "have images but no row": unlisted,
        }
        for problem, names in problems.items():
            if names:
                log.warning("%s: %d women %s: %s", self.path, len(names), problem, _some(names))
        rows = [(name, problem) for problem, names in problems.items() for name in names]
        return pd.DataFrame(rows, columns=["patient_id", "problem"])

    def _joined(self, exams: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
        """Give each exam its own row, or else the row of its woman that names no exam."""
        rows = _keyed(rows)
        if len(rows.columns) == len(EXAM_KEY):
            return exams
        general = rows[rows.exam_id == ""].drop(columns="exam_id").merge(exams[EXAM_KEY])
        named = rows.merge(exams[EXAM_KEY])
        if general.empty and named.empty:
            raise InputError(
                f"no row belongs to an exam; an exam_id is like {exams.exam_id.iloc[0]!r}", self.path
            )
        if "label" in rows:
            general = general[~general.patient_id.isin(rows.patient_id[rows.exam_id != ""])]
            labelled = general.patient_id[general.label.notna()]
            if labelled.duplicated().any():
                woman = labelled[labelled.duplicated()].iloc[0]
                raise InputError(
                    f"{woman!r} has several exams; add an exam_id column to say which is meant", self.path
                )
        return exams.merge(pd.concat([named, general]).drop_duplicates(EXAM_KEY), how="left", on=EXAM_KEY)

    def added_to(self, exams: pd.DataFrame, header_ages: pd.Series | None = None) -> pd.DataFrame:
        """Add ``label``, or ``years_to_event`` and ``event``, and the covariates. What is unknown is NaN.

        ``years_to_event`` is negative for an exam after the diagnosis. ``header_ages`` has one for each exam.
        """
        joined = self._joined(exams.reset_index(drop=True), self.known)
        if "diagnosis_date" in joined:
            joined = self._with_times(joined)
        joined = self._joined(joined, self.covariates)
        if "cancer_side" in self.covariates and "label" not in self.known:  # It is hers, not an exam's.
            joined["cancer_side"] = joined.patient_id.map(
                self.covariates.groupby("patient_id").cancer_side.first()
            )
        described = self.covariates.columns.difference(EXAM_KEY)
        joined = joined.astype(dict.fromkeys(described, object)).fillna(dict.fromkeys(described, ""))
        untouched = joined.columns.difference(described)
        return with_ages(joined, header_ages, fixed=[*self.varying, *untouched])

    def _with_times(self, exams: pd.DataFrame) -> pd.DataFrame:
        if exams.exam_date.isna().all():
            raise InputError("it gives dates, but no image has one; add exam_date to a manifest", self.path)
        diagnosed = exams.diagnosis_date.notna()
        followup = exams.last_followup_date
        if DEATH in exams:
            died = exams[DEATH].notna() & ~diagnosed & ~(exams[DEATH] - followup > LONGEST_SILENCE)
            followup = followup.mask(died, exams[DEATH])
        end = exams.diagnosis_date.fillna(followup)
        years = (end - exams.exam_date).dt.days / DAYS_PER_YEAR
        timed = exams.drop(columns=[*DATES, DEATH], errors="ignore").assign(
            years_to_event=years.where(diagnosed, years.clip(lower=0)),
            event=diagnosed.astype(float).where(end.notna()),
        )
        return timed.assign(died=died.astype(float).where(end.notna())) if DEATH in exams else timed
