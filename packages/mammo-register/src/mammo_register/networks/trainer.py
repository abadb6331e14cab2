"""The one place that configures Lightning's Trainer."""

import logging
import os
import sys
import warnings
from copy import deepcopy
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningDataModule, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment

from mammo_io import Canvas, InputError, argument
from mammo_register.networks.checkpoints import SafeCheckpoints
from mammo_register.networks.devices import best_device, has_native_bfloat16

__all__ = ["TrainingRun", "announce", "say"]

log = logging.getLogger(__name__)


def _under_torchrun() -> bool:
    return TorchElasticEnvironment.detect()


def _is_first_process() -> bool:
    return not _under_torchrun() or os.environ["RANK"] == "0"


def say(message: str) -> None:
    """Log the progress of training. Under torchrun, only the first process does.

    Args:
        message: One line, logged at the level INFO.
    """
    if _is_first_process():
        log.info("%s", message)


def announce(canvas: Canvas, preset: str | None) -> None:
    """Log what is about to be trained, and where.

    Args:
        canvas: The size at which the network sees images.
        preset: The preset that its settings started from, if any.
    """
    start = f"Preset {preset}" if preset else "Own settings"
    say(f"{start}, {canvas.rows}x{canvas.columns}, on {best_device()}")


class _Epochs(Callback):
    """Reports each epoch, stops after ``patience`` stagnant ones, and ends with the best weights.

    Without validation it keeps the last weights, and with a ``patience`` of ``None`` it never stops early.
    Its state, ``best``, has the highest ``score`` so far, its ``weights``, and the ``stagnant`` epochs since.
    """

    def __init__(self, seed: int, patience: int | None) -> None:
        self.seed = seed
        self.patience = patience
        self.best: dict[str, Any] = {"score": -float("inf"), "stagnant": 0, "weights": {}}

    def state_dict(self) -> dict[str, Any]:
        return self.best

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict

    def _stop_if_stagnant(self, trainer: Trainer) -> None:
        if self.patience is not None and self.best["stagnant"] >= self.patience:
            trainer.should_stop = True

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._stop_if_stagnant(trainer)

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        """Seed torch's global random numbers for this epoch and process."""
        # An epoch's random numbers must not depend on whether the run was resumed before it.
        sequence = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
        torch.manual_seed(int(sequence.generate_state(1)[0]))

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        """Log the metrics, and keep a copy of the weights if ``validation_score`` is the highest yet."""
        metrics = {name: float(value) for name, value in sorted(trainer.callback_metrics.items())}
        figures = ", ".join(f"{name.replace('_', ' ')} {value:.3f}" for name, value in metrics.items())
        say(f"  epoch {trainer.current_epoch + 1}/{trainer.max_epochs}: {figures}")
        score = metrics.get("validation_score")
        if score is None:
            return
        if score > self.best["score"]:
            self.best = {"score": score, "stagnant": 0, "weights": deepcopy(dict(module.state_dict()))}
        else:
            self.best["stagnant"] += 1
        self._stop_if_stagnant(trainer)

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.best["weights"]:
            module.load_state_dict(self.best["weights"])


class _Checkpoint(ModelCheckpoint):
    FILE_EXTENSION = ".checkpoint"


def _process_count(variable: str) -> int:
    """Return torchrun's ``WORLD_SIZE`` or ``LOCAL_WORLD_SIZE``, as named. Without torchrun it is 1."""
    return int(os.environ[variable]) if _under_torchrun() else 1


def _hardware_options() -> dict[str, Any]:
    """Return the Trainer's arguments that depend on the devices and the processes."""
    device = best_device()
    on_this_machine = _process_count("LOCAL_WORLD_SIZE")
    environment = TorchElasticEnvironment() if _under_torchrun() else LightningEnvironment()
    return {
        "accelerator": device.type,
        # An encoder that is cut early may keep blocks that it never runs.
        "strategy": "ddp_find_unused_parameters_true" if _under_torchrun() else "auto",
        "devices": on_this_machine,
        "num_nodes": _process_count("WORLD_SIZE") // on_this_machine,
        "precision": "bf16-mixed" if has_native_bfloat16(device) else "32-true",
        "plugins": [SafeCheckpoints(), environment],
    }


@dataclass
class TrainingRun:
    """The training of one model, in one or more fits.

    Attributes:
        out: The model's folder. Curves and a checkpoint for each epoch go into ``out/training``. With
            ``None``, nothing is written and nothing resumes.
        epochs: The most for each fit.
        seed: Fixes each epoch's random numbers.
        accumulate: The batches in one step of the optimiser.
        patience: Epochs without a better ``validation_score``, after which a fit stops. By default it never
            stops early.
        trainer: The caller's own, which then decides all of the above.
    """

    out: Path | None
    epochs: int
    seed: int
    accumulate: int = 1
    patience: int | None = None
    trainer: Trainer | None = None
    _checkpoints: list[Path] = field(default_factory=list, init=False)

    @property
    def is_first_process(self) -> bool:
        """Whether this is the one process that should save the model."""
        return self.trainer.is_global_zero if self.trainer else _is_first_process()

    def fit(self, module: LightningModule, data: LightningDataModule, identity: str) -> None:
        """Train a module in place. Our own Trainer leaves it with the weights that validated best.

        Args:
            module: It logs ``validation_score``, where higher is better.
            data: Its loaders share the work among processes themselves.
            identity: Text that changes with all that the fit depends on, except ``epochs``. A checkpoint with
                the same one is resumed.

        Raises:
            InputError: Training diverged.
        """
        if self.trainer:
            self.trainer.fit(module, datamodule=data)
        else:
            logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
            logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="lightning")  # It advises on a Trainer that is ours.
                self._fit_with_ours(module, data, identity)
        if not all(weight.isfinite().all() for weight in module.parameters()):
            raise InputError(f"training diverged, so no model was saved; try another {argument('seed')}")

    def _fit_with_ours(self, module: LightningModule, data: LightningDataModule, identity: str) -> None:
        """Do `fit` with a new Trainer, and note its checkpoint for `discard_checkpoints`.

        A checkpoint is resumed only if both ``identity`` and the number of processes are the same.
        """
        callbacks: list[Callback] = [_Epochs(self.seed, self.patience)]
        epochs = self.epochs
        curves = None
        resume_from = None
        if self.out:
            folder = self.out / "training"
            name = sha256(f"{identity} {_process_count('WORLD_SIZE')}".encode()).hexdigest()[:12]
            curves = TensorBoardLogger(folder, name="", version=name, default_hp_metric=False)
            callbacks.append(
                _Checkpoint(folder, name, save_on_train_epoch_end=True, enable_version_counter=False)
            )
            checkpoint = folder / f"{name}{_Checkpoint.FILE_EXTENSION}"
            self._checkpoints.append(checkpoint)
            if checkpoint.exists():
                say(f"Resuming from {checkpoint}")
                resume_from = checkpoint
                # Lightning refuses to resume a run that is past its last epoch.
                epochs = max(epochs, SafeCheckpoints().load_checkpoint(checkpoint)["epoch"] + 1)
        trainer = Trainer(
            **_hardware_options(),
            use_distributed_sampler=False,
            benchmark=True,
            max_epochs=epochs,
            accumulate_grad_batches=self.accumulate,
            limit_val_batches=1.0 if len(data.val_dataloader()) else 0,
            num_sanity_val_steps=0,
            callbacks=callbacks,
            logger=curves or False,
            enable_checkpointing=self.out is not None,
            enable_model_summary=False,
            enable_progress_bar=sys.stdout.isatty(),
        )
        trainer.fit(module, datamodule=data, ckpt_path=resume_from)

    def discard_checkpoints(self) -> None:
        """Delete what the fits would resume from. Call it once the model is saved."""
        for checkpoint in self._checkpoints:
            checkpoint.unlink(missing_ok=True)
