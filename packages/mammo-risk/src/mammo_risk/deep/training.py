"""The risk network as Lightning modules."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning import LightningModule
from lightning.pytorch.trainer.states import TrainerFn
from torch import Tensor, distributed
from torch.optim.lr_scheduler import ReduceLROnPlateau

from mammo_kernels.concordance import Concordance
from mammo_risk.deep.augmentation import Augmentation
from mammo_risk.deep.encoders import load_encoder
from mammo_risk.deep.nn.alignment import Alignment
from mammo_risk.deep.nn.alignment.features import FeatureAlignment
from mammo_risk.deep.nn.cumulative import risk_loss
from mammo_risk.deep.nn.network import RiskNetwork
from mammo_risk.deep.samples import Batch
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.years import YEARS

__all__ = ["AlignmentModule", "RiskModule"]


class _ScoredModule(LightningModule):
    """Logs ``loss`` and ``validation_score``, and halves the learning rate when that stagnates.

    Attributes:
        validated: A row for each sample of the last validation, from all processes, indexed by its number.
    """

    def __init__(self, settings: RiskSettings) -> None:
        super().__init__()
        self.settings = settings
        self.validated = pd.DataFrame()
        self._validation_batches: list[pd.DataFrame] = []

    def _log_loss(self, loss: Tensor, batch: Batch) -> None:
        """Log a batch's scalar mean loss, to be averaged over the epoch's samples and all processes."""
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(batch.numbers), sync_dist=True)

    def _record(self, batch: Batch, **columns: Tensor) -> None:
        """Keep ``(samples,)`` results of a validation batch, which become columns of ``validated``."""
        values = {name: column.numpy(force=True) for name, column in columns.items()}
        self._validation_batches.append(pd.DataFrame(values, index=batch.numbers.tolist()))

    def _score(self, samples: pd.DataFrame) -> float:
        """Return the validation score, where higher is better, from one recorded row for each sample.

        By default it is minus the mean of the column ``loss``.
        """
        return -float(samples.loss.mean())

    def _from_all_processes(self, own_rows: pd.DataFrame) -> pd.DataFrame:
        """Return every process's rows together. All of them must call it."""
        if self.trainer.world_size == 1:
            return own_rows
        shares = [None] * self.trainer.world_size
        distributed.all_gather_object(shares, own_rows)
        return pd.concat(shares)

    def on_validation_epoch_end(self) -> None:
        """Fill ``validated`` and log its score. During a fit, that may halve the learning rate."""
        own_rows = pd.concat(self._validation_batches)
        self._validation_batches = []
        self.validated = self._from_all_processes(own_rows).sort_index()
        once_each = self.validated.groupby(level=0).mean()  # Two processes may have had the same sample.
        score = self._score(once_each)
        self.log("validation_score", score)
        if self.trainer.state.fn == TrainerFn.FITTING and not self.trainer.sanity_checking:
            self._halving.step(score)

    def lr_scheduler_step(self, scheduler: Any, metric: Any) -> None:
        """Do nothing: Lightning would step after writing the checkpoint, so a resumed run would miss it."""

    def _weight_groups(self) -> list[dict[str, Any]]:
        """Return the weights that are not frozen, as an optimiser takes them."""
        return [{"params": [weight for weight in self.parameters() if weight.requires_grad]}]

    def configure_optimizers(self) -> Any:
        """Return Adam for the weights that are not frozen, with the scheduler that validation steps."""
        settings = self.settings
        adam = torch.optim.Adam(
            self._weight_groups(), lr=settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )
        tolerated_epochs = settings.decay_patience - 1  # Torch acts on the epoch after these.
        self._halving = ReduceLROnPlateau(adam, "max", factor=0.5, patience=tolerated_epochs, threshold=0)
        return {"optimizer": adam, "lr_scheduler": {"scheduler": self._halving, "monitor": "loss"}}


class RiskModule(_ScoredModule):
    """Trains the risk network on the batches of `RiskData`, with any Lightning ``Trainer``.

    It logs ``loss`` and ``validation_score``, which is the five-year C-index, the AUC of labels or, if that
    is undefined, minus the loss. The learning rate halves when the score stagnates.

    Args:
        settings: The network's shape, and its optimiser's settings.
        encoder_weights: A safetensors file, instead of the download that ``settings.pretrained`` asks for.
        factors: With factors or bilateral scores, ``len(data.inputs.names)``.
        network: One that exists already, to train instead of a new one.

    Attributes:
        network: What is trained. It turns a batch's ``views`` into ``(samples, 5)`` logits.
    """

    def __init__(
        self,
        settings: RiskSettings,
        encoder_weights: str | Path | None = None,
        factors: int = 0,
        network: RiskNetwork | None = None,
    ) -> None:
        super().__init__(settings)
        if (settings.factors or settings.bilateral) and not factors:
            raise ValueError("these settings have further inputs; pass factors=len(data.inputs.names)")
        if network is None:
            if settings.fusion == "findings":
                raise ValueError("the findings fusion is not fitted by steps; use train_risk")
            start = settings.replace(pretrained=True) if encoder_weights else settings
            network = RiskNetwork(
                settings, encoder=load_encoder(start, encoder_weights).encoder, factors=factors
            )
        self.network = network

    def _weight_groups(self) -> list[dict[str, Any]]:
        [everything] = super()._weight_groups()
        if self.settings.frozen or self.settings.encoder_rate == 1:
            return [everything]
        of_encoder = set(self.network.encoder.parameters())
        rest = [weight for weight in everything["params"] if weight not in of_encoder]
        slower = self.settings.learning_rate * self.settings.encoder_rate
        return [{"params": list(self.network.encoder.parameters()), "lr": slower}, {"params": rest}]

    def training_step(self, batch: Batch) -> Tensor:
        """Return the loss: that of each head, plus the alignment's.

        Args:
            batch: Training samples, with their targets.
        """
        views = batch.views
        if self.settings.augment and not self.settings.frozen:
            views = Augmentation.draw(views).apply(views)
        heads = self.network.heads(views)
        count = heads.logits.shape[1]
        by_head = risk_loss(heads.logits, batch.targets[:, :count], batch.weights[:, :count])
        loss = by_head.sum(1).mean() + heads.alignment_loss.mean()
        self._log_loss(loss, batch)
        return loss

    def validation_step(self, batch: Batch) -> None:
        """Record each sample's outcome, five-year logit and loss.

        Args:
            batch: Validation samples, with their targets.
        """
        logits = self.network(batch.views)
        loss = risk_loss(logits, batch.targets[:, 0], batch.weights[:, 0])
        years, event = batch.outcome.T
        self._record(batch, years=years, event=event, risk=logits[:, -1].nan_to_num(), loss=loss)

    def _score(self, samples: pd.DataFrame) -> float:
        """Return the five-year C-index or, if that is undefined, minus the mean loss.

        ``samples`` has ``years``, ``event``, ``loss`` and ``risk``, which is the five-year logit.
        """
        years, event, risk = samples[["years", "event", "risk"]].to_numpy().T
        horizon = YEARS[-1]
        diagnosed_in_time = (event == 1) & (years <= horizon)
        c_index = Concordance(years.clip(max=horizon), diagnosed_in_time, risk).index()
        if np.isnan(c_index):
            return super()._score(samples)
        return c_index


class AlignmentModule(_ScoredModule):
    """The first half of separate training, after which the alignment is frozen. Its score is minus the loss.

    Args:
        alignment: ``module.network.alignment`` of a `RiskModule` whose settings have ``separate=True``.
    """

    def __init__(self, alignment: Alignment) -> None:
        if not (isinstance(alignment, FeatureAlignment) and alignment.settings.separate):
            raise ValueError("only the alignment of a network with separate=True is trained on its own")
        super().__init__(alignment.settings)
        self.alignment = alignment

    def _losses(self, batch: Batch) -> Tensor:
        """Return ``(samples,)``: the mean loss of each sample's pairs."""
        by_pair = self.alignment.separate_loss(batch.views)
        members = batch.views.members
        return torch.where(members, by_pair, 0).sum(1) / members.sum(1)

    def training_step(self, batch: Batch) -> Tensor:
        """Return the alignment's loss.

        Args:
            batch: Training samples. Their outcomes play no part.
        """
        loss = self._losses(batch).mean()
        self._log_loss(loss, batch)
        return loss

    def validation_step(self, batch: Batch) -> None:
        """Record each sample's loss.

        Args:
            batch: Validation samples.
        """
        self._record(batch, loss=self._losses(batch))

    def on_fit_end(self) -> None:
        """Freeze the alignment's weights, and with them its batch statistics."""
        self.alignment.requires_grad_(False).train()
