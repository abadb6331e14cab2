"""The optical-density paper's tables II to IV and its ROC curves."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mammo_apps.commands.options import echo_table
from mammo_apps.reproduce import OTHER_DATA, published
from mammo_features import FEATURES
from mammo_io.cohort import Cohort
from mammo_io.pages import Section
from mammo_risk.bilateral import COMPARED_SCHEMES, PAPER_THRESHOLD, SchemeComparison, compare_schemes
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

_PROTOCOLS = "One split", "Cross-validated"
_IMAGES = {"od": "OD", "gv": "GV", "both": "GV and OD"}
_NAMES = [f"{name}, {_IMAGES[images]}" for name, images in COMPARED_SCHEMES]
_NUMBERS: dict[tuple[str, str], int] = {scheme: number for number, scheme in enumerate(COMPARED_SCHEMES)}
_SHARES = "accuracy", "sensitivity", "specificity"
Results = dict[str, list[dict[str, Estimate]]]


def _cell(found: Estimate) -> str:
    return with_interval(found.value, found.low, found.high, ".2f")


def _selected(comparison: SchemeComparison) -> Exhibit:
    features = [FEATURES[name] for name in comparison.selected.name]
    table = pd.DataFrame(
        {
            "Number": [feature.label for feature in features],
            "Feature": comparison.selected.name.to_numpy(),
            "Folds that kept it": [f"{share:.0%}" for share in comparison.selected.share],
            "In the paper": ["yes" if f.number in published.SELECTED[f.image] else "no" for f in features],
        }
    )
    theirs = "; ".join(f"{image.upper()} {', '.join(map(str, n))}" for image, n in published.SELECTED.items())
    notes = ["No feature was informative on the one split."] * table.empty + [
        f"Published, on other data: {theirs}."
    ]
    return Exhibit(
        "table_2", Section("Selected features (table II)", table=table if len(table) else None, notes=notes)
    )


def _aucs(comparison: SchemeComparison, results: Results) -> Exhibit:
    table = pd.DataFrame(
        {"Scheme": _NAMES} | {name: [_cell(e["auc"]) for e in each] for name, each in results.items()}
    )
    table["Published, other data"] = [published.AUC.get(scheme, "0.5 or less") for scheme in COMPARED_SCHEMES]
    is_case, drawn = comparison.exams.label.to_numpy() == 1, {}
    groups = {
        "roc_od": [n for n, (_, images) in enumerate(COMPARED_SCHEMES) if images == "od"],
        "roc_gv": [n for n, (_, images) in enumerate(COMPARED_SCHEMES) if images == "gv"],
        "roc": [_NUMBERS[scheme] for scheme in published.ACCURACY],
    }
    for stem, numbers, scores, protocol in [
        *((stem, numbers, comparison.one_split[None], _PROTOCOLS[0]) for stem, numbers in groups.items()),
        ("roc_cross_validated", groups["roc"], comparison.repeated, _PROTOCOLS[1]),
    ]:
        rows = ~np.isnan(scores[0, :, 0])
        curves = {
            _NAMES[n]: RocCurve(
                np.tile(is_case[rows], len(scores)),
                scores[:, rows, n].ravel(),
                f"{_NAMES[n]} ({results[protocol][n]['auc'].value:.2f})",
            )
            for n in numbers
        }
        pooled = ", with all repeats pooled" * (len(scores) > 1)
        caption = f"{protocol}: ROC curves{pooled}, and the AUC."
        drawn[stem] = CaptionedFigure(caption, roc_figure(list(curves), curves))
    notes = [
        f"{name}: {each[0]['auc'].remark}." for name, each in results.items() if each[0]["auc"].is_too_narrow
    ]
    section = Section("AUC of the five schemes (table III, figures 4 and 5)", table=table, notes=notes)
    return Exhibit("table_3", section, drawn)


def _accuracies(results: Results) -> Exhibit:
    lines = []
    for scheme, theirs in published.ACCURACY.items():
        number = _NUMBERS[scheme]
        lines += [
            (_NAMES[number], name, *(_cell(each[number][s]) for s in _SHARES))
            for name, each in results.items()
        ]
        lines.append((_NAMES[number], "Published, other data", *map("{:.2f}".format, theirs)))
    table = pd.DataFrame(lines, columns=["Scheme", "From", *map(str.capitalize, _SHARES)])
    return Exhibit("table_4", Section(f"At a score of {PAPER_THRESHOLD} (table IV)", table=table))


def reproduce_optical_density(cohort: Cohort, out: Path, seed: int, **options: Any) -> None:
    REPORT_FOLDER.check(out)
    comparison = compare_schemes(cohort, seed=seed, **options)
    exams, held_out = comparison.exams, ~np.isnan(comparison.one_split[:, 0])
    protocols = (exams[held_out], comparison.one_split[None, held_out]), (exams, comparison.repeated)
    results = {
        name: [
            mean_over_repeats(rows, scores[..., n], PAPER_THRESHOLD, seed)
            for n in range(len(COMPARED_SCHEMES))
        ]
        for name, (rows, scores) in zip(_PROTOCOLS, protocols, strict=True)
    }
    women, cases = (rows.patient_id.nunique() for rows in (exams, exams[exams.label == 1]))
    case = (
        "is labelled so"
        if "label" in cohort.exams
        else f"has a diagnosis within {options['horizon_years']:g} years"
    )
    methods = [
        f"These are the {comparison.view} views of {women} women, {cases} of them cases; a case {case}. All "
        "of the cohort's splits are used, so choose no model by these figures. The schemes have the "
        f"{options['preset']} preset.",
        f"The one split holds out {exams.patient_id[held_out].nunique()} women, in the paper's ratio of 138 "
        f"to 30. Cross-validation has {comparison.folds} folds by woman and "
        f"{len(comparison.repeated)} repeats. "
        "Scaling and selection are redone in each fold, and a figure is the mean over the repeats.",
        f"Intervals are the 2.5th and 97.5th percentiles over {RESAMPLES:,} resamples of the scored women. "
        "The schemes are not fitted again in them.",
    ]
    cautions = []
    if cohort.info.simulated:
        cautions.append("These women are simulated, which says nothing about clinical accuracy.")
    if comparison.shortcuts:
        cautions.append(f"The schemes may have learned a shortcut: {', '.join(comparison.shortcuts)}.")
    exhibits = [_selected(comparison), _aucs(comparison, results), _accuracies(results)]
    metrics = pd.DataFrame(
        {"model": f"{name}, {protocol.lower()}", "subgroup": "all"} | one.row()
        for protocol, each in results.items()
        for name, found in zip(_NAMES, each, strict=True)
        for one in found.values()
    )
    parts: list[Exhibit | Section] = [*exhibits, Section("Methods", paragraphs=methods)]
    files = {"metrics.csv": metrics.assign(notes=" ".join(cautions))}
    write_document(out, "The optical-density paper's experiments", parts, files, [*cautions, OTHER_DATA])
    echo_table(exhibits[1].section.table)
