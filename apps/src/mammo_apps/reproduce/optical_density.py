"""The optical-density paper's tables II to IV and its ROC curves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mammo_apps.commands.options import echo_table
from mammo_apps.reproduce import OTHER_DATA, published
from mammo_features import FEATURES, Feature
from mammo_io.cohort import Cohort
from mammo_io.pages import Section
from mammo_risk.bilateral import (
    COMPARED_SCHEMES,
    PAPER_THRESHOLD,
    ComparedScheme,
    SchemeComparison,
    compare_schemes,
)
from mammo_risk.evaluation import RESAMPLES, Estimate, mean_over_repeats
from mammo_risk.report import (
    REPORT_FOLDER,
    CaptionedFigure,
    Exhibit,
    RocCurve,
    roc_figure,
    with_interval,
    write_document,
)

_IMAGE_NAMES = {"od": "OD", "gv": "GV", "both": "GV and OD"}
_SHARES = ("accuracy", "sensitivity", "specificity")
_PUBLISHED = "Published, other data"
_NETWORK_SCHEMES = [scheme for scheme in COMPARED_SCHEMES if scheme in published.ACCURACY]


class _Protocol(NamedTuple):
    """How the schemes did under one way of holding women out.

    Attributes:
        name: What the report calls it.
        exams: The rows of `SchemeComparison.exams` that it scored.
        scores: Each scheme's ``(repeats, rows)``.
        estimates: Each scheme's ``auc`` and `_SHARES`, by those names.
    """

    name: str
    exams: pd.DataFrame
    scores: dict[ComparedScheme, np.ndarray]
    estimates: dict[ComparedScheme, dict[str, Estimate]]


def _assess(name: str, exams: pd.DataFrame, scores: np.ndarray, seed: int) -> _Protocol:
    """Estimate each scheme's metrics from ``(repeats, exams, schemes)`` scores.

    ``exams`` has ``patient_id`` and ``label``, and the schemes are in the order of `COMPARED_SCHEMES`.
    ``name`` is the protocol's, and ``seed`` fixes the resamples.
    """
    by_scheme = {scheme: scores[..., column] for column, scheme in enumerate(COMPARED_SCHEMES)}
    estimates = {
        scheme: mean_over_repeats(exams, its_scores, PAPER_THRESHOLD, seed)
        for scheme, its_scores in by_scheme.items()
    }
    return _Protocol(name, exams, by_scheme, estimates)


def _name_of(scheme: ComparedScheme) -> str:
    return f"{scheme.name}, {_IMAGE_NAMES[scheme.images]}"


def _cell(estimate: Estimate) -> str:
    return with_interval(estimate.value, estimate.low, estimate.high, ".2f")


def _is_in_paper(feature: Feature) -> bool:
    """Return whether the paper selected this feature too."""
    return feature.number in published.SELECTED[feature.image]


def _published_selection() -> str:
    """Return a sentence that lists the numbers of the features that the paper selected."""
    by_image = []
    for image, numbers in published.SELECTED.items():
        listed = ", ".join(str(number) for number in numbers)
        by_image.append(f"{image.upper()} {listed}")
    return f"Published, on other data: {'; '.join(by_image)}."


def _selection_exhibit(selected: pd.DataFrame) -> Exhibit:
    """Return table II, from `SchemeComparison.selected`."""
    title = "Selected features (table II)"
    if selected.empty:
        notes = ["No feature was informative on the one split.", _published_selection()]
        return Exhibit("table_2", Section(title, notes=notes))
    features = [FEATURES[name] for name in selected.name]
    table = pd.DataFrame(
        {
            "Number": [feature.label for feature in features],
            "Feature": [feature.name for feature in features],
            "Folds that kept it": [f"{share:.0%}" for share in selected.share],
            "In the paper": ["yes" if _is_in_paper(feature) else "no" for feature in features],
        }
    )
    return Exhibit("table_2", Section(title, table=table, notes=[_published_selection()]))


def _roc_curves(protocol: _Protocol, schemes: Sequence[ComparedScheme]) -> CaptionedFigure:
    """Draw a curve for each of these schemes, from the scores of all repeats together."""
    is_case = protocol.exams.label.to_numpy() == 1
    repeats = len(protocol.scores[schemes[0]])
    curves = {}
    for scheme in schemes:
        auc = protocol.estimates[scheme]["auc"].value
        curves[_name_of(scheme)] = RocCurve(
            is_case=np.tile(is_case, repeats),
            scores=protocol.scores[scheme].ravel(),
            label=f"{_name_of(scheme)} ({auc:.2f})",
        )
    pooled = ", with all repeats pooled" if repeats > 1 else ""
    caption = f"{protocol.name}: ROC curves{pooled}, and the AUC."
    return CaptionedFigure(caption, roc_figure(list(curves), curves))


def _auc_exhibit(one_split: _Protocol, cross_validated: _Protocol) -> Exhibit:
    """Return table III, with the ROC curves."""
    table = pd.DataFrame({"Scheme": [_name_of(scheme) for scheme in COMPARED_SCHEMES]})
    notes = []
    for protocol in (one_split, cross_validated):
        aucs = [protocol.estimates[scheme]["auc"] for scheme in COMPARED_SCHEMES]
        table[protocol.name] = [_cell(auc) for auc in aucs]
        if aucs[0].is_too_narrow:  # All schemes have the same women.
            notes.append(f"{protocol.name}: {aucs[0].remark}.")
    table[_PUBLISHED] = [published.AUC.get(scheme, "0.5 or less") for scheme in COMPARED_SCHEMES]
    figures = {
        "roc_od": _roc_curves(one_split, [scheme for scheme in COMPARED_SCHEMES if scheme.images == "od"]),
        "roc_gv": _roc_curves(one_split, [scheme for scheme in COMPARED_SCHEMES if scheme.images == "gv"]),
        "roc": _roc_curves(one_split, _NETWORK_SCHEMES),
        "roc_cross_validated": _roc_curves(cross_validated, _NETWORK_SCHEMES),
    }
    section = Section("AUC of the five schemes (table III, figures 4 and 5)", table=table, notes=notes)
    return Exhibit("table_3", section, figures)


def _accuracy_exhibit(protocols: Sequence[_Protocol]) -> Exhibit:
    """Return table IV: for each scheme a line for each protocol, and the paper's."""
    lines = []
    for scheme in _NETWORK_SCHEMES:
        for protocol in protocols:
            ours = [_cell(protocol.estimates[scheme][share]) for share in _SHARES]
            lines.append([_name_of(scheme), protocol.name, *ours])
        theirs = [f"{share:.2f}" for share in published.ACCURACY[scheme]]
        lines.append([_name_of(scheme), _PUBLISHED, *theirs])
    table = pd.DataFrame(lines, columns=["Scheme", "From", *(share.capitalize() for share in _SHARES)])
    return Exhibit("table_4", Section(f"At a score of {PAPER_THRESHOLD} (table IV)", table=table))


def _methods(comparison: SchemeComparison, one_split: _Protocol, what_a_case_is: str, preset: str) -> Section:
    """Describe what was done. ``what_a_case_is`` completes the words "a case"."""
    exams = comparison.exams
    women = exams.patient_id.nunique()
    cases = exams.patient_id[exams.label == 1].nunique()
    held_out = one_split.exams.patient_id.nunique()
    repeats = len(comparison.repeated)
    paragraphs = [
        f"These are the {comparison.view} views of {women} women, {cases} of them cases; a case "
        f"{what_a_case_is}. All of the cohort's splits are used, so choose no model by these figures. The "
        f"schemes have the {preset} preset.",
        f"The one split holds out {held_out} women, in the paper's ratio of 138 to 30. Cross-validation has "
        f"{comparison.folds} folds by woman and {repeats} repeats. Scaling and selection are redone in each "
        "fold, and a figure is the mean over the repeats.",
        f"Intervals are the 2.5th and 97.5th percentiles over {RESAMPLES:,} resamples of the scored women. "
        "The schemes are not fitted again in them.",
    ]
    return Section("Methods", paragraphs=paragraphs)


def _cautions(cohort: Cohort, comparison: SchemeComparison) -> list[str]:
    """Return the sentences that qualify every figure."""
    cautions = []
    if cohort.info.simulated:
        cautions.append("These women are simulated, which says nothing about clinical accuracy.")
    if comparison.shortcuts:
        cautions.append(f"The schemes may have learned a shortcut: {', '.join(comparison.shortcuts)}.")
    return cautions


def _metrics_table(protocols: Sequence[_Protocol], cautions: Sequence[str]) -> pd.DataFrame:
    """Return `metrics.csv`, in which each scheme under each protocol is a model.

    A row has ``model``, ``subgroup``, the columns of `Estimate.row`, and the cautions as ``notes``.
    """
    rows = []
    for protocol in protocols:
        for scheme, estimates in protocol.estimates.items():
            model = f"{_name_of(scheme)}, {protocol.name.lower()}"
            for estimate in estimates.values():
                rows.append({"model": model, "subgroup": "all"} | estimate.row())
    return pd.DataFrame(rows).assign(notes=" ".join(cautions))


def reproduce_optical_density(cohort: Cohort, out: Path, **options: Any) -> None:
    """Compare the schemes, write the report folder ``out``, and print the AUCs.

    ``options`` go to `compare_schemes`, and must include ``preset``, ``horizon_years`` and ``seed``.
    """
    REPORT_FOLDER.check(out)
    comparison = compare_schemes(cohort, **options)
    is_held_out = ~np.isnan(comparison.one_split[:, 0])
    as_one_repeat = comparison.one_split[np.newaxis, is_held_out]
    one_split = _assess("One split", comparison.exams[is_held_out], as_one_repeat, options["seed"])
    cross_validated = _assess("Cross-validated", comparison.exams, comparison.repeated, options["seed"])
    protocols = [one_split, cross_validated]

    if "label" in cohort.exams:
        what_a_case_is = "is labelled so"
    else:
        what_a_case_is = f"has a diagnosis within {options['horizon_years']:g} years"
    aucs = _auc_exhibit(one_split, cross_validated)
    parts: list[Exhibit | Section] = [
        _selection_exhibit(comparison.selected),
        aucs,
        _accuracy_exhibit(protocols),
        _methods(comparison, one_split, what_a_case_is, options["preset"]),
    ]
    cautions = _cautions(cohort, comparison)
    files = {"metrics.csv": _metrics_table(protocols, cautions)}
    write_document(out, "The optical-density paper's experiments", parts, files, [*cautions, OTHER_DATA])
    echo_table(aucs.section.table)
