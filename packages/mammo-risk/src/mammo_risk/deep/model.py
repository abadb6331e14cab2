"""A trained longitudinal model, with the MammoRegNet that aligns its priors if it has one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import torch
from pydantic import field_validator
from scipy.special import expit
from torch import nn

from mammo_io import InputError, argument
from mammo_io.cohort import Cohort
from mammo_io.models import ModelCard, mismatch_reported, read_model, save_model, strip_prefix
from mammo_io.parallel import with_progress
from mammo_register import MammoRegNet, RegNetCard, RegNetModel
from mammo_register.networks import best_device, load_weights, weights_of
from mammo_risk.deep.calibration import Calibration, check_learned
from mammo_risk.deep.inputs import Inputs
from mammo_risk.deep.nn.network import Heads, RiskNetwork
from mammo_risk.deep.samples import Samples
from mammo_risk.deep.settings import RiskSettings, is_plain_name
from mammo_risk.factors import Factor
from mammo_risk.model import Model
from mammo_risk.predictions import RISK_COLUMNS, prediction_table

if TYPE_CHECKING:  # They import scikit-learn and Lightning, which take seconds.
    from mammo_risk.bilateral.scores import BilateralScores
    from mammo_risk.deep.data import RiskData

__all__ = ["RiskCard", "RiskModel"]

_SPOT_CHECK = 100  # Training samples on which to look for a collapse, if there is no validation.
_BILATERAL = "bilateral"  # Before the names of the bilateral classifiers' arrays, among the stored weights.


class RiskCard(ModelCard):
    """A longitudinal model's `model.json`.

    Attributes:
        kind: Always ``risk``.
        settings: The network's shape, and how it was trained.
        regnet: The card of the MammoRegNet that it carries, if any.
        factors: The risk factors that it takes, with their coding.
        bilateral: What describes its bilateral classifiers, if it has any.
        calibration: How the network's output becomes risks.
        outcome: What it learned from: ``event`` with its times, or a case-control ``label``.
        encoder_trained: Whether the encoder has learned from any of the women in ``trained_on``.
    """

    kind: str = "risk"
    settings: RiskSettings
    regnet: RegNetCard | None = None
    factors: tuple[Factor, ...] = ()
    bilateral: dict[str, Any] | None = None
    calibration: Calibration = Calibration()
    outcome: Literal["event", "label"] = "event"
    encoder_trained: bool = True

    @field_validator("settings")
    @classmethod
    def _names_no_place(cls, settings: RiskSettings) -> RiskSettings:
        """A stranger's model must not choose a file to read, or a place to fetch from."""
        if not is_plain_name(settings.encoder):
            raise ValueError("encoder should match the name of a timm model")
        return settings


def _bilateral_scores(card: RiskCard, weights: Mapping[str, np.ndarray]) -> "BilateralScores | None":
    """Return the bilateral classifiers among a model's stored arrays, or ``None`` if its card has none."""
    if not card.bilateral:
        return None
    from mammo_risk.bilateral.scores import BilateralScores

    return BilateralScores.restore(card.bilateral, strip_prefix(_BILATERAL, weights))


@dataclass(frozen=True)
class RiskModel(Model):
    """A model of one- to five-year risk, or of one score if it learned from labels. It comes from
    `train_risk` or `load_model`.

    Attributes:
        card: Its settings and calibration, and what it was trained on.
        network: The risk network.
        regnet: What aligns the priors. Without one, the method that needs no training does.
        bilateral: The classifiers whose scores are further inputs, if any are.
    """

    card: RiskCard
    network: RiskNetwork
    regnet: RegNetModel | None = None
    bilateral: "BilateralScores | None" = None

    @property
    def inputs(self) -> Inputs:
        """What it takes besides images."""
        return Inputs(self.card.factors, self.bilateral)

    @property
    def factor_names(self) -> list[str]:
        """The columns, such as age, that it takes besides the images."""
        return [factor.name for factor in self.card.factors]

    @classmethod
    def load(cls, folder: str | Path) -> "RiskModel":
        """Open a model of this kind.

        Args:
            folder: Written by `train_risk` or `save`, of this or an earlier release.
        """
        card, weights = read_model(folder, RiskCard)
        regnet = RegNetModel(card.regnet, MammoRegNet()) if card.regnet else None
        with mismatch_reported(Path(folder)):
            scores = _bilateral_scores(card, weights)
            inputs = Inputs(card.factors, scores)
            model = cls(card, RiskNetwork(card.settings, factors=len(inputs.names)), regnet, scores)
            of_networks = {name: array for name, array in weights.items() if not name.startswith(_BILATERAL)}
            load_weights(model._networks(), of_networks)
        return model

    def save(self, folder: str | Path) -> None:
        """Write a folder that holds all that `predict` needs.

        Args:
            folder: A model that it holds is replaced.
        """
        weights = weights_of(self._networks())
        if self.bilateral:
            weights |= {f"{_BILATERAL}.{name}": array for name, array in self.bilateral.to_arrays().items()}
        save_model(folder, self.card, weights)

    def _networks(self) -> nn.Module:
        """Return the risk network and any MammoRegNet as one module, which shares their weights.

        The keys prefix the stored weights' names, so they are part of the format.
        """
        networks = nn.ModuleDict({"risk": self.network})
        if self.regnet:
            networks["regnet"] = self.regnet.network
        return networks

    def samples(self, cohort: Cohort) -> Samples:
        """Return exams as the network takes them, with canvases painted and priors aligned.

        Args:
            cohort: The exams.
        """
        return Samples(cohort, self.card.settings, self.regnet, self.inputs, self.network.encoder)

    @torch.no_grad()
    def heads(self, samples: Samples, numbers: Sequence[int] | None = None) -> Iterator[Heads]:
        """Yield the fused head's output for each batch, on the device that computed it.

        The network is moved to the best device, and left in evaluation mode.

        Args:
            samples: From `samples`.
            numbers: Which of them. By default all.
        """
        device = best_device()
        network = self.network.to(device).eval()
        batches = samples.batches(numbers)
        for batch in with_progress(batches, len(batches), "Predicting"):
            yield network.heads(batch.views.to(device), fused_only=True)

    def _logits(self, samples: Samples, numbers: Sequence[int] | None = None) -> np.ndarray:
        """Return ``(samples, 5)`` float64, before calibration.

        ``numbers`` are as for `heads`. A logit that is not finite raises `InputError`.
        """
        by_batch = [heads.logits[:, 0].cpu() for heads in self.heads(samples, numbers)]
        return _checked(torch.cat(by_batch).double().numpy())

    def calibrated(self, data: "RiskData", *, screening: bool) -> "RiskModel":
        """Return the model calibrated on the validation women, or as it is with none, or with labels.

        Args:
            data: What it was trained on.
            screening: Whether the women were chosen regardless of outcome, so that risks can be absolute.

        Raises:
            InputError: The network has collapsed, so that no calibration could help.
        """
        settings = self.card.settings
        logits = self._logits(data.samples, data.validation or data.train[:_SPOT_CHECK])
        check_learned(logits, yearly=self.card.outcome == "event" and settings.fusion != "findings")
        if not data.validation or self.card.outcome == "label":
            return self
        calibration = Calibration.fit(
            logits,
            data.outcomes.loc[data.validation],
            # Single views leave out a case's healthy breast, so their share of cases is no woman's risk.
            screening=screening and settings.unit == "exam",
            incidence=settings.incidence,
        )
        return replace(self, card=self.card.model_copy(update={"calibration": calibration}))

    def score_cohort(self, cohort: Cohort, *, batch_size: int | None = None) -> pd.DataFrame:
        """Return each exam's risks, from whichever views it has; or each view's, if that was the unit.

        Args:
            cohort: The exams to score.
            batch_size: Rows at a time. By default as in training.
        """
        samples = self.samples(cohort)
        if batch_size:
            samples.batch_size = batch_size
        return self.prediction_rows(cohort, samples, self._logits(samples))

    def prediction_rows(self, cohort: Cohort, samples: Samples, logits: np.ndarray) -> pd.DataFrame:
        """Return the table of `score_cohort`, from the network's output.

        Args:
            cohort: The exams.
            samples: Its `samples`.
            logits: ``(samples, 5)``, before calibration.
        """
        card = self.card
        if card.outcome == "label":
            scores = samples.table.assign(score=expit(_checked(logits)[:, -1]))
        else:
            risks = pd.DataFrame(card.calibration.risks(_checked(logits)), columns=RISK_COLUMNS)
            scores = samples.table.join(risks).assign(cancer_free=1 - risks.risk_5)
        used = samples.pairs.table
        if not card.settings.priors:
            used = used.drop(columns="prior_path")
        trained_on = card.trained_on
        if self.regnet and self.regnet.simulated:
            trained_on = trained_on.model_copy(update={"simulated": True})
        return prediction_table(
            scores, cohort, trained_on, used, absolute=card.calibration.absolute, remarks=self.inputs.notes
        )


def _checked(logits: np.ndarray) -> np.ndarray:
    """Return the logits as they are, or raise `InputError` if any is not finite."""
    if not np.isfinite(logits).all():
        raise InputError(
            f"this model gives risks that are not numbers; train it again with another {argument('seed')}"
        )
    return logits
