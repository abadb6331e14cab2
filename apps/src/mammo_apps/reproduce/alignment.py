"""The alignment paper's tables 1 and 2 and figures 2, 4 and 5, and joint against separate training."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click
import pandas as pd

from mammo_apps.commands.options import echo_table
from mammo_apps.reproduce import OTHER_DATA, published
from mammo_io import InputError
from mammo_io.cohort import Cohort, check_shortcuts, mean_by_woman, read_row
from mammo_io.models import MODEL_FOLDER
from mammo_io.pages import Section
from mammo_io.tables import write_table
from mammo_register import RegNetModel, RegNetSettings, register, register_cohort, train_regnet
from mammo_register.figures import field_figure, overview
from mammo_risk import YEARS, train_risk
from mammo_risk.deep.data import check_outcomes
from mammo_risk.deep.inspection import feature_fields
from mammo_risk.deep.model import RiskModel
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.evaluation import assess, write_report
from mammo_risk.evaluation.baselines import factor_column
from mammo_risk.report.document import REPORT_FOLDER, Exhibit
from mammo_risk.report.figures import sweep_figure
from mammo_risk.report.wording import label, with_interval

Model = TypeVar("Model", RegNetModel, RiskModel)

_ALIGN = dict(zip(published.RISK, ("none", "feat", "feat-reg", "img-feat", "img"), strict=True))
_SWEEP = {n: "FeatAlign" if n == 100 else f"FeatAlign-alpha-{n}" for n in published.SWEEP}
_SEPARATE = "FeatAlign-separate"
# The paper's models, whatever the preset adds to them.
_FIXED = {"alpha": 0.01, "priors": 1, "separate": False, "fusion": "fixed"}
_RUNS: dict[str, dict[str, Any]] = {
    **{name: {"align": align} for name, align in _ALIGN.items()},
    **{name: {"align": "feat", "alpha": 1 / n} for n, name in _SWEEP.items()},
    _SEPARATE: {"align": "feat", "separate": True},
}
_TABLE_1 = ["c_index_paper", *(f"auc_{year}" for year in YEARS)]


def _once(
    kind: type[Model], folder: Path, cohort: Cohort, settings: Any, train: Callable[[], Model]
) -> Model:
    """Train, unless an earlier run finished this very model."""
    if not (folder / MODEL_FOLDER.marker).exists():
        click.echo(f"Training {folder.name}")
        train()
    model = kind.load(folder)
    trained_on = model.card.trained_on
    if (trained_on.content, trained_on.sampling) != (cohort.content_digest(), cohort.info.sampling):
        raise InputError("this model is from other images, outcomes or splits; choose a new --out", folder)
    if model.card.settings != settings:
        raise InputError("this model has other settings; choose a new --out", folder)
    return model


def _cells(metrics: pd.DataFrame, model: str, wanted: list[str]) -> list[str]:
    rows = metrics[(metrics.model == model) & (metrics.subgroup == "all")].set_index("metric").loc[wanted]
    return [with_interval(*row) for row in rows[["value", "low", "high"]].to_numpy()]


def _table_1(metrics: pd.DataFrame) -> Exhibit:
    lines = []
    for name, sets in published.RISK.items():
        lines.append((name, "Ours", *_cells(metrics, name, _TABLE_1)))
        for data, values in zip(("EMBED", "CSAW-CC"), sets, strict=True):
            lines.append(("", f"Published, {data}", *map("{:.3f}".format, values)))
    table = pd.DataFrame(lines, columns=["Model", "From", *map(label, _TABLE_1)])
    return Exhibit("table_1", Section("The five models (table 1)", table=table, notes=[OTHER_DATA]))


def _registration(test: Cohort, regnet: RegNetModel) -> Exhibit:
    ours, matched = (register_cohort(test, method) for method in (regnet, None))
    names = {"ncc": "NCC", "breast_ncc": "NCC in the breast"}
    measures = {
        f"{key}_{stage}": f"{name}, {stage}"
        for key, name in names.items()
        for stage in ("before", "affine", "final")
    }
    measures["folded_percent"] = "Folded, %"
    table = pd.DataFrame({"Measure": measures})
    for name, registration in (("MammoRegNet", ours), ("No weights", matched)):
        rows = registration.summary().set_index("measure").loc[table.index]
        table[name] = [with_interval(*row) for row in rows[["mean", "low", "high"]].to_numpy()]
    for number, data in enumerate(("EMBED", "CSAW-CC")):
        table[f"Published, {data}"] = [
            f"{v[number]:g}" if (v := published.REGISTRATION.get(m)) else "" for m in table.index
        ]
    images, first = test.images.set_index("path", drop=False), ours.table.iloc[0]
    example = register(read_row(images.loc[first.path]), read_row(images.loc[first.prior_path]), regnet)
    drawn = {"figure_2": ("MammoRegNet on the first test pair (figure 2).", overview(example))}
    notes = [
        "Each method works on its own canvas. The published folding swaps two axes, so it measures "
        "something else."
    ]
    return Exhibit("table_2", Section("Registration (table 2)", table=table, notes=notes), drawn)


def _fields(test: Cohort, models: dict[str, RiskModel], metrics: pd.DataFrame) -> Iterator[Exhibit]:
    found = {
        name: feature_fields(models[name], test)
        for name in dict.fromkeys([*published.FOLDING, *_SWEEP.values()])
    }
    folding = {
        name: mean_by_woman(rows).iloc[0][["mean", "low", "high"]] for name, (rows, _) in found.items()
    }
    lines = [
        (name, with_interval(*folding[name]), f"{theirs:g}") for name, theirs in published.FOLDING.items()
    ]
    table = pd.DataFrame(lines, columns=["Model", "Folded, %", "Published, EMBED"])
    figure = field_figure({name: found[name][1] for name in published.FOLDING})
    caption = "The first test pair's fields and determinants, on the feature maps' grid. Red is folded."
    yield Exhibit("folding", Section("The fields (figure 4)", table=table), {"figure_4": (caption, figure)})

    sweep = [
        (
            f"1/{n}",
            *_cells(metrics, name, _TABLE_1[:1]),
            f"{c_index:.3f}",
            with_interval(*folding[name]),
            f"{folded:g}",
        )
        for (n, name), (c_index, folded) in zip(_SWEEP.items(), published.SWEEP.values(), strict=True)
    ]
    table = pd.DataFrame(
        sweep, columns=["α", "The paper's C", "Published C, EMBED", "Folded, %", "Published folding"]
    )
    rows = metrics[metrics.model.isin(_SWEEP.values())].replace(
        {"model": {name: f"1/{n}" for n, name in _SWEEP.items()}}
    )
    drawn = {"figure_5": ("FeatAlign by α, with 95% intervals.", sweep_figure(rows, _TABLE_1, "α"))}
    yield Exhibit("alpha", Section("The weight of alignment (figure 5)", table=table), drawn)


def _joint_or_separate(predictions: dict[str, pd.DataFrame], metrics: pd.DataFrame, seed: int) -> Exhibit:
    theirs = {"FeatAlign": published.RISK["FeatAlign"][0][0], _SEPARATE: published.SEPARATE_C_INDEX}
    lines = [
        (name, *_cells(metrics, name, ["c_index", "c_index_paper"]), f"{c:.3f}") for name, c in theirs.items()
    ]
    paired = assess({name: predictions[name] for name in theirs}, seed=seed).differences.iloc[0]
    gain = with_interval(paired.difference, paired.low, paired.high)
    note = f"Separate minus joint, in the C-index: {gain}."
    table = pd.DataFrame(lines, columns=["Model", "C-index", "The paper's C", "Published, EMBED"])
    return Exhibit("separate", Section("Joint against separate training", table=table, notes=[note]))


def _check_folder(out: Path) -> None:
    REPORT_FOLDER.check(out)
    for name in ("MammoRegNet", *_RUNS):
        MODEL_FOLDER.check(out / "models" / name)
        predictions = out / "predictions" / f"{name}.csv"
        if predictions.exists() and not (out / "models" / name).exists():
            raise InputError(
                "it is not from this command, and would be replaced; use another --out", predictions
            )


def reproduce_alignment(
    cohort: Cohort,
    out: Path,
    registering: RegNetSettings,
    base: RiskSettings,
    *,
    accept_shortcuts: bool = False,
) -> None:
    _check_folder(out)
    check_outcomes(cohort)
    check_shortcuts(cohort.only("train", "validation"), accepted=accept_shortcuts)
    if registering.canvas.crop != base.canvas.crop:
        raise InputError("canvas.crop must be the same in --config and --regnet-config")
    test, folder = cohort.only("test"), out / "models/MammoRegNet"
    if not (test.images.prior_exam_id != "").any():
        raise InputError("no test woman has a prior exam, so there is no alignment to judge")
    regnet = _once(
        RegNetModel, folder, cohort, registering, partial(train_regnet, cohort, folder, settings=registering)
    )
    models, predictions = {}, {}
    for name, changes in _RUNS.items():
        settings, folder = base.model_copy(update=_FIXED | changes), out / "models" / name
        aligner = regnet if settings.aligns_images else None
        train = partial(train_risk, cohort, folder, settings=settings, regnet=aligner, accept_shortcuts=accept_shortcuts)
        models[name] = _once(RiskModel, folder, cohort, settings, train)
        predictions[name] = models[name].predict(test).drop(columns="files")
        write_table(predictions[name], out / "predictions" / f"{name}.csv")
    density = factor_column(test.exams, "density")
    five = assess(
        {name: predictions[name] for name in _ALIGN}, by=[density] if density else [], seed=base.seed
    )
    others = assess(
        {name: table for name, table in predictions.items() if name not in _ALIGN}, seed=base.seed
    )
    metrics = pd.concat([five.metrics, others.metrics])
    about = [
        f"The canvas is {base.canvas.rows}×{base.canvas.columns}, the encoder {base.encoder}, and a row is "
        f"one {base.unit}. MammoRegNet trained for {registering.epochs} epochs, and each risk model for at "
        f"most {base.epochs}.",
        *["The difference is pooled by its peak, not by the paper's mean."] * (base.pooling == "peak"),
        *["The cohort has no density column, so figure 5's C-index by density is left out."] * (not density),
    ]
    table_1 = _table_1(metrics)
    before: list[Exhibit | Section] = [
        Section("", OTHER_DATA, about),
        table_1,
        _registration(test, regnet),
        *_fields(test, models, metrics),
        _joint_or_separate(predictions, metrics, base.seed),
    ]
    write_report(five, out, "The alignment paper's experiments", before)
    echo_table(table_1.section.table)
