"""An `Explanation` as a page."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mammo_io.pages import PAGE_SIGNATURE, Picture, Section, write_page
from mammo_io.storage import OutputFolder
from mammo_io.tables import write_table
from mammo_risk.deep.explanation import ExplainedView, Explanation
from mammo_risk.deep.explanation_figures import (
    EXAM_SLOTS,
    change_figure,
    curve_figure,
    risk_figure,
    series_figure,
)
from mammo_risk.predictions import RISK_COLUMNS

__all__ = ["EXPLANATION_FOLDER", "write_explanation"]

EXPLANATION_FOLDER = OutputFolder("explanation.html", ("contributions.csv",), PAGE_SIGNATURE)
"""What `write_explanation` writes. Its ``check`` says beforehand whether a folder may be written."""


class _Wording(NamedTuple):
    """What the page says differently of absolute risks, and of scores that only rank."""

    meaning: str
    curve_caption: str
    running_heading: str
    number_format: str


_ABSOLUTE = _Wording(
    meaning="These risks are absolute.",
    curve_caption="The risk of a diagnosis by each year.",
    running_heading="Five-year risk so far",
    number_format="{:.1%}",
)
_RANKING = _Wording(
    meaning="These scores only rank women, and are not her chance of cancer.",
    curve_caption="The score for each year. Higher means higher risk.",
    running_heading="Five-year score so far",
    number_format="{:.3f}",
)
_CASE_CONTROL = _Wording(
    meaning="This score only ranks women, and is not her chance of cancer.",
    curve_caption="",
    running_heading="Score so far",
    number_format="{:.3f}",
)


def write_explanation(explanation: Explanation, out: str | Path) -> None:
    """Write ``explanation.html``, a page that needs no other file, and ``contributions.csv``.

    Args:
        explanation: From `explain`.
        out: The folder. An earlier explanation there is replaced.
    """
    with EXPLANATION_FOLDER.write(Path(out)) as draft:
        write_table(explanation.contributions, draft / "contributions.csv")
        write_page(draft / EXPLANATION_FOLDER.marker, "One exam's risk", _sections(explanation))


def _sections(explanation: Explanation) -> list[Section]:
    wording = _ABSOLUTE if explanation.absolute else _RANKING
    if not explanation.yearly:
        wording = _CASE_CONTROL
    # As on a light box: CC before MLO, and right before left.
    views = sorted(explanation.views, key=lambda view: (view.view, view.laterality == "L"))
    sections = [
        _summary(explanation.prediction, wording, yearly=explanation.yearly),
        _contributions(explanation.contributions, wording),
        _places(views),
    ]
    if any(view.gap_years for view in views):
        sections += [_change(views), _aligned_priors(views)]
    else:
        sections.append(Section("What changed", paragraphs=["The model used no prior for this exam."]))
    return sections


def _summary(prediction: pd.Series, wording: _Wording, *, yearly: bool) -> Section:
    """Say whose exam it is and what its numbers mean, and plot them.

    ``prediction`` has ``patient_id``, ``exam_id``, ``notes`` and ``risk_1`` … ``risk_5`` or ``score``.
    """
    notice = f"For research, not for care. {wording.meaning}"
    if prediction.notes:
        notice += f" Notes: {prediction.notes}."
    whose = f"Woman {prediction.patient_id}, exam {prediction.exam_id}"
    if not yearly:
        return Section("", notice=notice, paragraphs=[whose, f"Her score is {prediction.score:.3f}."])
    curve = curve_figure(prediction[RISK_COLUMNS].to_numpy(float), wording.number_format)
    return Section(
        "",
        notice=notice,
        paragraphs=[whose],
        pictures=[Picture.of(wording.curve_caption, curve)],
    )


def _contributions(contributions: pd.DataFrame, wording: _Wording) -> Section:
    """Tabulate `Explanation.contributions`."""
    ratios = ["" if pd.isna(ratio) else f"{ratio:.2f}" for ratio in contributions.odds_ratio]
    columns = {
        "Evidence": contributions.evidence,
        "Multiplies the odds by": ratios,
        wording.running_heading: contributions.risk.map(wording.number_format.format),
    }
    note = "Missing evidence contributes 1. This describes the model, and not what causes cancer."
    return Section("What each kind of evidence contributed", table=pd.DataFrame(columns), notes=[note])


def _places(views: list[ExplainedView]) -> Section:
    """Show where the risk comes from, with the images in the order given."""
    caption = (
        "Places that raise or lower the network's risk, beside this exam's average tissue. The "
        "map is as coarse as the features, and its strongest place always has the full colour."
    )
    return Section("Where the risk comes from", pictures=[Picture.of(caption, risk_figure(views))])


def _change(views: list[ExplainedView]) -> Section:
    """Show what changed, with the images in the order given. At least one must have a prior."""
    caption = (
        "Red has become denser since the earliest prior, as a share of the breast's mean brightness. It is "
        "measured in the images, not by the network. Tissue that was positioned differently shows too."
    )
    return Section("What changed", pictures=[Picture.of(caption, change_figure(views))])


def _aligned_priors(views: list[ExplainedView]) -> Section:
    """Show a row for each image that has priors, all at one size."""
    longest_series = max(1 + len(view.priors) for view in views)
    slots = max(EXAM_SLOTS, longest_series)
    pictures = [
        Picture.of(f"{view.laterality} {view.view}", series_figure(view, slots))
        for view in views
        if view.gap_years
    ]
    return Section("Aligned priors", pictures=pictures)
