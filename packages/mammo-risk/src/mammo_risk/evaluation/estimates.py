"""Statistics with intervals from resampling women."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mammo_io.cohort import resample_women
from mammo_risk.evaluation.discrimination import at_threshold, auc
from mammo_risk.evaluation.resampling import Resamples
from mammo_risk.evaluation.scored import LAST_YEAR, Scored
from mammo_risk.evaluation.statistics import RANKING_KINDS, Kind, Statistic

RESAMPLES = 1000
"""How many resamples of the women each interval is taken from."""

_PERCENTILES = (2.5, 97.5)
_FEW_WOMEN = 10
_CHANCE = 0.5
_CSV_COLUMNS = ("metric", "value", "low", "high", "n", "events", "remark", "women", "women_with_event")


class Interval(NamedTuple):
    """The ends of a 95% interval."""

    low: float
    high: float


class Basis(NamedTuple):
    """What an estimate was made from, which decides whether it can be paired with another."""

    scored: Scored
    kind: Kind
    horizon: float
    seed: int


@dataclass(frozen=True)
class Estimate:
    """A statistic with its 95% interval from resampling women.

    Attributes:
        metric: Its name in `metrics.csv`, such as ``auc_5``.
        value: Its value on all rows.
        low: The 2.5th percentile over the resamples. NaN if the cases or the others are of only one woman.
        high: The 97.5th percentile, likewise.
        n: How many rows it uses.
        events: How many of those have a diagnosis by the horizon.
        remark: What is amiss with the value or the interval. Empty if nothing is.
        women: How many women the ``n`` rows are of.
        women_with_event: How many women the ``events`` are of.
        is_too_narrow: Whether there is an interval, but from under ten women among the cases or the others.
        samples: ``(1000,)``: its value in each resample, or NaN where it is undefined.
        basis: The rows, horizon and seed that it was made from, for pairing it with another.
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
    is_too_narrow: bool = field(repr=False)
    samples: np.ndarray = field(repr=False, compare=False)
    basis: Basis = field(repr=False, compare=False)

    def row(self) -> dict[str, Any]:
        """Return its cells of `metrics.csv`, by column."""
        return {column: getattr(self, column) for column in _CSV_COLUMNS}


def interval(samples: np.ndarray) -> Interval:
    """Return the 95% interval of a statistic's values in the resamples, or NaNs if none is finite.

    It is the percentiles of the finite values.
    """
    defined = samples[np.isfinite(samples)]
    if not len(defined):
        return Interval(np.nan, np.nan)
    return Interval(*np.percentile(defined, _PERCENTILES).tolist())


def _summarise(
    statistic: Statistic, scored: Scored, seed: int, value: float, samples: np.ndarray
) -> Estimate:
    """Return the estimate from a statistic's value on all rows and its values in the resamples.

    ``samples`` is ``(RESAMPLES,)``, drawn with ``seed``. An undefined statistic gets NaN for its value and
    its samples. With under two women among the cases or the others, only the samples become NaN.
    """
    women_with_event = scored.women_among(statistic.cases)
    women_in_smaller_class = min(women_with_event, scored.women_among(statistic.others))
    remark = ""
    is_too_narrow = False
    if cause := statistic.cause_if_undefined(value):
        value = np.nan
        samples = np.full_like(samples, np.nan)
        remark = f"undefined: {cause}"
    elif women_in_smaller_class < 2:
        samples = np.full_like(samples, np.nan)
        remark = "no interval: a class has fewer than two women"
    elif women_in_smaller_class < _FEW_WOMEN:
        is_too_narrow = True
        remark = f"a class has fewer than {_FEW_WOMEN} women, so the interval is too narrow"

    low, high = interval(samples)
    if not remark and statistic.kind in RANKING_KINDS and high < _CHANCE:
        remark = "below chance: are the scores reversed? Higher must mean higher risk"
    return Estimate(
        metric=statistic.name,
        value=value,
        low=low,
        high=high,
        n=int(statistic.rows.sum()),
        events=int(statistic.cases.sum()),
        remark=remark,
        women=scored.women_among(statistic.rows),
        women_with_event=women_with_event,
        is_too_narrow=is_too_narrow,
        samples=samples,
        basis=Basis(scored, statistic.kind, statistic.horizon, seed),
    )


def _values_in(resamples: Resamples, statistics: Sequence[Statistic]) -> np.ndarray:
    """Return ``(statistics, K)``: each one's value in each resample, not finite where it is undefined."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # What is undefined becomes NaN.
        return np.array([statistic.values(resamples) for statistic in statistics])


def estimate(scored: Scored, statistics: Sequence[Statistic], seed: int = 0) -> dict[str, Estimate]:
    """Return an estimate for each of these statistics of ``scored``, by name.

    With one seed, tables of the same women get the same resamples in any order, so their samples pair up.
    """
    values = _values_in(Resamples(scored), statistics)[:, 0].tolist()
    batches = resample_women(scored.women, RESAMPLES, seed)
    samples = np.hstack([_values_in(Resamples(scored, weights), statistics) for weights in batches])
    return {
        statistic.name: _summarise(statistic, scored, seed, values[number], samples[number])
        for number, statistic in enumerate(statistics)
    }


def _mean_of(repeats: Sequence[Statistic]) -> Statistic:
    """Return the mean of one statistic over several sets of scores for the same rows.

    All but its values are those of the first.
    """

    def values(resamples: Resamples) -> np.ndarray:
        return np.mean([statistic.values(resamples) for statistic in repeats], axis=0)

    return replace(repeats[0], values=values)


def mean_over_repeats(
    rows: pd.DataFrame, scores: np.ndarray, threshold: float, seed: int
) -> dict[str, Estimate]:
    """Average a classifier's metrics over the repeats of a cross-validation.

    Args:
        rows: N rows with ``patient_id`` and ``label``.
        scores: ``(repeats, N)``. Higher means higher risk.
        threshold: A score above it calls a case.
        seed: Fixes the resamples.

    Returns:
        The ``auc``, ``accuracy``, ``sensitivity`` and ``specificity``, by those names.
    """
    repeats = [Scored.of(rows.assign(score=repeat)) for repeat in scores]
    by_repeat = [[auc(scored, LAST_YEAR), *at_threshold(scored, LAST_YEAR, threshold)] for scored in repeats]
    by_kind = zip(*by_repeat, strict=True)
    return estimate(repeats[0], [_mean_of(statistics) for statistics in by_kind], seed)
