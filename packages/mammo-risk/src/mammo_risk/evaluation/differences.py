"""The difference between two models' estimates on the same rows, and tests of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from mammo_risk.evaluation.estimates import Estimate, interval
from mammo_risk.evaluation.scored import Scored
from mammo_risk.evaluation.statistics import Kind


@dataclass(frozen=True)
class Difference:
    """One model's statistic minus another's, with a 95% interval from the same resamples of women.

    Attributes:
        metric: The statistic's name in `metrics.csv`.
        value: The difference on all rows.
        low: The 2.5th percentile over the resamples. NaN if the estimates have no interval.
        high: The 97.5th percentile, likewise.
        p: The two-sided p-value that agrees with the interval. It cannot fall below about 0.002.
        p_delong: DeLong's two-sided p-value, for an AUC with one row for each woman. Otherwise NaN.
        n: How many rows the statistic uses.
        remark: What is amiss with the interval. Empty if nothing is.
    """

    metric: str
    value: float
    low: float
    high: float
    p: float
    p_delong: float
    n: int
    remark: str


def bootstrap_p(differences: np.ndarray) -> float:
    """Return twice the share of the resampled differences on the rarer side of zero. NaNs are skipped.

    Zeros count on both sides, and 1 is added to both counts, so it is never 0. It is at most 1, and NaN if no
    difference is defined.
    """
    defined = differences[np.isfinite(differences)]
    if not len(defined):
        return np.nan
    on_rarer_side = int(min((defined <= 0).sum(), (defined >= 0).sum()))
    return min(1, 2 * (1 + on_rarer_side) / (1 + len(defined)))


def _placement_gaps(scores: pd.DataFrame, ranks: pd.DataFrame, in_class: np.ndarray) -> np.ndarray:
    """For each row of one class, return the share of the other class that it outranks: first minus second.

    ``scores`` has a column for each of two models, and ``ranks`` is their ranks among all rows.

    ``in_class`` is an ``(N,)`` mask over those rows, which must leave some out. Ties count a half.
    """
    others_below = ranks[in_class] - scores[in_class].rank()
    first, second = others_below.to_numpy().T / (~in_class).sum()
    return first - second


def delong_p(is_case: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """Return the two-sided p-value for equal AUCs of two ``(N,)`` scores (DeLong et al. 1988).

    ``is_case`` is ``(N,)`` booleans. Rows must be independent. It is NaN with fewer than two cases or two
    others.
    """
    if min(is_case.sum(), (~is_case).sum()) < 2:
        return np.nan
    scores = pd.DataFrame(np.column_stack([first, second]))
    ranks = scores.rank()
    of_others = _placement_gaps(scores, ranks, ~is_case)
    of_cases = _placement_gaps(scores, ranks, is_case)
    difference = np.mean(of_cases)
    variance = np.var(of_others, ddof=1) / len(of_others) + np.var(of_cases, ddof=1) / len(of_cases)
    if variance == 0:
        return 1.0 if difference == 0 else 0.0
    return float(2 * ndtr(-abs(difference) / variance**0.5))


def difference_between(
    model: Estimate, reference: Estimate, model_rows: Scored, reference_rows: Scored
) -> Difference:
    """Return the model's estimate minus the reference's.

    Both must be of one statistic and one seed. The two `Scored` are the rows that they were made from, in
    one order.
    """
    samples = model.samples - reference.samples
    low, high = interval(samples)

    p_delong = np.nan
    has_independent_rows = model_rows.women == len(model_rows)
    if model.basis.kind is Kind.AUC and has_independent_rows:
        year = model.basis.horizon
        status = model_rows.status(year)
        known = ~np.isnan(status)
        p_delong = delong_p(
            status[known] == 1, model_rows.risk(year)[known], reference_rows.risk(year)[known]
        )

    has_weak_interval = np.isnan(low) or model.is_too_narrow
    return Difference(
        metric=model.metric,
        value=model.value - reference.value,
        low=low,
        high=high,
        p=bootstrap_p(samples),
        p_delong=p_delong,
        n=model.n,
        remark=model.remark if has_weak_interval else "",
    )
