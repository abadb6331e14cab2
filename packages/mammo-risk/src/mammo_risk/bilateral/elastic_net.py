"""Elastic-net logistic regression, to compare the paper's schemes with.

It is solved here for many penalties and folds at once. scikit-learn's only solver for it takes seconds for
each of them on 592 correlated features, and stops before the intercept is right when every weight is 0, which
is the model that noise should lead to.
"""

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator

from mammo_risk.bilateral.base import log_losses
from mammo_risk.bilateral.folds import folds_by_woman, row_mask
from mammo_risk.bilateral.scaling import SPAN_IN_SDS, ClippingScaler
from mammo_risk.bilateral.scheme import INNER_FOLDS, Scheme
from mammo_risk.bilateral_settings import Images

MOST_STEPS = 5000
# The penalties that are tried, as multiples of the least that makes every weight 0.
_RELATIVE_PENALTIES = np.geomspace(1.5, 1 / 30, 10)
_TOLERANCE_IN_FOLDS = 1e-3
_FINAL_TOLERANCE = 1e-6


def _safe_steps(design: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Return ``(K,)`` step sizes for `elastic_nets`: 1 over a bound on each mean log loss's curvature.

    ``design`` is ``(rows, 1 + features)``: a column of ones, then the inputs. ``used`` is as for
    `elastic_nets`.
    """
    rows, columns = design.shape
    # Both have the same largest eigenvalue, and the smaller is quicker.
    gram = design @ design.T if rows < columns else design.T @ design
    largest_eigenvalue = np.linalg.eigvalsh(gram)[-1]
    return 4 * used.sum(axis=0) / largest_eigenvalue  # The logistic function's slope is at most 1/4.


def elastic_nets(
    inputs: np.ndarray, is_case: np.ndarray, used: np.ndarray, penalties: np.ndarray, tolerance: float
) -> np.ndarray:
    """Minimise mean log loss + penalty × (‖w‖₁ / 2 + ‖w‖² / 4), by accelerated proximal gradient steps.

    Args:
        inputs: ``(rows, features)``.
        is_case: ``(rows,)`` booleans.
        used: ``(rows, K)`` booleans: the rows that each of K problems is fitted to.
        penalties: ``(K,)``, one for each problem.
        tolerance: The largest gradient at which to stop.

    Returns:
        ``(1 + features, K)``: the intercept, then the weights.
    """
    design = np.column_stack([np.ones(len(inputs)), inputs])
    row_shares = used / used.sum(axis=0)
    target = is_case[:, None]
    step = _safe_steps(design, used)
    shrink = np.tile(step * penalties / 2, (design.shape[1], 1))
    shrink[0] = 0  # The intercept has no penalty.

    weights = np.zeros(shrink.shape)
    ahead = weights  # Where momentum has carried the weights.
    momentum_age = np.zeros(len(penalties))
    for _ in range(MOST_STEPS):
        errors = expit(design @ ahead) - target
        gradient = design.T @ (row_shares * errors)
        moved = ahead - step * gradient
        before = weights
        # The L1 penalty takes up to `shrink` off each weight, and the L2 penalty scales the rest.
        weights = (moved - moved.clip(-shrink, shrink)) / (1 + shrink)
        if (np.abs(ahead - weights) <= tolerance * step).all():
            break
        # Momentum starts afresh where it has carried past the minimum.
        progress = weights - before
        has_overshot = ((ahead - weights) * progress).sum(axis=0) > 0
        momentum_age = np.where(has_overshot, 0, momentum_age + 1)
        ahead = weights + momentum_age / (momentum_age + 3) * progress
    return weights


class ElasticNetClassifier(Scheme):
    """Logistic regression on all scaled features, with L1 and L2 penalties chosen by cross-validation.

    Args:
        images: Use the features of the grey values (``gv``), of the optical density (``od``) or ``both``.
        folds: How many folds choose the penalty.
        seed: Fixes the folds.
    """

    def __init__(self, images: Images = "both", folds: int = INNER_FOLDS, seed: int = 1) -> None:
        self.images = images
        self.folds = folds
        self.seed = seed

    def _new_parts(self) -> dict[str, BaseEstimator]:
        return {"scale": ClippingScaler()}

    def _inputs(self, X: np.ndarray) -> np.ndarray:
        """Return centred features of about unit SD, and 0 for those of an image that is not used.

        ``X`` is ``(rows, features)``, unscaled, and the result has its shape. The scaler must be fitted.
        Values are clipped at 2 SDs from the mean that it learned.
        """
        # The scaler's 0..1 spans `SPAN_IN_SDS`, with the mean in the middle. This turns it back into SDs.
        inputs = SPAN_IN_SDS * self.parts_["scale"].transform(X) - SPAN_IN_SDS / 2
        columns_in_use = np.concatenate(list(self._columns().values()))
        is_in_use = np.isin(np.arange(X.shape[1]), columns_in_use)
        inputs[:, ~is_in_use] = 0
        return inputs

    def _best_penalty(self, inputs: np.ndarray, is_case: np.ndarray, groups: np.ndarray | None) -> float:
        """Return the penalty with the least log loss on held-out women, given the `_inputs`.

        ``is_case`` and ``groups`` are as for `Scheme._learn`.
        """
        rows = len(inputs)
        least_that_zeroes = 2 * np.abs(inputs.T @ (is_case - is_case.mean())).max() / rows
        penalties = least_that_zeroes * _RELATIVE_PENALTIES
        folds = folds_by_woman(is_case, groups, self.folds, self.seed)
        training = [row_mask(fold.training, rows) for fold in folds]

        # There is a problem for each fold and, within that, for each penalty.
        used = np.repeat(np.column_stack(training), len(penalties), axis=1)
        weights = elastic_nets(inputs, is_case, used, np.tile(penalties, len(training)), _TOLERANCE_IN_FOLDS)
        log_odds = inputs @ weights[1:] + weights[0]
        held_out_losses = np.where(used, 0, log_losses(log_odds, is_case[:, None]))
        loss_by_penalty = held_out_losses.reshape(-1, len(penalties)).sum(axis=0)
        return penalties[loss_by_penalty.argmin()]

    def _learn(self, X: np.ndarray, is_case: np.ndarray, groups: np.ndarray | None) -> None:
        self.parts_["scale"].fit(X)
        inputs = self._inputs(X)
        self.penalty_ = np.array([self._best_penalty(inputs, is_case, groups)])
        every_row = np.ones((len(X), 1), bool)
        weights = elastic_nets(inputs, is_case, every_row, self.penalty_, _FINAL_TOLERANCE)
        self.intercept_ = weights[0]
        self.coef_ = weights[1:, 0]

    def informative_columns(self) -> np.ndarray:
        """Return the columns whose weight is not 0."""
        return np.flatnonzero(self.coef_)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return expit(self._inputs(X) @ self.coef_ + self.intercept_)
