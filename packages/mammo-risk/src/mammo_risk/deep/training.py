"""The risk network as Lightning modules."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning import LightningModule
from torch import Tensor, distributed

from mammo_kernels.concordance import Concordance
from mammo_kernels.spatial import warp
from mammo_risk.deep.nn.alignment.features import FeatureAlignment
from mammo_risk.deep.nn.cumulative import risk_loss
from mammo_risk.deep.nn.network import RiskNetwork
from mammo_risk.deep.samples import Batch
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.years import YEARS


class _Module(LightningModule):
    """Logs ``loss`` and ``validation_score``, and halves the learning rate when that stagnates.

    ``validated`` has a row for each sample of the last validation, from all processes.
    """

    def __init__(self, settings: RiskSettings) -> None:
        super().__init__()
        self.settings, self.validated = settings, pd.DataFrame()
        self._validating: list[pd.DataFrame] = []

    def _logged(self, loss: Tensor, batch: Batch) -> Tensor:
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(batch.numbers), sync_dist=True)
        return loss

    def _keep(self, batch: Batch, **columns: Tensor) -> None:
        values = {name: column.numpy(force=True) for name, column in columns.items()}
        self._validating.append(pd.DataFrame(values, batch.numbers.tolist()))

    def _score(self, samples: pd.DataFrame) -> float:
        return -float(samples.loss.mean())

    def on_validation_epoch_end(self) -> None:
        shares, self._validating = [pd.concat(self._validating)] * self.trainer.world_size, []
        if len(shares) > 1:
            distributed.all_gather_object(shares, shares[0])
        self.validated = pd.concat(shares).sort_index()
        score = self._score(self.validated.groupby(level=0).mean())
        self.log("validation_score", score)
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self._halving.step(score)

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        """Lightning would step after writing the checkpoint, and a resumed run would miss that step."""

    def configure_optimizers(self) -> Any:
        settings, weights = self.settings, [weight for weight in self.parameters() if weight.requires_grad]
        adam = torch.optim.Adam(
            weights, settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )
        self._halving = torch.optim.lr_scheduler.ReduceLROnPlateau(
            adam, "max", 0.5, settings.decay_patience - 1, threshold=0
        )
        return {"optimizer": adam, "lr_scheduler": {"scheduler": self._halving, "monitor": "loss"}}


class RiskModule(_Module):
    """Its score is the C-index or, if that is undefined, minus the loss.

    Args:
        encoder_weights: A safetensors file, instead of the download that ``settings.pretrained`` asks for.
        factors: With factors or bilateral scores, ``len(data.inputs.names)``.
    """

    def __init__(self, settings: RiskSettings, encoder_weights: Path | None = None, factors: int = 0) -> None:
        super().__init__(settings)
        if (settings.factors or settings.bilateral) and not factors:
            raise ValueError("these settings have further inputs; pass factors=len(data.inputs.names)")
        self.network = RiskNetwork(
            settings, pretrained=encoder_weights or settings.pretrained, factors=factors
        )

    def training_step(self, batch: Batch) -> Tensor:
        logits, alignment_loss, _ = self.network.heads(batch.views)
        heads = logits.shape[1]
        loss = risk_loss(logits, batch.targets[:, :heads], batch.weights[:, :heads]).sum(1).mean()
        return self._logged(loss + alignment_loss.mean(), batch)

    def validation_step(self, batch: Batch) -> None:
        logits, (years, event) = self.network(batch.views), batch.outcome.T
        loss = risk_loss(logits, batch.targets[:, 0], batch.weights[:, 0])
        self._keep(batch, years=years, event=event, risk=logits[:, -1].nan_to_num(), loss=loss)

    def _score(self, samples: pd.DataFrame) -> float:
        years, event, risk = samples[["years", "event", "risk"]].to_numpy().T
        c_index = Concordance(years.clip(max=YEARS[-1]), (event == 1) & (years <= YEARS[-1]), risk).index()
        return super()._score(samples) if np.isnan(c_index) else c_index


class AlignmentModule(_Module):
    """The first half of separate training, after which the alignment is frozen."""

    def __init__(self, alignment: FeatureAlignment) -> None:
        super().__init__(alignment.settings)
        self.alignment = alignment

    def _losses(self, batch: Batch) -> Tensor:
        current, prior = self.alignment.own_maps(batch.views.pairs)
        field = self.alignment(current, prior)
        by_view = self.alignment.loss(current, warp(prior, field), field) * (batch.views.gap_years > 0)
        return (batch.views.members * by_view).sum(1) / batch.views.members.sum(1)

    def training_step(self, batch: Batch) -> Tensor:
        return self._logged(self._losses(batch).mean(), batch)

    def validation_step(self, batch: Batch) -> None:
        self._keep(batch, loss=self._losses(batch))

    def on_fit_end(self) -> None:
        self.alignment.requires_grad_(False).train()
