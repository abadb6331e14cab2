"""C-index and AUCs, with intervals from resampling women."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mammo_io.cohort import resample_women, year_status
from mammo_kernels.concordance import weighted_concordance
from mammo_risk.predictions import RISK_COLUMNS, YEARS

RESAMPLES = 1000


@dataclass(frozen=True)
class Comparison:
    """The rows that one metric ranks. For an AUC, ``time`` is 0 for cases and 1 for the others."""

    rows: np.ndarray
    time: np.ndarray
    event: np.ndarray
    risk: np.ndarray

    @classmethod
    def of_classes(cls, status: np.ndarray, risk: np.ndarray) -> "Comparison":
        rows = np.flatnonzero(~np.isnan(status))
        return cls(rows, 1 - status[rows], status[rows] == 1, risk[rows])

    @classmethod
    def of_times(cls, time: np.ndarray, event: np.ndarray, risk: np.ndarray) -> "Comparison":
        """Follow-up is cut at the last predicted year."""
        rows, last = np.flatnonzero(~np.isnan(time)), YEARS[-1]
        return cls(rows, np.minimum(time[rows], last), (event[rows] == 1) & (time[rows] <= last), risk[rows])

    def value(self) -> float:
        """Return Harrell's C, or NaN if no pair can be compared."""
        return float(
            weighted_concordance(self.time, self.event, self.risk, 0 * self.rows, np.ones((1, 1)))[0]
        )

    def resampled(self, woman_of_row: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return weighted_concordance(self.time, self.event, self.risk, woman_of_row[self.rows], weights)


@dataclass(frozen=True)
class Estimate:
    """A metric with its 95% interval, over ``n`` rows. If it is NaN, ``remark`` says why."""

    metric: str
    value: float
    low: float
    high: float
    n: int
    events: int
    remark: str


def comparisons(predictions: pd.DataFrame) -> dict[str, Comparison]:
    """Return what each metric compares. One score serves every year; labels meet the five-year risk."""
    single = "score" in predictions
    risks = predictions[["score"] * len(YEARS) if single else RISK_COLUMNS].to_numpy(float).T
    if "label" in predictions:
        return {"auc": Comparison.of_classes(predictions.label.to_numpy(float), risks[-1])}
    time, event = predictions[["years_to_event", "event"]].to_numpy(float).T
    found = {"c_index": Comparison.of_times(time, event, risks[-1])}
    for year, risk in zip(YEARS, risks, strict=True):
        found[f"auc_{year}"] = Comparison.of_classes(year_status(time, event, year), risk)
    if single:
        found["auc"] = found[f"auc_{YEARS[-1]}"]
    return found


def _estimate(metric: str, comparison: Comparison, woman_of_row: np.ndarray, samples: np.ndarray) -> Estimate:
    value, low, high, remark = comparison.value(), np.nan, np.nan, ""
    women = woman_of_row[comparison.rows]
    if np.isnan(value):
        remark = "undefined: " + (
            "nobody to compare the cases with" if comparison.event.any() else "no cases"
        )
    elif min(len(set(women[comparison.event])), len(set(women[comparison.time > comparison.time.min()]))) < 2:
        remark = "no interval: a class has only one woman"
    else:
        low, high = np.nanpercentile(samples, [2.5, 97.5])
    return Estimate(metric, value, low, high, len(women), int(comparison.event.sum()), remark)


def discrimination(predictions: pd.DataFrame, *, seed: int = 0) -> list[Estimate]:
    """Return the metrics of a table like `read_predictions`'s. Higher scores mean higher risk.

    Intervals are percentiles over the resamples in which the metric is defined.
    """
    compared = comparisons(predictions)
    woman_of_row, batches = resample_women(predictions.patient_id, RESAMPLES, seed)
    samples = np.hstack(
        [[c.resampled(woman_of_row, weights) for c in compared.values()] for weights in batches]
    )
    return [
        _estimate(metric, comparison, woman_of_row, values)
        for (metric, comparison), values in zip(compared.items(), samples, strict=True)
    ]
