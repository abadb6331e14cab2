"""The risk network as a Lightning module."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning import LightningModule
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from mammo_risk.deep.network import RiskNetwork
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.evaluation.metrics import Comparison


class RiskModule(LightningModule):
    """Logs ``loss`` and ``validation_score``: the exams' C-index or, if that is undefined, minus the loss."""

    def __init__(self, settings: RiskSettings) -> None:
        super().__init__()
        self.settings, self.network = settings, RiskNetwork(settings, pretrained=settings.pretrained)
        self._validated: list[pd.DataFrame] = []

    def training_step(self, batch: dict[str, Any]) -> Tensor:
        logits = self.network.all_heads(*batch["inputs"])
        loss = binary_cross_entropy_with_logits(logits, batch["targets"], batch["weights"])
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(logits))
        return loss

    def validation_step(self, batch: dict[str, Any]) -> None:
        logits, targets, weights = (
            self.network(*batch["inputs"]),
            batch["targets"][:, 0],
            batch["weights"][:, 0],
        )
        loss = binary_cross_entropy_with_logits(logits, targets, weights, reduction="none").mean(1)
        values = torch.column_stack([batch["outcome"], logits[:, -1].sigmoid(), loss]).numpy(force=True)
        self._validated.append(
            pd.DataFrame(values, batch["exam"].tolist(), ["years", "event", "risk", "loss"])
        )

    def on_validation_epoch_end(self) -> None:
        exams = pd.concat(self._validated).groupby(level=0).mean()
        self._validated.clear()
        c_index = Comparison.of_times(*exams[["years", "event", "risk"]].to_numpy().T).value()
        self.log("validation_score", -float(exams.loss.mean()) if np.isnan(c_index) else c_index)

    def configure_optimizers(self) -> Any:
        settings = self.settings
        adam = torch.optim.Adam(
            self.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )
        halving = torch.optim.lr_scheduler.ReduceLROnPlateau(
            adam, "max", 0.5, settings.decay_patience - 1, threshold=0
        )
        schedule = {"scheduler": halving, "monitor": "validation_score", "strict": False}
        return {"optimizer": adam, "lr_scheduler": schedule}
