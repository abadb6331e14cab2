"""The alignment paper's tables and figures, with our results beside the published ones.

``metrics`` is always an assessment's table of that name, with rows for every model of `alignment_runs`.
"""

from collections.abc import Mapping

import pandas as pd

from mammo_apps.reproduce import OTHER_DATA, published
from mammo_apps.reproduce.alignment_runs import SEPARATE, sweep_name
from mammo_io.cohort import Cohort, mean_by_woman, read_row
from mammo_io.pages import Section
from mammo_register import RegNetModel, register, register_cohort
from mammo_register.figures import field_figure, overview
from mammo_risk import YEARS
from mammo_risk.deep.inspection import FeatureFields, feature_fields
from mammo_risk.deep.model import RiskModel
from mammo_risk.evaluation import assess
from mammo_risk.report import CaptionedFigure, Exhibit, metric_label, sweep_figure, with_interval

_TABLE_1_METRICS = ["c_index_paper", *(f"auc_{year}" for year in YEARS)]
_TABLE_2_MEASURES = {
    "ncc_before": "NCC, before",
    "ncc_affine": "NCC, affine",
    "ncc_final": "NCC, final",
    "breast_ncc_before": "NCC in the breast, before",
    "breast_ncc_affine": "NCC in the breast, affine",
    "breast_ncc_final": "NCC in the breast, final",
    "folded_percent": "Folded, %",
}


def five_models_exhibit(metrics: pd.DataFrame) -> Exhibit:
    """Return table 1: each model's C-index and yearly AUCs."""
    rows = []
    for name, by_data_set in published.RISK.items():
        ours = [_metric_cell(metrics, name, metric) for metric in _TABLE_1_METRICS]
        rows.append([name, "Ours", *ours])
        for data_set, result in by_data_set.items():
            theirs = [f"{value:.3f}" for value in (result.c_index, *result.aucs)]
            rows.append(["", f"Published, {data_set}", *theirs])
    headings = [metric_label(metric) for metric in _TABLE_1_METRICS]
    table = pd.DataFrame(rows, columns=["Model", "From", *headings])
    return Exhibit("table_1", Section("The five models (table 1)", table=table, notes=[OTHER_DATA]))


def registration_exhibit(test: Cohort, regnet: RegNetModel) -> Exhibit:
    """Register the test women's pairs, with MammoRegNet and without, and return table 2 and figure 2.

    At least one image of ``test`` must have a prior.
    """
    by_regnet = register_cohort(test, regnet)
    by_matcher = register_cohort(test, None)
    table = pd.DataFrame({"Measure": _TABLE_2_MEASURES})
    for method, registration in (("MammoRegNet", by_regnet), ("No weights", by_matcher)):
        summary = registration.summary().set_index("measure")
        table[method] = [_mean_cell(summary.loc[measure]) for measure in _TABLE_2_MEASURES]
    for data_set, theirs in published.REGISTRATION.items():
        cells = [f"{theirs[measure]:g}" if measure in theirs else "" for measure in _TABLE_2_MEASURES]
        table[f"Published, {data_set}"] = cells
    note = (
        "Each method works on its own canvas. The published folding swaps two axes, so it measures "
        "something else."
    )

    images = test.images.set_index("path", drop=False)
    first_pair = by_regnet.table.iloc[0]
    current = read_row(images.loc[first_pair.path])
    prior = read_row(images.loc[first_pair.prior_path])
    figure = overview(register(current, prior, regnet))
    figures = {"figure_2": CaptionedFigure("MammoRegNet on the first test pair (figure 2).", figure)}
    return Exhibit("table_2", Section("Registration (table 2)", table=table, notes=[note]), figures)


def field_exhibits(test: Cohort, models: Mapping[str, RiskModel], metrics: pd.DataFrame) -> list[Exhibit]:
    """Measure the fields that warp the test women's feature maps, and return figures 4 and 5.

    ``models`` is by name, and must have those of `published.FOLDING` and of the sweep of α.
    """
    swept = [sweep_name(inverse_alpha) for inverse_alpha in published.SWEEP]
    once_each = dict.fromkeys([*published.FOLDING, *swept])
    fields = {name: feature_fields(models[name], test) for name in once_each}
    return [_folding_exhibit(fields), _alpha_exhibit(fields, metrics)]


def _folding_exhibit(fields: Mapping[str, FeatureFields]) -> Exhibit:
    """Return figure 4, given each model's fields by its name."""
    rows = [[name, _folding_cell(fields[name]), f"{theirs:g}"] for name, theirs in published.FOLDING.items()]
    table = pd.DataFrame(rows, columns=["Model", "Folded, %", "Published, EMBED"])
    figure = field_figure({name: fields[name].example for name in published.FOLDING})
    caption = "The first test pair's fields and determinants, on the feature maps' grid. Red is folded."
    figures = {"figure_4": CaptionedFigure(caption, figure)}
    return Exhibit("folding", Section("The fields (figure 4)", table=table), figures)


def _alpha_exhibit(fields: Mapping[str, FeatureFields], metrics: pd.DataFrame) -> Exhibit:
    """Return figure 5, given each model's fields by its name."""
    rows = []
    alpha_of_model = {}
    for inverse_alpha, theirs in published.SWEEP.items():
        name = sweep_name(inverse_alpha)
        alpha_of_model[name] = f"1/{inverse_alpha}"
        row = {
            "α": alpha_of_model[name],
            "The paper's C": _metric_cell(metrics, name, "c_index_paper"),
            "Published C, EMBED": f"{theirs.c_index:.3f}",
            "Folded, %": _folding_cell(fields[name]),
            "Published folding": f"{theirs.folded_percent:g}",
        }
        rows.append(row)
    by_alpha = metrics[metrics.model.isin(alpha_of_model)].replace({"model": alpha_of_model})
    figure = sweep_figure(by_alpha, _TABLE_1_METRICS, "α")
    section = Section("The weight of alignment (figure 5)", table=pd.DataFrame(rows))
    figures = {"figure_5": CaptionedFigure("FeatAlign by α, with 95% intervals.", figure)}
    return Exhibit("alpha", section, figures)


def separate_training_exhibit(
    predictions: Mapping[str, pd.DataFrame], metrics: pd.DataFrame, seed: int
) -> Exhibit:
    """Compare FeatAlign trained jointly and separately, given each model's predictions by its name."""
    published_c_index = {
        "FeatAlign": published.RISK["FeatAlign"]["EMBED"].c_index,
        SEPARATE: published.SEPARATE_C_INDEX,
    }
    rows = [
        {
            "Model": name,
            "C-index": _metric_cell(metrics, name, "c_index"),
            "The paper's C": _metric_cell(metrics, name, "c_index_paper"),
            "Published, EMBED": f"{theirs:.3f}",
        }
        for name, theirs in published_c_index.items()
    ]
    both = {name: predictions[name] for name in published_c_index}
    gain = assess(both, seed=seed).differences.iloc[0]
    note = f"Separate minus joint, in the C-index: {with_interval(gain.difference, gain.low, gain.high)}."
    section = Section("Joint against separate training", table=pd.DataFrame(rows), notes=[note])
    return Exhibit("separate", section)


def _metric_cell(metrics: pd.DataFrame, model: str, metric: str) -> str:
    """Return one model's value among all test women, with its interval."""
    of_model = metrics[(metrics.model == model) & (metrics.subgroup == "all")]
    row = of_model.set_index("metric").loc[metric]
    return with_interval(row.value, row.low, row.high)


def _folding_cell(fields: FeatureFields) -> str:
    """Return the mean percentage of a field that is folded, with its interval."""
    return _mean_cell(mean_by_woman(fields.folding).iloc[0])


def _mean_cell(row: pd.Series) -> str:
    """Return a row's ``mean``, with the interval from its ``low`` to its ``high``."""
    return with_interval(row["mean"], row["low"], row["high"])
