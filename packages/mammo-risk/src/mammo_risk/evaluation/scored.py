"""One model's rows with a known outcome, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mammo_io.cohort import deaths_in, year_status
from mammo_risk.censoring import Censoring, Reach
from mammo_risk.predictions import RISK_COLUMNS, has_times, score_columns
from mammo_risk.years import YEARS

LAST = YEARS[-1]


def known_rows(predictions: pd.DataFrame) -> pd.DataFrame:
    return predictions.dropna(subset="event" if has_times(predictions) else "label")


@dataclass(frozen=True, eq=False)
class Scored:
    """A label counts as a diagnosis at once, or as follow-up without end. One score serves every year.

    Attributes:
        woman: Each row's woman as a number, in the order of their identifiers.
        risks: ``(N, 5)``.
        timed: Whether the outcomes were times, not labels.
        single: Whether there was one score, not a risk for each year.
        died: Whether follow-up ended in death with no diagnosis.
    """

    woman: np.ndarray
    time: np.ndarray
    event: np.ndarray
    risks: np.ndarray
    timed: bool
    single: bool
    died: np.ndarray

    @classmethod
    def of(cls, predictions: pd.DataFrame) -> "Scored":
        rows, single, timed = (
            known_rows(predictions),
            score_columns(predictions) == ["score"],
            has_times(predictions),
        )
        event = rows["event" if timed else "label"].to_numpy(float) == 1
        time = rows.years_to_event.to_numpy(float) if timed else np.where(event, 0, np.inf)
        risks = rows[["score"] * len(YEARS) if single else RISK_COLUMNS].to_numpy(float)
        woman = pd.factorize(rows.patient_id, sort=True)[0]
        return cls(woman, time, event, risks, timed, single, deaths_in(rows) & timed)

    @property
    def women(self) -> int:
        return self.woman.max(initial=-1) + 1

    @property
    def years(self) -> tuple[int, ...]:
        return YEARS if self.timed else (LAST,)

    @property
    def within_0_and_1(self) -> bool:
        return bool(((self.risks >= 0) & (self.risks <= 1)).all())

    @property
    def has_chances(self) -> bool:
        """Whether its numbers can be read as the chance of its outcomes."""
        return self.single != self.timed and self.within_0_and_1

    def status(self, year: int) -> np.ndarray:
        return year_status(self.time, self.event, year, self.died)

    @cached_property
    def ended(self) -> np.ndarray:
        """The rows with a diagnosis or a death by the last year."""
        return np.flatnonzero((self.event | self.died) & (self.time <= LAST))

    @cached_property
    def reach(self) -> Reach:
        """G at the times of `ended`, and then at each year."""
        censoring = Censoring(self.time, self.event | self.died, self.woman)
        return censoring.reaching(np.r_[self.time[self.ended], YEARS])


class Resamples:
    """K weightings of the women, ``(women, K)``. Censoring is estimated again under each."""

    def __init__(self, scored: Scored, weights: np.ndarray | None = None) -> None:
        self._scored, self.weights = scored, np.ones((scored.women, 1)) if weights is None else weights

    @cached_property
    def _unobserved(self) -> np.ndarray:
        reached = self._scored.reach(self.weights)
        return np.divide(1, reached, out=np.zeros_like(reached), where=reached > 0)

    @property
    def ended_factors(self) -> np.ndarray:
        """1 / G for each of `Scored.ended`."""
        return self._unobserved[: -len(YEARS)]

    def year_factor(self, year: int) -> np.ndarray:
        """1 / G for a row that is followed to that year; 0 if follow-up never gets there."""
        return self._unobserved[year - LAST - 1]

    @cached_property
    def ended_weights(self) -> np.ndarray:
        return self.weights[self._scored.woman[self._scored.ended]] * self.ended_factors


class YearSums:
    """Sums over the rows whose status at a year is known, each weighted by 1 / P(observed).

    Args:
        terms: ``(M, N)``: what each row adds to each of M sums.
    """

    def __init__(self, scored: Scored, year: int, terms: np.ndarray) -> None:
        self._year = year
        has_ended = (scored.event | scored.died) & (scored.time <= year)
        healthy = (scored.time >= year) & ~has_ended
        self._ended = terms[:, scored.ended] * has_ended[scored.ended]
        self._well = np.array(
            [np.bincount(scored.woman[healthy], term[healthy], scored.women) for term in terms]
        )

    def __call__(self, resamples: Resamples) -> np.ndarray:
        """Return ``(M, K)``."""
        well = self._well @ resamples.weights * resamples.year_factor(self._year)
        return self._ended @ resamples.ended_weights + well
