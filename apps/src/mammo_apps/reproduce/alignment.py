"""The alignment paper's tables 1 and 2 and figures 2, 4 and 5, and joint against separate training."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import click
import pandas as pd

from mammo_apps.commands.options import echo_table
from mammo_apps.reproduce import OTHER_DATA
from mammo_apps.reproduce.alignment_exhibits import (
    field_exhibits,
    five_models_exhibit,
    registration_exhibit,
    separate_training_exhibit,
)
from mammo_apps.reproduce.alignment_runs import FIVE_MODELS, settings_of_runs
from mammo_io import InputError
from mammo_io.cohort import Cohort, check_shortcuts
from mammo_io.models import MODEL_FOLDER
from mammo_io.pages import Section
from mammo_io.tables import write_table
from mammo_register import RegNetModel, RegNetSettings, train_regnet
from mammo_risk import train_risk
from mammo_risk.deep.data import check_outcomes
from mammo_risk.deep.model import RiskModel
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.evaluation import assess, factor_column
from mammo_risk.report import REPORT_FOLDER, Exhibit, write_report

_REGNET = "MammoRegNet"


def reproduce_alignment(
    cohort: Cohort,
    out: Path,
    registering: RegNetSettings,
    base: RiskSettings,
    *,
    accept_shortcuts: bool = False,
) -> None:
    """Train MammoRegNet and nine risk models, and report on the test women.

    Args:
        cohort: It needs times to diagnosis, and test women with priors.
        out: The folder for the models, predictions and report. Models that it holds already are reused.
        registering: MammoRegNet's settings.
        base: What the risk models' settings share.
        accept_shortcuts: Go on even if how women were imaged predicts their outcome.
    """
    runs = settings_of_runs(base)
    _check_folder(out, runs)
    check_outcomes(cohort)
    if "event" not in cohort.exams:
        raise InputError(
            "yearly risks need outcomes with diagnosis_date and last_followup_date; index with those"
        )
    check_shortcuts(cohort.only("train", "validation"), accepted=accept_shortcuts)
    if registering.canvas.crop != base.canvas.crop:
        raise InputError("canvas.crop must be the same in --config and --regnet-config")
    test = cohort.only("test")
    if not (test.images.prior_exam_id != "").any():
        raise InputError("no test woman has a prior exam, so there is no alignment to judge")

    regnet = _trained_regnet(cohort, _model_folder(out, _REGNET), registering)
    models = {}
    predictions = {}
    for name, settings in runs.items():
        models[name] = _trained_risk(cohort, _model_folder(out, name), settings, regnet, accept_shortcuts)
        predictions[name] = models[name].score_cohort(test).drop(columns="files")
        write_table(predictions[name], _predictions_file(out, name))
    _report(out, test, regnet, models, predictions, base)


def _model_folder(out: Path, name: str) -> Path:
    return out / "models" / name


def _predictions_file(out: Path, name: str) -> Path:
    return out / "predictions" / f"{name}.csv"


def _check_folder(out: Path, risk_models: Iterable[str]) -> None:
    """Refuse a folder in which the report, or the models of these names, would replace somebody's files."""
    REPORT_FOLDER.check(out)
    for name in (_REGNET, *risk_models):
        folder = _model_folder(out, name)
        predictions = _predictions_file(out, name)
        MODEL_FOLDER.check(folder)
        if predictions.exists() and not folder.exists():
            raise InputError(
                "it is not from this command, and would be replaced; use another --out", predictions
            )


def _trained_regnet(cohort: Cohort, folder: Path, settings: RegNetSettings) -> RegNetModel:
    """Return the model in ``folder``, trained now unless one is there. Refuse one from another setup."""
    if not (folder / MODEL_FOLDER.marker).exists():
        click.echo(f"Training {folder.name}")
        train_regnet(cohort, folder, settings=settings)
    model = RegNetModel.load(folder)
    _check_is_wanted(model, folder, cohort, settings)
    return model


def _trained_risk(
    cohort: Cohort, folder: Path, settings: RiskSettings, regnet: RegNetModel, accept_shortcuts: bool
) -> RiskModel:
    """Return the model in ``folder``, trained now unless one is there. Refuse one from another setup.

    Training uses ``regnet`` only if the model aligns images.
    """
    if not (folder / MODEL_FOLDER.marker).exists():
        click.echo(f"Training {folder.name}")
        aligner = regnet if settings.aligns_images else None
        train_risk(cohort, folder, settings=settings, regnet=aligner, accept_shortcuts=accept_shortcuts)
    model = RiskModel.load(folder)
    _check_is_wanted(model, folder, cohort, settings)
    return model


def _check_is_wanted(
    model: RegNetModel | RiskModel, folder: Path, cohort: Cohort, settings: RegNetSettings | RiskSettings
) -> None:
    """Refuse the model from ``folder`` unless it was trained on this cohort with these settings."""
    trained_on = model.card.trained_on
    if trained_on.content != cohort.content_digest() or trained_on.sampling != cohort.info.sampling:
        raise InputError("this model is from other images, outcomes or splits; choose a new --out", folder)
    if model.card.settings != settings:
        raise InputError("this model has other settings; choose a new --out", folder)


def _report(
    out: Path,
    test: Cohort,
    regnet: RegNetModel,
    models: Mapping[str, RiskModel],
    predictions: Mapping[str, pd.DataFrame],
    base: RiskSettings,
) -> None:
    """Write the paper's exhibits, followed by the usual report on its five models, and print table 1.

    ``models`` and their ``predictions`` for the ``test`` women have every name of `settings_of_runs`.
    """
    density = factor_column(test.exams, "density")
    of_five = {name: predictions[name] for name in FIVE_MODELS}
    of_others = {name: table for name, table in predictions.items() if name not in FIVE_MODELS}
    five = assess(of_five, by=[density] if density else [], seed=base.seed)
    others = assess(of_others, seed=base.seed)
    metrics = pd.concat([five.metrics, others.metrics])

    table_1 = five_models_exhibit(metrics)
    exhibits: list[Exhibit | Section] = [
        _introduction(base, regnet.card.settings, has_density=bool(density)),
        table_1,
        registration_exhibit(test, regnet),
        *field_exhibits(test, models, metrics),
        separate_training_exhibit(predictions, metrics, base.seed),
    ]
    write_report(five, out, "The alignment paper's experiments", exhibits)
    echo_table(table_1.section.table)


def _introduction(base: RiskSettings, registering: RegNetSettings, *, has_density: bool) -> Section:
    """Say how the models were trained, and where that departs from the paper."""
    paragraphs = [
        f"The canvas is {base.canvas.rows}×{base.canvas.columns}, the encoder {base.encoder}, and a row is "
        f"one {base.unit}. MammoRegNet trained for {registering.epochs} epochs, and each risk model for at "
        f"most {base.epochs}."
    ]
    if base.pooling == "peak":
        paragraphs.append("The difference is pooled by its peak, not by the paper's mean.")
    if not has_density:
        paragraphs.append("The cohort has no density column, so figure 5's C-index by density is left out.")
    return Section("", notice=OTHER_DATA, paragraphs=paragraphs)
