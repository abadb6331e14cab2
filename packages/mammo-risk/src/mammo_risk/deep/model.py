"""A trained longitudinal model, with the MammoRegNet that aligns its priors if it has one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

from mammo_io.cohort import Cohort
from mammo_io.models import ModelCard, load_model, save_model
from mammo_io.parallel import with_progress
from mammo_register import MammoRegNet
from mammo_register.devices import best_device
from mammo_register.model import RegNetCard, RegNetModel
from mammo_register.tensors import load_weights, weights_of
from mammo_risk.deep.calibration import Calibration
from mammo_risk.deep.data import RiskData, Samples
from mammo_risk.deep.network import Heads, RiskNetwork, Views
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.predictions import RISK_COLUMNS, prediction_table


class RiskCard(ModelCard):
    kind: str = "risk"
    settings: RiskSettings
    regnet: RegNetCard | None = None
    calibration: Calibration = Calibration()


@dataclass(frozen=True)
class RiskModel:
    card: RiskCard
    network: RiskNetwork
    regnet: RegNetModel | None = None

    @classmethod
    def load(cls, folder: Path) -> "RiskModel":
        card, weights = load_model(folder, RiskCard)
        regnet = RegNetModel(card.regnet, MammoRegNet()) if card.regnet else None
        model = cls(card, RiskNetwork(card.settings), regnet)
        load_weights(model._networks(), weights)
        return model

    def save(self, folder: Path) -> None:
        save_model(folder, self.card, weights_of(self._networks()))

    def _networks(self) -> nn.Module:
        """The keys prefix the stored weights' names, so they are part of the format."""
        return nn.ModuleDict(
            {"risk": self.network} | ({"regnet": self.regnet.network} if self.regnet else {})
        )

    @torch.no_grad()
    def heads(self, samples: Samples, numbers: Sequence[int] | None = None) -> Iterator[Heads]:
        """Yield the fused head's output for each batch, on the device that computed it."""
        device, batches = best_device(), samples.batches(numbers)
        network = self.network.to(device).eval()
        for batch in with_progress(batches, len(batches), "Predicting"):
            yield network.heads(Views(*(tensor.to(device) for tensor in batch.views)), fused_only=True)

    def _logits(self, samples: Samples, numbers: Sequence[int] | None = None) -> np.ndarray:
        logits = [heads.logits[:, 0].cpu() for heads in self.heads(samples, numbers)]
        return torch.cat(logits).double().numpy()

    def calibrated(self, data: RiskData, *, screening: bool) -> "RiskModel":
        """Return the model calibrated on the validation women. ``screening`` is how they were sampled."""
        if not data.validation:
            return self
        settings, logits = self.card.settings, self._logits(data.samples, data.validation)
        calibration = Calibration.fit(
            logits,
            data.outcomes.loc[data.validation],
            # Single views leave out a case's healthy breast, so their share of cases is no woman's risk.
            screening=screening and settings.unit == "exam",
            incidence=settings.incidence,
        )
        return replace(self, card=self.card.model_copy(update={"calibration": calibration}))

    def predict(self, cohort: Cohort, *, batch_size: int | None = None) -> pd.DataFrame:
        """Return each exam's risks, from whichever views it has; or each view's, if that was the unit."""
        card, samples = self.card, Samples(cohort, self.card.settings, self.regnet)
        samples.batch_size = batch_size or samples.batch_size
        risks = pd.DataFrame(card.calibration.risks(self._logits(samples)), columns=RISK_COLUMNS)
        scores = samples.table.join(risks).assign(cancer_free=1 - risks.risk_5)
        simulated = card.trained_on.simulated or bool(self.regnet and self.regnet.simulated)
        used = samples.pairs.table.drop(columns=[] if card.settings.priors else "prior_path")
        trained_on = card.trained_on.model_copy(update={"simulated": simulated})
        return prediction_table(scores, cohort, trained_on, used, absolute=card.calibration.absolute)
