"""Statistics with intervals from resampling women, and paired differences between them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from mammo_io.cohort import resample_women
from mammo_risk.evaluation.scored import LAST, Resamples, Scored
from mammo_risk.evaluation.statistics import Statistic, at_threshold, auc, cause_if_undefined

RESAMPLES, _FEW_WOMEN = 1000, 10
FEW = f"a class has fewer than {_FEW_WOMEN} women, so the interval is too narrow"


@dataclass(frozen=True)
class Estimate:
    """A metric with its 95% interval, over ``n`` rows of which ``events`` have a diagnosis.

    ``remark`` says what is amiss with the value or the interval.
    """

    metric: str
    value: float
    low: float
    high: float
    n: int
    events: int
    remark: str
    women: int
    women_with_event: int
    samples: np.ndarray = field(repr=False, compare=False)

    def row(self) -> dict[str, Any]:
        """Return its cells of `metrics.csv`."""
        return {name: value for name, value in vars(self).items() if name != "samples"}


def interval(samples: np.ndarray) -> tuple[float, float]:
    """Return the percentiles over the resamples in which the statistic is defined."""
    defined = samples[np.isfinite(samples)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return low, high


def _estimate(statistic: Statistic, scored: Scored, value: float, samples: np.ndarray) -> Estimate:
    remark, nothing = "", np.full_like(samples, np.nan)
    women = [
        np.count_nonzero(np.bincount(scored.woman[rows])) for rows in (statistic.cases, statistic.others)
    ]
    if cause := cause_if_undefined(statistic, value):
        value, samples, remark = np.nan, nothing, f"undefined: {cause}"
    elif min(women) < 2:
        samples, remark = nothing, "no interval: a class has fewer than two women"
    elif min(women) < _FEW_WOMEN:
        remark = FEW
    low, high = interval(samples)
    if statistic.name.startswith(("c_index", "auc")) and high < 0.5 and not remark:
        remark = "below chance: are the scores reversed? Higher must mean higher risk"
    return Estimate(
        metric=statistic.name,
        value=value,
        low=low,
        high=high,
        n=int(statistic.rows.sum()),
        events=int(statistic.cases.sum()),
        remark=remark,
        women=int(np.count_nonzero(np.bincount(scored.woman[statistic.rows]))),
        women_with_event=int(women[0]),
        samples=samples,
    )


def estimate(scored: Scored, statistics: Iterable[Statistic], seed: int = 0) -> dict[str, Estimate]:
    """Tables of the same women get the same resamples, whatever their order, so their samples pair up."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        wanted = list(statistics)

        def under(drawn: Resamples) -> list[np.ndarray]:
            return [statistic.values(drawn) for statistic in wanted]

        batches = [
            under(Resamples(scored, weights)) for weights in resample_women(scored.women, RESAMPLES, seed)
        ]
        found = zip(wanted, np.ravel(under(Resamples(scored))).tolist(), np.hstack(batches), strict=True)
    return {statistic.name: _estimate(statistic, scored, *rest) for statistic, *rest in found}


def mean_over_repeats(
    rows: pd.DataFrame, scores: np.ndarray, threshold: float, seed: int
) -> dict[str, Estimate]:
    """Return the AUC and the shares at a threshold, averaged over ``(repeats, rows)`` scores."""
    each = [Scored.of(rows.assign(score=repeat)) for repeat in scores]

    def mean(alike: tuple[Statistic, ...]) -> Statistic:
        return replace(alike[0], values=lambda drawn: np.mean([one.values(drawn) for one in alike], axis=0))

    statistics = zip(*([auc(one, LAST), *at_threshold(one, LAST, threshold)] for one in each), strict=True)
    return estimate(each[0], map(mean, statistics), seed)


def bootstrap_p(differences: np.ndarray) -> float:
    """Return the two-sided p-value that agrees with the percentile interval."""
    defined = differences[np.isfinite(differences)]
    if not len(defined):
        return np.nan
    return min(1, 2 * (1 + min((defined <= 0).sum(), (defined >= 0).sum())) / (1 + len(defined)))


def delong_p(is_case: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """Return the two-sided p-value for equal AUCs (DeLong et al. 1988). Rows must be independent."""
    if min(is_case.sum(), (~is_case).sum()) < 2:
        return np.nan
    scores, variance = pd.DataFrame(np.column_stack([first, second])), 0.0
    ranks = scores.rank()
    for rows in (~is_case, is_case):
        beaten = (ranks[rows] - scores[rows].rank()).to_numpy().T / (~rows).sum()
        variance += np.var(beaten[0] - beaten[1], ddof=1) / rows.sum()
    difference = np.mean(beaten[0] - beaten[1])
    return float(2 * ndtr(-abs(difference) / variance**0.5) if variance else difference == 0)
