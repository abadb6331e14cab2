"""The report's figures. Users' names are drawn as they are, never as mathematics."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from mammo_risk.evaluation.curves import incidence, risk_groups
from mammo_risk.evaluation.scored import LAST, Scored
from mammo_risk.report.wording import label

_GUIDE: dict[str, Any] = {"color": "0.6", "linestyle": "dashed", "linewidth": 1}


def _plain(name: str) -> str:
    return (name if len(name) <= 48 else f"{name[:23]}…{name[-24:]}").replace("$", r"\$")


def _style(names: Sequence[str], name: str) -> dict:
    """A model looks the same in every figure, and differs from the next in print too."""
    number = list(names).index(name)
    return {"color": colormaps["tab10"](number % 10), "linestyle": ("-", "--", "-.", ":")[number % 4]}


def _with_legend(x: str, y: str, names: Sequence[str], shown: Mapping[str, str]) -> tuple[Figure, Axes]:
    figure = Figure((7.6, 4.2), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": x, "ylabel": y})
    lines = [Line2D([], [], **_style(names, name)) for name in shown]
    axes.legend(
        lines,
        map(_plain, shown.values()),
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        frameon=False,
        fontsize="small",
    )
    return figure, axes


def roc_figure(names: Sequence[str], curves: Mapping[str, tuple[np.ndarray, np.ndarray, str]]) -> Figure:
    """Each curve is whether rows are cases, their scores, and a label."""
    figure, axes = _with_legend(
        "1 − specificity", "Sensitivity", names, {name: c[2] for name, c in curves.items()}
    )
    axes.plot([0, 1], [0, 1], **_GUIDE)
    axes.set_aspect(1)
    for name, (is_case, scores, _) in curves.items():
        levels = np.unique(-scores, return_inverse=True)[1]
        rates = (np.r_[0, np.bincount(levels, rows).cumsum() / rows.sum()] for rows in (~is_case, is_case))
        axes.plot(*rates, **_style(names, name))
    return figure


def calibration_figure(names: Sequence[str], curves: pd.DataFrame) -> Figure:
    figure, axes = _with_legend(
        "Predicted risk", "Observed risk", names, {name: name for name in curves.model}
    )
    top = 1.05 * curves[["predicted", "observed"]].max(axis=None) or 1
    axes.plot([0, top], [0, top], **_GUIDE)
    axes.set_aspect(1)
    for name, curve in curves.groupby("model"):
        axes.plot(curve.predicted, curve.observed, marker="o", markersize=4, **_style(names, name))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure


def decision_figure(names: Sequence[str], curves: pd.DataFrame) -> Figure:
    figure, axes = _with_legend(
        "Risk above which one would act", "Net benefit", names, {name: name for name in curves.model}
    )
    first = curves[curves.model == curves.model.iloc[0]]
    axes.plot(first.threshold, first.acting_on_all, **_GUIDE)
    axes.axhline(0, color="0.6", linewidth=1)
    for name, curve in curves.groupby("model"):
        axes.plot(curve.threshold, curve.net_benefit, **_style(names, name))
    top = max(curves[["net_benefit", "acting_on_all"]].max(axis=None), 1e-3)
    axes.set_ylim(-0.15 * top, 1.1 * top)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def incidence_figure(models: Mapping[str, Scored]) -> Figure:
    columns = min(len(models), 4 if len(models) > 6 else 3)
    rows = -(-len(models) // columns)
    figure = Figure((min(8.4, 2 + 3 * columns), 0.8 + 2.3 * rows), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, (name, scored) in zip(panels, models.items(), strict=False):
        groups = risk_groups(scored.risks[:, -1], 3)
        for number in range(groups.max(), -1, -1):
            curve = incidence(scored, groups == number)
            shade = colormaps["magma_r"](0.25 + 0.65 * number / max(groups.max(), 1))
            axes.step(
                curve.index, curve, where="post", color=shade, label=f"n = {(groups == number).sum():,}"
            )
        axes.set(xlim=(0, LAST), xticks=range(LAST + 1))
        axes.set_title(_plain(name), size="medium")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(fontsize="x-small", frameon=False, loc="upper left")
    for axes in panels[len(models) :]:
        axes.remove()
    figure.supxlabel("Years after the exam", size="medium")
    figure.supylabel("Diagnosed", size="medium")
    return figure


def subgroup_figure(names: Sequence[str], rows: pd.DataFrame, measure: str) -> Figure:
    """``rows`` has one row of `metrics.csv` for each model and subgroup."""
    figure, axes = _with_legend(measure, "", names, {name: name for name in rows.model})
    groups, models = list(dict.fromkeys(rows.subgroup)), list(dict.fromkeys(rows.model))
    figure.set_figheight(max(1.1 + len(groups) * (0.25 + 0.1 * len(models)), 1 + 0.22 * len(models)))
    axes.axvline(0.5, **_GUIDE)
    for name, own in rows.groupby("model"):
        heights = own.subgroup.map(groups.index) + 0.7 * ((models.index(name) + 0.5) / len(models) - 0.5)
        style = _style(names, name)
        axes.hlines(heights, own.low, own.high, **style)
        axes.plot(own.value, heights, "o", markersize=4, color=style["color"])
    axes.set_yticks(range(len(groups)), map(_plain, groups))
    axes.set_ylim(len(groups) - 0.5, -0.5)
    return figure


def sweep_figure(rows: pd.DataFrame, metrics: Sequence[str], setting: str) -> Figure:
    """``rows`` is from `metrics.csv`, with the setting's value as each model's name."""
    figure, axes = _with_legend(setting, "", metrics, {metric: label(metric) for metric in metrics})
    values = list(dict.fromkeys(rows.model))
    for number, metric in enumerate(metrics):
        own, style = rows[(rows.metric == metric) & (rows.subgroup == "all")], _style(metrics, metric)
        places = own.model.map(values.index) + 0.05 * (number - len(metrics) / 2)
        axes.vlines(places, own.low, own.high, color=style["color"], linewidth=0.6)
        axes.plot(places, own.value, marker="o", markersize=4, **style)
    axes.set_xticks(range(len(values)), values)
    return figure
