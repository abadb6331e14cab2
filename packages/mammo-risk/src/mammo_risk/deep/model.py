"""A trained longitudinal model, with the MammoRegNet that aligns its priors."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
from torch import nn
from torch.utils.data import DataLoader

from mammo_io.cohort import EXAM_KEY, Cohort
from mammo_io.models import ModelCard, load_model, save_model
from mammo_io.parallel import with_progress
from mammo_register import MammoRegNet
from mammo_register.model import RegNetCard, RegNetModel
from mammo_register.tensors import best_device, load_weights, weights_of
from mammo_risk.deep.data import Samples
from mammo_risk.deep.network import RiskNetwork
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.predictions import RISK_COLUMNS, prediction_table


class RiskCard(ModelCard):
    kind: str = "risk"
    settings: RiskSettings
    regnet: RegNetCard


@dataclass(frozen=True)
class RiskModel:
    card: RiskCard
    network: RiskNetwork
    regnet: RegNetModel

    @classmethod
    def load(cls, folder: Path) -> "RiskModel":
        card, weights = load_model(folder, RiskCard)
        model = cls(card, RiskNetwork(card.settings), RegNetModel(card.regnet, MammoRegNet()))
        load_weights(model._networks(), weights)
        return model

    def save(self, folder: Path) -> None:
        save_model(folder, self.card, weights_of(self._networks()))

    def _networks(self) -> nn.Module:
        """The keys prefix the stored weights' names, so they are part of the format."""
        return nn.ModuleDict({"risk": self.network, "regnet": self.regnet.network})

    @torch.no_grad()
    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return each exam's risks: the mean over whichever views it has."""
        samples, device = Samples(cohort, self.card.settings.canvas, self.regnet), best_device()
        network, batches = self.network.to(device).eval(), DataLoader(samples, self.card.settings.batch_size)
        logits = [
            network(canvases.to(device), gaps.to(device)).cpu()
            for canvases, gaps in with_progress(batches, len(batches), "Predicting")
        ]
        risks = pd.DataFrame(torch.cat(logits).double().sigmoid().numpy(), columns=RISK_COLUMNS)
        by_exam = samples.table[EXAM_KEY].join(risks).groupby(EXAM_KEY, as_index=False, sort=False).mean()
        simulated = self.card.trained_on.simulated or self.card.regnet.trained_on.simulated
        return prediction_table(
            by_exam, cohort, self.card.trained_on.model_copy(update={"simulated": simulated})
        )
