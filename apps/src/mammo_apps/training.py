"""The one place that configures Lightning's Trainer."""

import logging
import sys
import warnings
from copy import deepcopy
from typing import Any

import click
import torch
from lightning import Callback, LightningDataModule, LightningModule, Trainer
from lightning.pytorch.callbacks import EarlyStopping

from mammo_io import InputError
from mammo_io.cohort import Cohort
from mammo_io.models import TrainedOn
from mammo_register.model import RegNetCard, RegNetModel
from mammo_register.settings import RegNetSettings
from mammo_register.tensors import best_device
from mammo_register.training import RegNetData, RegNetModule
from mammo_risk.deep.data import RiskData
from mammo_risk.deep.model import RiskCard, RiskModel
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.deep.training import RiskModule


class _KeepBest(Callback):
    """Reports each epoch, and ends with the weights that validated best; without validation, the last."""

    def __init__(self) -> None:
        self.score = -float("inf")
        self.weights: dict[str, Any] = {}

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        metrics = {name: float(value) for name, value in sorted(trainer.callback_metrics.items())}
        figures = ", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in metrics.items())
        click.echo(f"  epoch {trainer.current_epoch + 1}/{trainer.max_epochs}: {figures}")
        if metrics.get("validation_score", self.score) > self.score:
            self.score, self.weights = metrics["validation_score"], deepcopy(module.state_dict())

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        module.load_state_dict(self.weights or module.state_dict())
        if not all(weight.isfinite().all() for weight in module.parameters()):
            raise click.ClickException("training diverged, so no model was saved; try another --seed")


def _has_native_bfloat16() -> bool:
    """Emulated bfloat16 is many times slower than float32."""
    if best_device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


def fit(
    module: LightningModule,
    data: LightningDataModule,
    epochs: int,
    accumulate: int = 1,
    patience: int | None = None,
) -> None:
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    validates = len(data.val_dataloader()) > 0
    callbacks: list[Callback] = [_KeepBest()]
    if patience and validates:
        callbacks.append(EarlyStopping("validation_score", patience=patience, mode="max"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # Advice for programmers, not for our users.
        Trainer(
            accelerator=best_device().type,
            devices=1,
            precision="bf16-mixed" if _has_native_bfloat16() else "32-true",
            max_epochs=epochs,
            accumulate_grad_batches=accumulate,
            callbacks=callbacks,
            limit_val_batches=1.0 if validates else 0,
            num_sanity_val_steps=0,
            logger=False,
            enable_checkpointing=False,
            enable_model_summary=False,
            enable_progress_bar=sys.stdout.isatty(),
        ).fit(module, datamodule=data)


def train_regnet(cohort: Cohort, settings: RegNetSettings) -> RegNetModel:
    card, data = RegNetCard(trained_on=TrainedOn.of(cohort), settings=settings), RegNetData(cohort, settings)
    torch.manual_seed(settings.seed)
    module = RegNetModule(settings)
    fit(module, data, settings.epochs, accumulate=settings.accumulate)
    return RegNetModel(card, module.network)


def train_risk(
    cohort: Cohort, settings: RiskSettings, regnet: RegNetModel, *, unrelated_regnet: bool = False
) -> RiskModel:
    if regnet.card.trained_on.fingerprint != cohort.info.fingerprint and not unrelated_regnet:
        raise InputError(
            "the --regnet model comes from another cohort or split, so it may have seen these test women. "
            "Train one on this cohort, or pass --unrelated-regnet if they share no woman"
        )
    card = RiskCard(trained_on=TrainedOn.of(cohort), settings=settings, regnet=regnet.card)
    torch.manual_seed(settings.seed)
    module = RiskModule(settings)
    fit(module, RiskData(cohort, settings, regnet), settings.epochs, patience=settings.patience)
    return RiskModel(card, module.network, regnet)
