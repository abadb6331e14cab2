"""The one place that configures Lightning's Trainer."""

import logging
import os
import sys
import warnings
from copy import deepcopy
from hashlib import sha256
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from lightning import Callback, LightningDataModule, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment

from mammo_register.networks.checkpoints import SafeCheckpoints
from mammo_register.networks.devices import best_device, has_native_bfloat16


def is_first_process() -> bool:
    """Under torchrun, only the first process speaks and writes."""
    return not TorchElasticEnvironment.detect() or os.environ["RANK"] == "0"


def say(message: str) -> None:
    if is_first_process():
        click.echo(message)


class _Epochs(Callback):
    """Reports each epoch, stops after ``patience`` stagnant ones, and ends with the best weights.

    Without validation it keeps the last weights.
    """

    def __init__(self, seed: int, patience: int | None) -> None:
        self.seed, self.patience = seed, patience
        self.best: dict[str, Any] = {"score": -float("inf"), "stagnant": 0, "weights": {}}

    def state_dict(self) -> dict[str, Any]:
        return self.best

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict

    def _stop_if_stagnant(self, trainer: Trainer) -> None:
        trainer.should_stop |= self.patience is not None and self.best["stagnant"] >= self.patience

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._stop_if_stagnant(trainer)

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        # An epoch's random numbers must not depend on whether the run was resumed before it.
        sequence = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
        torch.manual_seed(int(sequence.generate_state(1)[0]))

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        metrics = {name: float(value) for name, value in sorted(trainer.callback_metrics.items())}
        figures = ", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in metrics.items())
        say(f"  epoch {trainer.current_epoch + 1}/{trainer.max_epochs}: {figures}")
        if (score := metrics.get("validation_score")) is None:
            return
        if score > self.best["score"]:
            self.best = {"score": score, "stagnant": 0, "weights": deepcopy(dict(module.state_dict()))}
        else:
            self.best["stagnant"] += 1
        self._stop_if_stagnant(trainer)

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        module.load_state_dict(self.best["weights"] or module.state_dict())
        if not all(weight.isfinite().all() for weight in module.parameters()):
            raise click.ClickException("training diverged, so no model was saved; try another --seed")


class _Checkpoint(ModelCheckpoint):
    FILE_EXTENSION = ".checkpoint"


def fit(
    module: LightningModule,
    data: LightningDataModule,
    out: Path,
    *,
    identity: str,
    epochs: int,
    seed: int,
    accumulate: int = 1,
    patience: int | None = None,
) -> Path:
    """Train, with curves in ``out/training``. Return the checkpoint there, to delete once the model is saved.

    ``identity`` names all that the run depends on but ``epochs``. A checkpoint of the same one is resumed.
    """
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    cluster = TorchElasticEnvironment() if TorchElasticEnvironment.detect() else None
    processes, devices = (
        int(os.environ[name]) if cluster else 1 for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE")
    )
    folder, name = out / "training", sha256(f"{identity} {processes}".encode()).hexdigest()[:12]
    checkpoint = (folder / name).with_suffix(_Checkpoint.FILE_EXTENSION)
    if checkpoint.exists():
        say(f"Resuming from {checkpoint}")
        epochs = max(epochs, SafeCheckpoints().load_checkpoint(checkpoint)["epoch"] + 1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")  # Advice for programmers, not for our users.
        Trainer(
            accelerator=best_device().type,
            # An encoder that is cut early may keep blocks that it never runs.
            strategy="ddp_find_unused_parameters_true" if cluster else "auto",
            devices=devices,
            num_nodes=processes // devices,
            use_distributed_sampler=False,
            precision="bf16-mixed" if has_native_bfloat16(best_device()) else "32-true",
            benchmark=True,
            max_epochs=epochs,
            accumulate_grad_batches=accumulate,
            callbacks=[
                _Epochs(seed, patience),
                _Checkpoint(folder, name, save_on_train_epoch_end=True, enable_version_counter=False),
            ],
            plugins=[SafeCheckpoints(), cluster or LightningEnvironment()],
            limit_val_batches=1.0 if len(data.val_dataloader()) else 0,
            num_sanity_val_steps=0,
            logger=TensorBoardLogger(folder, name="", version=name, default_hp_metric=False),
            enable_model_summary=False,
            enable_progress_bar=sys.stdout.isatty(),
        ).fit(module, datamodule=data, ckpt_path=checkpoint if checkpoint.exists() else None)
    return checkpoint
