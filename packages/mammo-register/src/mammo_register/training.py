"""Training MammoRegNet: in one call, or as a Lightning module with its data."""

from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from torch import Tensor

from mammo_io.cohort import Cohort
from mammo_io.models import TrainedOn, check_model_folder
from mammo_register.networks import check_canvas, choose_preset, settings_for
from mammo_register.networks.trainer import TrainingRun, announce, say
from mammo_register.regnet.data import RegNetData
from mammo_register.regnet.losses import known_field_loss, registration_loss
from mammo_register.regnet.model import RegNetCard, RegNetModel
from mammo_register.regnet.network import MammoRegNet
from mammo_register.regnet.settings import PRESETS, RegNetSettings

__all__ = ["RegNetData", "RegNetModule", "train_regnet"]


class RegNetModule(LightningModule):
    """MammoRegNet for a Trainer. It logs ``loss``, and ``validation_score``, which is minus the loss there.

    Args:
        settings: The weights of the loss's terms, and the optimiser's.
    """

    def __init__(self, settings: RegNetSettings) -> None:
        super().__init__()
        self.settings = settings
        self.network = MammoRegNet()

    def _loss(self, pairs: Tensor, true_fields: Tensor) -> Tensor:
        """Return a batch's mean loss, as a scalar. The arguments are as `RegNetData` gives them."""
        settings = self.settings
        current, prior = pairs.chunk(2, dim=1)
        fields = self.network(current, prior)
        mismatch = registration_loss(current, prior, fields, settings.regularisation, settings.folding_weight)
        field_error = known_field_loss(current, fields, true_fields)
        return (mismatch + settings.known_field_weight * field_error).mean()

    def training_step(self, batch: list[Tensor]) -> Tensor:
        """Return the mean loss.

        Args:
            batch: From `RegNetData`: ``(B, 2, H, W)`` canvases, and their true fields or NaN.
        """
        pairs, true_fields = batch
        loss = self._loss(pairs, true_fields)
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(pairs), sync_dist=True)
        return loss

    def validation_step(self, batch: list[Tensor]) -> None:
        """Log the score.

        Args:
            batch: As for `training_step`.
        """
        pairs, true_fields = batch
        self.log("validation_score", -self._loss(pairs, true_fields), batch_size=len(pairs), sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """Return Adam, at a constant rate."""
        settings = self.settings
        return torch.optim.Adam(
            self.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )


def train_regnet(
    cohort: Cohort | str | Path,
    out: str | Path | None = None,
    *,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: RegNetSettings | None = None,
    overwrite: bool = False,
    trainer: Trainer | None = None,
    **changes: Any,
) -> RegNetModel:
    """Train MammoRegNet on a cohort's training women. It needs no outcomes, and reads no test woman.

    Args:
        cohort: A cohort or its folder.
        out: The folder to save the model in. A run that was stopped resumes from it.
        preset: As for `RegNetSettings.from_preset`.
        config: As for `RegNetSettings.from_preset`.
        settings: Whole settings, instead of a preset and a file.
        overwrite: Replace a model in ``out`` that is of another kind or cohort.
        trainer: Your own Lightning Trainer, which then decides the epochs, devices, logs and checkpoints.
            With several processes it needs ``use_distributed_sampler=False``.
        **changes: Any of `RegNetSettings`, by name.
    """
    if settings is None:
        preset = choose_preset(preset, PRESETS)
    settings = settings_for(RegNetSettings.from_preset, settings, preset, config, changes)
    check_canvas(settings.canvas)
    cohort = Cohort.of(cohort)
    if out is not None:
        out = Path(out)
        check_model_folder(out, "regnet", cohort, overwrite=overwrite)

    announce(settings.canvas, preset)
    card = RegNetCard(trained_on=TrainedOn.of(cohort), settings=settings)
    data = RegNetData(cohort, settings)
    synthetic_draws = data.train.size - data.train.real_draws
    say(f"An epoch has {data.train.real_draws} real pairs and {synthetic_draws} synthetic ones")
    torch.manual_seed(settings.seed)
    module = RegNetModule(settings)
    run = TrainingRun(out, settings.epochs, settings.seed, accumulate=settings.accumulate, trainer=trainer)
    fixed_settings = settings.model_dump(exclude={"epochs"})
    run.fit(module, data, identity=f"{fixed_settings} {cohort.info.fingerprint} {data.train.pairs.identity}")

    model = RegNetModel(card, module.network)
    if out is not None and run.is_first_process:
        model.save(out)
        run.discard_checkpoints()
    return model
