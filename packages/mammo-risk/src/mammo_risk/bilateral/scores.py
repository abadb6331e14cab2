"""The bilateral score of each view, as an input to another model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field
from scipy.special import logit

from mammo_features import FEATURE_NAMES, FeatureSettings
from mammo_features.table import feature_table, paired_images, usual_spacing_mm
from mammo_io import InputError
from mammo_io.cohort import EXAM_KEY, Cohort, deaths_in, year_status
from mammo_io.models import under
from mammo_risk.bilateral.folds import folds_by_woman, women_of
from mammo_risk.bilateral.presets import SchemeName, make_scheme
from mammo_risk.bilateral.schemes import Scheme
from mammo_risk.years import YEARS

FOLDS = 5
LEAST_WOMEN_PER_CLASS = 5  # Enough for folds within folds.
_LEAST_FOLLOWED = 0.25  # The share of the exams with no diagnosis that must reach the horizon.


class ScoresCard(BaseModel, frozen=True, allow_inf_nan=False):
    """``centres`` has the mean log odds of each view that could be fitted."""

    scheme: SchemeName
    features: FeatureSettings
    centres: dict[str, float] = Field(max_length=2)


def _log_odds(classifier: Scheme, table: pd.DataFrame) -> np.ndarray:
    return logit(classifier.predict_proba(table[list(FEATURE_NAMES)].to_numpy())[:, 1].clip(1e-3, 1 - 1e-3))


def _fitted(scheme: SchemeName, seed: int, table: pd.DataFrame) -> Scheme:
    inputs, women = table[list(FEATURE_NAMES)].to_numpy(), table.woman.to_numpy()
    return make_scheme(scheme, seed=seed).fit(inputs, table.is_case.to_numpy(int), women)


def _features(cohort: Cohort, settings: FeatureSettings, view: str) -> pd.DataFrame:
    images = cohort.images[cohort.images.view == view]
    both = images[images.duplicated(EXAM_KEY)]
    return feature_table(cohort.of_exams(both), settings, view) if len(both) else images[EXAM_KEY][:0]


def _status(exams: pd.DataFrame) -> np.ndarray:
    """Return `year_status` at five years or, if few get that far, at the last year that many reach."""
    years, event = exams[["years_to_event", "event"]].to_numpy(float).T
    others = years[event == 0]
    reached = [year for year in YEARS if (others >= year).sum() >= _LEAST_FOLLOWED * len(others)]
    return year_status(years, event, max(reached, default=YEARS[0]), deaths_in(exams))


def _held_out_scores(scheme: SchemeName, seed: int, table: pd.DataFrame) -> pd.Series:
    """Score every exam of the women in a fit, also one with no known status, without her."""
    known = table.dropna(subset="is_case")
    scores = pd.Series(np.nan, table.index)
    for fitting, rows in folds_by_woman(known.is_case.to_numpy() == 1, known.woman.to_numpy(), FOLDS, seed):
        hers = table.woman.isin(known.woman.iloc[rows])
        scores[hers] = _log_odds(_fitted(scheme, seed, known.iloc[fitting]), table[hers])
    return scores.set_axis(pd.MultiIndex.from_frame(table[EXAM_KEY])).dropna()


@dataclass(frozen=True)
class BilateralScores:
    card: ScoresCard
    classifiers: dict[str, Scheme]

    @classmethod
    def fit(cls, train: Cohort, scheme: SchemeName, seed: int) -> tuple["BilateralScores", pd.DataFrame]:
        """Return the classifiers, and `scores` for the training women from folds that leave each one out.

        A classifier flatters the women that it was fitted to, and the next model would trust it too much.
        """
        exams = train.exams.dropna(subset="event")
        exams = exams[EXAM_KEY].assign(is_case=_status(exams), woman=train.women_of(exams.patient_id))
        settings = FeatureSettings(spacing_mm=usual_spacing_mm(train.images))
        classifiers, scores = {}, {}
        for view in sorted(set(paired_images(train).view)):
            table = _features(train.of_exams(exams), settings, view).merge(exams)
            known = table.dropna(subset="is_case")
            _, cases = women_of(known.is_case.to_numpy() == 1, known.woman.to_numpy())
            if min(cases.sum(), (~cases).sum()) >= LEAST_WOMEN_PER_CLASS:
                classifiers[view] = _fitted(scheme, seed, known)
                scores[view] = _held_out_scores(scheme, seed, table)
        if not scores:
            raise InputError(
                f"--bilateral needs {LEAST_WOMEN_PER_CLASS} training women with a diagnosis and as many "
                "who were followed without one, who have one view of both breasts"
            )
        found = pd.DataFrame(scores)
        card = ScoresCard(scheme=scheme, features=settings, centres=found.mean().to_dict())
        return cls(card, classifiers), found - found.mean()

    def scores(self, cohort: Cohort) -> pd.DataFrame:
        """Return centred log odds by `EXAM_KEY`, with a column for each view: NaN if a side is missing."""
        found = pd.DataFrame(np.nan, pd.MultiIndex.from_frame(cohort.exams[EXAM_KEY]), list(self.classifiers))
        for view, classifier in self.classifiers.items():
            if len(table := _features(cohort, self.card.features, view)):
                exams = pd.MultiIndex.from_frame(table[EXAM_KEY])
                found[view] = pd.Series(_log_odds(classifier, table) - self.card.centres[view], exams)
        return found

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            f"{view}.{name}": array
            for view, classifier in self.classifiers.items()
            for name, array in classifier.to_arrays().items()
        }

    @classmethod
    def restore(cls, described: Mapping[str, object], arrays: Mapping[str, np.ndarray]) -> "BilateralScores":
        card = ScoresCard.model_validate(described)
        classifiers = {v: make_scheme(card.scheme).restore(under(v, arrays)) for v in card.centres}
        return cls(card, classifiers)
