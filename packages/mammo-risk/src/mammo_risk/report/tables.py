"""Rows of `metrics.csv` and `differences.csv`, as tables for people.

``metrics`` is rows of `Assessment.metrics`, and ``differences`` is rows of `Assessment.differences`.
"""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from mammo_risk.evaluation.statistics import YEARLY_KINDS, Kind
from mammo_risk.evaluation.subgroups import EVERYONE
from mammo_risk.years import YEARS

YEARLY_AUCS = [Kind.AUC.at(year) for year in YEARS]

_NO_VALUE = "–"
_LEAST_P_SHOWN = 0.001
_KIND_LABELS = {
    Kind.C_INDEX: "C-index",
    Kind.UNO_C_INDEX: "Uno's C",
    Kind.PAPER_C_INDEX: "The paper's C",
    Kind.AUC: "AUC",
    Kind.BRIER: "Brier score",
    Kind.OBSERVED_OVER_EXPECTED: "Observed / expected",
    Kind.CALIBRATION_SLOPE: "Calibration slope",
    Kind.ACCURACY: "Accuracy",
    Kind.SENSITIVITY: "Sensitivity",
    Kind.SPECIFICITY: "Specificity",
}
_PLAIN_LABELS = {kind.value: label for kind, label in _KIND_LABELS.items()}
_YEARLY_LABELS = {
    kind.at(year): f"{_KIND_LABELS[kind]}, year {year}" for kind in YEARLY_KINDS for year in YEARS
}
_LABELS = _PLAIN_LABELS | _YEARLY_LABELS


def metric_label(metric: str) -> str:
    """Return what a table or a figure calls a metric.

    Args:
        metric: Its name in `metrics.csv`. Any other name is returned as it is.

    Examples:
        >>> metric_label("calibration_slope_2")
        'Calibration slope, year 2'
    """
    return _LABELS.get(metric, metric)


def with_interval(value: float, low: float, high: float, digits: str = ".3f") -> str:
    """Return a cell for a table. It has true minus signs: a spreadsheet takes a hyphen for a formula.

    Args:
        value: The estimate. NaN gives a dash.
        low: The lower end of its interval, or NaN if it has none.
        high: The upper end.
        digits: The format of each number.

    Examples:
        >>> with_interval(-0.5, -1, 0.25, ".2f")
        '−0.50 (−1.00 to 0.25)'
    """
    if pd.isna(value):
        return _NO_VALUE
    text = f"{value:{digits}}"
    if pd.notna(low):
        text += f" ({low:{digits}} to {high:{digits}})"
    return text.replace("-", "−")


def of_everyone(metrics: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that are not of a subgroup."""
    return metrics[metrics.subgroup == EVERYONE]


def without_repeated_auc(metrics: pd.DataFrame) -> pd.DataFrame:
    """Drop the plain ``auc`` of the models that have one for each year, since it repeats ``auc_5``."""
    models_with_years = metrics.model[metrics.metric.isin(YEARLY_AUCS)]
    is_repeat = (metrics.metric == Kind.AUC.value) & metrics.model.isin(models_with_years)
    return metrics[~is_repeat]


def _counted_row(shown: Sequence[Any]) -> Any:
    """Return the row whose counts stand for a line: the first, or among yearly AUCs the last with a value.

    ``shown`` is one or more rows of `metrics.csv`, from ``itertuples``, in the order of the line's columns.
    If no yearly AUC has a value, the last is returned.
    """
    if shown[0].metric != YEARLY_AUCS[0]:
        return shown[0]
    defined = [row for row in shown if pd.notna(row.value)]
    return defined[-1] if defined else shown[-1]


def wide_table(metrics: pd.DataFrame, wanted: Sequence[str], keys: Sequence[str]) -> pd.DataFrame:
    """Return a line for each value of the columns ``keys``, with counts and a column for each wanted metric.

    ``metrics`` must have only wanted metrics, each at most once for a line. The counts and the metrics are
    text, and a cell is empty where its line lacks that metric.
    """
    lines = []
    for key_values, rows in metrics.groupby(list(keys), sort=False):
        by_metric = {row.metric: row for row in rows.itertuples()}
        shown = [by_metric[metric] for metric in wanted if metric in by_metric]
        counted = _counted_row(shown)
        line = {key.capitalize(): value for key, value in zip(keys, key_values, strict=True)}
        line["Rows"] = f"{counted.n:,}"
        line["Rows with cancer"] = f"{counted.events:,}"
        line["Women with cancer"] = f"{counted.women_with_event:,}"
        for row in shown:
            line[metric_label(row.metric)] = with_interval(row.value, row.low, row.high)
        lines.append(line)
    return pd.DataFrame(lines).fillna("")


def summary_table(metrics: pd.DataFrame) -> pd.DataFrame:
    """Return a short table to print: a line for each model's C-index and for each of its AUCs.

    Args:
        metrics: `Assessment.metrics`. Subgroups are left out.
    """
    rows = without_repeated_auc(of_everyone(metrics))
    rows = rows[rows.metric.isin([Kind.C_INDEX.value, Kind.AUC.value, *YEARLY_AUCS])].reset_index(drop=True)
    table = pd.DataFrame(
        {
            "Model": rows.model,
            "Metric": rows.metric.map(metric_label),
            "Value (95% interval)": [
                with_interval(row.value, row.low, row.high) for row in rows.itertuples()
            ],
            "Rows": rows.n,
            "Women with cancer": rows.women_with_event,
        }
    )
    if rows.remark.any():
        table["Remark"] = rows.remark
    return table


def _p_value(p: float) -> str:
    """Return a cell for a p-value, which may be NaN."""
    if pd.isna(p):
        return _NO_VALUE
    if p < _LEAST_P_SHOWN:
        return f"< {_LEAST_P_SHOWN}"
    return f"{p:.3f}"


def difference_table(differences: pd.DataFrame) -> pd.DataFrame:
    """Return a line for each of these rows of `differences.csv`. A test that none has gets no column.

    Rows of pairs that were not compared must be left out.
    """
    cells = [with_interval(row.difference, row.low, row.high) for row in differences.itertuples()]
    table = pd.DataFrame(
        {
            "Model": differences.model,
            "Minus": differences.reference,
            "Metric": differences.metric.map(metric_label),
            "Difference": cells,
        }
    )
    if differences.p.notna().any():
        table["p"] = differences.p.map(_p_value)
    if differences.p_delong.notna().any():
        table["p, DeLong"] = differences.p_delong.map(_p_value)
    table["Rows"] = differences.n.map("{:,.0f}".format)
    return table
