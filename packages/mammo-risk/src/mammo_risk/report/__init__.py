"""An assessment as a page, with its tables and figures, and the parts from which to build other reports."""

from mammo_risk.report.document import REPORT_FOLDER, CaptionedFigure, Exhibit, write_document
from mammo_risk.report.figures import RocCurve, roc_figure, sweep_figure
from mammo_risk.report.page import assess_and_report, write_report
from mammo_risk.report.prose import cautions, omissions
from mammo_risk.report.tables import metric_label, summary_table, with_interval

__all__ = [
    "REPORT_FOLDER",
    "CaptionedFigure",
    "Exhibit",
    "RocCurve",
    "assess_and_report",
    "cautions",
    "metric_label",
    "omissions",
    "roc_figure",
    "summary_table",
    "sweep_figure",
    "with_interval",
    "write_document",
    "write_report",
]
