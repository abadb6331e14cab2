"""Metrics as tables and sentences for people."""

from collections.abc import Sequence

import pandas as pd

from mammo_risk.evaluation.assessment import ALL, MOST_FULLY_PAIRED, Assessment
from mammo_risk.evaluation.baselines import ACQUISITION
from mammo_risk.evaluation.estimates import RESAMPLES

_LABELS = {
    "c_index": "C-index",
    "c_index_uno": "Uno's C",
    "c_index_paper": "The paper's C",
    "auc": "AUC",
    "brier": "Brier score",
    "observed_over_expected": "Observed / expected",
}


def label(metric: str) -> str:
    """
    Example:
        >>> label("calibration_slope_2")
        'Calibration slope, year 2'
    """
    kind, year = (metric[:-2], f", year {metric[-1]}") if metric[-1].isdigit() else (metric, "")
    return _LABELS.get(kind, kind.replace("_", " ").capitalize()) + year


def with_interval(value: float, low: float, high: float, digits: str = ".3f") -> str:
    """Return a cell for a table. It has true minus signs: a spreadsheet takes a hyphen for a formula.

    Example:
        >>> with_interval(-0.5, -1, 0.25, ".2f")
        '−0.50 (−1.00 to 0.25)'
    """
    if pd.isna(value):
        return "–"
    text = f"{value:{digits}}"
    if pd.notna(low):
        text += f" ({low:{digits}} to {high:{digits}})"
    return text.replace("-", "−")


def wide_table(
    metrics: pd.DataFrame, wanted: Sequence[str], keys: Sequence[str] = ("model",)
) -> pd.DataFrame:
    """Return a column for each wanted metric that a model has. Counts are the first's, or the last year's."""
    lines = []
    for names, rows in metrics[metrics.metric.isin(wanted)].groupby(list(keys), sort=False):
        found = {row.metric: row for row in rows.itertuples()}
        shown = [found[metric] for metric in wanted if metric in found]
        cells = {label(row.metric): with_interval(row.value, row.low, row.high) for row in shown}
        defined = [row for row in shown if pd.notna(row.value)] or shown
        counted = defined[-1] if shown[0].metric == "auc_1" else shown[0]
        counts = {
            "Rows": f"{counted.n:,}",
            "Rows with cancer": f"{counted.events:,}",
            "Women with cancer": f"{counted.women_with_event:,}",
        }
        lines.append(dict(zip(map(str.capitalize, keys), names, strict=True)) | counts | cells)
    return pd.DataFrame(lines).fillna("")


def summary_table(metrics: pd.DataFrame) -> pd.DataFrame:
    """Return everyone's C-index and AUCs, a line for each."""
    rows = metrics[(metrics.subgroup == ALL) & metrics.metric.str.fullmatch(r"c_index|auc(_\d)?")]
    rows = rows[(rows.metric != "auc") | ~rows.model.isin(rows.model[rows.metric == "c_index"])]
    lines = [
        (
            row.model,
            label(row.metric),
            with_interval(row.value, row.low, row.high),
            row.n,
            row.women_with_event,
            row.remark,
        )
        for row in rows.itertuples()
    ]
    table = pd.DataFrame(
        lines, columns=["Model", "Metric", "Value (95% interval)", "Rows", "Women with cancer", "Remark"]
    )
    return table if table.Remark.any() else table.drop(columns="Remark")


def remarks(metrics: pd.DataFrame) -> list[str]:
    """Return a sentence for each model, subgroup and remark among these rows."""
    sentences = []
    for (model, subgroup, remark), rows in metrics[metrics.remark != ""].groupby(
        ["model", "subgroup", "remark"], sort=False
    ):
        who = model if subgroup == ALL else f"{model}, {subgroup}"
        sentences.append(f"{who} ({'; '.join(map(label, rows.metric))}): {remark}.")
    return sentences


def omissions(assessment: Assessment) -> list[str]:
    """Return what was left out for each model, and why."""
    models: dict[str, list[str]] = {}
    for name, remarks in assessment.remarks.items():
        for remark in remarks:
            models.setdefault(remark, []).append(name)
    return [f"{', '.join(names)}: {remark}." for remark, names in models.items()]


def methods(assessment: Assessment) -> list[str]:
    """Return paragraphs on what this report computed, and nothing else."""
    computed, differences = set(assessment.metrics.metric), assessment.differences
    timed, chances = "c_index" in computed, any(one.has_chances for one in assessment.scored.values())
    has_deaths = any(one.died.any() for one in assessment.scored.values())
    thresholds = " or ".join(dict.fromkeys(f"{value:g}" for value in assessment.thresholds.values()))
    paragraphs = {
        "A higher score means a higher risk. Rows with no known outcome are left out. Intervals are the "
        f"2.5th and 97.5th percentiles over {RESAMPLES:,} resamples of whole women, drawn afresh within "
        "each subgroup; resamples in which a statistic is undefined are skipped.": True,
        "The C-index is Harrell's, on the five-year risk or the score, with follow-up cut at five years. A "
        "case is compared with exams followed for longer or censored at the same time, and tied scores "
        "count a half. Uno's C reads both risks at the case's year and weights the pair by 1/G(t)², where "
        "G(t) is the Kaplan–Meier chance that follow-up reaches the diagnosis, estimated again in each "
        "resample. The paper's C follows the alignment paper's code, for comparison with its tables: times "
        "are cut down to whole years, both risks are read at the later exam's year, and the weight is "
        "1/S², for the cancer-free survival S of all rows. Censoring biases it. The AUC for year k "
        "compares exams with a diagnosis within k years against exams followed for k years without one, "
        "unweighted. Kaplan–Meier curves are by thirds of the five-year risk or the score.": timed,
        "Death with no diagnosis is a competing event. Such an exam counts as free of cancer in every year, "
        "and stays comparable in the C-index and Uno's C, where it is weighted by 1/G at the death. Observed "
        "risks and curves are Aalen–Johansen's instead of Kaplan–Meier's. The paper's C takes death as "
        "censoring.": has_deaths,
        "No deaths were recorded, so any count as censoring. Where many women die, observed risks are then "
        "too high; give death_date with the outcomes, or a column died.": timed
        and chances
        and not has_deaths,
        "With labels, the AUC is of the score or the five-year risk, and tied scores count a half.": any(
            not one.timed for one in assessment.scored.values()
        ),
        "The Brier score is the mean squared error of the risk. Observed over expected is the number of "
        "cases over the sum of the risks. The calibration slope is that of a logistic regression on the "
        "risk's logit, with a risk of 0 or 1 moved halfway to the nearest other; in a resample it takes "
        "one Newton step from the whole fit. The calibration curve has three to ten groups of equal size. "
        "Net benefit at a threshold p is true positives minus p/(1 − p) times false positives, for each "
        "row." + " Under censoring, each row whose outcome is known counts 1/G times, and a group's "
        "observed risk is Kaplan–Meier's." * timed: chances,
        f"A score above {thresholds} calls a case."
        + f" With times, that is judged at year {assessment.horizon}, "
        "and each row whose outcome is known counts 1/G times." * timed: bool(thresholds),
        "Differences are taken on the rows that both models scored, in the same resamples. The p-value is "
        "twice the share of resamples on the rarer side of zero, so it cannot fall below 0.002, and is not "
        "adjusted for the number of comparisons."
        + " With one row for each woman, AUCs also get DeLong's test."
        * bool(differences.p_delong.notna().any())
        + " Each model is compared with the first." * (len(assessment.models) > MOST_FULLY_PAIRED): len(
            differences
        )
        > 0,
        "The Cox models were fitted to the cohort's training exams, and score a training woman from a fit "
        "that leaves her out. A missing value counts as their mean.": any(
            name.startswith("Cox: ") for name in assessment.models
        ),
        f"{ACQUISITION} never looks at an image. It adds up the log rate ratios, among the training women, "
        "of the vendor, machine, window, image and pixel size, views, number of priors and date. A model "
        "that does no better may have learned only these.": ACQUISITION in assessment.models,
    }
    return [paragraph for paragraph, applies in paragraphs.items() if applies]
