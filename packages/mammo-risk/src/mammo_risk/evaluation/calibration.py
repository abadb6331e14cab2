"""Statistics of whether risks between 0 and 1 mean what they say. All correct for censoring.

A ``year`` is one of ``scored.years``. ``logits`` and the mask ``is_case`` are ``(N,)``, for the rows of
``scored``. Rows whose status at that year is unknown add nothing to a fit.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logit

from mammo_risk.evaluation.resampling import Resamples, YearSums
from mammo_risk.evaluation.scored import Scored
from mammo_risk.evaluation.statistics import Kind, Statistic, ratio_of_sums, statistic_at_year

_MOST_NEWTON_STEPS = 30
_SETTLED = 1e-9  # A fit has converged when no coefficient moves further in one step.
_LEAST_GAP_BELOW_1 = 1e-15  # Any closer, and a float rounds to 1.


def brier(scored: Scored, year: float) -> Statistic:
    """Return the mean squared error of that year's risks."""
    is_case = scored.status(year) == 1
    squared_errors = (is_case - scored.risk(year)) ** 2
    values = ratio_of_sums(scored, year, squared_errors, np.ones(len(scored)))
    return statistic_at_year(Kind.BRIER, scored, year, values, needs_cases=False)


def observed_over_expected(scored: Scored, year: float) -> Statistic:
    """Return the count of cases by that year, over the sum of every row's risk."""
    is_case = scored.status(year) == 1
    count_cases = YearSums(scored, year, is_case[None])
    expected_by_woman = np.bincount(scored.woman, scored.risk(year), scored.women)

    def values(resamples: Resamples) -> np.ndarray:
        (observed,) = count_cases(resamples)
        return observed / (expected_by_woman @ resamples.weights)

    return statistic_at_year(
        Kind.OBSERVED_OVER_EXPECTED, scored, year, values, needs_cases=False, other_cause="every risk is zero"
    )


def _half_the_least_gap(gaps: np.ndarray) -> float:
    """Return half of the smallest gap that is not zero, but at most a quarter."""
    return gaps[gaps > 0].min(initial=0.5) / 2


def _centred_logits(risks: np.ndarray) -> np.ndarray:
    """Return logits with a mean of 0. A risk of 0 or 1 was rounded, so it moves halfway to the next one.

    ``risks`` is ``(N,)``, from 0 to 1.
    """
    lowest = _half_the_least_gap(risks)
    highest = 1 - max(_half_the_least_gap(1 - risks), _LEAST_GAP_BELOW_1)
    logits = logit(risks.clip(lowest, highest))
    return logits - logits.sum() / max(len(logits), 1)


def _newton_step(
    scored: Scored, year: float, logits: np.ndarray, is_case: np.ndarray, coefficients: np.ndarray
) -> Callable[[Resamples], np.ndarray]:
    """Prepare one step of Newton's method for the logistic regression of ``is_case`` on ``logits``.

    ``coefficients`` are the intercept and the slope. The result maps resamples to their ``(2, K)`` changes.
    """
    intercept, slope = coefficients
    fitted = expit(intercept + slope * logits)
    residuals = is_case - fitted
    variances = fitted * (1 - fitted)
    terms = [residuals, residuals * logits, variances, variances * logits, variances * logits * logits]
    sums = YearSums(scored, year, np.array(terms))

    def changes(resamples: Resamples) -> np.ndarray:
        # Solve [[a, b], [b, c]] @ changes = gradient, where the matrix is the Fisher information.
        intercept_gradient, slope_gradient, a, b, c = sums(resamples)
        determinant = a * c - b * b
        intercept_change = (c * intercept_gradient - b * slope_gradient) / determinant
        slope_change = (a * slope_gradient - b * intercept_gradient) / determinant
        return np.array([intercept_change, slope_change])

    return changes


def _fit_logistic(scored: Scored, year: float, logits: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """Return the intercept and the slope on all rows, or two NaNs if no fit is best."""
    no_fit = np.full(2, np.nan)
    if np.ptp(logits) == 0:
        return no_fit
    all_rows = Resamples(scored)
    coefficients = np.zeros(2)
    for _ in range(_MOST_NEWTON_STEPS):
        step = _newton_step(scored, year, logits, is_case, coefficients)
        changes = step(all_rows)[:, 0]
        if np.isnan(changes).any():
            return no_fit
        coefficients = coefficients + changes
        if np.abs(changes).max() <= _SETTLED:
            return coefficients
    return no_fit


def calibration_slope(scored: Scored, year: float) -> Statistic:
    """Return the slope of a logistic regression of that year's outcome on the risk's logit.

    A resample is not fitted afresh, but takes one Newton step from the fit to all rows.
    """
    is_case = scored.status(year) == 1
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # A fit that fails ends as NaN.
        logits = _centred_logits(scored.risk(year))
        coefficients = _fit_logistic(scored, year, logits, is_case)
        step = _newton_step(scored, year, logits, is_case, coefficients)
    _, slope = coefficients

    def values(resamples: Resamples) -> np.ndarray:
        _, slope_changes = step(resamples)
        return slope + slope_changes

    cause = "the risks are all equal, or part the cases from the others completely"
    return statistic_at_year(Kind.CALIBRATION_SLOPE, scored, year, values, other_cause=cause)
