"""The bilateral score of each view, as an input to another model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field
from scipy.special import logit

from mammo_features import FeatureSettings
from mammo_features.table import feature_table, paired_images, usual_spacing_mm
from mammo_io import InputError, argument
from mammo_io.cohort import EXAM_KEY, Cohort, deaths_in, year_status
from mammo_io.models import strip_prefix
from mammo_risk.bilateral.exams import feature_matrix
from mammo_risk.bilateral.folds import count_women, folds_by_woman
from mammo_risk.bilateral.presets import make_scheme
from mammo_risk.bilateral.scheme import Scheme
from mammo_risk.bilateral_settings import SchemeName
from mammo_risk.years import YEARS

FOLDS = 5
LEAST_WOMEN_PER_CLASS = 5  # Enough for folds within folds.
_LEAST_FOLLOWED = 0.25  # The share of the exams with no diagnosis that must reach the horizon.
_LEAST_PROBABILITY = 1e-3  # Keeps the log odds finite.


class ScoresCard(BaseModel, frozen=True, allow_inf_nan=False):
    """How the scores are made. ``centres`` has the mean log odds of each view that could be fitted."""

    scheme: SchemeName
    features: FeatureSettings
    centres: dict[str, float] = Field(max_length=2)


def _exam_index(rows: pd.DataFrame) -> pd.MultiIndex:
    """Return each row's ``patient_id`` and ``exam_id`` as an index, in the rows' order."""
    return pd.MultiIndex.from_frame(rows[EXAM_KEY])


def _log_odds(classifier: Scheme, table: pd.DataFrame) -> np.ndarray:
    """Return the log odds of being a case for each row of a `feature_table`.

    Probabilities are first clipped to 0.001 to 0.999.
    """
    probabilities = classifier.predict_proba(feature_matrix(table))[:, 1]
    return logit(probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


def _fit_scheme(scheme: SchemeName, seed: int, table: pd.DataFrame) -> Scheme:
    """Fit to a `feature_table` that also has each exam's ``woman`` and a known ``is_case``."""
    classifier = make_scheme(scheme, seed=seed)
    return classifier.fit(feature_matrix(table), table.is_case.to_numpy(int), table.woman.to_numpy())


def _features(cohort: Cohort, settings: FeatureSettings, view: str) -> pd.DataFrame:
    """Return the `feature_table` of the exams that have this view of both breasts. It may be empty.

    Then it has only the columns of `EXAM_KEY`.
    """
    images = cohort.images[cohort.images.view == view]
    second_breasts = images[images.duplicated(EXAM_KEY)]
    if second_breasts.empty:
        return second_breasts[EXAM_KEY]
    return feature_table(cohort.of_exams(second_breasts), settings, view)


def _status(exams: pd.DataFrame) -> np.ndarray:
    """Return `year_status` at five years or, if few get that far, at the last year that many reach.

    ``exams`` has a known ``years_to_event`` and ``event``, and perhaps ``died``. Many is a quarter of the
    exams with no diagnosis. If no year has that many, it is year 1.
    """
    years = exams.years_to_event.to_numpy(float)
    event = exams.event.to_numpy(float)
    follow_up = years[event == 0]
    reached = [year for year in YEARS if (follow_up >= year).sum() >= _LEAST_FOLLOWED * len(follow_up)]
    horizon = max(reached, default=YEARS[0])
    return year_status(years, event, horizon, deaths_in(exams))


def _held_out_scores(scheme: SchemeName, seed: int, table: pd.DataFrame) -> pd.Series:
    """Return log odds by `EXAM_KEY`, each from a fit without that exam's woman.

    ``table`` is as for `_fit_scheme`, but ``is_case`` may be NaN. Such an exam is scored only if its woman
    has another that is known, since no fit sees her otherwise.
    """
    known = table.dropna(subset="is_case")
    scores = pd.Series(np.nan, table.index)
    for fold in folds_by_woman(known.is_case.to_numpy() == 1, known.woman.to_numpy(), FOLDS, seed):
        classifier = _fit_scheme(scheme, seed, known.iloc[fold.training])
        is_held_out = table.woman.isin(known.woman.iloc[fold.held_out])
        scores[is_held_out] = _log_odds(classifier, table[is_held_out])
    return scores.set_axis(_exam_index(table)).dropna()


class FittedScores(NamedTuple):
    """What `BilateralScores.fit` gives.

    Attributes:
        scorer: The classifiers, fitted to all training women.
        held_out: Like `BilateralScores.scores` for the training women, from folds that leave each one out. A
            classifier flatters the women that it was fitted to, and the next model would trust it too much.
    """

    scorer: "BilateralScores"
    held_out: pd.DataFrame


@dataclass(frozen=True)
class BilateralScores:
    """A fitted scheme for each view, by the view's name."""

    card: ScoresCard
    classifiers: dict[str, Scheme]

    @classmethod
    def fit(cls, train: Cohort, scheme: SchemeName, seed: int) -> FittedScores:
        """Fit each view that enough women have. ``train`` holds only training women, with follow-up times.

        If no view has enough, it raises `InputError`.
        """
        followed = train.exams.dropna(subset="event")
        exams = followed[EXAM_KEY].assign(
            is_case=_status(followed), woman=train.women_of(followed.patient_id)
        )
        settings = FeatureSettings(spacing_mm=usual_spacing_mm(train.images))

        classifiers = {}
        held_out_by_view = {}
        for view in sorted(set(paired_images(train).view)):
            table = _features(train.of_exams(exams), settings, view).merge(exams)
            known = table.dropna(subset="is_case")
            women = count_women(known.is_case.to_numpy() == 1, known.woman.to_numpy())
            if women.in_rarer_class >= LEAST_WOMEN_PER_CLASS:
                classifiers[view] = _fit_scheme(scheme, seed, known)
                held_out_by_view[view] = _held_out_scores(scheme, seed, table)
        if not classifiers:
            raise InputError(
                f"{argument('bilateral')} needs {LEAST_WOMEN_PER_CLASS} training women with a diagnosis and "
                "as many who were followed without one, who have one view of both breasts"
            )

        held_out = pd.DataFrame(held_out_by_view)
        centres = held_out.mean()
        card = ScoresCard(scheme=scheme, features=settings, centres=centres.to_dict())
        return FittedScores(cls(card, classifiers), held_out - centres)

    def scores(self, cohort: Cohort, known: pd.DataFrame | None = None) -> pd.DataFrame:
        """Return centred log odds by `EXAM_KEY`, with a column for each view: NaN if a side is missing.

        The rows are in the order of ``cohort.exams``. A score is the log odds of being a case, minus the
        view's mean over the held-out training exams, which is in ``card.centres``.

        Args:
            cohort: The exams to score.
            known: Scores in the same form to use as they are, such as `FittedScores.held_out`. Their exams'
                features are not read.
        """
        scores = pd.DataFrame(np.nan, _exam_index(cohort.exams), list(self.classifiers))
        if known is not None:
            scores.update(known)
        for view, classifier in self.classifiers.items():
            unscored = cohort.exams[scores[view].isna().to_numpy()]
            table = _features(cohort.of_exams(unscored), self.card.features, view)
            if len(table):
                centred = _log_odds(classifier, table) - self.card.centres[view]
                scores[view] = scores[view].fillna(pd.Series(centred, _exam_index(table)))
        return scores

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return each classifier's `Scheme.to_arrays`, with its view before the names."""
        return {
            f"{view}.{name}": array
            for view, classifier in self.classifiers.items()
            for name, array in classifier.to_arrays().items()
        }

    @classmethod
    def restore(cls, described: Mapping[str, object], arrays: Mapping[str, np.ndarray]) -> Self:
        """Rebuild from the fields of a `ScoresCard`, and what `to_arrays` gave."""
        card = ScoresCard.model_validate(described)
        classifiers = {
            view: make_scheme(card.scheme).restore(strip_prefix(view, arrays)) for view in card.centres
        }
        return cls(card, classifiers)
