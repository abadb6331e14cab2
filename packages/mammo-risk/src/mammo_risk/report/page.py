"""What the report on an assessment shows, in order."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mammo_io.pages import Section
from mammo_risk.evaluation.assessment import ALL, Assessment, assess
from mammo_risk.evaluation.curves import calibration_curve, decision_curve
from mammo_risk.evaluation.notes import CALIBRATION_MEANINGS, cautions, explained, has_note
from mammo_risk.evaluation.scored import LAST, Scored
from mammo_risk.predictions import ENRICHED, RANKING
from mammo_risk.report import figures
from mammo_risk.report.document import REPORT_FOLDER, Exhibit, write_document
from mammo_risk.report.wording import (
    label,
    methods,
    omissions,
    remarks,
    wide_table,
    with_interval,
)
from mammo_risk.years import YEARS

Figures = dict[str, tuple[str, Any]]


def _exhibit(
    name: str,
    title: str,
    rows: pd.DataFrame,
    wanted: Sequence[str],
    notice: str = "",
    drawn: Figures | None = None,
) -> Iterator[Exhibit]:
    if len(shown := rows[rows.metric.isin(wanted)]):
        keys = ["model"] if (shown.subgroup == ALL).all() else ["subgroup", "model"]
        table = wide_table(shown, wanted, keys)
        counts = ["The counts are those of the last year that has an AUC."] * (
            "auc_1" in wanted and "AUC, year 1" in table
        )
        yield Exhibit(name, Section(title, notice, table=table, notes=counts + remarks(shown)), drawn or {})


def _with_both_classes(assessment: Assessment) -> dict[str, tuple[Scored, int]]:
    """Return the models whose curves can be drawn, each with its year."""
    years = {name: assessment.horizon if one.timed else LAST for name, one in assessment.scored.items()}
    return {
        name: (one, years[name])
        for name, one in assessment.scored.items()
        if {0, 1} <= set(np.unique(one.status(years[name])))
    }


def _when(assessment: Assessment) -> str:
    return f" at year {assessment.horizon}" * any(one.timed for one in assessment.scored.values())


def _discrimination(assessment: Assessment, whole: pd.DataFrame) -> Iterator[Exhibit]:
    names, curves = list(assessment.models), {}
    values = whole.set_index(["model", "metric"]).value
    for name, (one, year) in _with_both_classes(assessment).items():
        known, area = (status := one.status(year)) >= 0, values[name, f"auc_{year}" if one.timed else "auc"]
        curves[name] = status[known] == 1, one.risks[known, year - 1], f"{name} ({area:.2f})"
    roc = {"roc": (f"ROC curves{_when(assessment)}, with the AUC.", figures.roc_figure(names, curves))}
    timed = {name: one for name, one in assessment.scored.items() if one.timed}
    if timed:
        caption = "The share with a diagnosis, by thirds of risk. Darker is higher risk."
        drawn = {"kaplan_meier": (caption, figures.incidence_figure(timed))}
        yield from _exhibit(
            "concordance", "Concordance", whole, ["c_index", "c_index_uno", "c_index_paper"], "", drawn
        )
    aucs = whole[(whole.metric != "auc") | ~whole.model.isin(timed)]
    yield from _exhibit(
        "auc", "Area under the ROC curve", aucs, [*(f"auc_{year}" for year in YEARS), "auc"], "", roc
    )
    yield from _exhibit(
        "threshold", f"At a threshold{_when(assessment)}", whole, ["accuracy", "sensitivity", "specificity"]
    )


def _could_guide_decisions(assessment: Assessment, name: str) -> bool:
    """Net benefit depends on how common cancer is, so the risks and the women must be a population's."""
    is_enriched = any(has_note(table, ENRICHED).any() for table in assessment.models.values())
    only_ranks = has_note(assessment.models[name], RANKING).any()
    return assessment.scored[name].timed and not (is_enriched or only_ranks)


def _curve_tables(assessment: Assessment) -> dict[str, pd.DataFrame]:
    chances = {name: pair for name, pair in _with_both_classes(assessment).items() if pair[0].has_chances}
    if not chances:
        return {}
    top = max(np.quantile(one.risks[:, year - 1], 0.98) for one, year in chances.values())
    thresholds = np.linspace(0, np.clip(top, 0.01, 0.9), 61)[1:]
    tables = {
        "calibration_curve": {name: calibration_curve(*pair) for name, pair in chances.items()},
        "decision_curve": {
            name: decision_curve(*pair, thresholds)
            for name, pair in chances.items()
            if _could_guide_decisions(assessment, name)
        },
    }
    notes = assessment.metrics.groupby("model").notes.first()
    joined = {
        kind: pd.concat(each, names=["model", None]).reset_index(0) for kind, each in tables.items() if each
    }
    return {kind: table.join(notes, on="model") for kind, table in joined.items()}


def _calibration_notice(assessment: Assessment, curves: dict[str, pd.DataFrame]) -> str:
    judged = {name: rows for name, rows in assessment.models.items() if assessment.scored[name].has_chances}
    sentences = explained(judged, {RANKING: CALIBRATION_MEANINGS[RANKING]})
    sentences += explained(assessment.models, {ENRICHED: CALIBRATION_MEANINGS[ENRICHED]})
    if not all(assessment.scored[name].timed for name in judged):
        sentences.append("With labels, these figures hold only for a set with this share of cases.")
    if "decision_curve" not in curves:
        sentences.append("There is no decision curve: it needs absolute risks and a screening population.")
    return " ".join(sentences)


def _calibration(
    assessment: Assessment, whole: pd.DataFrame, curves: dict[str, pd.DataFrame]
) -> Iterator[Exhibit | Section]:
    names, when, drawn = list(assessment.models), _when(assessment), {}
    if curves:
        drawn["calibration"] = (
            f"Calibration{when}, in groups of equal size. On the dashed line, risks mean what they say.",
            figures.calibration_figure(names, curves["calibration_curve"]),
        )
    if "decision_curve" in curves:
        drawn["decision"] = (
            f"Decision curves{when}. The dashed grey line acts on everyone, and the solid one on nobody.",
            figures.decision_figure(names, curves["decision_curve"]),
        )
    kinds = ("brier", "observed_over_expected", "calibration_slope")
    wanted = [*(f"{kind}_{assessment.horizon}" for kind in kinds), *kinds]
    notice = _calibration_notice(assessment, curves)
    yield from _exhibit("calibration", "Calibration", whole, wanted, notice, drawn)
    if unjudged := [name for name, one in assessment.scored.items() if not one.has_chances]:
        needs = "It needs five risks with times, or one score with labels, between 0 and 1."
        yield Section("", notes=[f"{', '.join(unjudged)}: calibration is left out. {needs}"])


def _differences(assessment: Assessment) -> Iterator[Exhibit]:
    rows = assessment.differences
    shown = rows[rows.metric.isin(["c_index", f"auc_{assessment.horizon}", "auc"])]
    table = pd.DataFrame(
        {
            "Model": shown.model,
            "Minus": shown.reference,
            "Metric": shown.metric.map(label),
            "Difference": [with_interval(row.difference, row.low, row.high) for row in shown.itertuples()],
            **{
                title: shown[column].map(
                    lambda p: "–" if pd.isna(p) else "< 0.001" if p < 0.001 else f"{p:.3f}"
                )
                for title, column in (("p", "p"), ("p, DeLong", "p_delong"))
                if shown[column].notna().any()
            },
            "Rows": shown.n.map("{:,.0f}".format),
        }
    )
    remarked = rows[(rows.metric.isna() | rows.index.isin(shown.index)) & (rows.remark != "")]
    notes = list(
        dict.fromkeys(f"{row.model} and {row.reference}: {row.remark}." for row in remarked.itertuples())
    )
    if len(rows):
        yield Exhibit(
            "differences", Section("Paired differences", table=table if len(table) else None, notes=notes)
        )


def _subgroups(assessment: Assessment) -> Iterator[Exhibit]:
    metrics, names = assessment.metrics[assessment.metrics.subgroup != ALL], list(assessment.models)
    labelled = [name for name, one in assessment.scored.items() if not one.timed]
    metrics = metrics[(metrics.metric != "auc") | metrics.model.isin(labelled)]
    for number, (column, rows) in enumerate(
        metrics.groupby(metrics.subgroup.str.partition(": ")[0] if len(metrics) else "subgroup", sort=False),
        1,
    ):
        rows = rows.assign(
            subgroup=rows.subgroup.str.removeprefix(f"{column}: ").replace(ALL, f"{column}: {ALL}")
        )
        rows = rows.iloc[np.argsort(pd.factorize(rows.subgroup)[0], kind="stable")]
        main = rows[rows.metric.isin(["c_index", "auc"])]
        measure = " or ".join(map(label, main.metric.unique()))
        drawn = {
            f"subgroups_{number}": (
                f"{measure}, with 95% intervals.",
                figures.subgroup_figure(names, main, measure),
            )
        }
        wanted = [
            "c_index",
            f"auc_{assessment.horizon}",
            "auc",
            f"observed_over_expected_{assessment.horizon}",
        ]
        yield from _exhibit(f"subgroups_{number}", f"By {column}", rows, wanted, "", drawn)


def write_report(
    assessment: Assessment,
    out: Path,
    title: str = "Risk model report",
    before: Sequence[Exhibit | Section] = (),
) -> None:
    """Write the report folder. ``before`` opens the page."""
    whole, curves = assessment.metrics[assessment.metrics.subgroup == ALL], _curve_tables(assessment)
    parts = [
        *before,
        *_discrimination(assessment, whole),
        *_calibration(assessment, whole, curves),
        *_differences(assessment),
        *_subgroups(assessment),
        Section("Methods", paragraphs=methods(assessment)),
    ]
    files = {"metrics.csv": assessment.metrics} | {
        f"report-tables/{kind}.csv": table for kind, table in curves.items()
    }
    if len(assessment.differences):
        files["differences.csv"] = assessment.differences
    write_document(out, title, parts, files, cautions(assessment.models), omissions(assessment))


def evaluate(models: Mapping[str, pd.DataFrame], out: Path, **options: Any) -> pd.DataFrame:
    """`assess` the models with these options, write the report folder, and return the metrics."""
    REPORT_FOLDER.check(out)
    assessment = assess(models, **options)
    write_report(assessment, out)
    return assessment.metrics
