"""A trained longitudinal model, with the MammoRegNet that aligns its priors if it has one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from mammo_io import InputError
from mammo_io.cohort import Cohort
from mammo_io.models import ModelCard, load_model, mismatch_reported, save_model, under
from mammo_io.parallel import with_progress
from mammo_register import MammoRegNet, RegNetCard, RegNetModel
from mammo_register.networks.devices import best_device
from mammo_register.networks.tensors import load_weights, weights_of
from mammo_risk.deep.calibration import Calibration, check_learned
from mammo_risk.deep.inputs import Inputs
from mammo_risk.deep.nn.network import Heads, RiskNetwork
from mammo_risk.deep.samples import Samples
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.factors import Factor
from mammo_risk.predictions import RISK_COLUMNS, prediction_table

if TYPE_CHECKING:  # They import scikit-learn and Lightning, which take seconds.
    from mammo_risk.bilateral.scores import BilateralScores
    from mammo_risk.deep.data import RiskData

_SPOT_CHECK = 100  # Training samples on which to look for a collapse, if there is no validation.


class RiskCard(ModelCard):
    """``bilateral`` is a `ScoresCard`."""

    kind: str = "risk"
    settings: RiskSettings
    regnet: RegNetCard | None = None
    factors: tuple[Factor, ...] = ()
    bilateral: dict[str, Any] | None = None
    calibration: Calibration = Calibration()


@dataclass(frozen=True)
class RiskModel:
    card: RiskCard
    network: RiskNetwork
    regnet: RegNetModel | None = None
    bilateral: "BilateralScores | None" = None

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.card.factors, self.bilateral)

    @classmethod
    def load(cls, folder: Path) -> "RiskModel":
        card, weights = load_model(folder, RiskCard)
        regnet, scores = RegNetModel(card.regnet, MammoRegNet()) if card.regnet else None, None
        with mismatch_reported(folder):
            if card.bilateral:
                from mammo_risk.bilateral.scores import BilateralScores

                scores = BilateralScores.restore(card.bilateral, under("bilateral", weights))
            network = RiskNetwork(card.settings, factors=len(Inputs(card.factors, scores).names))
            model = cls(card, network, regnet, scores)
            load_weights(model._networks(), {n: a for n, a in weights.items() if "bilateral." not in n})
        return model

    def save(self, folder: Path) -> None:
        scores = self.bilateral.to_arrays() if self.bilateral else {}
        weights = weights_of(self._networks()) | {f"bilateral.{name}": a for name, a in scores.items()}
        save_model(folder, self.card, weights)

    def _networks(self) -> nn.Module:
        """The keys prefix the stored weights' names, so they are part of the format."""
        return nn.ModuleDict(
            {"risk": self.network} | ({"regnet": self.regnet.network} if self.regnet else {})
        )

    def samples(self, cohort: Cohort) -> Samples:
        return Samples(cohort, self.card.settings, self.regnet, self.inputs)

    @torch.no_grad()
    def heads(self, samples: Samples, numbers: Sequence[int] | None = None) -> Iterator[Heads]:
        """Yield the fused head's output for each batch, on the device that computed it."""
        device, batches = best_device(), samples.batches(numbers)
        network = self.network.to(device).eval()
        for batch in with_progress(batches, len(batches), "Predicting"):
            yield network.heads(batch.views.to(device), fused_only=True)

    def _logits(self, samples: Samples, numbers: Sequence[int] | None = None) -> np.ndarray:
        logits = [heads.logits[:, 0].cpu() for heads in self.heads(samples, numbers)]
        if not (found := torch.cat(logits).double()).isfinite().all():
            raise InputError(
                "this model gives risks that are not numbers; train it again with another --seed"
            )
        return found.numpy()

    def calibrated(self, data: "RiskData", *, screening: bool) -> "RiskModel":
        """Return the model calibrated on the validation women. ``screening`` is how they were sampled."""
        settings = self.card.settings
        logits = self._logits(data.samples, data.validation or data.train[:_SPOT_CHECK])
        check_learned(logits)
        if not data.validation:
            return self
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
        card, samples = self.card, self.samples(cohort)
        samples.batch_size = batch_size or samples.batch_size
        risks = pd.DataFrame(card.calibration.risks(self._logits(samples)), columns=RISK_COLUMNS)
        scores = samples.table.join(risks).assign(cancer_free=1 - risks.risk_5)
        simulated = card.trained_on.simulated or bool(self.regnet and self.regnet.simulated)
        used = samples.pairs.table.drop(columns=[] if card.settings.priors else "prior_path")
        trained_on = card.trained_on.model_copy(update={"simulated": simulated})
        absolute, remarks = card.calibration.absolute, self.inputs.notes
        return prediction_table(scores, cohort, trained_on, used, absolute=absolute, remarks=remarks)
