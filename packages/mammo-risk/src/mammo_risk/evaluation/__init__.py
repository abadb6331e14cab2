"""Metrics and a report for any model's predictions."""

from mammo_risk.evaluation.metrics import Estimate, discrimination
from mammo_risk.evaluation.report import cautions, evaluate, read_models, summary_table

__all__ = [
    "Estimate",
    "cautions",
    "discrimination",
    "evaluate",
    "read_models",
    "summary_table",
]
