"""The report's figures. ``names`` is always all of the report's models, whose order fixes each one's look."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from mammo_risk.evaluation.curves import incidence, risk_groups
from mammo_risk.evaluation.scored import LAST_YEAR, Scored
from mammo_risk.report.tables import metric_label, of_everyone

_GUIDE_LINE: dict[str, Any] = {"color": "0.6", "linestyle": "dashed", "linewidth": 1}
_LINE_STYLES = ("-", "--", "-.", ":")
_LONGEST_NAME = 48


class RocCurve(NamedTuple):
    """What one ROC curve is drawn from.

    Attributes:
        is_case: ``(N,)`` booleans, of which some are true and some false.
        scores: ``(N,)``. Higher means more likely a case.
        label: Its text in the legend.
    """

    is_case: np.ndarray
    scores: np.ndarray
    label: str


def _drawable(name: str) -> str:
    """Return a user's name for something, short enough to fit, and never to be drawn as mathematics."""
    if len(name) > _LONGEST_NAME:
        half = _LONGEST_NAME // 2
        name = f"{name[: half - 1]}…{name[-half:]}"
    return name.replace("$", r"\$")


def _style(names: Sequence[str], name: str) -> dict[str, Any]:
    """Return a model's colour and dashes. They are the same in every figure, and differ in print too.

    They are keyword arguments for a matplotlib line. ``name`` must be among ``names``.
    """
    number = list(names).index(name)
    colours = colormaps["tab10"]
    return {"color": colours(number % colours.N), "linestyle": _LINE_STYLES[number % len(_LINE_STYLES)]}


def _figure_with_legend(
    x_label: str, y_label: str, names: Sequence[str], legend: Mapping[str, str]
) -> tuple[Figure, Axes]:
    """Return empty axes with a legend beside them. ``legend`` has the text for each name that is drawn."""
    figure = Figure((7.6, 4.2), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": x_label, "ylabel": y_label})
    lines = [Line2D([], [], **_style(names, name)) for name in legend]
    texts = [_drawable(text) for text in legend.values()]
    axes.legend(lines, texts, loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False, fontsize="small")
    return figure, axes


def _legend_of_models(rows: pd.DataFrame) -> dict[str, str]:
    """Return a legend in which each ``model`` of these rows goes by its own name."""
    return {name: name for name in rows.model}


def _share_called(score_ranks: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the share of the masked rows that is called, as the threshold falls past each score in turn.

    ``score_ranks`` is ``(N,)`` integers, from 0 for the highest score, and ``rows`` is an ``(N,)`` mask with
    a true row. The result rises from 0 to 1, and has one more value than there are distinct scores.
    """
    called = np.bincount(score_ranks, rows).cumsum()
    return np.r_[0, called / rows.sum()]


def roc_figure(names: Sequence[str], curves: Mapping[str, RocCurve]) -> Figure:
    """Draw ROC curves.

    Args:
        names: All models of the report. A model's place among them fixes its colour.
        curves: The curves to draw, by the model's name.
    """
    legend = {name: curve.label for name, curve in curves.items()}
    figure, axes = _figure_with_legend("1 − specificity", "Sensitivity", names, legend)
    axes.plot([0, 1], [0, 1], **_GUIDE_LINE)
    axes.set_aspect(1)
    for name, curve in curves.items():
        _, score_ranks = np.unique(-curve.scores, return_inverse=True)  # 0 for the highest score.
        false_positive_rates = _share_called(score_ranks, ~curve.is_case)
        sensitivities = _share_called(score_ranks, curve.is_case)
        axes.plot(false_positive_rates, sensitivities, **_style(names, name))
    return figure


def calibration_figure(names: Sequence[str], curves: pd.DataFrame) -> Figure:
    """Draw the ``observed`` against the ``predicted`` risks, with a line for each ``model``.

    ``curves`` is `CurveTables.calibration`, with risks from 0 to 1.
    """
    figure, axes = _figure_with_legend("Predicted risk", "Observed risk", names, _legend_of_models(curves))
    highest = curves[["predicted", "observed"]].max(axis=None)
    top = 1.05 * highest if highest else 1
    axes.plot([0, top], [0, top], **_GUIDE_LINE)
    axes.set_aspect(1)
    for name, curve in curves.groupby("model"):
        axes.plot(curve.predicted, curve.observed, marker="o", markersize=4, **_style(names, name))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def decision_figure(names: Sequence[str], curves: pd.DataFrame) -> Figure:
    """Draw each ``model``'s ``net_benefit`` by ``threshold``, beside the first one's ``acting_on_all``.

    ``curves`` is `CurveTables.decision`, with at least one row.
    """
    legend = _legend_of_models(curves)
    figure, axes = _figure_with_legend("Risk above which one would act", "Net benefit", names, legend)
    first = curves[curves.model == curves.model.iloc[0]]
    axes.plot(first.threshold, first.acting_on_all, **_GUIDE_LINE)
    axes.axhline(0, color="0.6", linewidth=1)
    for name, curve in curves.groupby("model"):
        axes.plot(curve.threshold, curve.net_benefit, **_style(names, name))
    # Acting on everyone soon falls far below zero, which is cut off.
    top = max(curves[["net_benefit", "acting_on_all"]].max(axis=None), 1e-3)
    axes.set_ylim(-0.15 * top, 1.1 * top)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _draw_incidence(axes: Axes, name: str, scored: Scored) -> None:
    """Draw one model's panel: the share with a diagnosis over time, in each third of the five-year risk.

    A higher third is darker. ``name`` is the model's, and ``scored`` must have times, not labels.
    """
    groups = risk_groups(scored.risk(LAST_YEAR), 3)
    highest = groups.max()
    for number in range(highest, -1, -1):
        rows = groups == number
        curve = incidence(scored, rows)
        darkness = 0.25 + 0.65 * number / max(highest, 1)
        shade = colormaps["magma_r"](darkness)
        axes.step(curve.index, curve, where="post", color=shade, label=f"n = {rows.sum():,}")
    axes.set(xlim=(0, LAST_YEAR), xticks=range(LAST_YEAR + 1))
    axes.set_title(_drawable(name), size="medium")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(fontsize="x-small", frameon=False, loc="upper left")


def incidence_figure(models: Mapping[str, Scored]) -> Figure:
    """Draw the share with a diagnosis over time, in a panel for each model. All must have times.

    ``models`` has at least one, by name.
    """
    most_columns = 4 if len(models) > 6 else 3
    columns = min(len(models), most_columns)
    rows = math.ceil(len(models) / columns)
    width_inches = min(8.4, 2 + 3 * columns)
    height_inches = 0.8 + 2.3 * rows
    figure = Figure((width_inches, height_inches), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    for axes, (name, scored) in zip(panels, models.items(), strict=False):
        _draw_incidence(axes, name, scored)
    for unused in panels[len(models) :]:
        unused.remove()
    figure.supxlabel("Years after the exam", size="medium")
    figure.supylabel("Diagnosed", size="medium")
    return figure


def subgroup_figure(names: Sequence[str], rows: pd.DataFrame, measure: str) -> Figure:
    """Draw a forest plot, with a guide at 0.5 and ``measure`` as the label of its axis.

    ``rows`` has one row for each ``model`` and ``subgroup``, with its ``value``, ``low`` and ``high``.
    Subgroups run from the top in the order in which they first appear.
    """
    figure, axes = _figure_with_legend(measure, "", names, _legend_of_models(rows))
    groups = list(rows.subgroup.unique())
    models = list(rows.model.unique())
    inches_for_groups = 1.1 + len(groups) * (0.25 + 0.1 * len(models))
    inches_for_legend = 1 + 0.22 * len(models)
    figure.set_figheight(max(inches_for_groups, inches_for_legend))
    axes.axvline(0.5, **_GUIDE_LINE)
    for name, own in rows.groupby("model"):
        place_in_group = (models.index(name) + 0.5) / len(models) - 0.5  # From -0.5 to 0.5.
        heights = own.subgroup.map(groups.index) + 0.7 * place_in_group
        style = _style(names, name)
        axes.hlines(heights, own.low, own.high, **style)
        axes.plot(own.value, heights, "o", markersize=4, color=style["color"])
    axes.set_yticks(range(len(groups)), [_drawable(group) for group in groups])
    axes.set_ylim(len(groups) - 0.5, -0.5)
    return figure


def sweep_figure(rows: pd.DataFrame, metrics: Sequence[str], setting: str) -> Figure:
    """Draw how metrics change with a setting, with their intervals.

    Args:
        rows: Rows of `metrics.csv`, in which each model is named by its value of the setting. The values
            are evenly spaced from the left, in the order in which they first appear. Subgroups are not drawn.
        metrics: The metrics to draw, a line for each.
        setting: The label of the horizontal axis.
    """
    legend = {metric: metric_label(metric) for metric in metrics}
    figure, axes = _figure_with_legend(setting, "", metrics, legend)
    values = list(rows.model.unique())
    overall = of_everyone(rows)
    for number, metric in enumerate(metrics):
        own = overall[overall.metric == metric]
        style = _style(metrics, metric)
        shift = 0.05 * (number - len(metrics) / 2)  # So that the intervals do not hide each other.
        places = own.model.map(values.index) + shift
        axes.vlines(places, own.low, own.high, color=style["color"], linewidth=0.6)
        axes.plot(places, own.value, marker="o", markersize=4, **style)
    axes.set_xticks(range(len(values)), values)
    return figure
