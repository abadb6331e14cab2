"""Cohorts: images grouped into exams, with outcomes and a split by woman."""

from mammo_io.cohort.acquisition import acquisition_facts, acquisition_scores, check_shortcuts
from mammo_io.cohort.choosing import choose_exam
from mammo_io.cohort.cohort import Cohort
from mammo_io.cohort.contact_sheets import review
from mammo_io.cohort.covariates import UNKNOWN_CODES, read_covariate
from mammo_io.cohort.folder import COHORT_FOLDER
from mammo_io.cohort.image_keys import image_keys
from mammo_io.cohort.image_rows import read_row
from mammo_io.cohort.indexing import build_cohort, index
from mammo_io.cohort.info import CohortInfo
from mammo_io.cohort.labels import read_labels
from mammo_io.cohort.listing import list_views
from mammo_io.cohort.opening import AnySource, OpenSource, open_source
from mammo_io.cohort.outcomes import EXAM_KEY, OUTCOME_COLUMNS, Outcomes, deaths_in, year_status
from mammo_io.cohort.pairs import MAX_PRIORS, CanvasPairs, Painting, StoredPair, canvas_pairs, canvases_of
from mammo_io.cohort.reasons import reason_counts
from mammo_io.cohort.resampling import mean_by_woman, resample_women
from mammo_io.cohort.sampling import shows_absolute_risk
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.splits import SPLITS

__all__ = [
    "COHORT_FOLDER",
    "EXAM_KEY",
    "MAX_PRIORS",
    "OUTCOME_COLUMNS",
    "SPLITS",
    "UNKNOWN_CODES",
    "AnySource",
    "CanvasPairs",
    "Cohort",
    "CohortInfo",
    "IndexSettings",
    "OpenSource",
    "Outcomes",
    "Painting",
    "StoredPair",
    "acquisition_facts",
    "acquisition_scores",
    "build_cohort",
    "canvas_pairs",
    "canvases_of",
    "check_shortcuts",
    "choose_exam",
    "deaths_in",
    "image_keys",
    "index",
    "list_views",
    "mean_by_woman",
    "open_source",
    "read_covariate",
    "read_labels",
    "read_row",
    "reason_counts",
    "resample_women",
    "review",
    "shows_absolute_risk",
    "year_status",
]
