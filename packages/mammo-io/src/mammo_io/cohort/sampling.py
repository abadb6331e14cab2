"""Whether a cohort can be what it was declared: a screening population, not chosen by outcome."""

import pandas as pd

from mammo_io.cohort.outcomes import Outcomes
from mammo_io.errors import InputError, argument

MOST_UNKNOWN = 0.05  # The share of women with no outcome. Risks could be too high by as much.
_MOST_ENRICHED = 1.1  # The ratio of two shares of cases.
_BEYOND_CHANCE = 3  # Standard errors.


def _has_most_outcomes(exams: pd.DataFrame) -> bool:
    """Return whether enough women have an outcome for their share of cases to stand for all.

    ``exams`` has ``patient_id`` and ``event``. One exam whose ``event`` is not NaN suffices for a woman.
    """
    is_known = exams.event.notna().groupby(exams.patient_id).any()
    return bool((~is_known).mean() <= MOST_UNKNOWN)


def shows_absolute_risk(sampling: str, exams: pd.DataFrame) -> bool:
    """Return whether the share of cases among these exams is a population's risk.

    Args:
        sampling: The cohort's ``info.sampling``.
        exams: Its exams, with ``patient_id`` and ``event``. Nearly all women must have an outcome.
    """
    return sampling == "screening" and _has_most_outcomes(exams)


def _check_imaged_alike(exams: pd.DataFrame, outcomes: Outcomes) -> None:
    """Refuse if the women with images have another share of cases than all in the table of dates.

    ``exams`` has the ``patient_id`` of those with images. ``outcomes.known`` must have ``diagnosis_date``,
    and one row for each woman.
    """
    listed = outcomes.known
    is_case = listed.diagnosis_date.notna()
    is_imaged = listed.patient_id.isin(exams.patient_id)
    if is_imaged.all() or not is_case.any():
        return
    overall = is_case.mean()
    imaged = is_case[is_imaged].mean()
    # Of the share in a sample that is drawn at random from the table, without replacement.
    standard_error = (overall * (1 - overall) * (1 / is_imaged.sum() - 1 / len(listed))) ** 0.5
    is_near = overall / _MOST_ENRICHED <= imaged <= overall * _MOST_ENRICHED
    if not is_near and abs(imaged - overall) > _BEYOND_CHANCE * standard_error:
        raise InputError(
            f"{imaged:.0%} of the women with images have cancer, but {overall:.0%} of all in this table, so "
            f"the images were chosen by outcome. Pass {argument('screening', False)}, and train with "
            f"{argument('incidence')}",
            outcomes.path,
        )


def check_screening(exams: pd.DataFrame, outcomes: Outcomes) -> None:
    """Refuse outcomes that would give wrong absolute risks. ``exams`` has them added.

    That is where over `MOST_UNKNOWN` of the women have none, or the images were chosen by outcome. Exams with
    no column ``event`` pass.
    """
    if "event" not in exams:
        return
    if not _has_most_outcomes(exams):
        unknown = exams.patient_id.nunique() - exams.patient_id[exams.event.notna()].nunique()
        raise InputError(
            f"{unknown} of the {exams.patient_id.nunique()} women with images have no row. If they are "
            "healthy, absolute risks would be too high: add their last_followup_date, or pass "
            f"{argument('screening', False)}",
            outcomes.path,
        )
    if "diagnosis_date" in outcomes.known:
        _check_imaged_alike(exams, outcomes)
