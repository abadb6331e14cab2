"""An `Explanation` as a page."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mammo_io.pages import PAGE_SIGNATURE, Picture, Section, write_page
from mammo_io.storage import OutputFolder
from mammo_io.tables import write_table
from mammo_risk.deep.explanation import ExplainedView, Explanation
from mammo_risk.predictions import RANKING, RISK_COLUMNS
from mammo_risk.years import YEARS

EXPLANATION_FOLDER = OutputFolder("explanation.html", ("contributions.csv",), PAGE_SIGNATURE)
_LEAST_CHANGE = 0.15  # The colours span at least this, so that noise is not drawn as a finding.
_BLUE, _RED = (0.1, 0.45, 1), (1, 0.15, 0.05)
_OVERLAY = LinearSegmentedColormap.from_list(
    "overlay", [(0, (*_BLUE, 0.8)), (0.42, (*_BLUE, 0)), (0.58, (*_RED, 0)), (1, (*_RED, 0.8))]
)


def _panels(count: int, like: np.ndarray, slots: int) -> tuple[Figure, np.ndarray]:
    figure = Figure((9.6, 8.6 / slots * min(len(like) / like.shape[1], 2.5) + 0.5), layout="constrained")
    panels = figure.subplots(1, slots)
    for axes in panels:
        axes.axis("off")
    return figure, panels[:count]


def _white(images: Sequence[np.ndarray]) -> float:
    """Pictures that stand side by side share their grey scale."""
    return float(max(np.percentile(image[::2, ::2], 99.9) for image in images)) or 1


def _draw(axes: Axes, view: ExplainedView, image: np.ndarray, title: str, white: float) -> None:
    axes.imshow(image, cmap="gray", vmin=0, vmax=white)
    axes.set_title(title, size="medium")
    if view.laterality == "R":  # As on a light box.
        axes.set_xlim(image.shape[1] - 0.5, -0.5)


def _overlays(views: Sequence[ExplainedView], maps: Sequence[np.ndarray | None], least: float) -> Figure:
    figure, panels = _panels(len(views), views[0].current, 4)
    limit = max(least, *(np.abs(values).max() for values in maps if values is not None))
    white = _white([view.current for view in views])
    colours = ScalarMappable(Normalize(-limit, limit), _OVERLAY)
    for axes, view, values in zip(panels, views, maps, strict=True):
        _draw(
            axes,
            view,
            view.current,
            f"{view.laterality} {view.view}" + ", no prior" * (values is None),
            white,
        )
        if values is not None:
            limits = axes.get_xlim()
            axes.imshow(values, cmap=_OVERLAY, norm=colours.norm)
            axes.set_xlim(limits)
    bar = figure.colorbar(colours, ax=panels[-1:], shrink=0.6, format=PercentFormatter(1, 0, "%"))
    if least < _LEAST_CHANGE:
        bar.set_ticks([-limit, limit], labels=["lowers", "raises"])
    return figure


def _series(view: ExplainedView, slots: int) -> Figure:
    figure, panels = _panels(1 + len(view.priors), view.current, slots)
    titles = [f"{view.laterality} {view.view}, now", *(f"{gap:.1f} years before" for gap in view.gap_years)]
    for axes, image, title in zip(panels, (view.current, *view.priors), titles, strict=True):
        _draw(axes, view, image, title, _white([view.current, *view.priors]))
    return figure


def _curve(risks: np.ndarray, style: str) -> Figure:
    figure = Figure((5.6, 2.8), layout="constrained")
    axes = figure.subplots(subplot_kw={"xticks": YEARS, "xlabel": "Years from this exam"})
    axes.plot(YEARS, risks, "o-")
    for year, risk in zip(YEARS, risks, strict=True):
        axes.annotate(style.format(risk), (year, risk), (2, 6), textcoords="offset points", ha="right")
    axes.set(xlim=(0.4, 5.3), ylim=(0, 1.2 * risks.max()))
    axes.yaxis.set_major_formatter(lambda risk, _: style.format(risk))
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def _sections(explanation: Explanation) -> list[Section]:
    row, parts = explanation.prediction, explanation.contributions
    views = sorted(explanation.views, key=lambda view: (view.view, view.laterality == "L"))
    if RANKING in row.notes:
        meaning = "These scores only rank women, and are not her chance of cancer."
        caption = "The score for each year. Higher means higher risk."
        heading = "Five-year score so far"
        style = "{:.3f}"
    else:
        meaning = "These risks are absolute."
        caption = "The risk of a diagnosis by each year."
        heading = "Five-year risk so far"
        style = "{:.1%}"
    table = {
        "Evidence": parts.evidence,
        "Multiplies the odds by": parts.odds_ratio.map("{:.2f}".format).replace("nan", ""),
        heading: parts.risk.map(style.format),
    }
    sections = [
        Section(
            "",
            notice=f"For research, not for care. {meaning}" + f" Notes: {row.notes}." * bool(row.notes),
            paragraphs=[f"Woman {row.patient_id}, exam {row.exam_id}"],
            pictures=[Picture.of(caption, _curve(row[RISK_COLUMNS].to_numpy(float), style))],
        ),
        Section(
            "What each kind of evidence contributed",
            table=pd.DataFrame(table),
            notes=["Missing evidence contributes 1. This describes the model, and not what causes cancer."],
        ),
        Section(
            "Where the risk comes from",
            pictures=[
                Picture.of(
                    "Places that raise or lower the network's risk, beside this exam's average tissue. The "
                    "map is as coarse as the features, and its strongest place always has the full colour.",
                    _overlays(views, [view.risk for view in views], 1e-12),
                )
            ],
        ),
    ]
    if not (with_priors := [view for view in views if view.gap_years]):
        return [*sections, Section("What changed", paragraphs=["The model used no prior for this exam."])]
    change = Picture.of(
        "Red has become denser since the earliest prior, as a share of the breast's mean brightness. It is "
        "measured in the images, not by the network. Tissue that was positioned differently shows too.",
        _overlays(views, [view.change for view in views], _LEAST_CHANGE),
    )
    slots = max(4, *(1 + len(view.priors) for view in views))
    series = [Picture.of(f"{view.laterality} {view.view}", _series(view, slots)) for view in with_priors]
    return [*sections, Section("What changed", pictures=[change]), Section("Aligned priors", pictures=series)]


def write_explanation(explanation: Explanation, out: Path) -> None:
    with EXPLANATION_FOLDER.write(out) as draft:
        write_table(explanation.contributions, draft / "contributions.csv")
        write_page(draft / EXPLANATION_FOLDER.marker, "One exam's risk", _sections(explanation))
