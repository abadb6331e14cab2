"""Fitting a scheme to a cohort's training women, and checking it on those who are held out."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from mammo_features import FEATURE_NAMES, FeatureSettings
from mammo_features.table import feature_table, paired_images, usual_spacing_mm
from mammo_io import InputError, argument
from mammo_io.cohort import EXAM_KEY, Cohort
from mammo_io.models import TrainedOn
from mammo_risk.bilateral.card import PAPER_THRESHOLD, BilateralCard, HeldOut
from mammo_risk.bilateral.exams import check_paired_shortcuts, feature_matrix, labels_of, usual_view
from mammo_risk.bilateral.folds import MIN_WOMEN_PER_CLASS, count_women, paper_split
from mammo_risk.bilateral.presets import make_scheme
from mammo_risk.bilateral.scheme import Scheme
from mammo_risk.bilateral_settings import BilateralSettings

log = logging.getLogger(__name__)


class Fitted(NamedTuple):
    """A fitted scheme, and the description of how it came about."""

    card: BilateralCard
    classifier: Scheme


class _Division(NamedTuple):
    """Two tables of exams, with no woman in both."""

    fitting: pd.DataFrame
    held_out: pd.DataFrame


def _labelled_exams(cohort: Cohort, horizon_years: float) -> pd.DataFrame:
    """Return the key, ``split`` and ``is_case`` of each exam whose outcome at the horizon is known.

    They are in the cohort's order, and the key is ``patient_id`` and ``exam_id``.
    """
    labels = labels_of(cohort.exams, horizon_years)
    exams = cohort.exams[[*EXAM_KEY, "split"]].assign(is_case=labels == 1)
    return exams[~np.isnan(labels)]


def _divide(exams: pd.DataFrame, cohort: Cohort, settings: BilateralSettings) -> _Division:
    """Divide rows of `_labelled_exams` by their split, or afresh under the ``paper`` preset.

    By their split, all but the training women are held out.
    """
    if settings.preset == "paper" and len(exams):
        women = cohort.women_of(exams.patient_id)
        is_held_out = paper_split(exams.is_case.to_numpy(), women, settings.seed)
    else:
        is_held_out = (exams.split != "train").to_numpy()
    return _Division(fitting=exams[~is_held_out], held_out=exams[is_held_out])


def _check_enough_women(exams: pd.DataFrame, view: str) -> None:
    """Refuse rows of `_labelled_exams` with too few women of either class to fit a scheme.

    It raises `InputError`, in which ``view`` is named.
    """
    women = count_women(exams.is_case.to_numpy(), exams.patient_id.to_numpy())
    if women.in_rarer_class < MIN_WOMEN_PER_CLASS:
        raise InputError(
            f"the training women include {women.cases} cases and {women.healthy} healthy ones with both "
            f"{view} views, and {MIN_WOMEN_PER_CLASS} of each are needed; "
            f"index more women, or change {argument('horizon_years')}"
        )


def _check_on(exams: pd.DataFrame, classifier: Scheme) -> HeldOut | None:
    """Return how a classifier does on exams with features and ``is_case``; ``None`` if a class is absent."""
    if exams.is_case.nunique() < 2:
        return None
    is_case = exams.is_case.to_numpy()
    scores = classifier.predict_proba(feature_matrix(exams))[:, 1]
    is_right = (scores > PAPER_THRESHOLD) == is_case
    return HeldOut(
        women=exams.patient_id.nunique(),
        cases=exams.patient_id[is_case].nunique(),
        auc=roc_auc_score(is_case, scores),
        accuracy=is_right.mean(),
        sensitivity=is_right[is_case].mean(),
        specificity=is_right[~is_case].mean(),
    )


def fit_to_cohort(cohort: Cohort, settings: BilateralSettings, *, accept_shortcuts: bool) -> Fitted:
    """Fit a scheme, as `train_bilateral` describes. Whatever can be refused is, before any image is read."""
    train = cohort.only("train")
    known = cohort.only("train", "validation")
    view = settings.view or usual_view(train)
    feature_settings = FeatureSettings(n_levels=settings.n_levels, spacing_mm=usual_spacing_mm(train.images))

    labelled = _labelled_exams(known, settings.horizon_years)
    with_both_breasts = paired_images(known, view)[EXAM_KEY].drop_duplicates()
    division = _divide(labelled.merge(with_both_breasts), known, settings)
    _check_enough_women(division.fitting, view)
    shortcuts = check_paired_shortcuts(known, view, accepted=accept_shortcuts)

    features = feature_table(known.of_exams(labelled), feature_settings, view)
    fitting = features.merge(division.fitting)
    classifier = make_scheme(settings.scheme, settings.images, settings.preset, settings.seed)
    classifier.fit(feature_matrix(fitting), fitting.is_case.to_numpy(int), known.women_of(fitting.patient_id))

    card = BilateralCard(
        trained_on=TrainedOn.of(cohort, fitting, shortcuts),
        scheme=settings.scheme,
        images=settings.images,
        preset=settings.preset,
        view=view,
        horizon_years=None if "label" in train.exams else settings.horizon_years,
        features=feature_settings,
        selected=[FEATURE_NAMES[column] for column in classifier.informative_columns()],
        held_out=_check_on(features.merge(division.held_out), classifier),
    )
    if not card.selected:
        log.warning("No feature tells cases from healthy women here, so expect scores no better than chance")
    return Fitted(card, classifier)
