"""From a cohort's exams to what a scheme learns from: their view, labels and features."""

import numpy as np
import pandas as pd

from mammo_features import FEATURE_NAMES
from mammo_features.table import paired_images
from mammo_io import InputError, argument
from mammo_io.cohort import Cohort, check_shortcuts, deaths_in, year_status
from mammo_risk.bilateral_settings import View


def labels_of(exams: pd.DataFrame, horizon_years: float) -> np.ndarray:
    """Return 1 for each row of `Cohort.exams` that is a case, 0 if healthy, and NaN if that is unknown.

    A case has a diagnosis within ``horizon_years``. If the exams have a ``label``, that is returned instead.
    With no outcomes, it raises `InputError`.
    """
    if "label" in exams:
        return exams.label.to_numpy()
    if "event" not in exams:
        raise InputError(f"the cohort has no outcomes; index it again with {argument('outcomes')}")
    years = exams.years_to_event.to_numpy()
    return year_status(years, exams.event.to_numpy(), horizon_years, deaths_in(exams))


def usual_view(cohort: Cohort) -> View:
    """Return CC, as in the paper, unless that would lose over half of the exams that MLO offers.

    Only exams with that view of both breasts count. If neither view has any, it raises `InputError`.
    """
    views = paired_images(cohort).view
    cc_images = (views == "CC").sum()
    mlo_images = (views == "MLO").sum()
    return "CC" if 2 * cc_images >= mlo_images else "MLO"


def check_paired_shortcuts(cohort: Cohort, view: str, *, accepted: bool) -> tuple[str, ...]:
    """Apply `check_shortcuts` to the cohort, and to its exams that have this view of both breasts.

    Returns the facts that either check finds, each once. Unless they are ``accepted``, any raises
    `InputError`.
    """
    of_all = check_shortcuts(cohort, accepted=accepted)
    of_pairs = check_shortcuts(cohort.of_exams(paired_images(cohort, view)), accepted=accepted)
    return tuple(dict.fromkeys(of_all + of_pairs))


def feature_matrix(table: pd.DataFrame) -> np.ndarray:
    """Return the ``(exams, 592)`` features of a `feature_table`, in the order that schemes expect."""
    return table[list(FEATURE_NAMES)].to_numpy()
