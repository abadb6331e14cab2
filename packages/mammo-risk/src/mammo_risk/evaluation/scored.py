"""One model's rows with a known outcome, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mammo_io.cohort import deaths_in, year_status
from mammo_risk.censoring import Censoring, Reach
from mammo_risk.predictions import RISK_COLUMNS, has_times, has_yearly_risks
from mammo_risk.years import YEARS

LAST_YEAR = YEARS[-1]


def known_rows(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the rows whose outcome is not missing.

    The outcome is ``event`` if the table has times, and otherwise ``label``. The index is kept.
    """
    return predictions.dropna(subset="event" if has_times(predictions) else "label")


def number_women(identifiers: pd.Series) -> np.ndarray:
    """Return each row's woman as a number from 0. Sorting makes resamples independent of the rows' order."""
    numbers, _ = pd.factorize(identifiers, sort=True)
    return numbers


def times_for_labels(is_case: np.ndarray) -> np.ndarray:
    """Return times that mean the same as labels: a diagnosis at once, or follow-up without end."""
    return np.where(is_case, 0, np.inf)


@dataclass(frozen=True, eq=False)
class Scored:
    """N rows, each with its woman, its outcome and one model's risks. Nothing is missing.

    Attributes:
        woman: ``(N,)``, from `number_women`.
        time: ``(N,)`` years to a diagnosis or to the end of follow-up. For labels, see `times_for_labels`.
        event: ``(N,)`` bool: whether follow-up ended in a diagnosis.
        died: ``(N,)`` bool: whether it ended in death with no diagnosis.
        risks: ``(N, len(years))``. A single score is repeated for every year.
        has_times: Whether the outcomes were times, not labels.
        has_one_score: Whether there was one score, not a risk for each year.
        years: The horizon of each column of ``risks``, ascending. Statistics can be had only for these.
    """

    woman: np.ndarray
    time: np.ndarray
    event: np.ndarray
    died: np.ndarray
    risks: np.ndarray
    has_times: bool
    has_one_score: bool
    years: tuple[float, ...] = YEARS

    @classmethod
    def of(cls, predictions: pd.DataFrame) -> "Scored":
        """Take the rows with a known outcome from a predictions table.

        It needs ``patient_id``; ``risk_1`` to ``risk_5``, or else ``score``; and ``years_to_event`` with
        ``event`` and perhaps ``died``, or else ``label``. The rows keep their order, and are not checked.
        """
        rows = known_rows(predictions)
        if has_times(rows):
            event = rows.event.to_numpy(float) == 1
            time = rows.years_to_event.to_numpy(float)
            died = deaths_in(rows)
        else:
            event = rows.label.to_numpy(float) == 1
            time = times_for_labels(event)
            died = np.zeros(len(rows), bool)
        has_one_score = not has_yearly_risks(rows)
        columns = ["score"] * len(YEARS) if has_one_score else RISK_COLUMNS
        return cls(
            woman=number_women(rows.patient_id),
            time=time,
            event=event,
            died=died,
            risks=rows[columns].to_numpy(float),
            has_times=has_times(rows),
            has_one_score=has_one_score,
        )

    def __len__(self) -> int:
        return len(self.time)

    @property
    def women(self) -> int:
        """How many women the rows are of."""
        return self.woman.max(initial=-1) + 1

    def women_among(self, rows: np.ndarray) -> int:
        """Return how many women have a row in this ``(N,)`` mask."""
        return int(np.count_nonzero(np.bincount(self.woman[rows])))

    @property
    def reported_years(self) -> tuple[float, ...]:
        """The years that get statistics of their own. Labels are the same in every year, so they get one."""
        return self.years if self.has_times else (LAST_YEAR,)

    def year_for(self, horizon: int) -> int:
        """Return the year at which a report with this horizon judges these rows.

        For labels, that is always the last year.
        """
        return horizon if self.has_times else LAST_YEAR

    @property
    def within_0_and_1(self) -> bool:
        """Whether all risks are from 0 to 1, inclusive."""
        return bool(((self.risks >= 0) & (self.risks <= 1)).all())

    @property
    def has_chances(self) -> bool:
        """Whether its numbers can be read as chances: yearly risks for times, or one score for labels."""
        if self.has_times:
            return not self.has_one_score and self.within_0_and_1
        return self.has_one_score and self.within_0_and_1

    def risk(self, year: float) -> np.ndarray:
        """Return the ``(N,)`` risks for one of ``years``."""
        return self.risks[:, self.years.index(year)]

    def status(self, year: float) -> np.ndarray:
        """Return ``(N,)``: 1 for a diagnosis by that year, 0 for none, NaN if follow-up ended too soon."""
        return year_status(self.time, self.event, year, self.died)

    def has_ended_by(self, year: float) -> np.ndarray:
        """Return ``(N,)``: whether there was a diagnosis or a death by that year."""
        return (self.event | self.died) & (self.time <= year)

    @cached_property
    def ended(self) -> np.ndarray:
        """The positions of the rows with a diagnosis or a death by the last of ``years``."""
        return np.flatnonzero(self.has_ended_by(self.years[-1]))

    @cached_property
    def reach(self) -> Reach:
        """Gives G, the chance that follow-up gets that far: at the times of `ended`, then at ``years``."""
        censoring = Censoring(self.time, self.event | self.died, self.woman)
        return censoring.reaching(np.concatenate([self.time[self.ended], self.years]))
