"""From a cohort to a bilateral model, and from that model to predictions."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel
from sklearn.metrics import roc_auc_score

from mammo_features import FEATURE_NAMES, FeatureSettings
from mammo_features.table import feature_table, paired_images, usual_spacing_mm
from mammo_io import InputError
from mammo_io.cohort import EXAM_KEY, Cohort, check_shortcuts, deaths_in, year_status
from mammo_io.models import ModelCard, TrainedOn, load_model, mismatch_reported, save_model
from mammo_risk.bilateral.folds import MIN_WOMEN_PER_CLASS, paper_split, women_of
from mammo_risk.bilateral.presets import Preset, SchemeName, make_scheme
from mammo_risk.bilateral.schemes import Images, Scheme
from mammo_risk.predictions import prediction_table

PAPER_THRESHOLD = 0.5

log = logging.getLogger(__name__)


class HeldOut(BaseModel):
    """How the model did on women whom it was not fitted to. The shares are of exams, at a score of 0.5."""

    women: int
    cases: int
    auc: float
    accuracy: float
    sensitivity: float
    specificity: float


class BilateralCard(ModelCard):
    """``horizon_years`` is ``None`` if the cohort had labels. ``selected`` lists the informative features."""

    kind: str = "bilateral"
    scheme: SchemeName = "two-stage"
    images: Images = "both"
    preset: Preset = "default"
    view: str
    horizon_years: float | None
    features: FeatureSettings
    selected: list[str]
    held_out: HeldOut | None = None


def labels_of(exams: pd.DataFrame, horizon_years: float) -> np.ndarray:
    if "label" in exams:
        return exams.label.to_numpy()
    if "event" not in exams:
        raise InputError("the cohort has no outcomes; index it again with --outcomes")
    return year_status(
        exams.years_to_event.to_numpy(), exams.event.to_numpy(), horizon_years, deaths_in(exams)
    )


def usual_view(cohort: Cohort) -> str:
    """Return CC, as in the paper, unless that would lose over half of the exams that MLO offers."""
    views = paired_images(cohort).view
    return "CC" if 2 * (views == "CC").sum() >= (views == "MLO").sum() else "MLO"


def check_paired_shortcuts(cohort: Cohort, view: str, *, accepted: bool) -> tuple[str, ...]:
    """Apply `check_shortcuts` to the cohort, and to its exams that have this view of both breasts."""
    of_all = check_shortcuts(cohort, accepted=accepted)
    of_pairs = check_shortcuts(cohort.of_exams(paired_images(cohort, view)), accepted=accepted)
    return tuple(dict.fromkeys(of_all + of_pairs))


def _check_enough(exams: pd.DataFrame, view: str) -> None:
    _, cases = women_of(exams.is_case.to_numpy(), exams.patient_id.to_numpy())
    if min(cases.sum(), (~cases).sum()) < MIN_WOMEN_PER_CLASS:
        raise InputError(
            f"the training women include {cases.sum()} cases and {(~cases).sum()} healthy ones with both "
            f"{view} views, and {MIN_WOMEN_PER_CLASS} of each are needed; "
            "index more women, or change --horizon"
        )


def _inputs(table: pd.DataFrame) -> np.ndarray:
    return table[list(FEATURE_NAMES)].to_numpy()


def _held_out(classifier: Scheme, exams: pd.DataFrame) -> HeldOut | None:
    if exams.is_case.nunique() < 2:
        return None
    scores, is_case = classifier.predict_proba(_inputs(exams))[:, 1], exams.is_case.to_numpy()
    right = (scores > PAPER_THRESHOLD) == is_case
    return HeldOut(
        women=exams.patient_id.nunique(),
        cases=exams.patient_id[is_case].nunique(),
        auc=roc_auc_score(is_case, scores),
        accuracy=right.mean(),
        sensitivity=right[is_case].mean(),
        specificity=right[~is_case].mean(),
    )


@dataclass(frozen=True)
class BilateralModel:
    card: BilateralCard
    classifier: Scheme

    @classmethod
    def train(
        cls,
        cohort: Cohort,
        *,
        scheme: SchemeName = "two-stage",
        images: Images = "both",
        preset: Preset = "default",
        view: str | None = None,
        horizon_years: float = 2,
        n_levels: int = 32,
        accept_shortcuts: bool = False,
        seed: int = 0,
    ) -> "BilateralModel":
        """Fit on the training women and check on the validation women.

        The ``paper`` preset instead divides those two splits 138:30. Test women are never read. An exam
        censored before the horizon is neither a case nor healthy, and is left out.

        Training stops if the way that the women were imaged gives their outcome away, unless
        ``accept_shortcuts`` is set.
        """
        train, known = cohort.only("train"), cohort.only("train", "validation")
        view = view or usual_view(train)
        settings = FeatureSettings(n_levels=n_levels, spacing_mm=usual_spacing_mm(train.images))
        labels = labels_of(known.exams, horizon_years)
        exams = known.exams[[*EXAM_KEY, "split"]].assign(is_case=labels == 1)[~np.isnan(labels)]
        paired = exams.merge(paired_images(known, view)[EXAM_KEY].drop_duplicates())
        held_out = paired.split != "train"
        if preset == "paper" and len(paired):
            held_out = paper_split(paired.is_case.to_numpy(), known.women_of(paired.patient_id), seed)
        _check_enough(paired[~held_out], view)
        shortcuts = check_paired_shortcuts(known, view, accepted=accept_shortcuts)
        table = feature_table(known.of_exams(exams), settings, view)
        fitting, checking = table.merge(paired[~held_out]), table.merge(paired[held_out])
        classifier = make_scheme(scheme, images, preset, seed)
        classifier.fit(_inputs(fitting), fitting.is_case.to_numpy(int), known.women_of(fitting.patient_id))
        card = BilateralCard(
            trained_on=TrainedOn.of(cohort, fitting, shortcuts),
            scheme=scheme,
            images=images,
            preset=preset,
            view=view,
            horizon_years=None if "label" in train.exams else horizon_years,
            features=settings,
            selected=[FEATURE_NAMES[column] for column in classifier.informative_columns()],
            held_out=_held_out(classifier, checking),
        )
        if not card.selected:
            log.warning(
                "No feature tells cases from healthy women here, so expect scores no better than chance"
            )
        return cls(card, classifier)

    @classmethod
    def load(cls, folder: Path) -> "BilateralModel":
        card, arrays = load_model(folder, BilateralCard)
        with mismatch_reported(folder):
            return cls(card, make_scheme(card.scheme, card.images, card.preset).restore(arrays))

    def save(self, folder: Path) -> None:
        save_model(folder, self.card, self.classifier.to_arrays())

    def predict(self, cohort: Cohort) -> pd.DataFrame:
        """Return a ``score`` for each exam that has the model's view of both breasts.

        The ``paper`` preset adds ``predicted_label``, which is 1 above a score of 0.5.
        """
        table = feature_table(cohort, self.card.features, self.card.view)
        scores = table[EXAM_KEY].assign(score=self.classifier.predict_proba(_inputs(table))[:, 1])
        if self.card.preset == "paper":
            scores["predicted_label"] = (scores.score > PAPER_THRESHOLD).astype(int)
        used = cohort.images[cohort.images.view == self.card.view]
        return prediction_table(scores, cohort, self.card.trained_on, used)
