"""The report's statistics as plain functions on arrays, each with a 95% interval from resampling women.

They run the code that `mammo_risk.evaluation.assess` runs, so the same rows, seed and horizon give the same
figures. These rules hold for all of them:

- **Arrays** may be lists, NumPy arrays or pandas Series, with one entry for each row, such as an exam. They
  are matched by position, never by index. Missing values are refused.
- **Direction.** A higher risk means an earlier diagnosis. Pass risks, not chances of survival.
- **Horizon.** A row is a case if it has a diagnosis at or before the horizon. It is free of cancer if its
  follow-up reaches the horizon without one, or ends in death. Otherwise it is unknown.
- **Ties.** Equal risks count a half. A case is compared with rows that are censored at the time of its
  diagnosis, but not with cases of that time.
- **Censoring.** G(t) is the Kaplan–Meier chance that follow-up reaches t. It is estimated from the rows
  given, and again in each resample. A row that is censored at t has reached t.
- **Intervals** are percentiles over 1,000 resamples of whole women. Give ``groups`` if a woman has several
  rows, or they will be too narrow.
- A statistic that is **undefined**, as it is with no cases, raises an `InputError`, which is a `ValueError`.

Example:
    >>> years, event = [1, 2, 3, 4, 6, 6], [1, 1, 0, 1, 0, 0]
    >>> found = c_index(years, event, risk=[0.9, 0.5, 0.6, 0.4, 0.1, 0.2], groups=[*"abcdef"])
    >>> round(found.value, 3), found.low < found.value < found.high
    (0.909, True)
"""

import numpy as np
from numpy.typing import ArrayLike

from mammo_io import InputError
from mammo_risk.evaluation import calibration, discrimination
from mammo_risk.evaluation.arrays import scored_arrays
from mammo_risk.evaluation.assessment import DEFAULT_THRESHOLD
from mammo_risk.evaluation.differences import Difference, difference_between
from mammo_risk.evaluation.estimates import Estimate, estimate
from mammo_risk.evaluation.scored import LAST_YEAR, Scored
from mammo_risk.evaluation.statistics import Statistic

__all__ = [
    "Difference",
    "Estimate",
    "accuracy",
    "auc",
    "brier_score",
    "c_index",
    "calibration_slope",
    "observed_over_expected",
    "paired_difference",
    "paper_c_index",
    "roc_auc",
    "sensitivity",
    "specificity",
    "uno_c_index",
]


def _estimate_or_refuse(scored: Scored, statistic: Statistic, seed: int) -> Estimate:
    """Return the statistic with its interval. Where a report would leave it empty, raise the cause."""
    found = estimate(scored, [statistic], seed)[statistic.name]
    if np.isnan(found.value):
        raise InputError(f"{found.metric} is {found.remark}")
    return found


def _require_times(scored: Scored) -> None:
    """Refuse labels, for a statistic that compares times."""
    if not scored.has_times:
        raise InputError("a C-index needs years; for labels, use roc_auc")


def _require_chances(scored: Scored) -> None:
    """Refuse scores that cannot be chances, for a statistic of calibration."""
    if not scored.within_0_and_1:
        lowest = scored.risks.min()
        highest = scored.risks.max()
        raise InputError(f"risk must be chances between 0 and 1, but runs from {lowest:g} to {highest:g}")


def _require_finite(threshold: float) -> None:
    """Refuse a threshold that would call everyone or nobody, whatever the risks."""
    if not np.isfinite(threshold):
        raise InputError(f"threshold must be a number, not {threshold}")


def c_index(
    years: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    horizon: float = LAST_YEAR,
    groups: ArrayLike | None = None,
    died: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """Return Harrell's C-index: the share of comparable pairs in which the earlier case has the higher risk.

    Follow-up is cut at five years unless you say otherwise. With ``horizon=math.inf`` it equals
    scikit-survival's ``concordance_index_censored``. A woman who died is compared with all cases.

    Args:
        years: ``(N,)`` years from the exam to a diagnosis, or to the end of follow-up.
        event: ``(N,)``: 1 if follow-up ended in a diagnosis, else 0.
        risk: ``(N,)`` scores, or ``(N, 5)`` risks for years 1 to 5, of which the horizon's is used.
        horizon: Follow-up is cut at this many years. With ``math.inf``, all of it is used.
        groups: ``(N,)`` identifiers of the women. By default each row is a woman of its own.
        died: ``(N,)``: 1 if follow-up ended in death with no diagnosis, which is a competing event.
        seed: Fixes the resamples.

    Examples:
        >>> c_index([1, 2, 3], [1, 1, 0], [0.8, 0.3, 0.3]).value  # Two pairs are right, and one is tied.
        0.8333333333333334
    """
    scored = scored_arrays(years, event, risk, horizon=horizon, groups=groups, died=died, endless=True)
    _require_times(scored)
    return _estimate_or_refuse(scored, discrimination.harrell_c_index(scored, horizon), seed)


def uno_c_index(
    years: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    horizon: float = LAST_YEAR,
    groups: ArrayLike | None = None,
    died: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """Return Uno's C: the C-index with each pair weighted by 1 / G(t)², at the time of the diagnosis.

    The weights undo the effect of censoring. It equals scikit-survival's ``concordance_index_ipcw`` with
    ``tau=horizon``, unless a diagnosis ties with a censoring or with the horizon.

    Args:
        years: ``(N,)`` years from the exam to a diagnosis, or to the end of follow-up.
        event: ``(N,)``: 1 if follow-up ended in a diagnosis, else 0.
        risk: ``(N,)`` scores, or ``(N, 5)`` risks for years 1 to 5. Then a pair is ranked by the risks for
            the year in which its case was diagnosed.
        horizon: Follow-up is cut at this many years. With ``math.inf``, all of it is used.
        groups: ``(N,)`` identifiers of the women. By default each row is a woman of its own.
        died: ``(N,)``: 1 if follow-up ended in death with no diagnosis, which is a competing event.
        seed: Fixes the resamples.
    """
    scored = scored_arrays(years, event, risk, horizon=horizon, groups=groups, died=died, endless=True)
    _require_times(scored)
    return _estimate_or_refuse(scored, discrimination.uno_c_index(scored, horizon), seed)


def paper_c_index(
    years: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """Return the C-index as the alignment paper's code computes it, for comparison with its tables.

    Times are rounded down to whole years from 1 to 5, so any diagnosis before six years makes a case. A pair
    is weighted by 1 / S², for the cancer-free survival S of these rows. Death counts as censoring, and
    censoring biases it: for other purposes, use `uno_c_index`.

    Args:
        years: ``(N,)`` years from the exam to a diagnosis, or to the end of follow-up.
        event: ``(N,)``: 1 if follow-up ended in a diagnosis, else 0.
        risk: ``(N,)`` scores, or ``(N, 5)`` risks for years 1 to 5. Then a pair is ranked by the risks for
            the later row's year.
        groups: ``(N,)`` identifiers of the women. By default each row is a woman of its own.
        seed: Fixes the resamples.
    """
    scored = scored_arrays(years, event, risk, groups=groups)
    _require_times(scored)
    return _estimate_or_refuse(scored, discrimination.paper_c_index(scored, everyone=scored), seed)


def auc(
    years: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    horizon: float = LAST_YEAR,
    groups: ArrayLike | None = None,
    died: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """Return the area under the ROC curve for a diagnosis by the horizon.

    Cases are compared with the rows that are known to be free of cancer then, and the rest are left out. Rows
    are not weighted for censoring, unlike in scikit-survival's ``cumulative_dynamic_auc``.

    Args:
        years: ``(N,)`` years to a diagnosis or to the end of follow-up, or None if ``event`` is a label.
        event: ``(N,)``: 1 if follow-up ended in a diagnosis, else 0.
        risk: ``(N,)`` scores, or ``(N, 5)`` risks for years 1 to 5, of which the horizon's is used.
        horizon: The years within which a diagnosis makes a case. Labels have none.
        groups: ``(N,)`` identifiers of the women. By default each row is a woman of its own.
        died: ``(N,)``: 1 if follow-up ended in death with no diagnosis, which is a competing event.
        seed: Fixes the resamples.

    Examples:
        >>> auc([1, 1.5, 3, 4], [1, 0, 1, 0], [0.6, 0.9, 0.7, 0.1], horizon=2).value  # The second is unknown.
        0.5
    """
    scored = scored_arrays(years, event, risk, horizon=horizon, groups=groups, died=died)
    return _estimate_or_refuse(scored, discrimination.auc(scored, horizon), seed)


def roc_auc(
    label: ArrayLike, score: ArrayLike, *, groups: ArrayLike | None = None, seed: int = 0
) -> Estimate:
    """Return the area under the ROC curve for labels, which equals scikit-learn's ``roc_auc_score``.

    Args:
        label: ``(N,)``: 1 for a case, else 0.
        score: ``(N,)``. Higher means more likely a case.
        groups: ``(N,)`` identifiers of the women. By default each row is a woman of its own.
        seed: Fixes the resamples.

    Examples:
        >>> roc_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).value
        0.75
    """
    scored = scored_arrays(None, label, score, groups=groups, event_name="label", risk_name="score")
    return _estimate_or_refuse(scored, discrimination.auc(scored, LAST_YEAR), seed)


def brier_score(
    years: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    horizon: float = LAST_YEAR,
    groups: ArrayLike | None = None,
    died: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """Return the Brier score: the mean squared error of the risk at the horizon. Lower is better.

    A row whose outcome is known counts 1 / G times. It equals scikit-survival's ``brier_score`` of
    ``1 - risk``, unless a censoring ties with a diagnosis or with the horizon.

    Args:
        years: ``(N,)`` years to a diagnosis or to the end of follow-up, or None if ``event`` is a label.
        event: ``(N,)``: 1 if follow-up ended in a diagnosis, else 0.
        risk: ``(N,)`` chances of a diagnosis by the horizon, or ``(N, 5)`` for years 1 to 5.
        horizon: The years within which a diagnosis makes a case. Labels have none.
        groups: ``(N,)`` identifiers of the women. By default each row is a woman of its own.
        died: ``(N,)``: 1 if follow-up ended in death with no diagnosis, which is a competing event.
        seed: Fixes the resamples.

    Examples:
        >>> brier_score(None, [0, 1], [0.5, 1.0]).value
        0.125
    """
    scored = scored_arrays(years, event, risk, horizon=horizon, groups=groups, died=died)
    _require_chances(scored)
    return _estimate_or_refuse(scored, calibration.brier(scored, horizon), seed)


def observed_over_expected(
    years: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    horizon: float = LAST_YEAR,
    groups: ArrayLike | None = None,
    died: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """Return the cases by the horizon over the sum of the risks. Above 1, the risks are too low.

    The cases are Kaplan–Meier's estimate, or with deaths Aalen–Johansen's.

    Args:
        years: ``(N,)`` years to a diagnosis or to the end of follow-up, or None if ``event`` is a label.
        event: ``(N,)``: 1 if follow-up ended in a diagnosis, else 0.
        risk: ``(N,)`` chances of a diagnosis by the horizon, or ``(N, 5)`` for years 1 to 5.
        horizon: The years within which a diagnosis makes a case. Labels have none.
        groups: ``(N,)`` identifiers of the women. By default each row is a woman of its own.
        died: ``(N,)``: 1 if follow-up ended in death with no diagnosis, which is a competing event.
        seed: Fixes the resamples.
    """
    scored = scored_arrays(years, event, risk, horizon=horizon, groups=groups, died=died)
    _require_chances(scored)
    return _estimate_or_refuse(scored, calibration.observed_over_expected(scored, horizon), seed)


def calibration_slope(
    years: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    horizon: float = LAST_YEAR,
    groups: ArrayLike | None = None,
    died: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """Return the slope of a logistic regression on the risk's logit. Below 1, the risks are too extreme.

    A row whose outcome is known counts 1 / G times. A risk of 0 or 1 moves halfway to the nearest other. A
    resample takes one Newton step from the fit to all rows.

    Args:
        years: ``(N,)`` years to a diagnosis or to the end of follow-up, or None if ``event`` is a label.
        event: ``(N,)``: 1 if follow-up ended in a diagnosis, else 0.
        risk: ``(N,)`` chances of a diagnosis by the horizon, or ``(N, 5)`` for years 1 to 5.
        horizon: The years within which a diagnosis makes a case. Labels have none.
        groups: ``(N,)`` identifiers of the women. By default each row is a woman of its own.
        died: ``(N,)``: 1 if follow-up ended in death with no diagnosis, which is a competing event.
        seed: Fixes the resamples.
    """
    scored = scored_arrays(years, event, risk, horizon=horizon, groups=groups, died=died)
    _require_chances(scored)
    return _estimate_or_refuse(scored, calibration.calibration_slope(scored, horizon), seed)


def accuracy(
    years: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    horizon: float = LAST_YEAR,
    groups: ArrayLike | None = None,
    died: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """Return the share of rows that a threshold calls rightly.

    A row whose outcome is known counts 1 / G times.

    Args:
        years: ``(N,)`` years to a diagnosis or to the end of follow-up, or None if ``event`` is a label.
        event: ``(N,)``: 1 if follow-up ended in a diagnosis, else 0.
        risk: ``(N,)`` scores, or ``(N, 5)`` risks for years 1 to 5, of which the horizon's is used.
        threshold: A risk above it calls a case, and one equal to it does not.
        horizon: The years within which a diagnosis makes a case. Labels have none.
        groups: ``(N,)`` identifiers of the women. By default each row is a woman of its own.
        died: ``(N,)``: 1 if follow-up ended in death with no diagnosis, which is a competing event.
        seed: Fixes the resamples.
    """
    _require_finite(threshold)
    scored = scored_arrays(years, event, risk, horizon=horizon, groups=groups, died=died)
    return _estimate_or_refuse(scored, discrimination.accuracy(scored, horizon, threshold), seed)


def sensitivity(
    years: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    horizon: float = LAST_YEAR,
    groups: ArrayLike | None = None,
    died: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """Return the share of the cases whose risk is above a threshold.

    A row whose outcome is known counts 1 / G times.

    Args:
        years: ``(N,)`` years to a diagnosis or to the end of follow-up, or None if ``event`` is a label.
        event: ``(N,)``: 1 if follow-up ended in a diagnosis, else 0.
        risk: ``(N,)`` scores, or ``(N, 5)`` risks for years 1 to 5, of which the horizon's is used.
        threshold: A risk above it calls a case, and one equal to it does not.
        horizon: The years within which a diagnosis makes a case. Labels have none.
        groups: ``(N,)`` identifiers of the women. By default each row is a woman of its own.
        died: ``(N,)``: 1 if follow-up ended in death with no diagnosis, which is a competing event.
        seed: Fixes the resamples.
    """
    _require_finite(threshold)
    scored = scored_arrays(years, event, risk, horizon=horizon, groups=groups, died=died)
    return _estimate_or_refuse(scored, discrimination.sensitivity(scored, horizon, threshold), seed)


def specificity(
    years: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    horizon: float = LAST_YEAR,
    groups: ArrayLike | None = None,
    died: ArrayLike | None = None,
    seed: int = 0,
) -> Estimate:
    """Return the share of the rows free of cancer whose risk is not above a threshold.

    A row whose outcome is known counts 1 / G times.

    Args:
        years: ``(N,)`` years to a diagnosis or to the end of follow-up, or None if ``event`` is a label.
        event: ``(N,)``: 1 if follow-up ended in a diagnosis, else 0.
        risk: ``(N,)`` scores, or ``(N, 5)`` risks for years 1 to 5, of which the horizon's is used.
        threshold: A risk above it calls a case, and one equal to it does not.
        horizon: The years within which a diagnosis makes a case. Labels have none.
        groups: ``(N,)`` identifiers of the women. By default each row is a woman of its own.
        died: ``(N,)``: 1 if follow-up ended in death with no diagnosis, which is a competing event.
        seed: Fixes the resamples.
    """
    _require_finite(threshold)
    scored = scored_arrays(years, event, risk, horizon=horizon, groups=groups, died=died)
    return _estimate_or_refuse(scored, discrimination.specificity(scored, horizon, threshold), seed)


def _check_pairable(model: Estimate, reference: Estimate) -> None:
    """Refuse two estimates unless they differ only in their risks, or in a threshold for those."""
    ours = model.basis
    theirs = reference.basis
    is_same = {
        "statistic": ours.kind is theirs.kind,
        "horizon": ours.horizon == theirs.horizon,
        "seed": ours.seed == theirs.seed,
        "years": np.array_equal(ours.scored.time, theirs.scored.time),
        "events": np.array_equal(ours.scored.event, theirs.scored.event),
        "deaths": np.array_equal(ours.scored.died, theirs.scored.died),
        "groups": np.array_equal(ours.scored.woman, theirs.scored.woman),
    }
    different = [what for what, same in is_same.items() if not same]
    if different:
        raise InputError(
            f"the two estimates differ in their {', '.join(different)}; compute both alike, on the same rows "
            "in the same order"
        )


def paired_difference(model: Estimate, reference: Estimate) -> Difference:
    """Return one model's statistic minus another's, with an interval and a p-value from the same resamples.

    Args:
        model: The result of any function of this module.
        reference: The result of the same call, with another model's risks for the same rows.

    Raises:
        InputError: The two differ in their statistic, outcomes, groups, horizon or seed.

    Examples:
        >>> label = [0, 0, 1, 1]
        >>> paired_difference(roc_auc(label, [1, 2, 3, 4]), roc_auc(label, [1, 3, 2, 4])).value
        0.25
    """
    _check_pairable(model, reference)
    return difference_between(model, reference, model.basis.scored, reference.basis.scored)
