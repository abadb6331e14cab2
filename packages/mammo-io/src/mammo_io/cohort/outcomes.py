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
"""The columns that together name an exam. Both are text."""

OUTCOME_COLUMNS = ["years_to_event", "event", "died", "label"]
"""The columns of ``Cohort.exams`` that can hold an outcome. All are floats, and NaN where unknown.

``years_to_event`` runs from the exam to the diagnosis if ``event`` is 1, and to the end of follow-up if it
is 0. ``died`` is 1 if that end was her death. A case-control set has only ``label``, which is 1 for cancer.
"""

DAYS_PER_YEAR = 365.25
LONGEST_EXAM = pd.Timedelta(days=31)  # A technical repeat may follow within weeks.
SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}
CANCER_SIDES = SIDES | {"b": "B", "both": "B", "bilateral": "B", "unknown": "", "u": "", "?": ""}

DATES = ["diagnosis_date", "last_followup_date"]
DEATH = "death_date"
LONGEST_SILENCE = pd.Timedelta(days=2 * 365)  # A woman who dies later than this after follow-up was lost.

_SIX_MONTHS = pd.Timedelta(days=183)
_MOST_NAMED = 5  # Identifiers in one message.
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")

log = logging.getLogger(__name__)


def year_status(
    years_to_event: np.ndarray, event: np.ndarray, year: float, died: np.ndarray | bool = False
) -> np.ndarray:
    """Return 1 for a diagnosis within ``year`` years, 0 if follow-up got that far without one, else NaN.

    Args:
        years_to_event: ``(N,)`` years from each exam to the diagnosis, or to the end of follow-up.
        event: ``(N,)`` 1 for a diagnosis, 0 for none.
        year: The horizon, in years after the exam.
        died: ``(N,)`` booleans, from `deaths_in`. A woman who died with no diagnosis will never have one, so
            she gets 0 for every year.

    Examples:
        >>> year_status(np.array([1.9, 2.1, 2.0, 1.9]), np.array([1, 1, 0, 0]), 2)
        array([ 1.,  0.,  0., nan])
    """
    is_case = (event == 1) & (years_to_event <= year)
    is_free = (years_to_event >= year) | (died & np.isfinite(years_to_event))
    return np.select([is_case, is_free], [1.0, 0.0], np.nan)


def deaths_in(rows: pd.DataFrame) -> np.ndarray:
    """Return ``(N,)`` booleans: whether each row's follow-up ended in death with no diagnosis.

    Args:
        rows: N exams. Without the columns ``died`` and ``event``, nobody is known to have died.
    """
    if "died" not in rows or "event" not in rows:
        return np.zeros(len(rows), bool)
    died = rows.died.to_numpy(float, na_value=0) == 1
    is_undiagnosed = rows.event.to_numpy(float, na_value=1) == 0
    return died & is_undiagnosed


def event_or_label(exams: pd.DataFrame) -> pd.Series | None:
    """Return the column ``event``, or else ``label``, or None if there is neither.

    Either is 1 for cancer, 0 for none and NaN if unknown.
    """
    return exams.get("event", exams.get("label"))


def first_diagnoses(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of each woman's first ``diagnosis_date``, and of any that follow within six months.

    ``rows`` needs ``patient_id`` too. Those with no such date are left out.
    """
    first = rows.groupby("patient_id").diagnosis_date.transform("min")
    return rows[rows.diagnosis_date <= first + _SIX_MONTHS]


def cancer_sides(women: pd.Series, sides: pd.Series) -> pd.Series:
    """Take each row's woman and side. Return by woman ``L`` or ``R``, or ``B`` if her rows name both.

    The two series share an index. Sides other than L, R and B are ignored, and a woman with none is absent.
    """
    named = sides[sides.isin(["L", "R", "B"])].groupby(women)
    return named.first().where(named.nunique() == 1, "B").astype(object)


def _first_few(women: list[str]) -> str:
    """Return some identifiers for a message."""
    named = [repr(woman) for woman in women[:_MOST_NAMED]]
    if len(women) > _MOST_NAMED:
        named.append("…")
    return ", ".join(named)


def _plain_id(woman: str) -> str:
    """Return an identifier without what a spreadsheet may change: leading zeros, case and a final .0."""
    return _LEADING_ZEROS.sub("", woman.removesuffix(".0")).lower()


def _with_exam_id(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with an ``exam_id``, which is empty if they had no such column."""
    return rows if "exam_id" in rows else rows.assign(exam_id="")


def _says_something(rows: pd.DataFrame) -> bool:
    """Return whether there is any column but those that name the exam."""
    return not rows.columns.isin(EXAM_KEY).all()


def _named_exams(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `EXAM_KEY` of the rows that name an exam and have another column to say something about it."""
    rows = _with_exam_id(rows)
    return rows.loc[(rows.exam_id != "") & _says_something(rows), EXAM_KEY]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Two tables, each with a row per ``patient_id``. A row that has an ``exam_id`` is for that exam alone.

    Attributes:
        path: The file that they came from, which errors name.
        known: ``diagnosis_date`` and ``last_followup_date``, perhaps with ``death_date``; or
            ``years_to_event`` and ``event``; or ``label``; or none of these.
        covariates: Any other columns, as text.
        varying: Covariates that differed among rows of which one was kept, and so may be from after an exam.
    """

    path: Path
    known: pd.DataFrame
    covariates: pd.DataFrame
    varying: tuple[str, ...] = ()

    def _check_not_respelt(self, strangers: list[str], unlisted: list[str], listed: int) -> None:
        """Refuse identifiers that a spreadsheet has changed.

        ``strangers`` have a row but no image, and ``unlisted`` the reverse. ``listed`` women have a row.
        """
        by_plain_id = {_plain_id(woman): woman for woman in unlisted}
        respelt = [stranger for stranger in strangers if _plain_id(stranger) in by_plain_id]
        if respelt:
            example = respelt[0]
            raise InputError(
                f"{len(strangers)} of its {listed} identifiers match no image. {len(respelt)} of them "
                f"({_first_few(respelt)}) differ from an image's only in leading zeros, letter case or a "
                f"final .0, as {example!r} does from {by_plain_id[_plain_id(example)]!r}. Identifiers are "
                "text: write them as the images have them, in a column formatted as text",
                self.path,
            )

    def _women_with_unknown_exams(self, exams: pd.DataFrame) -> set[str]:
        """Return the women who have a row for an exam that is not among ``exams``, which has `EXAM_KEY`."""
        named = pd.concat([_named_exams(self.known), _named_exams(self.covariates)])
        found = named.merge(exams[EXAM_KEY].drop_duplicates(), how="left", indicator=True)
        return set(found.patient_id[found["_merge"] == "left_only"])

    def unmatched(self, exams: pd.DataFrame) -> pd.DataFrame:
        """Return ``patient_id`` and ``problem`` for the women and exams that are only here, or not here.

        Each kind of problem is also logged as a warning.

        Args:
            exams: ``patient_id`` and ``exam_id`` for those that have images.

        Raises:
            InputError: No identifier matches, or some seem to have been changed by a spreadsheet.
        """
        listed = set(self.known.patient_id)
        imaged = set(exams.patient_id)
        strangers = sorted(listed - imaged)
        unlisted = sorted(imaged - listed)
        self._check_not_respelt(strangers, unlisted, len(listed))
        if listed.isdisjoint(imaged):
            raise InputError(
                f"no patient_id matches an image: its {len(strangers)} are {_first_few(strangers)}, and the "
                f"images' {len(unlisted)} are {_first_few(unlisted)}",
                self.path,
            )
        with_unknown_exams = sorted(imaged & self._women_with_unknown_exams(exams))
        problems = {
            "have a row but no usable image": strangers,
            "have a row whose exam matches no usable image": with_unknown_exams,
            "have images but no row": unlisted,
        }
        for problem, women in problems.items():
            if women:
                log.warning("%s: %d women %s: %s", self.path, len(women), problem, _first_few(women))
        rows = [(woman, problem) for problem, women in problems.items() for woman in women]
        return pd.DataFrame(rows, columns=["patient_id", "problem"])

    def _check_one_exam_per_label(self, by_woman: pd.DataFrame) -> None:
        """Refuse a label that could be of any of a woman's several exams.

        ``by_woman`` has ``patient_id`` and ``label`` for each exam that takes its label from a row that names
        no exam.
        """
        labelled = by_woman.patient_id[by_woman.label.notna()]
        repeated = labelled[labelled.duplicated()]
        if len(repeated):
            raise InputError(
                f"{repeated.iloc[0]!r} has several exams; add an exam_id column to say which is meant",
                self.path,
            )

    def _joined(self, exams: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
        """Give each exam its own row, or else the row of its woman that names no exam.

        ``rows`` is ``known`` or ``covariates``. ``exams`` has `EXAM_KEY`, keeps its order, and gains their
        other columns, NaN where no row applies. Raises `InputError` as `added_to` says.
        """
        if not _says_something(rows):
            return exams
        rows = _with_exam_id(rows)
        names_exam = rows.exam_id != ""
        by_woman = rows[~names_exam].drop(columns="exam_id").merge(exams[EXAM_KEY])
        by_exam = rows.merge(exams[EXAM_KEY])
        if by_woman.empty and by_exam.empty:
            raise InputError(
                f"no row belongs to an exam; an exam_id is like {exams.exam_id.iloc[0]!r}", self.path
            )
        if "label" in rows:  # A label is true of one exam, so it is not spread over her others.
            by_woman = by_woman[~by_woman.patient_id.isin(rows.patient_id[names_exam])]
            self._check_one_exam_per_label(by_woman)
        chosen = pd.concat([by_exam, by_woman]).drop_duplicates(EXAM_KEY)
        return exams.merge(chosen, how="left", on=EXAM_KEY)

    def _with_times(self, exams: pd.DataFrame) -> pd.DataFrame:
        """Replace the dates of her outcome by ``years_to_event``, ``event`` and ``died``.

        ``exams`` has ``exam_date`` and `DATES`, and a copy is returned. It gets ``died`` only if it has
        `DEATH`. See `OUTCOME_COLUMNS` for the meanings. Raises `InputError` if no exam has a date.
        """
        if exams.exam_date.isna().all():
            raise InputError("it gives dates, but no image has one; add exam_date to a manifest", self.path)
        is_diagnosed = exams.diagnosis_date.notna()
        end = exams.diagnosis_date.fillna(exams.last_followup_date)
        died = None
        if DEATH in exams:
            was_lost = exams[DEATH] - exams.last_followup_date > LONGEST_SILENCE
            died = exams[DEATH].notna() & ~is_diagnosed & ~was_lost
            end = end.mask(died, exams[DEATH])
        years = (end - exams.exam_date).dt.days / DAYS_PER_YEAR
        timed = exams.drop(columns=[*DATES, DEATH], errors="ignore")
        timed["years_to_event"] = years.where(is_diagnosed, years.clip(lower=0))
        timed["event"] = is_diagnosed.astype(float).where(end.notna())
        if died is not None:
            timed["died"] = died.astype(float).where(end.notna())
        return timed

    def added_to(self, exams: pd.DataFrame, header_ages: pd.Series | None = None) -> pd.DataFrame:
        """Return the exams with ``label``, or ``years_to_event`` and ``event``, and with the covariates.

        An unknown outcome is NaN, and an unknown covariate is empty. ``years_to_event`` is negative for an
        exam after the diagnosis.

        Args:
            exams: ``patient_id``, ``exam_id`` and ``exam_date``. The result has their order, numbered from 0.
            header_ages: Each exam's age in years according to its DICOM files, numbered likewise.

        Raises:
            InputError: No row belongs to an exam, or it is unclear which exam a label is for.
        """
        joined = self._joined(exams.reset_index(drop=True), self.known)
        if "diagnosis_date" in joined:
            joined = self._with_times(joined)
        joined = self._joined(joined, self.covariates)
        if "cancer_side" in self.covariates and "label" not in self.known:  # It is hers, not an exam's.
            sides = self.covariates.groupby("patient_id").cancer_side.first()
            joined["cancer_side"] = joined.patient_id.map(sides)
        covariates = self.covariates.columns.difference(EXAM_KEY)
        joined = joined.astype(dict.fromkeys(covariates, object)).fillna(dict.fromkeys(covariates, ""))
        other_columns = joined.columns.difference(covariates)
        return with_ages(joined, header_ages, fixed=[*self.varying, *other_columns])
