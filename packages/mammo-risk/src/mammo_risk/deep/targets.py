"""What the network should say for each year, and how much each answer counts under censoring."""

import numpy as np
from lifelines import KaplanMeierFitter

from mammo_io.cohort import year_status
from mammo_risk.predictions import YEARS

MIN_OBSERVED = 0.05  # Caps the weights, so that a few long follow-ups do not rule the loss.


class Censoring:
    """Kaplan–Meier's estimate of how far follow-up reaches."""

    def __init__(self, years_to_event: np.ndarray, event: np.ndarray) -> None:
        curve = KaplanMeierFitter().fit(years_to_event, event == 0).survival_function_
        self._times, self._reached = curve.index.to_numpy(), np.append(1, curve.to_numpy())

    def targets(self, years_to_event: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return ``(N, 5)`` targets, and weights that are 1 / P(observed), or 0 where a year is unknown.

        With these weights the cross-entropy is least at the true cumulative risk.
        """
        status = np.column_stack([year_status(years_to_event, event, year) for year in YEARS])
        observed = self._reached[np.searchsorted(self._times, np.minimum.outer(years_to_event, YEARS))]
        weights = ~np.isnan(status) / np.maximum(observed, MIN_OBSERVED)
        return np.nan_to_num(status).astype(np.float32), weights.astype(np.float32)
