"""Dates that cannot be true: databases' placeholders, anonymisers' dummies, and unequal shifts.

In the checks, ``table`` is the outcomes table, which has ``patient_id``. Each series or frame of dates has a
row for each of its rows, with the same index, and NaT for no date. To refuse is to raise `InputError`.
"""

from typing import NamedTuple

import pandas as pd

from mammo_io.errors import argument
from mammo_io.tables import Table

LONGEST_FOLLOWUP = pd.Timedelta(days=40 * 365)
BUSIEST_DAY = 30  # A study of this many women did not image them all on one day,
_BUSIEST_ANONYMISERS_DAY = 3  # or of this many, on a day that anonymisers are known to write.
_ANONYMISERS_DAYS = pd.to_datetime(["2000-01-01", "2001-01-01", "1999-11-11"])
# A day is a dummy if one woman in this many has it, and of those one in as many has several visits on it.
_ONE_IN = 10
_FEWEST_RETURNING = 2

# What databases, spreadsheets and statistics programs show for no date.
_PLACEHOLDERS = pd.to_datetime(
    ["1960-01-01", "1969-12-31", "1970-01-01", "2099-01-01", "2099-12-31", "2100-01-01"]
)
_FIRST_REAL_YEAR = 1911
_MOST_SHARING_EARLY_DIAGNOSIS = 2
_NO_DATE = "leave the cell empty if there is no such date"
_SHIFTED_ALIKE = "the dates of the images and of this table must be shifted alike"


class DummyDay(NamedTuple):
    """A date that an anonymiser gave to exams, and what shows it, in words."""

    day: pd.Timestamp
    evidence: str


def how_to_trust() -> str:
    """Return the sentence that ends each refusal of a date."""
    return f"If the dates are right as they stand, pass {argument('trust_dates', True)}"


def _refuse_dates(table: Table, is_false: pd.Series, column: str, problem: str) -> None:
    """Refuse the first row where ``is_false``, as `Table.refuse` does, and say how to overrule that."""
    table.refuse(is_false, column, f"{problem}. {how_to_trust()}")


def check_placeholders(table: Table, dates: pd.DataFrame) -> None:
    """Refuse a date that stands for none. ``dates`` are columns of the table, parsed."""
    for column, days in dates.items():
        is_placeholder = days.isin(_PLACEHOLDERS) | (days.dt.year < _FIRST_REAL_YEAR)
        _refuse_dates(table, is_placeholder, column, f"is a placeholder; {_NO_DATE}")


def _check_not_too_late(
    table: Table, dates: pd.DataFrame, her_last_exam: pd.Series, latest_exam: pd.Timestamp
) -> None:
    """Refuse a date over 40 years after her last exam, and one in the future unless an exam is too.

    ``latest_exam`` is the date of the last exam of any woman.
    """
    tomorrow = pd.Timestamp.now() + pd.Timedelta(days=1)
    are_exams_in_future = latest_exam > tomorrow
    for column, days in dates.items():
        if not are_exams_in_future:
            _refuse_dates(table, days > tomorrow, column, f"is in the future; {_NO_DATE}")
        is_too_late = days - her_last_exam > LONGEST_FOLLOWUP
        _refuse_dates(table, is_too_late, column, f"is over 40 years after her last exam; {_SHIFTED_ALIKE}")


def _check_early_diagnoses(table: Table, diagnosis: pd.Series, earliest_exam: pd.Timestamp) -> None:
    """Refuse a date of diagnosis that several women share, and that is before anybody's exam."""
    women_sharing = table.text("patient_id").groupby(diagnosis).transform("nunique")
    _refuse_dates(
        table,
        (women_sharing > _MOST_SHARING_EARLY_DIAGNOSIS) & (diagnosis < earliest_exam),
        "diagnosis_date",
        f"is a placeholder, since several women have it and it is before every exam; {_NO_DATE}",
    )


def _check_followed_after_exam(table: Table, dates: pd.DataFrame, her_first_exam: pd.Series) -> None:
    """Refuse a healthy woman whose follow-up ends before her first exam.

    ``dates`` has ``diagnosis_date`` and ``last_followup_date``.
    """
    woman = table.text("patient_id")
    followup = dates.last_followup_date
    is_healthy = dates.diagnosis_date.groupby(woman).transform("count") == 0
    is_latest = followup == followup.groupby(woman).transform("max")
    is_too_early = is_healthy & is_latest & (followup < her_first_exam)
    if is_too_early.any():
        day = her_first_exam[is_too_early].iloc[0]
        problem = f"is before her first exam, on {day:%Y-%m-%d}; correct it, and {_SHIFTED_ALIKE}"
        _refuse_dates(table, is_too_early, "last_followup_date", problem)


def check_against_exams(table: Table, dates: pd.DataFrame, exams: pd.DataFrame) -> None:
    """Refuse a date of diagnosis, follow-up or death that does not fit the dates of the exams.

    Args:
        table: The outcomes.
        dates: Its ``diagnosis_date``, ``last_followup_date`` and, if it has one, ``death_date``, parsed.
        exams: A row for each exam, with ``patient_id`` and ``exam_date``.
    """
    woman = table.text("patient_id")
    by_woman = exams.groupby("patient_id").exam_date.agg(first_exam="min", last_exam="max")
    hers = by_woman.reindex(woman).set_axis(woman.index)
    _check_not_too_late(table, dates, hers.last_exam, exams.exam_date.max())
    if "death_date" in dates:
        problem = f"is before her last exam; correct it, and {_SHIFTED_ALIKE}"
        _refuse_dates(table, dates.death_date < hers.last_exam, "death_date", problem)
    _check_early_diagnoses(table, dates.diagnosis_date, exams.exam_date.min())
    _check_followed_after_exam(table, dates, hers.first_exam)


def _women_with_several_visits(images: pd.DataFrame) -> int:
    """Count the women who have one side and view in several exams or studies among these header rows."""
    visits = images.drop_duplicates(["patient_id", "exam_id", "study_uid", "laterality", "view"])
    return visits.patient_id[visits.duplicated(["patient_id", "laterality", "view"])].nunique()


def dummy_day(images: pd.DataFrame, is_followed: bool) -> DummyDay | None:
    """Return the earliest date that an anonymiser gave to the exams, if there is one.

    Args:
        images: A row for each image, with ``patient_id``, ``exam_id``, ``study_uid``, ``laterality``,
            ``view`` and ``exam_date``. Undated rows are ignored.
        is_followed: The women were followed up, so they are not just one day's work.
    """
    dated = images.dropna(subset="exam_date")
    women_by_day = dated.groupby("exam_date").patient_id.nunique()
    is_only_day = len(women_by_day) == 1
    common_days = women_by_day[women_by_day >= dated.patient_id.nunique() / _ONE_IN]
    for day, women in common_days.items():
        returning = _women_with_several_visits(dated[dated.exam_date == day])
        if returning >= max(_FEWEST_RETURNING, women / _ONE_IN):
            return DummyDay(day, f"{returning} women each have several visits on {day:%Y-%m-%d}")
        too_many = _BUSIEST_ANONYMISERS_DAY if day in _ANONYMISERS_DAYS else BUSIEST_DAY
        if is_followed and is_only_day and women >= too_many:
            return DummyDay(day, f"all {women} women were imaged on {day:%Y-%m-%d}")
    return None
