"""What every statistic has in common. `discrimination` and `calibration` define them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from mammo_risk.evaluation.resampling import Resamples, YearSums
from mammo_risk.evaluation.scored import Scored

_NO_CASES = "no cases"
_NO_OTHERS = "nobody to compare the cases with"

Values = Callable[[Resamples], np.ndarray]
"""Takes K resamples, and returns a statistic's ``(K,)`` values in them, with NaN where it is undefined."""


class Kind(StrEnum):
    """The kinds of statistic, by their names in `metrics.csv`."""

    C_INDEX = "c_index"
    UNO_C_INDEX = "c_index_uno"
    PAPER_C_INDEX = "c_index_paper"
    AUC = "auc"
    BRIER = "brier"
    OBSERVED_OVER_EXPECTED = "observed_over_expected"
    CALIBRATION_SLOPE = "calibration_slope"
    ACCURACY = "accuracy"
    SENSITIVITY = "sensitivity"
    SPECIFICITY = "specificity"

    def at(self, year: float) -> str:
        """Return the name of this statistic for one year, such as ``auc_3``."""
        return f"{self}_{year:g}"


C_INDICES = (Kind.C_INDEX, Kind.UNO_C_INDEX, Kind.PAPER_C_INDEX)
CALIBRATION_KINDS = (Kind.BRIER, Kind.OBSERVED_OVER_EXPECTED, Kind.CALIBRATION_SLOPE)
THRESHOLD_KINDS = (Kind.ACCURACY, Kind.SENSITIVITY, Kind.SPECIFICITY)
YEARLY_KINDS = (Kind.AUC, *CALIBRATION_KINDS)
RANKING_KINDS = (*C_INDICES, Kind.AUC)  # For these, 0.5 is chance.


def metric_name(kind: Kind, scored: Scored, year: float) -> str:
    """Return the name in `metrics.csv`. It has the year only if there is such a statistic for each year."""
    if scored.has_times and kind in YEARLY_KINDS:
        return kind.at(year)
    return kind.value


@dataclass(frozen=True, kw_only=True)
class Statistic:
    """A statistic of one `Scored`, ready to be computed in any resamples.

    Attributes:
        name: From `metric_name`.
        kind: What it measures.
        horizon: The year up to which diagnoses count.
        values: Computes it.
        rows: ``(N,)`` mask of the rows that it uses.
        cases: ``(N,)`` mask of the rows with a diagnosis.
        others: ``(N,)`` mask of the rows that the cases are compared with.
        needs_cases: Whether it is undefined without cases.
        needs_others: Whether it is undefined without others.
        other_cause: Why it would be undefined although it has the rows that it needs.
    """

    name: str
    kind: Kind
    horizon: float
    values: Values
    rows: np.ndarray
    cases: np.ndarray
    others: np.ndarray
    needs_cases: bool = True
    needs_others: bool = True
    other_cause: str = _NO_OTHERS

    def cause_if_undefined(self, value: float) -> str | None:
        """Return why the statistic is undefined, given its value on all rows, or None if it is defined."""
        if self.needs_cases and not self.cases.any():
            return _NO_CASES
        if self.needs_others and not self.others.any():
            return _NO_OTHERS
        if not np.isfinite(value):
            return self.other_cause
        return None


def statistic_at_year(
    kind: Kind,
    scored: Scored,
    year: float,
    values: Values,
    *,
    needs_cases: bool = True,
    needs_others: bool = True,
    other_cause: str = _NO_OTHERS,
) -> Statistic:
    """Return a statistic that contrasts the rows with a diagnosis by that year and those with none.

    ``year`` is in years after the exam. The arguments from ``values`` on are as in `Statistic`.
    """
    status = scored.status(year)
    return Statistic(
        name=metric_name(kind, scored, year),
        kind=kind,
        horizon=year,
        values=values,
        rows=~np.isnan(status),
        cases=status == 1,
        others=status == 0,
        needs_cases=needs_cases,
        needs_others=needs_others,
        other_cause=other_cause,
    )


def ratio_of_sums(scored: Scored, year: float, numerators: np.ndarray, denominators: np.ndarray) -> Values:
    """Return a function that gives, in each resample, the ratio of two sums of ``(N,)`` terms.

    The sums are `YearSums`: they leave out the rows whose status at that year is unknown, and are corrected
    for censoring.
    """
    sums = YearSums(scored, year, np.array([numerators, denominators], float))

    def values(resamples: Resamples) -> np.ndarray:
        numerator, denominator = sums(resamples)
        return numerator / denominator

    return values
