"""Dates that cannot be true: databases' placeholders, anonymisers' dummies, and unequal shifts."""

import pandas as pd

from mammo_io.tables import Table

TRUST = "If the dates are right as they stand, pass --trust-dates"
LONGEST_FOLLOWUP = pd.Timedelta(days=40 * 365)
BUSIEST_DAY = 30  # A study of this many women did not image them all on one day.

# What databases, spreadsheets and statistics programs show for no date.
_PLACEHOLDERS = pd.to_datetime(
    ["1960-01-01", "1969-12-31", "1970-01-01", "2099-01-01", "2099-12-31", "2100-01-01"]
)
_FIRST_REAL_YEAR = 1911
_ANONYMISERS_DAYS = pd.to_datetime(["2000-01-01", "2001-01-01", "1999-11-11"])
_NO_DATE = "leave the cell empty if there is no such date"


def check_placeholders(table: Table, dates: pd.DataFrame) -> None:
    """``dates`` are columns of the table."""
    for column, days in dates.items():
        is_placeholder = days.isin(_PLACEHOLDERS) | (days.dt.year < _FIRST_REAL_YEAR)
        table.refuse(is_placeholder, column, f"is a placeholder; {_NO_DATE}. {TRUST}")


def check_against_exams(table: Table, dates: pd.DataFrame, exams: pd.DataFrame) -> None:
    """Refuse a date of diagnosis, follow-up or death that does not fit the dates of the exams."""
    woman = table.text("patient_id")
    span = exams.groupby("patient_id").exam_date.agg(first="min", last="max")
    span = span.reindex(woman).set_axis(woman.index)
    tomorrow = pd.Timestamp.now() + pd.Timedelta(days=1)
    shifted_alike = "the dates of the images and of this table must be shifted alike"
    for column, days in dates.items():
        if not exams.exam_date.max() > tomorrow:
            table.refuse(days > tomorrow, column, f"is in the future; {_NO_DATE}. {TRUST}")
        table.refuse(
            days - span["last"] > LONGEST_FOLLOWUP,
            column,
            f"is over 40 years after her last exam; {shifted_alike}. {TRUST}",
        )

    if "death_date" in dates:
        problem = f"is before her last exam; correct it, and {shifted_alike}. {TRUST}"
        table.refuse(dates.death_date < span["last"], "death_date", problem)

    diagnosis, followup = dates.diagnosis_date, dates.last_followup_date
    sharing = woman.groupby(diagnosis).transform("nunique")
    table.refuse(
        (sharing > 2) & (diagnosis < exams.exam_date.min()),
        "diagnosis_date",
        f"is a placeholder, since several women have it and it is before every exam; {_NO_DATE}. {TRUST}",
    )
    is_healthy = diagnosis.groupby(woman).transform("count") == 0
    is_latest = followup == followup.groupby(woman).transform("max")
    too_early = is_healthy & is_latest & (followup < span["first"])
    if too_early.any():
        first_exam = span["first"][too_early].iloc[0]
        problem = f"is before her first exam, on {first_exam:%Y-%m-%d}; correct it, and {shifted_alike}"
        table.refuse(too_early, "last_followup_date", f"{problem}. {TRUST}")


def dummy_day(images: pd.DataFrame, is_followed: bool) -> tuple[pd.Timestamp, str] | None:
    """Return a date that an anonymiser gave to the exams, and what shows it.

    Args:
        images: Header rows.
        is_followed: The women were followed up, so they are not just one day's work.
    """
    dated = images.dropna(subset="exam_date")
    women = dated.groupby("exam_date").patient_id.nunique()
    for day, count in women[women >= dated.patient_id.nunique() / 10].items():
        visits = dated[dated.exam_date == day].drop_duplicates(
            ["patient_id", "exam_id", "study_uid", "laterality", "view"]
        )
        returning = visits.patient_id[visits.duplicated(["patient_id", "laterality", "view"])].nunique()
        if returning >= max(2, count / 10):
            return day, f"{returning} women each have several visits on {day:%Y-%m-%d}"
        if is_followed and len(women) == 1 and count >= (3 if day in _ANONYMISERS_DAYS else BUSIEST_DAY):
            return day, f"all {count} women were imaged on {day:%Y-%m-%d}"
    return None
