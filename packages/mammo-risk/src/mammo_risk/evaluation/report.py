"""`metrics.csv`, `report.html` and the ROC figure."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from mammo_io.outputs import OutputFolder
from mammo_io.pages import Picture, Section, write_page
from mammo_io.tables import write_table
from mammo_risk.evaluation.metrics import RESAMPLES, comparisons, discrimination
from mammo_risk.predictions import SEEN, SIMULATED, UNVERIFIED, read_predictions

REPORT_FOLDER = OutputFolder("report.html", ("metrics.csv", "roc.png"))

_NOTE_MEANINGS = {
    SIMULATED: "trained or tested on simulated women, which says nothing about clinical accuracy",
    SEEN: "some of these women were used in training, so the figures are too high",
    UNVERIFIED: "the model comes from another cohort, which may share women",
}
_METHODS = (
    "The C-index is Harrell's, on the five-year risk or the score, with follow-up cut at five years. "
    "A case is compared with exams followed for longer, or censored at the same time. Ties count a half.",
    "The AUC for year k compares exams with a diagnosis within k years against exams followed for k years "
    "without one. Exams censored earlier are left out. With labels there is one AUC.",
    f"Intervals are the 2.5th and 97.5th percentiles over {RESAMPLES:,} resamples of whole women.",
)


def _label(metric: str) -> str:
    return {"c_index": "C-index", "auc": "AUC"}.get(metric, metric.replace("auc_", "AUC, year "))


def summary_table(metrics: pd.DataFrame) -> pd.DataFrame:
    """Return `metrics.csv` as text for people to read."""
    yearly = metrics.model[metrics.metric == "c_index"]
    rows = [
        (
            row.model,
            _label(row.metric),
            "–" if pd.isna(row.value) else f"{row.value:.3f}",
            row.remark or f"{row.low:.3f} to {row.high:.3f}",
            str(row.n),
            str(row.events),
        )
        for row in metrics[(metrics.metric != "auc") | ~metrics.model.isin(yearly)].itertuples()
    ]
    return pd.DataFrame(rows, columns=["Model", "Metric", "Value", "95% interval", "Rows", "Positive"])


def cautions(models: Mapping[str, pd.DataFrame]) -> list[str]:
    """Return what the models' notes mean for their metrics."""
    return [
        f"{', '.join(names)}: {meaning}."
        for note, meaning in _NOTE_MEANINGS.items()
        if (names := [name for name, table in models.items() if table.notes.str.contains(note).any()])
    ]


def _roc_figure(models: Mapping[str, pd.DataFrame]) -> Figure:
    figure = Figure((5.2, 5), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "1 − specificity", "ylabel": "Sensitivity", "aspect": 1})
    axes.plot([0, 1], [0, 1], color="0.7", linestyle="dashed", linewidth=1)
    lines, labels = [], []
    for name, table in models.items():
        aucs = [item for item in comparisons(table).items() if item[0].startswith("auc")]
        if defined := [(metric, rows) for metric, rows in aucs[:5] if 0 < rows.event.sum() < len(rows.event)]:
            metric, rows = defined[-1]
            lines += axes.plot(*roc_curve(rows.event, rows.risk)[:2])
            simulated = ", simulated" * bool(table.notes.str.contains(SIMULATED).any())
            labels.append(f"{name}{simulated} ({_label(metric)}: {rows.value():.2f})")
    for text in axes.legend(lines, labels, loc="lower right", fontsize="small").get_texts():
        text.set_parse_math(False)
    return figure


def read_models(paths: Sequence[Path]) -> dict[str, pd.DataFrame]:
    """Read predictions files, named by their stems, or by as much of the path as tells them apart."""
    paths = list(dict.fromkeys(path.resolve() for path in paths))
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        names = [os.path.relpath(path, os.path.commonpath(paths)) for path in paths]
    return dict(zip(names, map(read_predictions, paths), strict=True))


def evaluate(
    models: Mapping[str, pd.DataFrame], out: Path, *, seed: int = 0, before: Sequence[Section] = ()
) -> pd.DataFrame:
    """Write the report folder and return the metrics. ``before`` opens the page."""
    with REPORT_FOLDER.write(out) as draft:
        metrics = pd.DataFrame(
            {"model": name, "subgroup": "all", **asdict(estimate)}
            for name, table in models.items()
            for estimate in discrimination(table, seed=seed)
        )
        write_table(metrics, draft / "metrics.csv")
        _roc_figure(models).savefig(draft / "roc.png", dpi=110)
        curves = Picture.embedded(
            "ROC curves, each for the last year that has one.", (draft / "roc.png").read_bytes()
        )
        results = Section(
            "Discrimination", " ".join(cautions(models)), table=summary_table(metrics), pictures=[curves]
        )
        write_page(
            draft / "report.html", "Risk model report", [*before, results, Section("Methods", "", _METHODS)]
        )
    return metrics
