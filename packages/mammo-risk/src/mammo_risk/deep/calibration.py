"""Turning a network's logits into risks that hold among the validation women, or at a given incidence."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from mammo_io import InputError, argument
from mammo_io.cohort import deaths_in, year_status
from mammo_risk.censoring import Censoring
from mammo_risk.years import YEARS

__all__ = ["Calibration"]

MIN_CASES = 10  # Women. With fewer, nothing is fitted.

_STEPS = len(YEARS) - 1
_LEAST_SLOPE = 0.05
_LEAST_STEP = 0.01
_PULL = 1e-3  # A faint pull to the network's own answer keeps a year with no case finite.

# Signs of a collapse, in log odds.
_LEAST_RISE = 0.05  # Over four years. An untrained network has 1.6.
_SATURATED = 20


class _Weights(NamedTuple):
    """``(N, 5)``: how much each row counts, in each year, as diagnosed by then and as free of cancer."""

    ill: np.ndarray
    well: np.ndarray


class Calibration(BaseModel, frozen=True, allow_inf_nan=False):
    """The last year's logit is scaled and shifted, and each step down to the year before is scaled.

    All scales are positive, so the five-year ranking is kept and no risk falls from one year to the next.
    The defaults change nothing.

    Attributes:
        shift: What is added to the five-year logit, after ``slope``.
        slope: What multiplies the five-year logit.
        steps: What multiplies the logit's rise from year 1 to 2, 2 to 3, 3 to 4 and 4 to 5.
        absolute: Whether the risks hold for a population, and do not merely rank.
    """

    shift: float = 0
    slope: float = 1
    steps: tuple[float, float, float, float] = (1, 1, 1, 1)
    absolute: bool = False

    def risks(self, logits: np.ndarray) -> np.ndarray:
        """Return the ``(N, 5)`` risks of a diagnosis within one to five years, in 0..1.

        Args:
            logits: The network's ``(N, 5)`` output.
        """
        return expit(_design(logits) @ [self.shift, self.slope, *self.steps])

    @classmethod
    def fit(
        cls, logits: np.ndarray, outcomes: pd.DataFrame, *, screening: bool, incidence: float | None
    ) -> "Calibration":
        """Fit by maximum likelihood, weighted for censoring.

        Args:
            logits: The network's ``(N, 5)`` output, for women whom it was not trained on.
            outcomes: The N rows' ``patient_id``, ``years_to_event``, ``event`` and perhaps ``died``.
            screening: Whether the rows have a screening population's share of cases.
            incidence: The share of women diagnosed in a year, in the population for which risks should hold.
                With ``None``, the rows' own share of cases stands.

        Returns:
            The calibration. It is the default if fewer than ten women are diagnosed within five years, or
            none is followed that long.
        """
        if not can_calibrate(outcomes):
            return cls()
        weights = _observed_weights(outcomes)
        if incidence:
            diagnosed = outcomes.event.to_numpy(float) == 1
            weights = _at_incidence(weights, diagnosed, incidence)
        shift, slope, *steps = _most_likely(_design(logits), weights)
        return cls(shift=shift, slope=slope, steps=tuple(steps), absolute=screening or bool(incidence))


def can_calibrate(outcomes: pd.DataFrame) -> bool:
    """Return whether these rows have enough cases, and some follow-up to the last year.

    They need a ``patient_id``, ``years_to_event`` and ``event``.
    """
    years, event = outcomes[["years_to_event", "event"]].to_numpy(float).T
    status = year_status(years, event, YEARS[-1])
    cases = outcomes.patient_id[status == 1].nunique()
    some_stay_well = bool((status == 0).any())
    return cases >= MIN_CASES and some_stay_well


def check_learned(logits: np.ndarray, *, yearly: bool = True) -> None:
    """Refuse a network whose ``(N, 5)`` logits no calibration could turn into risks.

    ``yearly`` says that it learned the rise from year to year by steps, so that this could have collapsed.
    """
    rises = logits[:, -1] - logits[:, 0]
    if yearly and np.median(rises) < _LEAST_RISE:
        sign = "its first year's risk equals its fifth's"
    elif np.median(np.abs(logits).max(1)) > _SATURATED:
        sign = "its risks are all but 0 or 1"
    elif len(logits) >= MIN_CASES and not np.ptp(logits, axis=0).any():
        sign = "it gives every exam the same risk"
    else:
        return
    advice = f"lower {argument('learning_rate')}"
    raise InputError(f"the network has collapsed: {sign}. No model was saved; {advice}")


def _design(logits: np.ndarray) -> np.ndarray:
    """Return ``(N, 5, 6)``: how each year's calibrated logit depends on the shift, slope and four steps.

    ``logits`` is the network's ``(N, 5)`` output.
    """
    last_year = np.broadcast_to(logits[:, -1:, None], (*logits.shape, 1))
    still_to_come = np.triu(np.ones((len(YEARS), _STEPS)))
    steps_down = -np.diff(logits)[:, None] * still_to_come
    return np.concatenate([np.ones_like(last_year), last_year, steps_down], axis=2)


def _observed_weights(outcomes: pd.DataFrame) -> _Weights:
    """Weight each row's known years to make up for the women who were lost to follow-up.

    ``outcomes`` has ``years_to_event``, ``event`` and perhaps ``died``. An unknown year has no weight.
    """
    years, event = outcomes[["years_to_event", "event"]].to_numpy(float).T
    targets, weights = Censoring.of(outcomes).targets(years, event, deaths_in(outcomes))
    targets = targets.astype(float)
    weights = weights.astype(float)
    return _Weights(ill=weights * targets, well=weights * (1 - targets))


def _at_incidence(observed: _Weights, diagnosed: np.ndarray, incidence: float) -> _Weights:
    """Reweight each year's cases and healthy rows to the shares that a yearly incidence implies.

    ``diagnosed`` is ``(N,)``: whether a row's woman is diagnosed at any time, even after five years.
    ``incidence`` is a share in 0..1. The last year must have both a case and a healthy row.
    """
    ill, well = observed
    share_ill = 1 - (1 - incidence) ** np.array(YEARS)
    total = (ill + well).sum(0)

    # Later cases are too common among those who are still healthy, too.
    wanted_odds = share_ill[-1] / (1 - share_ill[-1])
    case_weight = wanted_odds * well[:, -1].sum() / ill[:, -1].sum()
    well = well * np.where(diagnosed, case_weight, 1)[:, None]

    ill = np.where(ill.any(0), ill, ill[:, -1:])  # A year with no case yet borrows the last year's.
    return _Weights(
        ill=ill * share_ill * total / ill.sum(0), well=well * (1 - share_ill) * total / well.sum(0)
    )


def _most_likely(design: np.ndarray, weights: _Weights) -> np.ndarray:
    """Return the shift, slope and four steps that fit best, given the ``(N, 5, 6)`` result of `_design`."""
    ill, well = weights
    unchanged = np.array([0.0, 1.0] + [1.0] * _STEPS)
    bounds = [(None, None), (_LEAST_SLOPE, None)] + [(_LEAST_STEP, None)] * _STEPS

    def cost_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the penalised negative log-likelihood of the six parameters, and its ``(6,)`` gradient."""
        logits = design @ parameters
        departure = parameters - unchanged
        log_likelihood = (ill * log_expit(logits) + well * log_expit(-logits)).sum()
        cost = _PULL / 2 * departure @ departure - log_likelihood
        residuals = well * expit(logits) - ill * expit(-logits)
        gradient = _PULL * departure + np.tensordot(residuals, design)
        return cost, gradient

    return minimize(cost_and_gradient, unchanged, jac=True, bounds=bounds, tol=1e-12).x
