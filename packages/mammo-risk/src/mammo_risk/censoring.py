"""How far follow-up reaches, and so how much each observed answer counts."""

import numpy as np
import pandas as pd
from scipy import sparse

from mammo_io.cohort import deaths_in, year_status
from mammo_risk.years import YEARS

MIN_OBSERVED = 0.05  # Caps the training weights, so that a few long follow-ups do not rule the loss.


class Censoring:
    """Kaplan–Meier's estimate of G(t), the chance that follow-up reaches t, under any weighting of the rows.

    ``event`` marks the rows whose follow-up was not cut short: by a diagnosis, or a death. That comes before
    a censoring at the same time. Rows share the weight of their ``group``.
    """

    def __init__(
        self, years_to_event: np.ndarray, event: np.ndarray, group: np.ndarray | None = None
    ) -> None:
        self._group = np.arange(len(event)) if group is None else group
        self._years, self._censored = years_to_event, event == 0

    def reaching(self, times: np.ndarray) -> "Reach":
        """Prepare to give G at these times."""
        return Reach(self._years, self._censored, self._group, times)

    @classmethod
    def of(cls, outcomes: pd.DataFrame) -> "Censoring":
        """Estimate it from rows with ``years_to_event``, ``event`` and perhaps ``died``."""
        is_complete = (outcomes.event.to_numpy(float) == 1) | deaths_in(outcomes)
        return cls(outcomes.years_to_event.to_numpy(float), is_complete)

    def targets(
        self, years_to_event: np.ndarray, event: np.ndarray, died: np.ndarray | bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return ``(N, 5)`` targets, and weights that are 1 / P(observed), or 0 where a year is unknown.

        With these weights the cross-entropy is least at the true cumulative risk.
        """
        status = np.column_stack([year_status(years_to_event, event, year, died) for year in YEARS])
        times = np.fmin.outer(years_to_event, YEARS).ravel()
        observed = self.reaching(times)(np.ones((self._group.max() + 1, 1))).reshape(status.shape)
        weights = ~np.isnan(status) / np.maximum(observed, MIN_OBSERVED)
        return np.nan_to_num(status).astype(np.float32), weights.astype(np.float32)


class Reach:
    """Called with ``(groups, K)`` weights, it returns G at its times, ``(times, K)``."""

    def __init__(self, years: np.ndarray, censored: np.ndarray, group: np.ndarray, times: np.ndarray) -> None:
        # Between two diagnoses the product's factors cancel, so those censorings are one step.
        marks = np.unique(np.r_[times, years[~censored & (years < times.max(initial=0))]])
        step, self._asked = np.searchsorted(marks, years, "right"), np.searchsorted(marks, times)
        shape = len(marks) + 1, group.max(initial=-1) + 1
        self._lost, self._diagnosed = (
            sparse.csr_array((np.ones(some.sum()), (step[some], group[some])), shape)
            for some in (censored, ~censored)
        )

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        lost, diagnosed = (rows @ weights[: rows.shape[1]] for rows in (self._lost, self._diagnosed))
        at_risk = (lost + diagnosed)[::-1].cumsum(0)[::-1] - diagnosed
        return (1 - lost / np.maximum(at_risk, 1e-300)).cumprod(0)[self._asked]
