"""The numbers behind the report's curves."""

import numpy as np
import pandas as pd

from mammo_risk.evaluation.scored import LAST, Resamples, Scored

_CASES_IN_GROUP = 10


def risk_groups(risks: np.ndarray, count: int) -> np.ndarray:
    """Return each row's group, from 0 for the lowest risks. Equal risks stay together."""
    cuts = np.unique(np.quantile(risks, np.arange(1, count) / count))
    return np.unique(np.searchsorted(cuts, risks), return_inverse=True)[1]


def incidence(scored: Scored, rows: np.ndarray) -> pd.Series:
    """Return these rows' share with a diagnosis, by time, up to the end of follow-up or the last year.

    This is Aalen–Johansen's estimate, which without deaths is one minus Kaplan–Meier's.
    """
    time = scored.time[rows]
    has_ended = (scored.event | scored.died)[rows] & (time <= LAST)
    times, step, ended = np.unique(time[has_ended], return_inverse=True, return_counts=True)
    diagnosed = np.bincount(step, scored.event[rows][has_ended], len(times))
    at_risk = len(time) - np.searchsorted(np.sort(time), times)
    free_before = np.r_[1, np.cumprod(1 - ended / at_risk)][:-1]
    risen = np.r_[0, np.cumsum(free_before * diagnosed / at_risk)]
    return pd.Series(np.r_[risen, risen[-1]], np.r_[0, times, min(time.max(), LAST)])


def calibration_curve(scored: Scored, year: int) -> pd.DataFrame:
    """Return the mean risk and the observed one in up to ten groups; NaN if follow-up ends too soon."""
    risks, rows = scored.risks[:, year - 1], []
    groups = risk_groups(risks, int(np.clip((scored.status(year) == 1).sum() // _CASES_IN_GROUP, 3, 10)))
    for group in (groups == number for number in range(groups.max() + 1)):
        observed = incidence(scored, group).loc[:year].iloc[-1]
        known = scored.time[group].max() >= year or not np.isnan(scored.status(year)[group]).any()
        rows.append(
            {"predicted": risks[group].mean(), "observed": observed if known else np.nan, "n": group.sum()}
        )
    return pd.DataFrame(rows)


def decision_curve(scored: Scored, year: int, thresholds: np.ndarray) -> pd.DataFrame:
    """Return the net benefit of acting on those whose risk is above each threshold, and of acting on all."""
    whole, status = Resamples(scored), scored.status(year)
    weights = np.full(len(status), whole.year_factor(year)[0])
    by_then = scored.time[scored.ended] <= year
    weights[scored.ended[by_then]] = whole.ended_factors[by_then, 0]
    ill = weights * (status == 1)
    well = weights * (status == 0)
    risks = scored.risks[:, year - 1]
    odds, above = thresholds / (1 - thresholds), [risks > threshold for threshold in thresholds]
    model = np.array([ill[rows].sum() for rows in above]) - odds * [well[rows].sum() for rows in above]
    everyone = ill.sum() - odds * well.sum()
    return pd.DataFrame(
        {"threshold": thresholds, "net_benefit": model / len(ill), "acting_on_all": everyone / len(ill)}
    )
