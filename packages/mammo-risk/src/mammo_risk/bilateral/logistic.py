"""Ridge logistic regression, as the output layer of WEKA's RBFNetwork has it.

``inputs`` is ``(rows, F)`` floats, without a column of ones, and ``is_case`` is ``(rows,)`` booleans.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mammo_risk.bilateral.base import log_losses, sample_sd

_MOST_STEPS = 200
_MOST_HALVINGS = 40
_LEAST_GAIN = 1e-14  # The fall in the loss, relative to the loss, that is worth another step.
_LEAST_SD = 1e-12  # An input that varies less is constant.


class Logistic(NamedTuple):
    """The log odds of being a case are ``inputs @ weights + intercept``."""

    intercept: float
    weights: np.ndarray


def _damped_step(
    loss: Callable[[np.ndarray], float], weights: np.ndarray, step: np.ndarray, to_beat: float
) -> np.ndarray | None:
    """Return ``weights - step``, with the step halved until the loss is below ``to_beat``.

    If it never is, return ``None``.
    """
    for halvings in range(_MOST_HALVINGS):
        trial = weights - step / 2**halvings
        if loss(trial) < to_beat:
            return trial
    return None


def _newton(inputs: np.ndarray, is_case: np.ndarray, ridge: float) -> Logistic:
    """Minimise the summed log loss + ridge × ‖w‖². Damping copes with inputs that are exactly collinear.

    If it has not converged after `_MOST_STEPS`, the last weights are returned without a warning.
    """
    design = np.column_stack([np.ones(len(inputs)), inputs])
    penalty = np.full(design.shape[1], ridge)
    penalty[0] = 0  # The intercept has none.

    def loss(weights: np.ndarray) -> float:
        """Return the penalised loss at ``(1 + F,)`` weights, of which the first is the intercept."""
        return log_losses(design @ weights, is_case).sum() + penalty @ weights**2

    weights = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        probability = expit(design @ weights)
        gradient = design.T @ (probability - is_case) + 2 * penalty * weights
        curvature = (design.T * (probability * (1 - probability))) @ design + np.diag(2 * penalty)
        step = np.linalg.lstsq(curvature, gradient, rcond=1e-15)[0]
        current_loss = loss(weights)
        if gradient @ step < _LEAST_GAIN * (1 + current_loss):
            break
        better = _damped_step(loss, weights, step, current_loss)
        if better is None:
            break
        weights = better
    return Logistic(intercept=weights[0], weights=weights[1:])


def fit_logistic(inputs: np.ndarray, is_case: np.ndarray, ridge: float) -> Logistic:
    """Fit to ``(rows, F)`` inputs. The ridge applies once they are standardised, and constant ones get 0.

    The result is for the inputs as they were given, not standardised.
    """
    mean = inputs.mean(axis=0)
    sd = sample_sd(inputs)
    gain = 1 / np.where(sd > _LEAST_SD, sd, np.inf)
    standardised = _newton((inputs - mean) * gain, is_case, ridge)
    weights = standardised.weights * gain
    return Logistic(intercept=standardised.intercept - mean @ weights, weights=weights)
