"""The numbers behind the report's curves."""

import numpy as np
import pandas as pd

from mammo_risk.evaluation.scored import LAST, Resamples, Scored

_CASES_IN_GROUP = 10


def risk_groups(risks: np.ndarray, count: int) -> np.ndarray:
    """Return each row's group, from 0 for the lowest risks. Equal risks stay together."""
    cuts = np.unique(np.quantile(risks, np.arange(1, count) / count))
    return np.unique(np.searchsorted(cuts, risks), return_inverse=True)[1]


def incidence(time: np.ndarray, event: np.ndarray) -> pd.Series:
    """Return one minus Kaplan–Meier's survival, by time, from 0 to the end of follow-up or the last year."""
    times, counts = np.unique(time[event & (time <= LAST)], return_counts=True)
    at_risk = len(time) - np.searchsorted(np.sort(time), times)
    risen = np.r_[0, 1 - np.cumprod(1 - counts / at_risk)]
    return pd.Series(np.r_[risen, risen[-1]], np.r_[0, times, min(time.max(), LAST)])


def calibration_curve(scored: Scored, year: int) -> pd.DataFrame:
    """Return the mean risk and the observed one in up to ten groups; NaN if follow-up ends too soon."""
    risks, rows = scored.risks[:, year - 1], []
    groups = risk_groups(risks, int(np.clip((scored.status(year) == 1).sum() // _CASES_IN_GROUP, 3, 10)))
    for group in (groups == number for number in range(groups.max() + 1)):
        observed = incidence(scored.time[group], scored.event[group]).loc[:year].iloc[-1]
        known = scored.time[group].max() >= year or observed == 1
        rows.append(
            {"predicted": risks[group].mean(), "observed": observed if known else np.nan, "n": group.sum()}
        )
    return pd.DataFrame(rows)


def decision_curve(scored: Scored, year: int, thresholds: np.ndarray) -> pd.DataFrame:
    """Return the net benefit of acting on those whose risk is above each threshold, and of acting on all."""
    whole, status = Resamples(scored), scored.status(year)
    ill = np.zeros(len(status))
    ill[scored.cases] = whole.case_factors[:, 0] * (status[scored.cases] == 1)
    well, risks = (status == 0) * whole.year_factor(year), scored.risks[:, year - 1]
    odds, above = thresholds / (1 - thresholds), [risks > threshold for threshold in thresholds]
    model = np.array([ill[rows].sum() for rows in above]) - odds * [well[rows].sum() for rows in above]
    everyone = ill.sum() - odds * well.sum()
    return pd.DataFrame(
        {"threshold": thresholds, "net_benefit": model / len(ill), "acting_on_all": everyone / len(ill)}
    )
