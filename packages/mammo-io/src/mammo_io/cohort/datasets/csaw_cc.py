"""CSAW-CC: one table with a row for each image, whose only date is the year."""

import numpy as np
import pandas as pd

from mammo_io.cohort.datasets.release import Release, as_text
from mammo_io.cohort.outcomes import CANCER_SIDES, DAYS_PER_YEAR, EXAM_KEY, SIDES, Outcomes, cancer_sides
from mammo_io.cohort.sources import Source
from mammo_io.tables import Table
from mammo_io.tables.identifiers import identifiers_in

_REQUIRED = [
    "anon_patientid",
    "exam_year",
    "anon_filename",
    "imagelaterality",
    "viewposition",
    "x_case",
    "rad_timing",
]
_OPTIONAL = ["x_cancer_laterality", "libra_percentdensity", "rad_recall"]
_POSSIBLE_YEARS = range(1900, 2200)
# The days from an exam to the diagnosis, by rad_timing. The last interval has no middle and no end.
_INTERVALS = pd.DataFrame(
    {"least": [0, 60, 731], "middle": [30, 395, 3 * DAYS_PER_YEAR], "most": [59, 729, np.inf]},
    index=[1, 2, 3],
)


def _years_to_diagnosis(woman: pd.Series, year: pd.Series, timing: pd.Series) -> pd.Series:
    """Return the years from each row's exam, in that calendar ``year``, to the woman's first diagnosis.

    The series share an index. ``timing`` is ``rad_timing``: 1, 2, 3 or NaN. An exam's timing bounds its time.
    Within that, her last timed exam places it most closely. The result is negative after the diagnosis, and
    NaN for a woman with no timed exam.
    """
    interval = _INTERVALS.reindex(timing).set_axis(timing.index) / DAYS_PER_YEAR
    latest_possible = (year + 1 + interval.most).groupby(woman).transform("min")
    is_after = year >= latest_possible  # Its timing is of a second cancer.
    last_timed_year = year.where(timing.notna() & ~is_after).groupby(woman).transform("max")
    estimates = (year + interval.middle).where(year == last_timed_year)
    diagnosis = estimates.groupby(woman).transform("min")
    years = diagnosis - year
    return years.where(is_after, years.clip(interval.least, interval.most))


def _timed_rows(table: Table) -> pd.DataFrame:
    """Return each row's exam, ``years_to_event`` and ``event``. A control is followed to her last exam.

    The exam is `EXAM_KEY`, with the year as ``exam_id``. Both outcomes are NaN if the time is unknown.
    """
    woman = identifiers_in(table, "anon_patientid")
    year = table.numbers("exam_year")
    timing = table.numbers("rad_timing")
    case = table.flags("x_case").groupby(woman).transform("max")
    table.refuse(~year.isin(_POSSIBLE_YEARS), "exam_year", "is not a year")
    table.refuse(timing.notna() & ~timing.isin(_INTERVALS.index), "rad_timing", "is not 1, 2 or 3")
    table.refuse(timing.notna() & (case == 0), "rad_timing", "is a time to diagnosis, but her x_case is 0")
    years_followed = year.groupby(woman).transform("max") - year
    years = _years_to_diagnosis(woman, year, timing).where(case == 1, years_followed.where(case == 0))
    return pd.DataFrame(
        {
            "patient_id": woman,
            "exam_id": as_text(year),
            "years_to_event": years.round(6),
            "event": case.where(years.notna()),
        }
    )


def _outcomes(table: Table, rows: pd.DataFrame) -> Outcomes:
    """Return each exam's outcome and density, and each woman's side of cancer. ``rows`` are `_timed_rows`."""
    sides = cancer_sides(rows.patient_id, table.choices("x_cancer_laterality", CANCER_SIDES, "Left or Right"))
    rows = rows.assign(percent_density=table.numbers("libra_percentdensity"))
    exams = rows.groupby(EXAM_KEY, as_index=False).agg(
        {"years_to_event": "min", "event": "first", "percent_density": "mean"}
    )
    covariates = exams[EXAM_KEY].assign(
        percent_density=as_text(exams.percent_density.round(2)),
        cancer_side=exams.patient_id.map(sides),
    )
    return Outcomes(table.path, exams.drop(columns="percent_density"), covariates)


def load(release: Release) -> Source:
    """Return the images, with one exam for each woman and year, and approximate times to diagnosis."""
    path = release.find_table("CSAW-CC.*", "CSAW-CC_breast_cancer_screening_data.csv", _REQUIRED)
    table = release.read(path, _REQUIRED, _OPTIONAL)
    rows = _timed_rows(table)
    outcomes = _outcomes(table, rows)
    stated = rows[EXAM_KEY].assign(
        path=table.filled("anon_filename"),
        exam_date=pd.to_datetime(rows.exam_id + "-07-01"),
        laterality=table.choices("imagelaterality", SIDES, "Left or Right"),
        view=table.words("viewposition").str.upper(),
        recalled=table.flags("rad_recall"),
    )
    return Source(
        release.located(stated, depth=1),
        outcomes,
        enriched=True,
        caveat="CSAW-CC gives years and intervals, so times are approximate and exams are dated 1 July.",
    )
