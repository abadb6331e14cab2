"""Metrics for any model's predictions. `mammo_risk.report` shows them."""

from mammo_risk.evaluation.assessment import Assessment, assess, evaluate
from mammo_risk.evaluation.baselines import acquisition_baseline, cox_baselines, factor_column
from mammo_risk.evaluation.estimates import RESAMPLES, Estimate, mean_over_repeats
from mammo_risk.evaluation.inputs import Predictions, read_predictions

__all__ = [
    "RESAMPLES",
    "Assessment",
    "Estimate",
    "Predictions",
    "acquisition_baseline",
    "assess",
    "cox_baselines",
    "evaluate",
    "factor_column",
    "mean_over_repeats",
    "read_predictions",
]
