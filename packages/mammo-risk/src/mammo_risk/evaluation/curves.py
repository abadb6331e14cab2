"""The numbers behind the report's curves.

A ``year`` is one of ``scored.years``.
"""

import numpy as np
import pandas as pd

from mammo_risk.evaluation.resampling import Resamples
from mammo_risk.evaluation.scored import LAST_YEAR, Scored

# Of a calibration curve.
_CASES_IN_GROUP = 10
_FEWEST_GROUPS = 3
_MOST_GROUPS = 10


def risk_groups(risks: np.ndarray, count: int) -> np.ndarray:
    """Return each row's group, from 0 for the lowest risks.

    There are ``count`` groups of equal size, or fewer if many risks are equal, since those stay together.

    ``risks`` is ``(N,)``, with at least one and no NaN. The groups' numbers have no gaps.
    """
    cuts = np.unique(np.quantile(risks, np.arange(1, count) / count))
    _, groups = np.unique(np.searchsorted(cuts, risks), return_inverse=True)
    return groups


def incidence(scored: Scored, rows: np.ndarray) -> pd.Series:
    """Return the share with a diagnosis among the rows of an ``(N,)`` mask, as a step function of years.

    This is Aalen–Johansen's estimate, which without deaths is one minus Kaplan–Meier's. It runs from 0 to the
    end of follow-up or the last year.

    The index is years, ascending and perhaps repeated, and each share holds from then on. The mask must have
    a true row.
    """
    time = scored.time[rows]
    has_ended = scored.has_ended_by(LAST_YEAR)[rows]
    step_times, step_of_row, ended = np.unique(time[has_ended], return_inverse=True, return_counts=True)
    diagnosed = np.bincount(step_of_row, scored.event[rows][has_ended], len(step_times))
    at_risk = len(time) - np.searchsorted(np.sort(time), step_times)

    free_after = np.cumprod(1 - ended / at_risk)
    free_before = np.r_[1, free_after][:-1]
    shares = np.r_[0, np.cumsum(free_before * diagnosed / at_risk)]
    end = min(time.max(), LAST_YEAR)
    return pd.Series(np.r_[shares, shares[-1]], index=np.r_[0, step_times, end])


def calibration_curve(scored: Scored, year: int) -> pd.DataFrame:
    """Return a row for each of up to ten groups by risk.

    It has the group's mean ``predicted`` risk, the ``observed`` one, and its size ``n``. The observed risk is
    NaN if the group's follow-up ends before that year.

    The lowest risks come first.
    """
    risks = scored.risk(year)
    status = scored.status(year)
    cases = (status == 1).sum()
    groups = risk_groups(risks, int(np.clip(cases // _CASES_IN_GROUP, _FEWEST_GROUPS, _MOST_GROUPS)))
    points = []
    for number in range(groups.max() + 1):
        rows = groups == number
        is_followed = scored.time[rows].max() >= year or not np.isnan(status[rows]).any()
        observed = incidence(scored, rows).loc[:year].iloc[-1] if is_followed else np.nan
        points.append({"predicted": risks[rows].mean(), "observed": observed, "n": rows.sum()})
    return pd.DataFrame(points)


def _censoring_weights(scored: Scored, year: int) -> np.ndarray:
    """Return ``(N,)``: how many times each row counts, supposing that its status at that year is known."""
    all_rows = Resamples(scored)
    weights = np.full(len(scored), all_rows.year_factor(year)[0])
    by_then = scored.time[scored.ended] <= year
    weights[scored.ended[by_then]] = all_rows.ended_factors[by_then, 0]
    return weights


def decision_curve(scored: Scored, year: int, thresholds: np.ndarray) -> pd.DataFrame:
    """Return a row for each of the ``(T,)`` thresholds, which are risks and must be below 1.

    It has the ``net_benefit`` of acting on those whose risk is above the ``threshold``, and that of
    ``acting_on_all``. Both are in true positives for each row, corrected for censoring.
    """
    status = scored.status(year)
    risks = scored.risk(year)
    weights = _censoring_weights(scored, year)
    cases = np.where(status == 1, weights, 0)
    others = np.where(status == 0, weights, 0)

    true_positives = np.array([cases[risks > threshold].sum() for threshold in thresholds])
    false_positives = np.array([others[risks > threshold].sum() for threshold in thresholds])
    cost_of_false_positive = thresholds / (1 - thresholds)
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "net_benefit": (true_positives - cost_of_false_positive * false_positives) / len(scored),
            "acting_on_all": (cases.sum() - cost_of_false_positive * others.sum()) / len(scored),
        }
    )
