"""Whether a cohort can be what it was declared: a screening population, not chosen by outcome."""

import pandas as pd

from mammo_io.cohort.outcomes import Outcomes
from mammo_io.errors import InputError

MOST_UNKNOWN = 0.05  # The share of women with no outcome. Risks could be too high by as much.
_MOST_ENRICHED = 1.1
_BEYOND_CHANCE = 3  # Standard errors.


def _has_most_outcomes(exams: pd.DataFrame) -> bool:
    """Return whether enough women have an outcome for their share of cases to stand for all."""
    is_known = exams.event.notna().groupby(exams.patient_id).any()
    return bool((~is_known).mean() <= MOST_UNKNOWN)


def shows_absolute_risk(sampling: str, exams: pd.DataFrame) -> bool:
    """Return whether the share of cases among these exams is a population's risk."""
    return sampling == "screening" and _has_most_outcomes(exams)


def _check_imaged_alike(exams: pd.DataFrame, outcomes: Outcomes) -> None:
    listed = outcomes.known
    is_case = listed.diagnosis_date.notna()
    is_imaged = listed.patient_id.isin(exams.patient_id)
    if is_imaged.all() or not is_case.any():
        return
    overall = is_case.mean()
    imaged = is_case[is_imaged].mean()
    error = (overall * (1 - overall) * (1 / is_imaged.sum() - 1 / len(listed))) ** 0.5
    is_far = not overall / _MOST_ENRICHED <= imaged <= overall * _MOST_ENRICHED
    if is_far and abs(imaged - overall) > _BEYOND_CHANCE * error:
        raise InputError(
            f"{imaged:.0%} of the women with images have cancer, but {overall:.0%} of all in this table, so "
            "the images were chosen by outcome. Pass --no-screening, and train with --incidence",
            outcomes.path,
        )


def check_screening(exams: pd.DataFrame, outcomes: Outcomes) -> None:
    """Refuse outcomes that would give wrong absolute risks. ``exams`` has them added."""
    if "event" not in exams:
        return
    if not _has_most_outcomes(exams):
        unknown = exams.patient_id[exams.event.isna()].nunique()
        raise InputError(
            f"{unknown} of the {exams.patient_id.nunique()} women with images have no row. If they are "
            "healthy, absolute risks would be too high: add their last_followup_date, or pass --no-screening",
            outcomes.path,
        )
    if "diagnosis_date" in outcomes.known:
        _check_imaged_alike(exams, outcomes)
