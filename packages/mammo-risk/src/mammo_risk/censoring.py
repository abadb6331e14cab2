"""How far follow-up reaches, and so how much each observed answer counts.

G(t) is the chance that follow-up reaches t years. An outcome that was seen at t counts 1 / G(t) times, and
so stands in for the women who were lost before then.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mammo_io.cohort import deaths_in, year_status
from mammo_risk.years import YEARS

MIN_OBSERVED = 0.05  # Caps the training weights, so that a few long follow-ups do not rule the loss.
_TINY = 1e-300  # Stands in for a count of zero, so that 0 / 0 gives 0.


class YearlyTargets(NamedTuple):
    """What a network should predict for each row and year. Both are ``(N, 5)`` float32.

    Attributes:
        targets: 1 for a diagnosis by that year, else 0.
        weights: 1 / G, or 0 where the year is unknown.
    """

    targets: np.ndarray
    weights: np.ndarray


class Censoring:
    """Kaplan–Meier's estimate of G, under any weighting of the rows.

    Args:
        years_to_event: ``(N,)`` years to the end of follow-up.
        event: ``(N,)``, true where follow-up was not cut short, but ended in a diagnosis or a death. That
            comes before a censoring at the same time.
        group: ``(N,)`` integers from 0. A group's rows share one weight. By default each row has its own.
    """

    def __init__(
        self, years_to_event: np.ndarray, event: np.ndarray, group: np.ndarray | None = None
    ) -> None:
        self._years = years_to_event
        self._is_censored = event == 0
        self._group = np.arange(len(event)) if group is None else group

    @classmethod
    def of(cls, outcomes: pd.DataFrame) -> "Censoring":
        """Estimate it from rows with a known ``years_to_event`` and ``event``, and perhaps ``died``."""
        is_complete = (outcomes.event.to_numpy(float) == 1) | deaths_in(outcomes)
        return cls(outcomes.years_to_event.to_numpy(float), is_complete)

    def reaching(self, times: np.ndarray) -> "Reach":
        """Prepare to give G at these ``(T,)`` times, in years."""
        return Reach(self._years, self._is_censored, self._group, times)

    def targets(
        self, years_to_event: np.ndarray, event: np.ndarray, died: np.ndarray | bool = False
    ) -> YearlyTargets:
        """Return the targets for these ``(N,)`` outcomes, in which NaN is unknown.

        With their weights, the cross-entropy is least at the true cumulative risk.

        The outcomes are as for `year_status`, and need not be those that G was estimated from. G counts as at
        least `MIN_OBSERVED`.
        """
        status = np.column_stack([year_status(years_to_event, event, year, died) for year in YEARS])
        # A year's answer is seen at the end of that year, or of follow-up if that comes first.
        seen_at = np.fmin.outer(years_to_event, YEARS)
        equal_weights = np.ones((self._group.max() + 1, 1))
        chance_seen = self.reaching(seen_at.ravel())(equal_weights).reshape(status.shape)
        weights = np.where(np.isnan(status), 0, 1 / np.maximum(chance_seen, MIN_OBSERVED))
        return YearlyTargets(np.nan_to_num(status).astype(np.float32), weights.astype(np.float32))


class Reach:
    """G at fixed times, for many weightings at once. `Censoring.reaching` makes it.

    ``years`` and ``group`` are as for `Censoring`. ``is_censored`` is an ``(N,)`` mask of the rows whose
    follow-up was cut short, and ``times`` is ``(T,)`` years, in any order.
    """

    def __init__(
        self, years: np.ndarray, is_censored: np.ndarray, group: np.ndarray, times: np.ndarray
    ) -> None:
        # Between two diagnoses the product's factors cancel, so those censorings are one step.
        ends = years[~is_censored & (years < times.max(initial=0))]
        step_edges = np.unique(np.concatenate([times, ends]))
        step_of_row = np.searchsorted(step_edges, years, "right")
        self._step_of_time = np.searchsorted(step_edges, times)
        self._groups = group.max(initial=-1) + 1

        def count_by_step_and_group(rows: np.ndarray) -> sparse.csr_array:
            """Return ``(steps, groups)`` counts of the rows in an ``(N,)`` mask."""
            places = (step_of_row[rows], group[rows])
            return sparse.csr_array((np.ones(rows.sum()), places), shape=(len(step_edges) + 1, self._groups))

        self._lost = count_by_step_and_group(is_censored)
        self._ended = count_by_step_and_group(~is_censored)

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """Return G as ``(T, K)``, under ``(groups, K)`` weights."""
        weights = weights[: self._groups]
        lost = self._lost @ weights
        ended = self._ended @ weights
        # These arrays are large, so working in place saves time.
        at_risk = (lost + ended)[::-1].cumsum(0)[::-1]  # The rows of each step and of all later ones.
        at_risk -= ended
        np.maximum(at_risk, _TINY, out=at_risk)
        share_lost = np.divide(lost, at_risk, out=at_risk)
        return (1 - share_lost).cumprod(0)[self._step_of_time]
