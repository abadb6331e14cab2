"""What the report on an assessment shows, in order."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mammo_io.pages import Section
from mammo_risk import YEARS
from mammo_risk.evaluation import figures
from mammo_risk.evaluation.assessment import ALL, Assessment, assess
from mammo_risk.evaluation.curves import calibration_curve, decision_curve
from mammo_risk.evaluation.document import REPORT_FOLDER, Exhibit, write_document
from mammo_risk.evaluation.scored import LAST, Scored
from mammo_risk.evaluation.wording import (
    cautions,
    label,
    methods,
    omissions,
    remarks,
    wide_table,
    with_interval,
)
from mammo_risk.predictions import RANKING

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
        counts = ["Rows and cases are those of the last year that has an AUC."] * (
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
        caption = "Kaplan–Meier curves by thirds of risk. Darker is higher risk."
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


def _curve_tables(assessment: Assessment) -> dict[str, pd.DataFrame]:
    chances = {name: pair for name, pair in _with_both_classes(assessment).items() if pair[0].has_chances}
    if not chances:
        return {}
    top = max(np.quantile(one.risks[:, year - 1], 0.98) for one, year in chances.values())
    thresholds = np.linspace(0, np.clip(top, 0.01, 0.9), 61)[1:]
    tables = {
        "calibration_curve": {name: calibration_curve(*pair) for name, pair in chances.items()},
        "decision_curve": {name: decision_curve(*pair, thresholds) for name, pair in chances.items()},
    }
    return {kind: pd.concat(each, names=["model", None]).reset_index(0) for kind, each in tables.items()}


def _calibration(
    assessment: Assessment, whole: pd.DataFrame, curves: dict[str, pd.DataFrame]
) -> Iterator[Exhibit]:
    names, when, drawn = list(assessment.models), _when(assessment), {}
    if curves:
        drawn["calibration"] = (
            f"Calibration{when}, in groups of equal size. On the dashed line, risks mean what they say.",
            figures.calibration_figure(names, curves["calibration_curve"]),
        )
        drawn["decision"] = (
            f"Decision curves{when}. The dashed grey line acts on everyone, and the solid one on nobody.",
            figures.decision_figure(names, curves["decision_curve"]),
        )
    kinds = ("brier", "observed_over_expected", "calibration_slope")
    wanted = [*(f"{kind}_{assessment.horizon}" for kind in kinds), *kinds]
    notice = " ".join(
        cautions(assessment.models, {RANKING: "these scores rank women, and claim no absolute risk"})
    )
    yield from _exhibit("calibration", "Calibration", whole, wanted, notice, drawn)


def _differences(assessment: Assessment) -> Iterator[Exhibit]:
    rows = assessment.differences
    shown = rows[rows.metric.isin(["c_index", f"auc_{assessment.horizon}", "auc"])]
    table = pd.DataFrame(
        {
            "Model": shown.model,
            "Minus": shown.reference,
            "Metric": shown.metric.map(label),
            "Difference": [
                with_interval(row.difference, row.low, row.high, "+.3f") for row in shown.itertuples()
            ],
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
        Section("", " ".join(cautions(assessment.models)), notes=omissions(assessment)),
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
    write_document(
        out,
        title,
        parts,
        files | ({"differences.csv": assessment.differences} if len(assessment.differences) else {}),
    )


def evaluate(models: Mapping[str, pd.DataFrame], out: Path, **options: Any) -> pd.DataFrame:
    """`assess` the models with these options, write the report folder, and return the metrics."""
    REPORT_FOLDER.check(out)
    assessment = assess(models, **options)
    write_report(assessment, out)
    return assessment.metrics
