"""Cohorts: images grouped into exams, with outcomes and a split by woman."""

from mammo_io.cohort.folder import COHORT_FOLDER, Cohort, CohortInfo, read_row, reason_counts
from mammo_io.cohort.indexing import build_cohort, index
from mammo_io.cohort.listing import list_views
from mammo_io.cohort.outcomes import EXAM_KEY, OUTCOME_COLUMNS, deaths_in, year_status
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.splits import SPLITS, mean_by_woman, resample_women

__all__ = [
    "COHORT_FOLDER",
    "EXAM_KEY",
    "OUTCOME_COLUMNS",
    "SPLITS",
    "Cohort",
    "CohortInfo",
    "IndexSettings",
    "build_cohort",
    "deaths_in",
    "index",
    "list_views",
    "mean_by_woman",
    "read_row",
    "reason_counts",
    "resample_women",
    "year_status",
]
