"""A trained bilateral model: saving it, loading it, and its predictions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from mammo_features.table import feature_table
from mammo_io.cohort import EXAM_KEY, Cohort
from mammo_io.models import mismatch_reported, read_model, save_model
from mammo_risk.bilateral.card import PAPER_THRESHOLD, BilateralCard
from mammo_risk.bilateral.exams import feature_matrix
from mammo_risk.bilateral.fitting import fit_to_cohort
from mammo_risk.bilateral.presets import make_scheme
from mammo_risk.bilateral.scheme import Scheme
from mammo_risk.bilateral_settings import BilateralSettings
from mammo_risk.model import Model
from mammo_risk.predictions import prediction_table


@dataclass(frozen=True)
class BilateralModel(Model):
    """Near-term risk from the differences between the left and right breast.

    Get one from `train_bilateral` or `load`.

    Attributes:
        card: Its settings, what it learned from, and how it did on other women.
        classifier: The fitted scheme, which takes rows of the 592 features in `FEATURE_NAMES`.
    """

    card: BilateralCard
    classifier: Scheme

    @classmethod
    def train(cls, cohort: Cohort | str | Path, *, accept_shortcuts: bool = False, **settings: Any) -> Self:
        """Train a model as `train_bilateral` does, without saving it.

        Args:
            cohort: A cohort with outcomes, or its folder.
            accept_shortcuts: Train even if the vendor, date or the like gives the outcome away.
            **settings: Any of the `BilateralSettings` by name, such as ``horizon_years=5``.
        """
        checked = BilateralSettings(**settings)
        fitted = fit_to_cohort(Cohort.of(cohort), checked, accept_shortcuts=accept_shortcuts)
        return cls(fitted.card, fitted.classifier)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read a saved model.

        Args:
            folder: Where `save` wrote it.

        Raises:
            InputError: The folder holds no model, another kind of model, or a damaged one.
        """
        folder = Path(folder)
        card, arrays = read_model(folder, BilateralCard)
        with mismatch_reported(folder):
            unfitted = make_scheme(card.scheme, card.images, card.preset)
            return cls(card, unfitted.restore(arrays))

    def save(self, folder: str | Path) -> None:
        """Write the model, whole or not at all.

        Args:
            folder: Where to put ``model.json`` and the weights. A model that is there is replaced.
        """
        save_model(Path(folder), self.card, self.classifier.to_arrays())

    def score_cohort(self, cohort: Cohort) -> pd.DataFrame:
        """Score each exam that has the model's view of both breasts.

        Args:
            cohort: All of its women are scored, whatever their split.

        Returns:
            The predictions table, with a ``score`` from 0 to 1 for each exam. The ``paper`` preset adds
            ``predicted_label``, which is 1 above a score of 0.5.
        """
        table = feature_table(cohort, self.card.features, self.card.view)
        probabilities = self.classifier.predict_proba(feature_matrix(table))
        scores = table[EXAM_KEY].assign(score=probabilities[:, 1])
        if self.card.preset == "paper":
            scores["predicted_label"] = (scores.score > PAPER_THRESHOLD).astype(int)
        used = cohort.images[cohort.images.view == self.card.view]
        return prediction_table(scores, cohort, self.card.trained_on, used)
