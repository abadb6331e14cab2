"""From a cohort to a bilateral model, and from that model to predictions."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_features import FEATURE_NAMES, FeatureSettings
from mammo_features.table import feature_table, paired_images, usual_spacing_mm
from mammo_io import InputError
from mammo_io.cohort import EXAM_KEY, Cohort, year_status
from mammo_io.models import ModelCard, TrainedOn, load_model, save_model
from mammo_risk.bilateral.two_stage import MIN_WOMEN_PER_CLASS, TwoStageClassifier
from mammo_risk.predictions import prediction_table

log = logging.getLogger(__name__)


class BilateralCard(ModelCard):
    """``horizon_years`` is ``None`` if the cohort had labels. ``selected`` lists the informative features."""

    kind: str = "bilateral"
    view: str
    horizon_years: float | None
    features: FeatureSettings
    selected: list[str]


def _labels(exams: pd.DataFrame, horizon_years: float) -> np.ndarray:
    if "label" in exams:
        return exams.label.to_numpy()
    if "event" not in exams:
        raise InputError("the cohort has no outcomes; index it again with --outcomes")
    return year_status(exams.years_to_event.to_numpy(), exams.event.to_numpy(), horizon_years)


def _usual_view(cohort: Cohort) -> str:
    """Return CC, as in the paper, unless that would lose over half of the exams that MLO offers."""
    views = paired_images(cohort).view
    return "CC" if 2 * (views == "CC").sum() >= (views == "MLO").sum() else "MLO"


def _informative(classifier: TwoStageClassifier) -> list[str]:
    selectors = [stage["select"] for stage in classifier.stages_]
    useful = np.concatenate([selector.get_support() & (selector.relevance_ > 0) for selector in selectors])
    return np.array(FEATURE_NAMES)[useful].tolist()


@dataclass(frozen=True)
class BilateralModel:
    card: BilateralCard
    classifier: TwoStageClassifier

    @classmethod
    def train(
        cls, cohort: Cohort, *, view: str | None = None, horizon_years: float = 2, seed: int = 0
    ) -> "BilateralModel":
        """Fit on the training women. An exam censored before the horizon is neither a case nor healthy."""
        train = cohort.only("train")
        exams = train.exams[EXAM_KEY].assign(label=_labels(train.exams, horizon_years)).dropna()
        view = view or _usual_view(train)
        settings = FeatureSettings(spacing_mm=usual_spacing_mm(train.images))
        table = feature_table(train, settings, view).merge(exams)
        is_case = table.groupby("patient_id").label.max() == 1
        if min(is_case.sum(), (~is_case).sum()) < MIN_WOMEN_PER_CLASS:
            raise InputError(
                f"the training split has {is_case.sum()} cases and {(~is_case).sum()} healthy women with "
                f"both {view} views, and needs {MIN_WOMEN_PER_CLASS} of each; "
                "index more women, or change --horizon"
            )
        classifier = TwoStageClassifier(seed=seed).fit(
            table[list(FEATURE_NAMES)].to_numpy(), table.label.to_numpy(int), table.patient_id.to_numpy()
        )
        card = BilateralCard(
            trained_on=TrainedOn.of(cohort),
            view=view,
            horizon_years=None if "label" in train.exams else horizon_years,
            features=settings,
            selected=_informative(classifier),
        )
        if not card.selected:
            log.warning(
                "No feature tells cases from healthy women here, so expect scores no better than chance"
            )
        return cls(card, classifier)

    @classmethod
    def load(cls, folder: Path) -> "BilateralModel":
        card, arrays = load_model(folder, BilateralCard)
        return cls(card, TwoStageClassifier.from_arrays(arrays))

    def save(self, folder: Path) -> None:
        save_model(folder, self.card, self.classifier.to_arrays())

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return a ``score`` for each exam that has the model's view of both breasts."""
        table = feature_table(cohort, self.card.features, self.card.view)
        score = self.classifier.predict_proba(table[list(FEATURE_NAMES)].to_numpy())[:, 1]
        return prediction_table(table[EXAM_KEY].assign(score=score), cohort, self.card.trained_on)
