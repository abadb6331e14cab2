"""Elastic-net logistic regression for many penalties and folds at once.

scikit-learn's only solver for it takes seconds for each of them on 592 correlated features, and stops before
the intercept is right when every weight is 0, which is the model that noise should lead to.
"""

import numpy as np
from scipy.special import expit

MOST_STEPS = 5000


def elastic_nets(
    inputs: np.ndarray, is_case: np.ndarray, used: np.ndarray, penalties: np.ndarray, tolerance: float
) -> np.ndarray:
    """Minimise mean log loss + penalty × (‖w‖₁ / 2 + ‖w‖² / 4), by accelerated proximal gradient steps.

    Args:
        used: ``(rows, K)`` booleans: the rows that each of K problems is fitted to.
        penalties: One for each problem.
        tolerance: The largest gradient at which to stop.

    Returns:
        ``(1 + features, K)``: the intercept, then the weights.
    """
    design = np.column_stack([np.ones(len(inputs)), inputs])
    shares, target = used / used.sum(axis=0), is_case[:, None]
    gram = design @ design.T if len(design) < design.shape[1] else design.T @ design
    step = 4 * used.sum(axis=0) / np.linalg.eigvalsh(gram)[-1]
    shrink = np.outer(np.arange(design.shape[1]) > 0, step * penalties / 2)
    weights = ahead = np.zeros(shrink.shape)
    age = np.zeros(len(penalties))
    for _ in range(MOST_STEPS):
        moved = ahead - step * (design.T @ (shares * (expit(design @ ahead) - target)))
        before, weights = weights, (moved - moved.clip(-shrink, shrink)) / (1 + shrink)
        if (np.abs(ahead - weights) <= tolerance * step).all():
            break
        # Momentum starts afresh where it has carried past the minimum.
        age = np.where(((ahead - weights) * (weights - before)).sum(axis=0) > 0, 0, age + 1)
        ahead = weights + age / (age + 3) * (weights - before)
    return weights
