"""Turning a network's logits into risks that hold among the validation women, or at a given incidence."""

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from mammo_io import InputError
from mammo_io.cohort import deaths_in, year_status
from mammo_risk.censoring import Censoring
from mammo_risk.years import YEARS

MIN_CASES = 10  # Women. With fewer, nothing is fitted.
_LEAST_SLOPE, _LEAST_STEP = 0.05, 0.01
_LEAST_RISE = 0.05  # In log odds over four years. An untrained network has 1.6.
_SATURATED = 20


def can_calibrate(outcomes: pd.DataFrame) -> bool:
    """Return whether these rows have enough cases, and some follow-up to the last year."""
    years, event = outcomes[["years_to_event", "event"]].to_numpy(float).T
    status = year_status(years, event, YEARS[-1])
    return outcomes.patient_id[status == 1].nunique() >= MIN_CASES and bool((status == 0).any())


def check_learned(logits: np.ndarray) -> None:
    """Refuse a network whose ``(N, 5)`` logits no calibration could turn into risks."""
    rises = logits[:, -1] - logits[:, 0]
    signs = {
        "its first year's risk equals its fifth's": np.median(rises) < _LEAST_RISE,
        "its risks are all but 0 or 1": np.median(np.abs(logits).max(1)) > _SATURATED,
        "it gives every exam the same risk": len(logits) >= MIN_CASES and not np.ptp(logits, axis=0).any(),
    }
    for sign, is_there in signs.items():
        if is_there:
            raise InputError(f"the network has collapsed: {sign}. No model was saved; lower --learning-rate")


def _design(logits: np.ndarray) -> np.ndarray:
    """Return ``(N, 5, 6)``: how each year's calibrated logit depends on the shift, slope and four steps."""
    last = np.broadcast_to(logits[:, -1:, None], (*logits.shape, 1))
    still_to_come = np.triu(np.ones((len(YEARS), len(YEARS) - 1)))
    return np.concatenate([np.ones_like(last), last, -np.diff(logits)[:, None] * still_to_come], axis=2)


def _at_incidence(
    ill: np.ndarray, well: np.ndarray, diagnosed: np.ndarray, incidence: float
) -> tuple[np.ndarray, np.ndarray]:
    """Reweight each year's cases and healthy rows to the shares that a yearly incidence implies."""
    share, total = 1 - (1 - incidence) ** np.array(YEARS), (ill + well).sum(0)
    # Later cases are too common among those who are still healthy, too.
    rarer = share[-1] / (1 - share[-1]) * well[:, -1].sum() / ill[:, -1].sum()
    well = well * np.where(diagnosed, rarer, 1)[:, None]
    ill = np.where(ill.any(0), ill, ill[:, -1:])  # A year with no case yet borrows the last year's.
    return ill * share * total / ill.sum(0), well * (1 - share) * total / well.sum(0)


class Calibration(BaseModel, frozen=True, allow_inf_nan=False):
    """The last year's logit is scaled and shifted, and each step down to the year before is scaled.

    All scales are positive, so the five-year ranking is kept and no risk falls from one year to the next.

    Attributes:
        absolute: Whether the risks hold for a population, and do not merely rank.
    """

    shift: float = 0
    slope: float = 1
    steps: tuple[float, float, float, float] = (1, 1, 1, 1)
    absolute: bool = False

    def risks(self, logits: np.ndarray) -> np.ndarray:
        return expit(_design(logits) @ [self.shift, self.slope, *self.steps])

    @classmethod
    def fit(
        cls, logits: np.ndarray, outcomes: pd.DataFrame, *, screening: bool, incidence: float | None
    ) -> "Calibration":
        """Fit to rows with a ``patient_id``, ``years_to_event`` and ``event``, weighted for censoring."""
        years, event = outcomes[["years_to_event", "event"]].to_numpy(float).T
        if not can_calibrate(outcomes):
            return cls()
        found = Censoring.of(outcomes).targets(years, event, deaths_in(outcomes))
        targets, weights = (array.astype(float) for array in found)
        ill, well, design = weights * targets, weights * (1 - targets), _design(logits)
        if incidence:
            ill, well = _at_incidence(ill, well, event == 1, incidence)
        unchanged = np.array([0.0, 1, 1, 1, 1, 1])

        def cost(numbers: np.ndarray) -> tuple[float, np.ndarray]:
            # A faint pull to the network's own answer keeps a year with no case finite.
            fitted, away = design @ numbers, numbers - unchanged
            loss = 5e-4 * away @ away - (ill * log_expit(fitted) + well * log_expit(-fitted)).sum()
            return loss, 1e-3 * away + np.tensordot(well * expit(fitted) - ill * expit(-fitted), design)

        bounds = [(None, None), (_LEAST_SLOPE, None), *[(_LEAST_STEP, None)] * 4]
        shift, slope, *steps = minimize(cost, unchanged, jac=True, bounds=bounds, tol=1e-12).x
        return cls(shift=shift, slope=slope, steps=tuple(steps), absolute=screening or bool(incidence))
