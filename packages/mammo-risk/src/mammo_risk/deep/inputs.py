"""What a risk model takes besides images: risk factors, and the bilateral scores."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mammo_io.cohort import EXAM_KEY, Cohort
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.factors import Factor, fit_factor

if TYPE_CHECKING:  # It imports scikit-learn, which takes seconds.
    from mammo_risk.bilateral.scores import BilateralScores

BILATERAL = "Bilateral score"


@dataclass(frozen=True, eq=False)
class Inputs:
    """How an exam becomes the numbers that a network takes besides its images.

    Attributes:
        factors: Columns of the cohort, with their coding.
        bilateral: Classifiers that score each view from the two breasts' features.
        held_out: While training, the training women's bilateral scores, from fits that did not see them.
            It is indexed by `EXAM_KEY`, with a column for each view. At other times it is empty.
    """

    factors: tuple[Factor, ...] = ()
    bilateral: "BilateralScores | None" = None
    held_out: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def fit(cls, cohort: Cohort, settings: RiskSettings) -> "Inputs":
        """Fit what the settings ask for, to the cohort's training women alone."""
        train = cohort.only("train")
        fitted = [fit_factor(name, train) for name in settings.factors]
        by_column = {factor.name: factor for factor in fitted}  # Two spellings may name one column.
        factors = tuple(by_column.values())
        if not settings.bilateral:
            return cls(factors)
        from mammo_risk.bilateral.scores import BilateralScores

        scores, held_out = BilateralScores.fit(train, settings.bilateral, settings.seed)
        return cls(factors, scores, held_out)

    @property
    def names(self) -> list[str]:
        """What each column of `values` belongs to. A factor with categories has several."""
        names = []
        for factor in self.factors:
            names += [factor.name] * factor.width
        if self.bilateral:
            names += [BILATERAL] * len(self.bilateral.classifiers)
        return names

    def values(self, cohort: Cohort, rows: pd.DataFrame) -> np.ndarray:
        """Return ``(rows, names)`` float32 for the exams that these rows name. 0 is typical, or missing.

        ``rows`` has the ``patient_id`` and ``exam_id`` of exams in ``cohort``, which may repeat. Their order
        is kept.
        """
        exams = rows[EXAM_KEY].merge(cohort.exams, how="left")
        columns = [factor.inputs(exams) for factor in self.factors]
        if self.bilateral:
            scores = self.bilateral.scores(cohort, known=self.held_out)
            scores = scores.reindex(pd.MultiIndex.from_frame(exams[EXAM_KEY]))
            columns.append(scores.fillna(0).to_numpy())
        if not columns:
            return np.zeros((len(exams), 0), np.float32)
        return np.hstack(columns).astype(np.float32)

    def notes(self, exams: pd.DataFrame) -> dict[str, pd.Series]:
        """Return each note on missing or unseen values, with the rows of ``exams`` that it applies to.

        ``exams`` are rows of `Cohort.exams`. Each note's text maps to booleans with their index.
        """
        notes: dict[str, pd.Series] = {}
        for factor in self.factors:
            notes |= factor.notes(exams)
        return notes
