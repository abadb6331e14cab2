"""Turning a network's logits into risks that hold among the validation women, or at a given incidence."""

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from mammo_risk import YEARS
from mammo_risk.censoring import Censoring

MIN_CASES = 10  # Women. With fewer, nothing is fitted.
_LEAST_SLOPE = 0.05  # Calibration must not reverse or erase the ranking.


class Calibration(BaseModel, frozen=True):
    """``logit(risk) = slope * logit + shift``, with a shift for each year.

    Attributes:
        absolute: Whether the risks hold for a population, and do not merely rank.
    """

    slope: float = 1
    shifts: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)
    absolute: bool = False

    def risks(self, logits: np.ndarray) -> np.ndarray:
        """Return ``(N, 5)`` risks that never fall from one year to the next."""
        return np.maximum.accumulate(expit(self.slope * logits + self.shifts), axis=1)

    @classmethod
    def fit(
        cls, logits: np.ndarray, outcomes: pd.DataFrame, *, screening: bool, incidence: float | None
    ) -> "Calibration":
        """Fit to rows with a ``patient_id``, ``years_to_event`` and ``event``, weighted for censoring.

        With a yearly ``incidence``, cases and the others are reweighted to the shares that it implies.
        """
        years, event = outcomes[["years_to_event", "event"]].to_numpy(float).T
        if outcomes.patient_id[(event == 1) & (years <= YEARS[-1])].nunique() < MIN_CASES:
            return cls()
        targets, weights = (array.astype(float) for array in Censoring(years, event).targets(years, event))
        ill, well = weights * targets, weights * (1 - targets)
        if not well[:, -1].any():  # Nobody was followed for five years.
            return cls()
        if incidence:
            share, total = 1 - (1 - incidence) ** np.array(YEARS), weights.sum(0)
            # Cases are too common among those still healthy in an earlier year, too.
            rarer = share[-1] / (1 - share[-1]) * well[:, -1].sum() / ill[:, -1].sum()
            well = well * np.where(event == 1, rarer, 1)[:, None]
            # A year with no case yet borrows the last year's, to have some to reweight.
            ill = np.where(ill.any(0), ill, ill[:, -1:])
            ill, well = ill * share * total / ill.sum(0), well * (1 - share) * total / well.sum(0)
        centre = logits.mean(0)

        def cost(numbers: np.ndarray) -> tuple[float, np.ndarray]:
            fitted = numbers[0] * (logits - centre) + numbers[1:]
            excess = well * expit(fitted) - ill * expit(-fitted)
            loss = -(ill * log_expit(fitted) + well * log_expit(-fitted)).sum()
            # A faint pull to the network's own answer keeps a year with no case finite.
            away = numbers - [1, *centre]
            return loss + 0.005 * away @ away, np.array(
                [(excess * (logits - centre)).sum(), *excess.sum(0)]
            ) + 0.01 * away

        bounds = [(_LEAST_SLOPE, None), *[(None, None)] * len(YEARS)]
        slope, *levels = minimize(cost, [1, *centre], jac=True, bounds=bounds).x
        return cls(slope=slope, shifts=tuple(levels - slope * centre), absolute=screening or bool(incidence))
