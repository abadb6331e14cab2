"""Metrics and a report for any model's predictions."""

from mammo_risk.evaluation.assessment import Assessment, assess
from mammo_risk.evaluation.baselines import acquisition_baseline, cox_baselines
from mammo_risk.evaluation.notes import cautions
from mammo_risk.evaluation.prediction_files import read_models
from mammo_risk.report.page import evaluate, write_report
from mammo_risk.report.wording import omissions, summary_table

__all__ = [
    "Assessment",
    "acquisition_baseline",
    "assess",
    "cautions",
    "cox_baselines",
    "evaluate",
    "omissions",
    "read_models",
    "summary_table",
    "write_report",
]
