"""What a risk model takes besides images: risk factors, and the bilateral scores."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mammo_io.cohort import EXAM_KEY, Cohort
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.factors import Factor, fit_factor

if TYPE_CHECKING:
    from mammo_risk.bilateral.scores import BilateralScores

BILATERAL = "Bilateral score"


@dataclass(frozen=True, eq=False)
class Inputs:
    """All is fitted to training women alone. ``held_out`` has their scores, and only while training."""

    factors: tuple[Factor, ...] = ()
    bilateral: "BilateralScores | None" = None
    held_out: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def fit(cls, cohort: Cohort, settings: RiskSettings) -> "Inputs":
        train = cohort.only("train")
        factors = {factor.name: factor for factor in (fit_factor(name, train) for name in settings.factors)}
        if not settings.bilateral:
            return cls(tuple(factors.values()))
        from mammo_risk.bilateral.scores import BilateralScores  # Slow to import.

        return cls(tuple(factors.values()), *BilateralScores.fit(train, settings.bilateral, settings.seed))

    @property
    def names(self) -> list[str]:
        """What each column of `values` belongs to."""
        scores = [BILATERAL] * (len(self.bilateral.classifiers) if self.bilateral else 0)
        return [*(factor.name for factor in self.factors for _ in range(factor.width)), *scores]

    def values(self, cohort: Cohort, rows: pd.DataFrame) -> np.ndarray:
        """Return `Views.factors` for the exams that these rows name."""
        exams = rows[EXAM_KEY].merge(cohort.exams, how="left")
        columns = [np.zeros((len(exams), 0)), *(factor.inputs(exams) for factor in self.factors)]
        if self.bilateral:
            scores = self.bilateral.scores(cohort, known=self.held_out)
            columns.append(scores.reindex(pd.MultiIndex.from_frame(exams[EXAM_KEY])).fillna(0).to_numpy())
        return np.hstack(columns).astype(np.float32)

    def notes(self, exams: pd.DataFrame) -> dict[str, pd.Series]:
        return {note: rows for factor in self.factors for note, rows in factor.notes(exams).items()}
