"""CSAW-CC: one table with a row for each image, whose only date is the year."""

import pandas as pd

from mammo_io.cohort.datasets.release import Release, as_text
from mammo_io.cohort.outcomes import CANCER_SIDES, DAYS_PER_YEAR, EXAM_KEY, SIDES, Outcomes, cancer_sides
from mammo_io.cohort.sources import Source

_COLUMNS = [
    "anon_patientid",
    "exam_year",
    "anon_filename",
    "imagelaterality",
    "viewposition",
    "x_case",
    "rad_timing",
]
# The middles of 0–59 and 60–729 days. The last interval, 730 days or more, has none.
_YEARS_BY_TIMING = {1: 30 / DAYS_PER_YEAR, 2: 395 / DAYS_PER_YEAR, 3: 3.0}


def load(release: Release) -> Source:
    path = release.find("CSAW-CC.*", "CSAW-CC_breast_cancer_screening_data.csv")
    table = release.read(path, _COLUMNS, ["x_cancer_laterality", "libra_percentdensity"])
    woman, year, timing = (
        table.filled("anon_patientid"),
        table.numbers("exam_year"),
        table.numbers("rad_timing"),
    )
    table.refuse(~year.isin(range(1900, 2200)), "exam_year", "is not a year")
    table.refuse(timing.notna() & ~timing.isin(_YEARS_BY_TIMING), "rad_timing", "is not 1, 2 or 3")
    case = table.flags("x_case").groupby(woman).transform("max")
    # The last exam that has a timing places the diagnosis most closely.
    timed = year == year.where(timing.notna()).groupby(woman).transform("max")
    diagnosis = (year + timing.map(_YEARS_BY_TIMING)).where(timed).groupby(woman).transform("min")
    end = diagnosis.where(case == 1, year.groupby(woman).transform("max").where(case == 0))
    sides = cancer_sides(woman, table.choices("x_cancer_laterality", CANCER_SIDES, "Left or Right"))
    rows = pd.DataFrame(
        {
            "patient_id": woman,
            "exam_id": as_text(year),
            "years_to_event": (end - year).round(6),
            "event": case.where(end.notna()),
            "percent_density": table.numbers("libra_percentdensity"),
        }
    )
    exams = rows.groupby(EXAM_KEY, as_index=False).agg(
        {"years_to_event": "first", "event": "first", "percent_density": "mean"}
    )
    covariates = exams[EXAM_KEY].assign(
        percent_density=as_text(exams.percent_density.round(2)),
        cancer_side=exams.patient_id.map(sides),
    )
    stated = rows[EXAM_KEY].assign(
        path=table.filled("anon_filename"),
        exam_date=pd.to_datetime(rows.exam_id + "-07-01"),
        laterality=table.choices("imagelaterality", SIDES, "Left or Right"),
        view=table.words("viewposition").str.upper(),
    )
    return Source(
        release.located(stated, depth=1),
        Outcomes(path, exams.drop(columns="percent_density"), covariates),
        enriched=True,
        caveat="CSAW-CC gives years and intervals, so times are approximate and exams are dated 1 July.",
    )
