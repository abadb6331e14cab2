"""Metrics and a report for any model's predictions."""

from mammo_risk.evaluation.assessment import Assessment, assess
from mammo_risk.evaluation.baselines import cox_baselines
from mammo_risk.evaluation.report import evaluate, write_report
from mammo_risk.evaluation.wording import cautions, summary_table
from mammo_risk.predictions import read_models

__all__ = [
    "Assessment",
    "assess",
    "cautions",
    "cox_baselines",
    "evaluate",
    "read_models",
    "summary_table",
    "write_report",
]
