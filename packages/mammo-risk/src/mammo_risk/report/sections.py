"""The sections of the report on an assessment. Each function returns None if there is nothing to show."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mammo_io.pages import Section
from mammo_risk.evaluation.assessment import Assessment
from mammo_risk.evaluation.statistics import C_INDICES, CALIBRATION_KINDS, THRESHOLD_KINDS, Kind, metric_name
from mammo_risk.evaluation.subgroups import EVERYONE
from mammo_risk.predictions import ENRICHED, RANKING
from mammo_risk.report import figures
from mammo_risk.report.curve_tables import CurveTables, models_with_curves
from mammo_risk.report.document import CaptionedFigure, Exhibit
from mammo_risk.report.prose import SENTENCES, explain_notes, remarks_on_metrics, year_in_captions
from mammo_risk.report.tables import (
    YEARLY_AUCS,
    difference_table,
    metric_label,
    of_everyone,
    wide_table,
    without_repeated_auc,
)


def _metrics_exhibit(
    name: str,
    title: str,
    metrics: pd.DataFrame,
    wanted: Sequence[str],
    *,
    keys: Sequence[str] = ("model",),
    notice: str = "",
    notes: Sequence[str] = (),
    drawn: Mapping[str, CaptionedFigure] | None = None,
) -> Exhibit | None:
    """Return a table of the ``wanted`` metrics with a line for each value of ``keys``, and their remarks.

    Args:
        name: The stem of the table's files.
        title: The section's heading.
        metrics: Rows of `metrics.csv`. If none is wanted, the result is None.
        wanted: Names of metrics, in the order of the columns.
        keys: Columns of ``metrics``.
        notice: The section's notice, or empty for none.
        notes: They come before the remarks.
        drawn: Any figures, by the stem of their files.
    """
    shown = metrics[metrics.metric.isin(wanted)]
    if shown.empty:
        return None
    table = wide_table(shown, wanted, keys)
    section = Section(title, notice, table=table, notes=[*notes, *remarks_on_metrics(shown)])
    return Exhibit(name, section, drawn or {})


def concordance(assessment: Assessment) -> Exhibit | None:
    """Return the C-indices, with the incidence by thirds of risk."""
    with_times = {name: scored for name, scored in assessment.scored.items() if scored.has_times}
    if not with_times:
        return None
    drawn = {
        "kaplan_meier": CaptionedFigure(SENTENCES.incidence_caption(), figures.incidence_figure(with_times))
    }
    return _metrics_exhibit(
        "concordance", "Concordance", of_everyone(assessment.metrics), C_INDICES, drawn=drawn
    )


def _roc_curves(assessment: Assessment) -> dict[str, figures.RocCurve]:
    """Return each model's curve at the horizon, over the rows whose status is known then."""
    values = of_everyone(assessment.metrics).set_index(["model", "metric"]).value
    curves = {}
    for name, (scored, year) in models_with_curves(assessment).items():
        status = scored.status(year)
        known = ~np.isnan(status)
        area = values[name, metric_name(Kind.AUC, scored, year)]
        curves[name] = figures.RocCurve(status[known] == 1, scored.risk(year)[known], f"{name} ({area:.2f})")
    return curves


def aucs(assessment: Assessment) -> Exhibit | None:
    """Return the AUCs, with the ROC curves."""
    metrics = without_repeated_auc(of_everyone(assessment.metrics))
    year = year_in_captions(assessment)
    figure = figures.roc_figure(list(assessment.models), _roc_curves(assessment))
    return _metrics_exhibit(
        "auc",
        "Area under the ROC curve",
        metrics,
        [*YEARLY_AUCS, Kind.AUC],
        notes=[SENTENCES.counts_of_last_auc()] if year else [],
        drawn={"roc": CaptionedFigure(SENTENCES.roc_caption(year), figure)},
    )


def at_threshold(assessment: Assessment) -> Exhibit | None:
    """Return the accuracy, sensitivity and specificity."""
    title = SENTENCES.threshold_title(year_in_captions(assessment))
    return _metrics_exhibit("threshold", title, of_everyone(assessment.metrics), THRESHOLD_KINDS)


def _calibration_notice(assessment: Assessment, curves: CurveTables) -> str:
    """Return what a reader must know before she trusts the calibration.

    It is empty if there is nothing to say.
    """
    judged = {name: rows for name, rows in assessment.models.items() if assessment.scored[name].has_chances}
    sentences = explain_notes(judged, RANKING) + explain_notes(assessment.models, ENRICHED)
    if not all(assessment.scored[name].has_times for name in judged):
        sentences.append(SENTENCES.calibration_of_labels())
    if curves.decision is None:
        sentences.append(SENTENCES.no_decision_curve())
    return " ".join(sentences)


def calibration(assessment: Assessment, curves: CurveTables) -> Exhibit | None:
    """Return the calibration at the horizon, with the calibration and decision curves."""
    names = list(assessment.models)
    year = year_in_captions(assessment)
    drawn = {}
    if curves.calibration is not None:
        figure = figures.calibration_figure(names, curves.calibration)
        drawn["calibration"] = CaptionedFigure(SENTENCES.calibration_caption(year), figure)
    if curves.decision is not None:
        figure = figures.decision_figure(names, curves.decision)
        drawn["decision"] = CaptionedFigure(SENTENCES.decision_caption(year), figure)
    at_horizon = [kind.at(assessment.horizon) for kind in CALIBRATION_KINDS]
    return _metrics_exhibit(
        "calibration",
        "Calibration",
        of_everyone(assessment.metrics),
        [*at_horizon, *CALIBRATION_KINDS],
        notice=_calibration_notice(assessment, curves),
        drawn=drawn,
    )


def without_calibration(assessment: Assessment) -> Section | None:
    """Return a note that names the models whose numbers are no chances."""
    names = [name for name, scored in assessment.scored.items() if not scored.has_chances]
    if not names:
        return None
    return Section("", notes=[SENTENCES.no_calibration(names)])


def differences(assessment: Assessment) -> Exhibit | None:
    """Return the differences in the C-index and in the AUC at the horizon, and why any pair has none."""
    rows = assessment.differences
    if rows.empty:
        return None
    is_shown = rows.metric.isin([Kind.C_INDEX, Kind.AUC.at(assessment.horizon), Kind.AUC])
    is_not_compared = rows.metric.isna()
    remarked = rows[(is_shown | is_not_compared) & (rows.remark != "")]
    remarks = remarked[["model", "reference", "remark"]].drop_duplicates()
    notes = [SENTENCES.remark_on_pair(row.model, row.reference, row.remark) for row in remarks.itertuples()]
    table = difference_table(rows[is_shown]) if is_shown.any() else None
    return Exhibit("differences", Section("Paired differences", table=table, notes=notes))


def _metrics_by(assessment: Assessment, column: str) -> pd.DataFrame:
    """Return the metrics of one column's subgroups, group by group, with just the group in ``subgroup``.

    ``column`` must be one that the assessment has subgroups of. A group called "all" keeps its full label.
    """
    shown_as = {}
    for label, subgroup in assessment.subgroups.items():
        if subgroup.column == column:
            # A group that happens to be called "all" must not pass for everyone.
            shown_as[label] = label if subgroup.group == EVERYONE else subgroup.group
    metrics = without_repeated_auc(assessment.metrics)
    by_group = [metrics[metrics.subgroup == label].assign(subgroup=name) for label, name in shown_as.items()]
    return pd.concat(by_group)


def by_subgroup(assessment: Assessment, column: str, file_name: str) -> Exhibit | None:
    """Return the main metrics in each group of a column, with a figure. Both are saved as ``file_name``.

    ``column`` is as for `_metrics_by`, and ``file_name`` has no suffix.
    """
    metrics = _metrics_by(assessment, column)
    plotted = metrics[metrics.metric.isin([Kind.C_INDEX, Kind.AUC])]
    measure = " or ".join(metric_label(metric) for metric in plotted.metric.unique())
    figure = figures.subgroup_figure(list(assessment.models), plotted, measure)
    year = assessment.horizon
    return _metrics_exhibit(
        file_name,
        f"By {column}",
        metrics,
        [Kind.C_INDEX, Kind.AUC.at(year), Kind.AUC, Kind.OBSERVED_OVER_EXPECTED.at(year)],
        keys=("subgroup", "model"),
        drawn={file_name: CaptionedFigure(SENTENCES.subgroup_caption(measure), figure)},
    )
