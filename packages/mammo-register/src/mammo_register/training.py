"""MammoRegNet as a Lightning module."""

import torch
from lightning import LightningModule
from torch import Tensor

from mammo_register.regnet.data import RegNetData
from mammo_register.regnet.losses import known_field_loss, registration_loss
from mammo_register.regnet.network import MammoRegNet
from mammo_register.regnet.settings import RegNetSettings

__all__ = ["RegNetData", "RegNetModule"]


class RegNetModule(LightningModule):
    """Logs ``loss`` and ``validation_score``, which is minus the validation loss."""

    def __init__(self, settings: RegNetSettings) -> None:
        super().__init__()
        self.settings, self.network = settings, MammoRegNet()

    def _loss(self, pairs: Tensor, truth: Tensor) -> Tensor:
        (fixed, moving), settings = pairs.chunk(2, dim=1), self.settings
        fields = self.network(fixed, moving)
        loss = registration_loss(fixed, moving, fields, settings.regularisation, settings.folding_weight)
        return (loss + settings.known_field_weight * known_field_loss(fixed, fields, truth)).mean()

    def training_step(self, batch: list[Tensor]) -> Tensor:
        loss = self._loss(*batch)
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(batch[0]), sync_dist=True)
        return loss

    def validation_step(self, batch: list[Tensor]) -> None:
        self.log("validation_score", -self._loss(*batch), batch_size=len(batch[0]), sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        settings = self.settings
        return torch.optim.Adam(
            self.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )
